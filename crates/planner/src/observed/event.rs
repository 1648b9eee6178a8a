//! The view of a list of Events.

use jiff::Timestamp;
use serde::Deserialize;

use super::wire::{self, or_default};
use crate::text::{MAX_QUOTE, plain};

#[derive(Deserialize)]
pub(crate) struct EventList {
    #[serde(default, deserialize_with = "or_default")]
    items: Vec<Event>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Event {
    message: String,
    #[serde(deserialize_with = "wire::time")]
    last_timestamp: Option<Timestamp>,
}

impl EventList {
    /// The time and message of the Event that was seen last.
    pub(crate) fn latest(self) -> Option<(Timestamp, String)> {
        let event = self.items.into_iter().max_by_key(|event| event.last_timestamp)?;
        // The Job controller folds its repeats, which differ in the pod's random name, under this heading.
        let message = event.message.trim_start_matches("(combined from similar events): ");
        let message = plain(message.trim_start_matches("Error creating: "), 2 * MAX_QUOTE);
        Some((event.last_timestamp.unwrap_or(Timestamp::MAX), message))
    }
}
