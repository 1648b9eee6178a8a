//! The text of a file that the user named.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::Path;

use anyhow::Context;

/// The largest file that is read.
pub(crate) const MAX_BYTES: usize = 8 << 20;

/// A range of bytes in a file's text.
pub(crate) type Span = Range<usize>;

pub(crate) struct Source {
    pub(crate) name: String,
    pub(crate) text: String,
    pub(crate) flaw: Option<Flaw>,
}

/// Why the text is not all that the file holds.
#[derive(Clone, Copy)]
pub(crate) enum Flaw {
    /// The file is past [`MAX_BYTES`], and the text is empty.
    TooLarge,
    /// Bytes could not be decoded. The first of them has become the U+FFFD at this offset.
    NotUtf8 { at: usize },
}

impl Source {
    /// Reads a file, or standard input for `-`.
    pub(crate) fn read(path: &Path) -> anyhow::Result<Self> {
        let from_stdin = path == Path::new("-");
        let name = if from_stdin { "<stdin>".to_owned() } else { path.display().to_string() };
        let mut bytes = Vec::new();
        let mut fill = |input: &mut dyn Read| input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes);
        let read = if from_stdin {
            fill(&mut io::stdin())
        } else {
            File::open(path).and_then(|mut file| fill(&mut file))
        };
        read.with_context(|| format!("cannot read {name}"))?;
        Ok(Self::decode(name, &bytes))
    }

    pub(crate) fn decode(name: String, bytes: &[u8]) -> Self {
        if bytes.len() > MAX_BYTES {
            return Self { name, text: String::new(), flaw: Some(Flaw::TooLarge) };
        }
        let (text, _, damaged) = encoding_rs::UTF_8.decode(bytes);
        let flaw = damaged.then(|| Flaw::NotUtf8 { at: text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0) });
        Self { name, text: text.into_owned(), flaw }
    }
}
