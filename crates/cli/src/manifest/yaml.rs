//! One YAML or JSON document, built from the parser's events.
//!
//! A deserializer would lose the positions, and would merge and resolve by the YAML standard where
//! kubectl does not.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, StrInput, StructureStyle};

use super::node::{Content, Field, Node, Span};
use super::{MAX_BYTES, dialect, scalar};
use crate::finding::Finding;

const MAX_DEPTH: usize = 100;
const MAX_VALUES: usize = 500_000;

/// How much a file has grown to, with its aliases written out.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    values: usize,
    bytes: usize,
}

struct Anchor {
    node: Rc<Node>,
    size: Size,
    height: usize,
}

struct Builder<'a> {
    text: &'a str,
    part: Span,
    is_json: bool,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Anchor>,
    size: &'a mut Size,
    /// The greatest depth reached inside the node that is being built.
    deepest: usize,
    in_flow: bool,
    /// The end of the latest event.
    read_to: usize,
    /// Where a tab is not indentation.
    shielded: Vec<Span>,
    warnings: &'a mut Vec<Finding>,
}

/// Reads the document in `text[part]`, which may hold nothing but comments.
pub(super) fn parse(
    text: &str,
    part: Span,
    size: &mut Size,
    warnings: &mut Vec<Finding>,
) -> Result<Option<Rc<Node>>, Finding> {
    let mut options = Options::default();
    options.disallow_directives = true;
    options.set_emit_comments(false);
    let input = mask_lone_dashes(&text[part.clone()], &options);
    let parser = Parser::new_from_str_with_options(&input, options);
    let is_json = serde_json::from_str::<IgnoredAny>(&text[part.clone()]).is_ok();
    let (anchors, shielded) = (HashMap::new(), Vec::new());
    let mut builder = Builder {
        text,
        part,
        is_json,
        parser,
        anchors,
        size,
        deepest: 0,
        in_flow: false,
        read_to: 0,
        shielded,
        warnings,
    };
    let root = builder.document()?;
    if !is_json {
        dialect::check_tabs(text, builder.part, &builder.shielded)?;
    }
    Ok(root)
}

