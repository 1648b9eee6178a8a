//! JSON Lines, and a YAML or JSON list of mappings.

use std::fmt;
use std::marker::PhantomData;

use anyhow::{anyhow, bail};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;

use super::row::{self, Row, on_line, quoted};
use crate::yaml::{self, Allowance};

pub(super) fn read_json_lines(text: &str) -> anyhow::Result<Vec<Row>> {
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<Pairs<String, &RawValue>>();
    let mut rows = Vec::new();
    loop {
        let start = text.len() - text[objects.byte_offset()..].trim_start().len();
        let row = match objects.next() {
            Some(Ok(Pairs(pairs))) => json_row(pairs),
            Some(Err(error)) => Err(anyhow!("each line must be one JSON object: {error}")),
            None => return Ok(rows),
        };
        rows.push(on_line(row, text, start)?);
    }
}

fn json_row(pairs: Vec<(String, &RawValue)>) -> anyhow::Result<Row> {
    let mut row = Row::new();
    for (name, value) in pairs {
        let value = match value.get() {
            string if string.starts_with('"') => serde_json::from_str(string)?,
            nested if nested.starts_with(['[', '{']) => {
                bail!(
                    "the value of {} is a list or a mapping, and a variable holds text; quote it",
                    quoted(&name)
                )
            }
            typed => typed.to_owned(),
        };
        row::add(&mut row, &name, &value)?;
    }
    Ok(row)
}

pub(super) fn read_yaml(text: &str) -> anyhow::Result<Vec<Row>> {
    let mut options = yaml::options(Allowance::WHOLE_FILE);
    options.null_as_string = true;
    // Asked for a string, the library gives `007` or `yes` as typed.
    let items: Vec<Pairs<Spanned<String>, String>> = match serde_saphyr::from_str_with_options(text, options)
    {
        Ok(items) => items,
        Err(error) => {
            let refusal = yaml::refusal(&error, text, 0);
            let error = anyhow!(
                "{}; the file must be a list like `- {{LR: 0.1}}`, with text for values",
                refusal.message
            );
            return on_line(Err(error), text, refusal.span.start);
        }
    };
    let mut rows = Vec::new();
    for Pairs(pairs) in items {
        let mut row = Row::new();
        for (name, value) in pairs {
            on_line(row::add(&mut row, &name.value, &value), text, yaml::span(name.defined, 0).start)?;
        }
        rows.push(row);
    }
    Ok(rows)
}

/// A mapping with its repeated keys, which a map would lose.
struct Pairs<K, V>(Vec<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Pairs<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(PairsVisitor(PhantomData))
    }
}

struct PairsVisitor<K, V>(PhantomData<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for PairsVisitor<K, V> {
    type Value = Pairs<K, V>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping of names to values")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut pairs = Vec::new();
        while let Some(pair) = map.next_entry()? {
            pairs.push(pair);
        }
        Ok(Pairs(pairs))
    }
}
