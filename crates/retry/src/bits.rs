//! Numbers of any width in a byte string, most significant bit first.

/// The bits that hold a width from 0 to 63.
const WIDTH_BITS: u32 = 6;

/// The bits that `value` needs.
pub(crate) fn width(value: u64) -> u32 {
    u64::BITS - value.leading_zeros()
}

#[derive(Default)]
pub(crate) struct Writer {
    bytes: Vec<u8>,
    pending: u128,
    filled: u32,
}

impl Writer {
    /// `value` must fit in `width` bits.
    pub(crate) fn fixed(&mut self, value: u64, width: u32) {
        self.pending = (self.pending << width) + u128::from(value);
        self.filled += width;
        while let Some(rest) = self.filled.checked_sub(8) {
            self.bytes.push((self.pending >> rest) as u8);
            self.filled = rest;
        }
    }

    pub(crate) fn flag(&mut self, set: bool) {
        self.fixed(set.into(), 1);
    }

    /// A number below 2^63, preceded by its width.
    pub(crate) fn number(&mut self, value: u64) {
        self.fixed(width(value).into(), WIDTH_BITS);
        self.fixed(value, width(value));
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.fixed(0, 7);
        self.bytes
    }
}

pub(crate) struct Reader<'a> {
    bytes: std::slice::Iter<'a, u8>,
    pending: u128,
    filled: u32,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes: bytes.iter(), pending: 0, filled: 0 }
    }

    /// `width` must be below 64.
    #[inline]
    pub(crate) fn fixed(&mut self, width: u32) -> Option<u64> {
        for _ in 0..width.saturating_sub(self.filled).div_ceil(8) {
            self.pending = (self.pending << 8) + u128::from(*self.bytes.next()?);
            self.filled += 8;
        }
        self.filled -= width;
        let value = self.pending >> self.filled;
        self.pending -= value << self.filled;
        u64::try_from(value).ok()
    }

    #[inline]
    pub(crate) fn flag(&mut self) -> Option<bool> {
        self.fixed(1).map(|bit| bit == 1)
    }

    #[inline]
    pub(crate) fn number(&mut self) -> Option<u64> {
        let width = self.fixed(WIDTH_BITS)?;
        self.fixed(width as u32)
    }

    /// Whether only padding is left.
    pub(crate) fn is_spent(&self) -> bool {
        self.bytes.len() == 0 && self.pending == 0
    }
}
