//! A file of parameters, with one row for each index. Every value stays as it was typed.

mod records;
mod row;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::{Context, bail, ensure};

pub(crate) use self::row::Row;
use crate::source::{Flaw, MAX_BYTES, Source};

pub(crate) fn read(source: &Source) -> anyhow::Result<Vec<Row>> {
    parse(source).with_context(|| source.name.clone())
}

fn parse(Source { name, text, flaw }: &Source) -> anyhow::Result<Vec<Row>> {
    let extension = Path::new(name).extension().unwrap_or_default().to_string_lossy().to_lowercase();
    ensure!(
        !matches!(&*extension, "xlsx" | "xls" | "ods" | "numbers"),
        "this is a workbook; save its sheet as CSV"
    );
    match flaw {
        Some(Flaw::TooLarge) => bail!("the file is larger than {} MiB", MAX_BYTES >> 20),
        Some(Flaw::NotUtf8 { at }) => {
            bail!(
                "line {}: the text is not UTF-8; in a spreadsheet, save it as \"CSV UTF-8\"",
                row::line_at(text, *at)
            )
        }
        None => {}
    }
    // A pipe has no extension, and then the first character tells.
    let rows = match (&*extension, text.trim_start().chars().next()) {
        (_, None) => Vec::new(),
        ("csv" | "tsv", _) => table::read(text)?,
        ("yaml" | "yml", _) | (_, Some('[' | '-' | '#')) => records::read_yaml(text)?,
        ("json" | "jsonl" | "ndjson", _) | (_, Some('{')) => records::read_json_lines(text)?,
        _ => table::read(text)?,
    };
    ensure!(!rows.is_empty(), "the file has no rows of parameters");
    Ok(rows)
}
