//! From messages to bytes and back.

use serde::{Serialize, de::DeserializeOwned};

/// Room for an exit's output, or a pattern, in which every byte needs JSON's longest escape.
pub const MAX_MESSAGE_BYTES: usize = 32 << 10;

/// A message as one line.
pub fn encode(message: &impl Serialize) -> Vec<u8> {
    // Only a map with keys that are not text can fail, and no message has one.
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    line
}

/// Why a connection has to end.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// See the message.
    #[error("a message is longer than {MAX_MESSAGE_BYTES} bytes")]
    TooLong,
    /// It does not quote the message, which may hold a token.
    #[error("a message is not one of the protocol's, from byte {0}")]
    Malformed(usize),
}

/// Cuts a stream into messages. Between two messages it holds no memory.
#[derive(Debug, Default)]
pub struct Decoder {
    bytes: Vec<u8>,
    /// How many of them are known to hold no end of line, so that a trickle is searched only once.
    searched: usize,
}

impl Decoder {
    /// Takes in what has arrived. Call [`Self::take`] until it gives `None` before the next.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    /// The next message, if all of it has arrived.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<Option<T>, DecodeError> {
        let found = self.bytes[self.searched..].iter().position(|byte| *byte == b'\n');
        self.searched = found.map_or(self.bytes.len(), |offset| self.searched + offset);
        if self.searched > MAX_MESSAGE_BYTES {
            return Err(DecodeError::TooLong);
        }
        if found.is_none() {
            return Ok(None);
        }
        let rest = self.bytes.split_off(self.searched + 1);
        let line = std::mem::replace(self, Self { bytes: rest, searched: 0 }).bytes;
        let message = serde_json::from_slice(&line);
        message.map(Some).map_err(|error| DecodeError::Malformed(error.column()))
    }
}
