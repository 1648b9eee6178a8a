//! One YAML or JSON document, read by the library and turned into nodes.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Parser};
use serde_saphyr::{MergeKeyPolicy, NonFiniteFloatPolicy, Spanned};

use super::node::{Content, Field, Node};
use crate::finding::Finding;
use crate::source::{MAX_BYTES, Span};
use crate::yaml::{self, Allowance};

/// Reads the documents of one file, which share its limits.
pub(super) struct Reader<'a> {
    text: &'a str,
    /// Where the current document begins in `text`.
    start: usize,
    allowance: Rc<Cell<Allowance>>,
    pub(super) is_over_limit: bool,
    pub(super) warnings: Vec<Finding>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let allowance = Rc::new(Cell::new(Allowance::WHOLE_FILE));
        Self { text, start: 0, allowance, is_over_limit: false, warnings: Vec::new() }
    }

    /// Reads the document in this part of the file, which may hold nothing but comments.
    pub(super) fn read(&mut self, part: Span) -> Result<Option<Node>, Finding> {
        // Each of several files that were joined may have brought its byte-order mark along.
        let document = self.text[part.clone()].trim_start_matches('\u{feff}');
        self.start = part.end - document.len();
        let allowance = self.allowance.clone();
        let mut options = yaml::options(allowance.get()).with_budget_report(move |used| {
            let Allowance { values, bytes } = allowance.get();
            let (values, bytes) =
                (values.saturating_sub(used.nodes), bytes.saturating_sub(used.total_scalar_bytes));
            allowance.set(Allowance { values, bytes });
        });
        options.legacy_octal_numbers = true;
        options.merge_keys = MergeKeyPolicy::AsOrdinary;
        options.non_finite_float_policy = NonFiniteFloatPolicy::PassThrough;
        let input = mask_lone_dashes(document);
        let parsed = serde_saphyr::from_str_multiple_with_options::<Spanned<Parsed>, Vec<_>>(&input, options);
        let parsed = parsed.inspect_err(|error| self.is_over_limit = yaml::is_over_limit(error));
        let mut roots = parsed.map_err(|error| yaml::refusal(&error, document, self.start))?.into_iter();
        let root = roots.next();
        if let Some(lost) = roots.next() {
            let message =
                "kubectl does not read this document, because no line of only `---` comes before it";
            self.warnings.push(Finding::warning(yaml::span(lost.defined, self.start), message));
        }
        root.map(|root| self.node(root)).transpose()
    }

    fn node(&mut self, parsed: Spanned<Parsed>) -> Result<Node, Finding> {
        let mut span = yaml::span(parsed.defined, self.start);
        let written = self.text.get(span.clone()).unwrap_or_default();
        let content = match parsed.value {
            Parsed::Scalar(_) if written == "-" => Content::Scalar(written.into()),
            Parsed::Scalar(value) => Content::Scalar(value),
            // A whole number loses its fraction on the way through JSON, so `3.0` is a valid count.
            Parsed::Float(number) if number.fract() == 0.0 && number.abs() < 9e18 => {
                Content::Scalar((number as i64).into())
            }
            Parsed::Float(number) if number.is_finite() => Content::Scalar(number.into()),
            // Too large for a number, like the commit `1234e567`, so kubectl takes it for text.
            Parsed::Float(_) if written.contains(['e', 'E']) => Content::Scalar(written.into()),
            Parsed::Float(_) => {
                let message = format!("{written} is a number that JSON cannot hold; quote it if it is text");
                return Err(Finding::error(span, message));
            }
            Parsed::List(items) => {
                Content::List(items.into_iter().map(|item| self.node(item)).collect::<Result<_, _>>()?)
            }
            Parsed::Map(pairs) => {
                // A block mapping has no token of its own to point at.
                if let Some((first_key, _)) = pairs.first() {
                    span = yaml::span(first_key.defined, self.start);
                }
                Content::Map(self.fields(pairs)?)
            }
        };
        Ok(Node { span, content })
    }

    /// With kubectl the later of two keys wins, even one that `<<` brings. The library would keep the
    /// earlier one then, and check another object than kubectl sends.
    fn fields(&mut self, pairs: Vec<Pair>) -> Result<BTreeMap<String, Field>, Finding> {
        let (mut own, mut merged) = (BTreeMap::<String, Field>::new(), BTreeMap::new());
        for (key, value) in pairs {
            let (Node { span: key, content: name }, value) = (self.node(key)?, self.node(value)?);
            if self.text.get(key.clone()) == Some("<<") {
                for (name, field) in merge_sources(value)? {
                    if let Some(lost) = own.remove(&name) {
                        let message =
                            format!("kubectl lets the `<<` below overwrite `{name}`; put the `<<` first");
                        self.warnings.push(Finding::warning(lost.key, message));
                    }
                    merged.insert(name, field);
                }
                continue;
            }
            let name = match name {
                Content::Scalar(Value::String(name)) => name,
                Content::Scalar(Value::Null) => {
                    return Err(Finding::error(key, "a key cannot be null; quote it"));
                }
                Content::Scalar(other) => other.to_string(),
                Content::List(_) | Content::Map(_) => {
                    let message =
                        "a key cannot be a list or a mapping; if this is `{{ }}`, render the template first";
                    return Err(Finding::error(key, message));
                }
            };
            if own.insert(name.clone(), Field { key: key.clone(), value }).is_some() {
                let message = format!("`{name}` is set twice, and kubectl keeps only this one");
                self.warnings.push(Finding::warning(key, message));
            }
        }
        merged.extend(own);
        Ok(merged)
    }
}