/// kubectl takes `[tar, -xf, -]`, and the YAML standard does not. So the parser gets a `_` for each
/// dash that it stumbles over, and [`Builder::node`] reads the dash from the source.
fn mask_lone_dashes<'a>(source: &'a str, options: &Options) -> Cow<'a, str> {
    let mut input = Cow::Borrowed(source);
    let suspects = ["-,", "-]", "-}"].iter().map(|pair| source.matches(pair).count()).sum::<usize>();
    for _ in 0..suspects.min(MAX_BYTES / source.len().max(1)) {
        let error = Parser::new_from_str_with_options(&input, options.clone()).find_map(Result::err);
        let error =
            error.filter(|error| matches!(error.kind(), ErrorKind::PlainScalarStartsWithDashFlowIndicator));
        let Some((at, '-')) = error.and_then(|error| source.char_indices().nth(error.marker().index()))
        else {
            break;
        };
        input.to_mut().replace_range(at..=at, "_");
    }
    input
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Option<Rc<Node>>, Finding> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamEnd, _) => return Ok(root),
                (Event::DocumentStart(..), span) if root.is_some() => {
                    let message = "kubectl ignores this document, because no line of `---` comes before it";
                    self.warnings.push(Finding::warning(span, message));
                    return Ok(root);
                }
                (event, span) if event.is_node() => root = Some(self.node(event, span, 0)?),
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Finding> {
        let (start, end) = (self.part.start, self.part.end);
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let bytes = span.byte_range().unwrap_or_default();
                self.read_to = start + bytes.end;
                Ok((event, start + bytes.start..start + bytes.end))
            }
            Some(Err(error)) => {
                let at = self.text[start..end].char_indices().nth(error.marker().index());
                let at = at.map_or(end, |(at, _)| start + at);
                let cause = match error.kind() {
                    ErrorKind::DirectiveDisallowed => "kubectl takes no %YAML or %TAG line".to_owned(),
                    ErrorKind::RecursionLimitExceeded => return Err(too_deep(at..at)),
                    ErrorKind::UnknownAnchor => {
                        "no anchor of this name comes earlier in the same document".to_owned()
                    }
                    _ => error.info() + hint(&self.text[start..end], at - start),
                };
                Err(Finding::error(at..at, format!("invalid YAML: {cause}")))
            }
            None => Err(Finding::error(end..end, "invalid YAML: the document ends early")),
        }
    }

    fn node(&mut self, event: Event<'a>, mut span: Span, depth: usize) -> Result<Rc<Node>, Finding> {
        let (written, place) = (self.text.get(span.clone()).unwrap_or_default(), span.clone());
        let refuse = |cause: &str| Finding::error(place.clone(), cause);
        if let Event::Alias(id) = event {
            dialect::check_alias(written).map_err(refuse)?;
            let Some(Anchor { node, size, height }) = self.anchors.get(&id) else {
                return Err(Finding::error(span, "this alias stands inside its own anchor"));
            };
            let node = node.clone();
            self.grow(*size, depth + height, &span)?;
            return Ok(node);
        }
        let (anchor, before) = (event.anchor_id(), *self.size);
        let deepest_outside = std::mem::take(&mut self.deepest);
        self.grow(Size { values: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, depth, &span)?;
        let in_flow = self.in_flow;
        self.in_flow |= matches!(
            event,
            Event::SequenceStart(StructureStyle::Flow, ..) | Event::MappingStart(StructureStyle::Flow, ..)
        );
        let shields = !in_flow && (self.in_flow || event.scalar().is_some());
        let content = match event {
            Event::Scalar(text, style, _, tag) => {
                if !self.is_json {
                    dialect::check_scalar(written, style, in_flow).map_err(refuse)?;
                }
                let tag =
                    tag.as_ref().map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
                let plain = style == ScalarStyle::Plain;
                let text = if plain && text == "_" { written } else { &text };
                let value = scalar::resolve(text, plain, tag.as_deref());
                Content::Scalar(value.map_err(|cause| refuse(&cause))?)
            }
            Event::SequenceStart(..) => Content::List(self.items(depth + 1)?),
            _ => {
                let fields = self.fields(depth + 1)?;
                // A block mapping has no token of its own to point at.
                span = fields
                    .values()
                    .map(|field| &field.key)
                    .filter(|key| key.start >= span.start)
                    .min_by_key(|key| key.start)
                    .cloned()
                    .unwrap_or(span);
                Content::Map(fields)
            }
        };
        self.in_flow = in_flow;
        if shields {
            self.shielded.push(place.start..self.read_to);
        }
        let node = Rc::new(Node { span, content });
        if let Some(id) = anchor {
            let size =
                Size { values: self.size.values - before.values, bytes: self.size.bytes - before.bytes };
            self.anchors.insert(id, Anchor { node: node.clone(), size, height: self.deepest - depth });
        }
        self.deepest = self.deepest.max(deepest_outside);
        Ok(node)
    }

    fn grow(&mut self, by: Size, depth: usize, span: &Span) -> Result<(), Finding> {
        self.size.values += by.values;
        self.size.bytes += by.bytes;
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(too_deep(span.clone()));
        }
        if self.size.is_spent() {
            let limit = format!("{MAX_VALUES} values or {} MiB", MAX_BYTES >> 20);
            return Err(Finding::error(
                span.clone(),
                format!("the file is too large: with its aliases expanded it passes {limit}"),
            ));
        }
        Ok(())
    }

    fn items(&mut self, depth: usize) -> Result<Vec<Rc<Node>>, Finding> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(items),
                (event, span) => items.push(self.node(event, span, depth)?),
            }
        }
    }

    fn fields(&mut self, depth: usize) -> Result<BTreeMap<String, Field>, Finding> {
        let mut fields: BTreeMap<String, Field> = BTreeMap::new();
        let mut merged = BTreeMap::new();
        loop {
            let (event, key) = self.next()?;
            if event == Event::MappingEnd {
                merged.extend(fields);
                return Ok(merged);
            }
            let is_merge = event.scalar() == Some(("<<", ScalarStyle::Plain));
            let name = self.key(event, key.clone(), depth)?;
            let (event, span) = self.next()?;
            let value = self.node(event, span, depth)?;
            if !is_merge {
                if fields.insert(name.clone(), Field { key: key.clone(), value }).is_some() {
                    let message = format!("`{name}` is set twice, and kubectl keeps only this one");
                    self.warnings.push(Finding::warning(key, message));
                }
                continue;
            }
            for (name, field) in merge_sources(&value, &key)? {
                if let Some(lost) = fields.remove(name) {
                    let message =
                        format!("kubectl lets the `<<` below overwrite `{name}`; put the `<<` first");
                    self.warnings.push(Finding::warning(lost.key, message));
                }
                merged.insert(name.clone(), field.clone());
            }
        }
    }

    fn key(&mut self, event: Event<'a>, span: Span, depth: usize) -> Result<String, Finding> {
        match &self.node(event, span.clone(), depth)?.content {
            Content::Scalar(Value::String(name)) => Ok(name.clone()),
            Content::Scalar(Value::Null) => Err(Finding::error(span, "a key cannot be null; quote it")),
            Content::Scalar(value) => Ok(value.to_string()),
            Content::Map(_) if self.text[..span.start].ends_with('{') => {
                Err(Finding::error(span, "`{{` is not YAML: render the template first, or quote the value"))
            }
            _ => Err(Finding::error(span, "a key cannot be a list or a mapping")),
        }
    }
}

impl Size {
    pub(super) fn is_spent(&self) -> bool {
        self.values > MAX_VALUES || self.bytes > MAX_BYTES
    }
}

/// The fields that a `<<` brings, those that win last.
fn merge_sources<'a>(value: &'a Rc<Node>, key: &Span) -> Result<Vec<(&'a String, &'a Field)>, Finding> {
    let sources = match &value.content {
        Content::List(items) => items,
        _ => std::slice::from_ref(value),
    };
    let mut all = Vec::new();
    for source in sources.iter().rev() {
        let Content::Map(fields) = &source.content else {
            return Err(Finding::error(key.clone(), "`<<` needs a mapping or a list of mappings"));
        };
        all.extend(fields);
    }
    Ok(all)
}

/// The likely cause of a syntax error. The parser often stumbles a line or two after it.
fn hint(text: &str, at: usize) -> &'static str {
    let line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
    let cause = |line: &str| match line.trim_start() {
        _ if line.contains('\u{a0}') => {
            Some("; there is a no-break space (U+00A0), which YAML takes for a letter")
        }
        line if line.starts_with("//") => Some("; `//` does not start a comment, `#` does"),
        line if line.starts_with("```") => Some("; remove the Markdown fence"),
        _ => None,
    };
    text[..line_end].lines().rev().take(3).find_map(cause).unwrap_or_default()
}

fn too_deep(span: Span) -> Finding {
    Finding::error(span, format!("the document is nested more than {MAX_DEPTH} levels deep"))
}
