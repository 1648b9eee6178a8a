//! Names that exist only so that programs written against 0.1.0 keep working.

/// The earlier name of [`ReplicatedJobLedger`](crate::ReplicatedJobLedger).
pub type EntryLedger = crate::ReplicatedJobLedger;
