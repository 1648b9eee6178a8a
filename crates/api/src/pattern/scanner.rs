//! Reads the small pieces of Go's syntax: characters, escapes and counts.

use super::PatternError;

/// The part of a pattern that is not read yet.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a>(pub &'a str);

impl<'a> Scanner<'a> {
    pub(super) fn next(&mut self) -> Option<char> {
        let mut chars = self.0.chars();
        let next = chars.next();
        self.0 = chars.as_str();
        next
    }

    /// Reads `prefix` if it comes next.
    pub(super) fn eat(&mut self, prefix: &str) -> bool {
        self.0.strip_prefix(prefix).map(|rest| self.0 = rest).is_some()
    }

    /// Reads up to and past `end`, and returns what came before it. Without an `end` it reads nothing.
    pub(super) fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.0.split_once(end)?;
        self.0 = rest;
        Some(before)
    }

    fn digits(&mut self, radix: u32, most: usize) -> &'a str {
        let count = self.0.chars().take(most).take_while(|c| c.is_digit(radix)).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        digits
    }

    /// Reads `{n}`, `{n,}` or `{n,m}`. Anything else is no count, and its brace is a plain character.
    pub(super) fn count(&mut self) -> Option<(usize, Option<usize>)> {
        let number = |scanner: &mut Self| match scanner.digits(10, usize::MAX) {
            "" => None,
            digits if digits.len() > 1 && digits.starts_with('0') => None,
            digits => Some(digits.parse().unwrap_or(usize::MAX)),
        };
        let mut ahead = Self(self.0.strip_prefix('{')?);
        let min = number(&mut ahead)?;
        let max = match ahead.eat(",") {
            false => Some(min),
            true if ahead.0.starts_with('}') => None,
            true => Some(number(&mut ahead)?),
        };
        self.0 = ahead.0.strip_prefix('}')?;
        Some((min, max))
    }

    /// Reads a character, plain or escaped, as a code point. Go allows surrogates, so it is no `char`.
    pub(super) fn code_point(&mut self) -> Result<u32, PatternError> {
        match self.next() {
            Some('\\') => self.escape(),
            Some(plain) => Ok(plain.into()),
            None => Err(PatternError::new("a [ is never closed")),
        }
    }

    fn escape(&mut self) -> Result<u32, PatternError> {
        let mut octal = *self;
        let digits = octal.digits(8, 3);
        // One digit other than 0 would be a backreference.
        if digits == "0" || digits.len() > 1 {
            *self = octal;
            return Ok(u32::from_str_radix(digits, 8).unwrap_or_default());
        }
        let letter = self.next().ok_or_else(|| PatternError::new("it ends in a backslash"))?;
        let code = match letter {
            'a' => Some(7),
            't' => Some(9),
            'n' => Some(10),
            'v' => Some(11),
            'f' => Some(12),
            'r' => Some(13),
            'x' => self.hexadecimal(),
            _ => (letter.is_ascii() && !letter.is_ascii_alphanumeric()).then_some(letter.into()),
        };
        code.ok_or_else(|| PatternError::new(format!("invalid escape \\{}", letter.escape_debug())))
    }

    fn hexadecimal(&mut self) -> Option<u32> {
        let digits = match self.eat("{") {
            true => Some(self.digits(16, usize::MAX)).filter(|_| self.eat("}")),
            false => Some(self.digits(16, 2)).filter(|digits| digits.len() == 2),
        };
        u32::from_str_radix(digits?, 16).ok().filter(|code| *code <= char::MAX.into())
    }
}
