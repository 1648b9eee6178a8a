//! CSV with a header, separated by commas, semicolons or tabs.

use anyhow::{Context, anyhow, ensure};
use csv::StringRecord;

use super::row::{self, Row, on_line, quoted};
use crate::output::{counted, note};

const HEADER_HINT: &str = "the first row must name the columns, with no title above it";

pub(super) fn read(text: &str) -> anyhow::Result<Vec<Row>> {
    // Excel takes a first line of `sep=;` as an order. Its line end stays, so that lines keep their numbers.
    let (ordered, text) = match text.strip_prefix("sep=") {
        Some(rest) if rest.starts_with([',', ';', '\t', '|']) => (rest.chars().next(), &rest[1..]),
        _ => (None, text),
    };
    // No name can hold a separator, so the header tells which it is.
    let header = text.split(['\r', '\n']).find(|line| !line.trim().is_empty()).unwrap_or_default();
    let separator = ordered.or(header.chars().find(|c| [',', ';', '\t'].contains(c))).unwrap_or(',');
    let text = without_padding(text, separator)?;

    let mut options = csv::ReaderBuilder::new();
    options.delimiter(separator as u8).has_headers(false).flexible(true);
    let (mut names, mut rows) = (None, Vec::new());
    for record in options.from_reader(text.as_bytes()).records() {
        let record = record?;
        if record.iter().all(str::is_empty) {
            continue;
        }
        // A record's position is where the one before ended, ahead of any blank lines.
        let after_last = record.position().map_or(0, |position| position.byte() as usize);
        let start =
            text.len() - text.get(after_last..).unwrap_or_default().trim_start_matches(['\r', '\n']).len();
        if let Some(names) = &names {
            rows.push(on_line(read_row(names, &record), &text, start)?);
        } else {
            on_line(check_header(&record), &text, start)?;
            names = Some(record);
        }
    }
    if separator != ',' {
        warn_of_decimal_commas(&rows);
    }
    Ok(rows)
}

fn check_header(names: &StringRecord) -> anyhow::Result<()> {
    let mut seen = Row::new();
    for name in names.iter().filter(|name| !name.is_empty()) {
        row::add(&mut seen, name, "").map_err(|error| anyhow!("{error}; {HEADER_HINT}"))?;
    }
    Ok(())
}

fn read_row(names: &StringRecord, values: &StringRecord) -> anyhow::Result<Row> {
    let hint = match names.len() {
        1 => HEADER_HINT,
        columns if values.len() > columns => "put quotes around a value that holds the separator",
        _ => "an empty value still needs its separator",
    };
    ensure!(
        values.len() == names.len(),
        "the row has {}, and the header has {}; {hint}",
        counted(values.len(), "value"),
        counted(names.len(), "column")
    );
    let mut row = Row::new();
    for (column, (name, value)) in (1..).zip(names.iter().zip(values)) {
        // A spreadsheet also saves the empty columns that were once used.
        if name.is_empty() {
            ensure!(
                value.is_empty(),
                "column {column} has the value {} and no name; {HEADER_HINT}",
                quoted(value)
            );
        } else {
            row::add(&mut row, name, value)?;
        }
    }
    Ok(row)
}

/// Drops the spaces around values, and keeps those inside quotes. The library's own trimming takes
/// both, does not see the quote in `a, "b"`, and lets a quote that is never closed swallow the file.
fn without_padding(text: &str, separator: char) -> anyhow::Result<String> {
    let (mut tidy, mut rest) = (String::with_capacity(text.len()), text);
    while !rest.is_empty() {
        rest = rest.trim_start_matches(' ');
        let start = text.len() - rest.len();
        // A doubled quote inside a value reads here as one quoted piece after another.
        while let Some(inside) = rest.strip_prefix('"') {
            let length = on_line(inside.find('"').context("a quote is never closed"), text, start)?;
            tidy += &rest[..length + 2];
            rest = &rest[length + 2..];
        }
        let was_quoted = text[start..].starts_with('"');
        let (bare, after) = rest.split_at(rest.find([separator, '\r', '\n']).unwrap_or(rest.len()));
        let bare = bare.trim_end_matches(' ');
        if was_quoted && !bare.is_empty() {
            let error =
                anyhow!("{} follows a closing quote; write a quote inside a value twice", quoted(bare));
            return on_line(Err(error), text, start);
        }
        let (end, after) = after.split_at(after.len().min(1));
        tidy.extend([bare, end]);
        rest = after;
    }
    Ok(tidy)
}

/// Spreadsheets separate by semicolons where a half is `0,5`, which few programs can read.
fn warn_of_decimal_commas(rows: &[Row]) {
    let is_decimal = |value: &str| value.contains(',') && value.replacen(',', ".", 1).parse::<f64>().is_ok();
    if let Some((name, value)) = rows.iter().flatten().find(|(_, value)| is_decimal(value)) {
        note(&format!(
            "warning: {name} has the value {}, which stays as typed, with its comma",
            quoted(value)
        ));
    }
}
