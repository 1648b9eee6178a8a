//! Retry accounting: what each index has come to, what every restart has cost, and how long the
//! next must wait. All of it is read from and written to a JobSet's status.

mod backoff;
mod bits;
mod compat;
mod ledger;
mod packed;
mod ranges;
mod replicated_job;
mod stored;
mod summary;
mod sweeps;

pub use backoff::{Attempt, Schedule, Streak};
pub use compat::EntryLedger;
pub use ledger::{Balance, Ledger, Limit, Limits, Ruling, Slot};
pub use ranges::write_ranges;
pub use replicated_job::{IndexRecord, IndexState, Outcome, ReplicatedJobLedger};
pub use stored::Damage;
pub use sweeps::InvalidSweep;
