//! Retry accounting: what each index has come to, what every restart has cost, and how long the
//! next must wait. All of it is read from and written to a JobSet's status.

mod backoff;
mod bits;
mod entry;
mod ledger;
mod packed;
mod ranges;
mod stored;

pub use backoff::{Attempt, Schedule, Streak};
pub use entry::{EntryLedger, IndexRecord, Outcome};
pub use ledger::{Balance, Ledger, Limit, Limits, Ruling, Slot};
pub use ranges::write_ranges;
pub use stored::Damage;
