//! Sweeps, and the annotations that restart and stop a set.

mod crashes;
mod queue;
mod steering;
