//! Case folding, for `(?i)`.
//!
//! `regex` folds a class by visiting each of its code points, which takes 15 ms for a wide one. Only
//! about 3,000 characters have another case, so this visits those instead.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// Each character with each of its other cases, in order.
static CASES: LazyLock<Vec<(char, char)>> = LazyLock::new(|| {
    let mut cases = vec![];
    for one in chars(&members(r"\p{Cased}\p{Changes_When_Casemapped}")) {
        let mut folded = ClassUnicode::new([ClassUnicodeRange::new(one, one)]);
        folded.case_fold_simple();
        cases.extend(chars(&folded).filter(|other| *other != one).map(|other| (one, other)));
    }
    cases
});

/// A range with the other cases of its members, as the inside of a Rust class.
pub(super) fn range(low: char, high: char) -> String {
    with_other_cases(&write_range(low, high), &ClassUnicode::new([ClassUnicodeRange::new(low, high)]))
}

/// The same for a class that has a name. There are only some hundreds of those, so the results are kept.
pub(super) fn named(items: &str) -> String {
    static FOLDED: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
    let mut folded = FOLDED.lock().unwrap_or_else(PoisonError::into_inner);
    folded.entry(items.into()).or_insert_with(|| with_other_cases(items, &members(items))).clone()
}

fn with_other_cases(items: &str, class: &ClassUnicode) -> String {
    let mut added = vec![];
    for range in class.iter() {
        let first = CASES.partition_point(|(one, _)| *one < range.start());
        for (_, other) in CASES[first..].iter().take_while(|(one, _)| *one <= range.end()) {
            if !(range.start()..=range.end()).contains(other) {
                added.push(ClassUnicodeRange::new(*other, *other));
            }
        }
    }
    let mut added = ClassUnicode::new(added);
    added.difference(class);
    let write = |class: &ClassUnicode| -> String {
        class.iter().map(|range| write_range(range.start(), range.end())).collect()
    };
    let mut whole = class.clone();
    whole.union(&added);
    // Reading a range back is slow, so take the spelling that has fewer.
    if whole.ranges().len() <= added.ranges().len() { write(&whole) } else { write(&added) + items }
}

pub(super) fn write_range(low: char, high: char) -> String {
    if low == high {
        return format!(r"\x{{{:X}}}", u32::from(low));
    }
    format!(r"\x{{{:X}}}-\x{{{:X}}}", u32::from(low), u32::from(high))
}

fn members(items: &str) -> ClassUnicode {
    match regex_syntax::parse(&format!("[{items}]")).map(|hir| hir.into_kind()) {
        Ok(HirKind::Class(Class::Unicode(class))) => class,
        // A class of one character is read as that character.
        Ok(HirKind::Literal(literal)) => {
            let text = str::from_utf8(&literal.0).unwrap_or_default();
            ClassUnicode::new(text.chars().map(|one| ClassUnicodeRange::new(one, one)))
        }
        _ => ClassUnicode::empty(),
    }
}

fn chars(class: &ClassUnicode) -> impl Iterator<Item = char> {
    class.iter().flat_map(|range| range.start()..=range.end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_folds_as_regex_does() {
        let odd = r"\x{1C5}\x{345}\x{1E9E}\x{1FD3}";
        for items in [
            "k",
            "a-z",
            "[:upper:]",
            odd,
            r"\p{Lu}",
            r"\p{Ll}",
            r"\p{Greek}",
            r"\x{100}-\x{2200}",
            r"\x{2200}-\x{10FFFF}",
        ] {
            let mut expected = members(items);
            expected.case_fold_simple();
            assert_ne!(expected, members(items), "{items}");
            assert_eq!(members(&named(items)), expected, "{items}");
        }
    }
}
