//! Parses Go's syntax, and writes Rust's with the flags spelt out on every atom.

use std::mem;

use super::class::{Class, WIDE_SIZE};
use super::scanner::Scanner;
use super::{MAX_BYTES, MAX_SIZE, PatternError};

/// Go's limit on a count, and on the product of counts inside one another.
const MAX_COUNT: usize = 1000;

/// Groups and repetitions inside one another. Compiling recurses that deep.
const MAX_DEPTH: usize = 32;

/// A part of the translation that a repetition can follow as it is.
#[derive(Default)]
pub(super) struct Piece {
    pub text: String,
    pub size: usize,
    depth: usize,
    /// The most copies of anything inside that counts make.
    copies: usize,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    ignore_case: bool,
    multi_line: bool,
    dot_matches_newline: bool,
    lazy: bool,
}

/// A group that is still open, or the whole pattern.
#[derive(Default)]
struct Group {
    flags: Flags,
    /// All that no repetition can apply to any more.
    settled: Piece,
    last: Option<Piece>,
}

/// Why a pattern is translated. Folding case is the slow part, and changes neither errors nor the size.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Measure,
    Compile,
}

pub(super) fn translate(pattern: &str, purpose: Purpose) -> Result<Piece, PatternError> {
    if pattern.len() > MAX_BYTES {
        return Err(PatternError::new(format!("is {} bytes, and may be at most {MAX_BYTES}", pattern.len())));
    }
    let mut scanner = Scanner(pattern);
    let (mut group, mut outer) = (Group::default(), Vec::new());
    let mut just_repeated = false;
    while !scanner.0.is_empty() {
        let fold = group.flags.ignore_case && purpose == Purpose::Compile;
        let repetition = repetition(&mut scanner);
        if mem::replace(&mut just_repeated, repetition.is_some()) && repetition.is_some() {
            return Err(PatternError::new("one repetition follows another"));
        }
        if let Some((min, max)) = repetition {
            group.repeat(min, max, scanner.eat("?"))?;
        } else if scanner.eat("(") {
            match opening(&mut scanner, group.flags)? {
                (flags, true) => outer.push(mem::replace(&mut group, Group { flags, ..Group::default() })),
                (flags, false) => group.flags = flags,
            }
        } else if scanner.eat(")") {
            let parent = outer.pop().ok_or_else(|| PatternError::new("a ) closes nothing"))?;
            let closed = mem::replace(&mut group, parent).close()?;
            group.push(closed);
        } else if scanner.eat("|") {
            group.settle();
            group.settled.text.push('|');
            group.settled.size += 1;
        } else if scanner.eat(r"\Q") {
            let quoted = scanner.until(r"\E").unwrap_or_else(|| mem::take(&mut scanner.0));
            for code in quoted.chars().map(u32::from) {
                group.push(of_class(Class::range(code, code, fold), group.flags));
            }
        } else {
            group.push(atom(&mut scanner, group.flags, fold)?);
        }
    }
    if outer.is_empty() { group.close() } else { Err(PatternError::new("a ( is never closed")) }
}

fn repetition(scanner: &mut Scanner) -> Option<(usize, Option<usize>)> {
    let operators = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
    operators
        .into_iter()
        .find(|(operator, _)| scanner.eat(operator))
        .map(|(_, count)| count)
        .or_else(|| scanner.count())
}

