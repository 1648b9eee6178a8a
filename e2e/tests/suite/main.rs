//! The end-to-end tests: one binary and one shared control plane, because linking and booting are slow.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod actions;
mod admission;
mod backoff;
mod binary;
mod chart;
mod children;
#[path = "../common/endings.rs"]
mod endings;
mod evidence;
mod examples;
mod faults;
mod features;
mod gangs;
mod incidents;
mod indexes;
mod kubeconfig;
mod leadership;
mod lifetime;
mod limits;
mod metrics;
mod migration;
mod monitoring;
mod nonsense;
mod ordering;
mod ownership;
mod plugin;
mod soak;
mod status;
mod stored;
mod story;
mod supervisor;
mod suspension;
mod sweeps;
mod tampering;
mod teardown;
mod test_bed;
mod unfilled_caches;
