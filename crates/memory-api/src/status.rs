//! Errors, in the form and the words of the real server.

use jobset_planner::Reply;
use serde::Serialize;
use serde_json::json;

/// The body of an error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Status {
    /// The HTTP code.
    pub code: u16,
    /// Such as `NotFound`.
    pub reason: &'static str,
    /// For people.
    pub message: String,
    /// The fields that were refused.
    pub causes: Vec<StatusCause>,
}

/// One of `details.causes`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct StatusCause {
    /// Such as `FieldValueInvalid`.
    pub reason: &'static str,
    /// For people.
    pub message: String,
    /// Such as `metadata.uid`.
    pub field: String,
}

impl Status {
    /// An error with no causes.
    pub fn new(code: u16, reason: &'static str, message: impl Into<String>) -> Self {
        Self { code, reason, message: message.into(), causes: Vec::new() }
    }

    /// An object that fails validation at one field.
    pub fn invalid(kind: &str, name: &str, field: &str, why: &str) -> Self {
        let message = format!("Invalid value: {why}");
        let mut status = Self::new(422, "Invalid", format!("{kind} {name:?} is invalid: {field}: {message}"));
        status.causes.push(StatusCause { reason: "FieldValueInvalid", message, field: field.into() });
        status
    }

    pub(crate) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub(crate) fn not_found(resource: &str, name: &str) -> Self {
        Self::new(404, "NotFound", format!("{resource} {name:?} not found"))
    }

    pub(crate) fn conflict(resource: &str, name: &str, why: &str) -> Self {
        Self::new(409, "Conflict", format!("Operation cannot be fulfilled on {resource} {name:?}: {why}"))
    }

    /// As the controller reads it.
    pub fn to_reply(&self) -> Reply {
        Reply::from_status(self.code, self.to_json().as_bytes())
    }

    /// As the server sends it.
    pub fn to_json(&self) -> String {
        let mut body = json!({
            "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Failure",
            "code": self.code, "reason": self.reason, "message": self.message,
        });
        if !self.causes.is_empty() {
            body["details"] = json!({"causes": self.causes});
        }
        body.to_string()
    }
}