/// Reads what follows a `(`: the flags from there on, and whether a group opens. `(?i)` opens none.
fn opening(scanner: &mut Scanner, mut flags: Flags) -> Result<(Flags, bool), PatternError> {
    let unsupported =
        || PatternError::new("invalid flags or group name after (?; there is no lookahead or lookbehind");
    if !scanner.eat("?") {
        return Ok((flags, true));
    }
    if scanner.eat("P<") || scanner.eat("<") {
        let is_name =
            |name: &&str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        return scanner.until(">").filter(is_name).map(|_| (flags, true)).ok_or_else(unsupported);
    }
    let (mut value, mut previous) = (true, '?');
    loop {
        let next = scanner.next().ok_or_else(unsupported)?;
        match next {
            'i' => flags.ignore_case = value,
            'm' => flags.multi_line = value,
            's' => flags.dot_matches_newline = value,
            'U' => flags.lazy = value,
            '-' if value => value = false,
            ':' | ')' if previous != '-' => return Ok((flags, next == ':')),
            _ => return Err(unsupported()),
        }
        previous = next;
    }
}

fn atom(scanner: &mut Scanner, flags: Flags, fold: bool) -> Result<Piece, PatternError> {
    let fixed = [
        (".", if flags.dot_matches_newline { "(?s:.)" } else { "." }, WIDE_SIZE),
        ("^", if flags.multi_line { "(?m:^)" } else { r"(?:\A)" }, 1),
        ("$", if flags.multi_line { "(?m:$)" } else { r"(?:\z)" }, 1),
        (r"\A", r"(?:\A)", 1),
        (r"\z", r"(?:\z)", 1),
        (r"\b", r"(?-u:\b)", 1),
        (r"\B", r"(?-u:\B)", 1),
    ];
    if let Some((_, text, size)) = fixed.into_iter().find(|(written, ..)| scanner.eat(written)) {
        return Ok(Piece { text: text.into(), size, ..Piece::default() });
    }
    let class = if scanner.eat("[") {
        Class::bracketed(scanner, fold)?
    } else if let Some(class) = Class::escaped(scanner, fold)? {
        class
    } else {
        let code = scanner.code_point()?;
        Class::range(code, code, fold)
    };
    Ok(of_class(class, flags))
}

fn of_class(Class { items, size }: Class, flags: Flags) -> Piece {
    let size = if flags.ignore_case { size + 2 } else { size };
    Piece { text: format!("[{items}]"), size, ..Piece::default() }
}

impl Group {
    fn push(&mut self, piece: Piece) {
        self.settle();
        self.last = Some(piece);
    }

    fn settle(&mut self) {
        let Some(last) = self.last.take() else { return };
        self.settled.text += &last.text;
        self.settled.size += last.size;
        self.settled.depth = self.settled.depth.max(last.depth);
        self.settled.copies = self.settled.copies.max(last.copies);
    }

    fn repeat(&mut self, min: usize, max: Option<usize>, lazy: bool) -> Result<(), PatternError> {
        let mut piece =
            self.last.take().ok_or_else(|| PatternError::new("a repetition has nothing before it"))?;
        let count = max.unwrap_or(min);
        piece.copies = if max == Some(0) { 1 } else { piece.copies.max(1).saturating_mul(count.max(1)) };
        if count < min || piece.copies > MAX_COUNT {
            return Err(PatternError::new(format!(
                "a count runs backwards, or counts multiply to more than {MAX_COUNT}"
            )));
        }
        let max = max.map(|max| max.to_string()).unwrap_or_default();
        piece.text += &format!("{{{min},{max}}}{}", if lazy == self.flags.lazy { "" } else { "?" });
        piece.size = (piece.size + 1) * count.max(1);
        self.last = Some(piece.enclosed()?);
        Ok(())
    }

    fn close(mut self) -> Result<Piece, PatternError> {
        self.settle();
        self.settled.enclosed()
    }
}

impl Piece {
    fn enclosed(self) -> Result<Self, PatternError> {
        if self.depth > MAX_DEPTH {
            return Err(PatternError::new(format!("groups and repetitions nest more than {MAX_DEPTH} deep")));
        }
        if self.size > MAX_SIZE {
            return Err(PatternError::new(format!(
                "with its repetitions written out, its size is over {MAX_SIZE}"
            )));
        }
        Ok(Self { text: format!("(?:{})", self.text), depth: self.depth + 1, ..self })
    }
}
