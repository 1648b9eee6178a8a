//! A part of an object that its versions share.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// JSON that is cheap to clone, and is parsed or printed at most once. It reads as a [`Value`].
///
/// Most writes change one part of an object. Copying and printing the others again would take
/// most of the simulator's time.
#[derive(Clone, Debug, Default)]
pub struct Json(Option<Arc<Forms>>);

/// At least one of the two is filled.
#[derive(Debug)]
struct Forms {
    value: OnceLock<Value>,
    text: OnceLock<Box<RawValue>>,
}

impl Json {
    /// Takes JSON that is already printed.
    pub fn from_text(text: String) -> serde_json::Result<Self> {
        let text = RawValue::from_string(text)?.into();
        Ok(Self(Some(Arc::new(Forms { value: OnceLock::new(), text }))))
    }

    /// Whether the part is absent.
    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }

    /// Whether one is a clone of the other, which says without reading them that a write left the part alone.
    pub fn is_shared_with(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    /// As printed.
    pub fn text(&self) -> &str {
        self.raw().get()
    }

    /// Takes a new value, but stays shared if it is the same.
    pub(crate) fn replace(&mut self, value: Value) {
        if **self != value {
            *self = value.into();
        }
    }

    fn raw(&self) -> &RawValue {
        match &self.0 {
            Some(forms) => forms.text.get_or_init(|| to_raw_value(&forms.value.get()).unwrap_or_default()),
            None => RawValue::NULL,
        }
    }
}

impl From<Value> for Json {
    fn from(value: Value) -> Self {
        if value.is_null() {
            return Self(None);
        }
        Self(Some(Arc::new(Forms { value: value.into(), text: OnceLock::new() })))
    }
}

impl Deref for Json {
    type Target = Value;

    fn deref(&self) -> &Value {
        match &self.0 {
            Some(forms) => forms.value.get_or_init(|| serde_json::from_str(self.text()).unwrap_or_default()),
            None => &Value::Null,
        }
    }
}

/// Two are equal if they print the same.
impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.is_shared_with(other) || self.text() == other.text()
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.raw().serialize(serializer)
    }
}
