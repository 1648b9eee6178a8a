//! Faults on the real control plane. Each test plays one [`drill`] under its faults, and the API server's
//! record of it must equal that of a run with none. The tests in [`manager`] have stories of their own.
//!
//! `JOBSET_FAULT_ROUNDS=N` plays each N times, with other seeds. `--include-ignored` adds the slow ones.

mod deletion;
pub(crate) mod drill;
mod leaders;
mod manager;
pub(crate) mod network;
mod record;
mod server;
mod trial;
