//! Decoding objects and watch events, so that one that does not fit its view holds up no other.

use kube::{Resource, core::Status};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::Seen;

pub(in crate::reconcile) type Decoded<T> = Result<T, Box<Undecodable>>;

/// An object that does not fit its view.
#[derive(Clone, Debug)]
pub(in crate::reconcile) struct Undecodable {
    pub identity: Identity,
    pub error: String,
}

/// The part of an object that the API server itself vouches for.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(in crate::reconcile) struct Identity {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
}

impl Identity {
    fn of(json: &str) -> Self {
        #[derive(Deserialize)]
        struct Head {
            metadata: Identity,
        }
        serde_json::from_str(json).map(|head: Head| head.metadata).unwrap_or_default()
    }
}

/// A view of the objects of one kind.
pub(in crate::reconcile) trait View: DeserializeOwned + Send + 'static {
    type Of: Resource<DynamicType = ()>;

    /// The resourceVersion, if the view keeps it. That saves reading the object twice.
    fn resource_version(&self) -> Option<String> {
        None
    }
}

pub(in crate::reconcile) fn decode<T: DeserializeOwned>(json: &str) -> Decoded<T> {
    serde_json::from_str(json).map_err(|plain| {
        // Tracking the path is slow, so only a second reading does it.
        let traced = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let error = traced.err().map_or_else(|| plain.to_string(), |error| error.to_string());
        Box::new(Undecodable { identity: Identity::of(json), error })
    })
}

/// One line of a watch.
pub(super) enum Event<T> {
    /// The version to resume from, and what has happened unless this is a bookmark.
    At(String, Option<Seen<T>>),
    Error(Box<Status>),
}

#[derive(Deserialize)]
struct Wire<T> {
    #[serde(rename = "type")]
    kind: Type,
    object: T,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Type {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

impl<T: View> Event<T> {
    pub(super) fn read(line: &str) -> serde_json::Result<Self> {
        // Nearly every event is of this kind, and takes one reading.
        if let Ok(Wire::<T> { kind: Type::Added | Type::Modified, object }) = serde_json::from_str(line)
            && let Some(version) = object.resource_version()
        {
            return Ok(Self::At(version, Some(Seen::Applied(Ok(object)))));
        }
        let Wire::<&RawValue> { kind, object } = serde_json::from_str(line)?;
        let seen = match kind {
            Type::Added | Type::Modified => Some(Seen::Applied(decode(object.get()))),
            Type::Deleted => Some(Seen::Deleted(decode(object.get()))),
            Type::Bookmark => None,
            Type::Error => return serde_json::from_str(object.get()).map(Self::Error),
        };
        Ok(Self::At(Identity::of(object.get()).resource_version, seen))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::reconcile::views::Set;

    #[test]
    fn every_event_but_an_error_moves_the_version_on() {
        let good = json!({"metadata": {"resourceVersion": "7"}});
        let bad = json!({"metadata": {"name": "bad", "resourceVersion": "7"}, "spec": {"suspend": 1}});
        for (kind, object, expected) in [
            ("ADDED", &good, "7 applied"),
            ("MODIFIED", &good, "7 applied"),
            ("DELETED", &good, "7 deleted"),
            ("BOOKMARK", &good, "7"),
            ("MODIFIED", &bad, "7 applied bad"),
            ("DELETED", &bad, "7 deleted bad"),
            ("ERROR", &json!({"metadata": {}, "code": 410}), "error 410"),
            ("OTHER", &good, "unreadable"),
        ] {
            let name = |set: Decoded<Set>| set.err().map(|bad| bad.identity.name).unwrap_or_default();
            let read = match Event::<Set>::read(&json!({"type": kind, "object": object}).to_string()) {
                Ok(Event::At(version, Some(Seen::Applied(set)))) => {
                    format!("{version} applied {}", name(set))
                }
                Ok(Event::At(version, Some(Seen::Deleted(set)))) => {
                    format!("{version} deleted {}", name(set))
                }
                Ok(Event::At(version, _)) => version,
                Ok(Event::Error(status)) => format!("error {}", status.code),
                Err(_) => "unreadable".into(),
            };
            assert_eq!(read.trim_end(), expected, "{kind} {object}");
        }
    }
}
