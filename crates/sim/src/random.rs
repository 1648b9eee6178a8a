//! The one source of chance in a run.

use crate::time::Micros;

pub(crate) struct Random(fastrand::Rng);

impl Random {
    pub(crate) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub(crate) fn percent(&mut self, chance: u32) -> bool {
        self.0.u32(..100) < chance
    }

    /// Draws 32 bits on every platform, so that a seed means the same everywhere.
    pub(crate) fn below(&mut self, count: usize) -> usize {
        self.0.u32(..count as u32) as usize
    }

    pub(crate) fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    pub(crate) fn maybe<T: Copy>(&mut self, chance: u32, items: &[T]) -> Option<T> {
        self.percent(chance).then(|| self.pick(items))
    }

    pub(crate) fn one_of<T>(&mut self, items: impl Iterator<Item = T>) -> Option<T> {
        let mut items: Vec<_> = items.collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// A length of time, with each order of magnitude about as likely as the next.
    pub(crate) fn span(&mut self, least: Micros, most: Micros) -> Micros {
        let low = least << self.0.u32(..(most / least).max(2).ilog2());
        self.0.i64(low..=2 * low)
    }
}
