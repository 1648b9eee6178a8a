//! The variables of one index, and the checks that every format shares.

use std::collections::BTreeMap;

use anyhow::{Context, bail, ensure};

/// Variables by name.
pub(crate) type Row = BTreeMap<String, String>;

/// Which line of `text` has the byte at `offset`, from 1.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    let before = &text[..text.floor_char_boundary(offset)];
    1 + before.matches(['\n', '\r']).count() - before.matches("\r\n").count()
}

/// Adds the line to an error. It is counted only then, since counting it for each row would be quadratic.
pub(super) fn on_line<T>(result: anyhow::Result<T>, text: &str, offset: usize) -> anyhow::Result<T> {
    result.with_context(|| format!("line {}", line_at(text, offset)))
}

/// A name or a value for a message, short enough to read.
pub(super) fn quoted(text: &str) -> String {
    format!("{:?}", console::truncate_str(text, 60, "..."))
}

pub(super) fn add(row: &mut Row, name: &str, value: &str) -> anyhow::Result<()> {
    if let Err(cause) = jobset_api::check_parameter_name(name) {
        bail!("{} cannot be the name of a variable: {cause}", quoted(name));
    }
    ensure!(!value.contains('\0'), "the value of {name} has a NUL character, which a variable cannot hold");
    ensure!(row.insert(name.to_owned(), value.to_owned()).is_none(), "the name {name} is repeated");
    Ok(())
}
