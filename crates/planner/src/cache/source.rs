//! How an object came into the cache, which says whether its deletion will be seen.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The watch has shown it, and will show its deletion.
    Watch,
    /// The watch had shown it, but is listing again and has not come to it yet.
    EarlierWatch,
    /// Only the answer to a request has shown it.
    Reply,
}

impl Source {
    pub(crate) fn begin_relist(&mut self) {
        if *self == Self::Watch {
            *self = Self::EarlierWatch;
        }
    }
}
