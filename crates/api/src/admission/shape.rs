//! The CRD's schema of the spec, in a form that is cheap to keep and to walk.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use serde_json::Value;

use super::json::{fields, items, text};
use crate::crd;

/// What a value may be.
pub(super) enum Shape {
    Object(BTreeMap<String, Field>),
    /// Keys of the user's choice, such as labels.
    Map(Box<Shape>),
    List(List),
    /// Any text if there are no choices.
    Text(Vec<String>),
    Integer {
        fits: RangeInclusive<i64>,
        minimum: Option<i64>,
    },
    Boolean,
    IntegerOrText,
    Quantity,
}

pub(super) struct Field {
    pub shape: Shape,
    pub required: bool,
    pub default: Option<Value>,
}

pub(super) struct List {
    pub item: Box<Shape>,
    pub max_items: Option<i64>,
    /// The fields by which items must differ; with no fields, the whole items must.
    pub unique_by: Option<Vec<String>>,
}

/// The shape of a JobSet's spec.
pub(super) fn spec() -> &'static Shape {
    static SPEC: LazyLock<Shape> = LazyLock::new(|| Shape::new(&crd::spec_schema()));
    &SPEC
}

impl Shape {
    fn new(schema: &Value) -> Self {
        let texts = |keyword| items(&schema[keyword]).map(|(_, item)| text(item).to_owned()).collect();
        match text(&schema["type"]) {
            "object" => match schema.get("additionalProperties") {
                Some(values) => Self::Map(Self::new(values).into()),
                None => Self::Object(
                    fields(&schema["properties"])
                        .map(|(name, field)| {
                            let required = items(&schema["required"]).any(|(_, other)| other == name);
                            let default = field.get("default").cloned();
                            (name.clone(), Field { shape: Self::new(field), required, default })
                        })
                        .collect(),
                ),
            },
            "array" => Self::List(List {
                item: Self::new(&schema["items"]).into(),
                max_items: schema["maxItems"].as_i64(),
                unique_by: matches!(text(&schema["x-kubernetes-list-type"]), "map" | "set")
                    .then(|| texts("x-kubernetes-list-map-keys")),
            }),
            "string" => Self::Text(texts("enum")),
            "integer" => Self::Integer {
                fits: if schema["format"] == "int32" {
                    i32::MIN.into()..=i32::MAX.into()
                } else {
                    i64::MIN..=i64::MAX
                },
                minimum: schema["minimum"].as_i64(),
            },
            "boolean" => Self::Boolean,
            _ if schema["x-kubernetes-int-or-string"] == true => Self::IntegerOrText,
            _ => Self::Quantity,
        }
    }

    /// The shape of what an object or a map holds under a name.
    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Object(fields) => fields.get(name).map(|field| &field.shape),
            Self::Map(values) => Some(values),
            _ => None,
        }
    }

    /// Visits a value and all that the shape knows of inside it, parents first.
    pub(super) fn walk(&self, value: &mut Value, visit: &mut impl FnMut(&Self, &mut Value)) {
        visit(self, value);
        match (self, value) {
            (Self::List(list), Value::Array(items)) => {
                items.iter_mut().for_each(|item| list.item.walk(item, visit));
            }
            (_, Value::Object(fields)) => {
                for (name, field) in fields {
                    if let Some(shape) = self.child(name) {
                        shape.walk(field, visit);
                    }
                }
            }
            _ => {}
        }
    }
}
