//! Helpers for the rules that the API types declare with garde.
//!
//! A `#[schemars]` bound goes into the CRD, and the API server enforces it. A `#[garde]` rule is
//! enforced by admission, which lets an update through if the stored set already breaks the rule.

use crate::syntax::Syntax;

/// A garde rule for a kind of name. Its length is a rule of its own.
pub(crate) fn written_as(syntax: Syntax) -> impl FnOnce(&str, &()) -> garde::Result {
    move |text, ()| {
        if syntax.is_well_formed(text) {
            return Ok(());
        }
        Err(garde::Error::new(format!("must be {}", syntax.description())))
    }
}

/// Takes out of a field's schema the bounds that schemars copies from garde's attributes.
pub(crate) fn unbounded(schema: &mut schemars::Schema) {
    for keyword in ["minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"] {
        schema.remove(keyword);
    }
    if let Some(Ok(items)) = schema.get_mut("items").map(TryInto::try_into) {
        unbounded(items);
    }
}
