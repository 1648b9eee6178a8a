//! The commands that change a JobSet in the cluster.

pub(crate) mod cancel;
mod edit;
mod rerun;
pub(crate) mod retry;
pub(crate) mod scale;
#[cfg(test)]
mod tests;
pub(crate) mod whole_set;
