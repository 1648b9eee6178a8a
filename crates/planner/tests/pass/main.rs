//! Single passes, as tables: a set and its children go in, and writes and a status come out.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod ending;
mod evidence;
mod scene;
mod starting;
mod verdicts;
