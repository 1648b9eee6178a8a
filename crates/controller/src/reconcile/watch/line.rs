//! Reading the lines of a watch.

use jobset_engine::{Decoded, Identity, View, WatchEvent, decode};
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;

/// One line of a watch.
pub(super) enum Line<T> {
    /// The version to resume from, and what has happened unless this is a bookmark.
    At(String, Option<WatchEvent<Decoded<T>>>),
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

impl<T: View> Line<T> {
    pub(super) fn read(line: &str) -> serde_json::Result<Self> {
        // Nearly every event is of this kind, and takes one reading.
        if let Ok(Wire::<T> { kind: Type::Added | Type::Modified, object }) = serde_json::from_str(line)
            && let Some(version) = object.resource_version()
        {
            return Ok(Self::At(version, Some(WatchEvent::Applied(Ok(object)))));
        }
        let Wire::<&RawValue> { kind, object } = serde_json::from_str(line)?;
        let seen = match kind {
            Type::Added | Type::Modified => Some(WatchEvent::Applied(decode(object.get()))),
            Type::Deleted => Some(WatchEvent::Deleted(decode(object.get()))),
            Type::Bookmark => None,
            Type::Error => return serde_json::from_str(object.get()).map(Self::Error),
        };
        Ok(Self::At(Identity::of(object.get()).resource_version, seen))
    }
}

#[cfg(test)]
mod tests {
    use jobset_engine::SlimSet;
    use serde_json::json;

    use super::*;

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
            let name = |set: Decoded<SlimSet>| set.err().map(|bad| bad.identity.name).unwrap_or_default();
            let read = match Line::<SlimSet>::read(&json!({"type": kind, "object": object}).to_string()) {
                Ok(Line::At(version, Some(WatchEvent::Applied(set)))) => {
                    format!("{version} applied {}", name(set))
                }
                Ok(Line::At(version, Some(WatchEvent::Deleted(set)))) => {
                    format!("{version} deleted {}", name(set))
                }
                Ok(Line::At(version, _)) => version,
                Ok(Line::Error(status)) => format!("error {}", status.code),
                Err(_) => "unreadable".into(),
            };
            assert_eq!(read.trim_end(), expected, "{kind} {object}");
        }
    }
}
