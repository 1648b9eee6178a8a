//! Turns schemars' output into the structural schema that the API server asks for.
//!
//! kube's derive inlines every type first, which loses the type names that Kubernetes' markers hang on.

use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Map, Value};

use super::embedded;

/// The schema of a type, with no references and no nullable fields.
pub(super) fn schema_for<T: JsonSchema>() -> Value {
    let mut generator = SchemaGenerator::default();
    let root = generator.subschema_for::<T>().to_value();
    let mut definitions = generator.take_definitions(false);
    for (name, definition) in &mut definitions {
        embedded::adapt(name, definition);
    }
    inline(&root, &definitions)
}

fn inline(schema: &Value, definitions: &Map<String, Value>) -> Value {
    let referred = schema["$ref"].as_str().and_then(|path| definitions.get(path.rsplit('/').next()?));
    // An `Option` of a named type is that type or null.
    let base = referred.or(schema["anyOf"].get(0));
    let mut result = base.map_or_else(|| Map::new().into(), |base| inline(base, definitions));
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        result[keyword] = match (keyword.as_str(), value) {
            ("$ref" | "anyOf", _) => continue,
            // Without `nullable`, the API server drops a null, which is what `Option` means here.
            ("type", Value::Array(types)) => types.first().cloned().unwrap_or_default(),
            ("description", Value::String(text)) => text.replace('\n', " ").into(),
            ("items" | "additionalProperties", _) => inline(value, definitions),
            ("properties", Value::Object(fields)) => {
                fields.iter().map(|(name, field)| (name.clone(), inline(field, definitions))).collect()
            }
            _ => value.clone(),
        };
    }
    result
}
