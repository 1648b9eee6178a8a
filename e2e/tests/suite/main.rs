//! The end-to-end tests: one binary and one shared control plane, because linking and booting are slow.
#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod test_bed;
