//! Character classes, written out as the inside of a Rust class.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::PatternError;
use super::fold;
use super::scanner::Scanner;

/// The size of a class of all characters, or all but a few ASCII ones.
pub(super) const WIDE_SIZE: usize = 10;

/// The size of a Unicode category or script, whose many ranges each take several states.
const UNICODE_SIZE: usize = 500;

/// The size of one range beyond ASCII, allowing for what case folding adds to it.
const RANGE_SIZE: usize = 30;

const NOTHING: &str = r"[^\x00-\x{10FFFF}]";

const POSIX_NAMES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space",
    "upper", "word", "xdigit",
];

/// Items for a Rust class, and what they cost.
#[derive(Default)]
pub(super) struct Class {
    pub items: String,
    pub size: usize,
}

impl Class {
    /// The code points from `low` to `high`, less the surrogates, which no text holds.
    pub(super) fn range(low: u32, high: u32, fold: bool) -> Self {
        let size = match high {
            ..0x80 => 1,
            _ if low == high => 4,
            _ => RANGE_SIZE,
        };
        let (low, high) =
            (char::from_u32(low).unwrap_or('\u{E000}'), char::from_u32(high).unwrap_or('\u{D7FF}'));
        let items = if low > high {
            NOTHING.into()
        } else if fold {
            fold::range(low, high)
        } else {
            fold::write_range(low, high)
        };
        Self { items, size }
    }

    /// Reads a class from after its `[`.
    pub(super) fn bracketed(scanner: &mut Scanner, fold: bool) -> Result<Self, PatternError> {
        let negated = scanner.eat("^");
        let mut class = Self::default();
        // A `]` that comes first is a member.
        while class.items.is_empty() || !scanner.eat("]") {
            let item = Self::item(scanner, fold)?;
            class.items += &item.items;
            class.size += item.size;
        }
        Ok(class.negated_if(negated))
    }

    fn item(scanner: &mut Scanner, fold: bool) -> Result<Self, PatternError> {
        let mut ahead = *scanner;
        if let Some(name) = ahead.eat("[:").then(|| ahead.until(":]")).flatten() {
            *scanner = ahead;
            let (negated, name) = split_negation(name);
            if !POSIX_NAMES.contains(&name) {
                return Err(PatternError::new("unknown [:name:] class"));
            }
            return Ok(Self { items: format!("[:{name}:]"), size: 4 }.folded_if(fold).negated_if(negated));
        }
        if let Some(class) = Self::escaped(scanner, fold)? {
            return Ok(class);
        }
        let low = scanner.code_point()?;
        let high = if !scanner.0.starts_with("-]") && scanner.eat("-") { scanner.code_point()? } else { low };
        if high < low {
            return Err(PatternError::new("a range in a class runs backwards"));
        }
        Ok(Self::range(low, high, fold))
    }

    /// Reads `\d`, `\pL` or the like, if that comes next.
    pub(super) fn escaped(scanner: &mut Scanner, fold: bool) -> Result<Option<Self>, PatternError> {
        let mut ahead = *scanner;
        let (Some('\\'), Some(letter)) = (ahead.next(), ahead.next()) else { return Ok(None) };
        let ascii = |items: &str| Self { items: items.into(), size: 4 };
        let mut negated = letter.is_ascii_uppercase();
        let class = match letter.to_ascii_lowercase() {
            'd' => ascii("0-9"),
            's' => ascii(r"\t\n\f\r\x20"),
            'w' => ascii("0-9A-Za-z_"),
            'p' => {
                let name = if ahead.eat("{") {
                    ahead.until("}").map(str::to_owned)
                } else {
                    ahead.next().map(String::from)
                };
                let (caret, name) = split_negation(name.as_deref().unwrap_or_default());
                negated ^= caret;
                Self::unicode(name)
                    .ok_or_else(|| PatternError::new("unknown Unicode category or script after \\p"))?
            }
            _ => return Ok(None),
        };
        *scanner = ahead;
        Ok(Some(class.folded_if(fold).negated_if(negated)))
    }

    /// Go has categories and scripts, but none of the other properties that Rust knows.
    fn unicode(name: &str) -> Option<Self> {
        let name = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
        // Rust would skip a leading "is".
        if name.starts_with("is") || !name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return None;
        }
        // A lookup builds the whole class, and a request can hold 300,000 names. Only real ones are kept.
        static KNOWN: LazyLock<Mutex<HashMap<String, String>>> = LazyLock::new(Mutex::default);
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        let items = match known.get(&name) {
            Some(items) => items.clone(),
            None if name == "cs" || name == "surrogate" => NOTHING.into(),
            None => {
                let spellings = ["gc", "sc"].map(|property| format!(r"\p{{{property}={name}}}"));
                let items = spellings.into_iter().find(|items| regex_syntax::parse(items).is_ok())?;
                known.insert(name, items.clone());
                items
            }
        };
        Some(Self { items, size: UNICODE_SIZE })
    }

    /// Adds the other cases of a named class's members. As in Go, that comes before any negation.
    fn folded_if(mut self, fold: bool) -> Self {
        if fold {
            self.items = fold::named(&self.items);
        }
        self
    }

    fn negated_if(self, negated: bool) -> Self {
        if negated { Self { items: format!("[^{}]", self.items), size: self.size + WIDE_SIZE } } else { self }
    }
}

fn split_negation(name: &str) -> (bool, &str) {
    name.strip_prefix('^').map_or((false, name), |name| (true, name))
}