/// The fields that a `<<` brings, those that win last.
fn merge_sources(value: Node) -> Result<Vec<(String, Field)>, Finding> {
    let sources = match value.content {
        Content::List(items) => items,
        Content::Scalar(_) | Content::Map(_) => vec![value],
    };
    let mut all = Vec::new();
    for source in sources.into_iter().rev() {
        let Content::Map(fields) = source.content else {
            return Err(Finding::error(source.span, "`<<` needs a mapping or a list of mappings"));
        };
        all.extend(fields);
    }
    Ok(all)
}

/// kubectl takes `[tar, -xf, -]`, and the YAML standard does not. So the library gets a `_` for each
/// dash that it stumbles over, and [`Reader::node`] reads the dash from the file.
fn mask_lone_dashes(document: &str) -> Cow<'_, str> {
    let mut input = Cow::Borrowed(document);
    let suspects: usize = ["-,", "-]", "-}"].iter().map(|pair| document.matches(pair).count()).sum();
    for _ in 0..suspects.min(MAX_BYTES / document.len().max(1)) {
        if let Some(error) = Parser::new_from_str(&input).find_map(Result::err)
            && matches!(error.kind(), ErrorKind::PlainScalarStartsWithDashFlowIndicator)
            && let Some((at, '-')) = document.char_indices().nth(error.marker().index())
        {
            input.to_mut().replace_range(at..=at, "_");
        } else {
            break;
        }
    }
    input
}

/// Any value, with the positions of its parts.
enum Parsed {
    Scalar(Value),
    Float(f64),
    List(Vec<Spanned<Parsed>>),
    Map(Vec<Pair>),
}

type Pair = (Spanned<Parsed>, Spanned<Parsed>);

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ParsedVisitor)
    }
}

struct ParsedVisitor;

impl<'de> Visitor<'de> for ParsedVisitor {
    type Value = Parsed;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(Value::Null))
    }

    fn visit_bool<E>(self, value: bool) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Parsed, E> {
        Ok(Parsed::Float(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Parsed, E> {
        Ok(Parsed::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Parsed, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Parsed::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Parsed, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Parsed::Map)
    }
}
