//! One fault makes every rank fail. The rules must see its cause, whichever failure shows first.

mod causes;
mod drill;
mod history;
mod nodes;
mod ranks;
mod settling;
