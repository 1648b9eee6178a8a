//! JSON values that remember where they were written.

use std::collections::BTreeMap;

use jobset_api::admission::Segment;
use serde_json::Value;

use crate::source::Span;

/// A value and its place. An alias has the place of its anchor.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub(crate) span: Span,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Scalar(Value),
    List(Vec<Node>),
    Map(BTreeMap<String, Field>),
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) key: Span,
    pub(crate) value: Node,
}

impl Node {
    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        match &self.content {
            Content::Map(fields) => fields.get(name),
            _ => None,
        }
    }

    pub(crate) fn to_value(&self) -> Value {
        match &self.content {
            Content::Scalar(value) => value.clone(),
            Content::List(items) => items.iter().map(Node::to_value).collect(),
            Content::Map(fields) => {
                fields.iter().map(|(name, field)| (name.clone(), field.value.to_value())).collect()
            }
        }
    }

    /// Where to point for a path: at a scalar itself, otherwise at its key. A path that was not
    /// written, because it is missing or defaulted, gets the place of its nearest parent.
    pub(crate) fn locate(&self, path: &[Segment], at_key: bool) -> Span {
        let (mut node, mut span) = (self, self.span.clone());
        for step in path {
            (node, span) = match (step, &node.content) {
                (Segment::Index(index), Content::List(items)) if *index < items.len() => {
                    (&items[*index], items[*index].span.clone())
                }
                (Segment::Field(name) | Segment::Key(name), _) if let Some(field) = node.field(name) => {
                    (&field.value, field.key.clone())
                }
                _ => return span,
            };
        }
        let written = matches!(&node.content, Content::Scalar(value) if !value.is_null());
        if written && !at_key { node.span.clone() } else { span }
    }
}
