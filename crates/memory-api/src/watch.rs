//! What one of the engine's watches is shown.

use std::sync::Arc;

use jobset_engine::{Watch, WatchEvent as Shown};

use crate::selector::Selector;
use crate::{Object, Server, WatchEvent};

fn api_version(watch: Watch) -> &'static str {
    let api = watch.spec().api;
    api.strip_prefix("/apis/").or(api.strip_prefix("/api/")).unwrap_or(api)
}

fn selects(watch: Watch, object: &Object) -> bool {
    let spec = watch.spec();
    Selector::parse(spec.label_selector).is_ok_and(|selector| selector.matches_labels(object))
        && Selector::parse(spec.field_selector).is_ok_and(|selector| selector.matches_fields(object))
}

impl Server {
    /// The list with which a watch begins.
    pub fn list_for(&self, watch: Watch) -> Vec<Arc<Object>> {
        let table = self.table(api_version(watch), watch.spec().plural);
        table.iter().flat_map(|table| table.all()).filter(|object| selects(watch, object)).cloned().collect()
    }
}

impl WatchEvent {
    /// The watch that shows this write, and what it shows. An object that stops matching the watch's
    /// selectors is shown as deleted, in its last state that matched.
    pub fn as_watched(&self) -> Option<(Watch, Shown<Arc<Object>>)> {
        let object = &self.object;
        let watch = *Watch::ALL.iter().chain(Watch::ON_DEMAND).find(|watch| {
            *watch.spec().plural == *self.resource && *api_version(**watch) == *object.api_version
        })?;
        if selects(watch, object) {
            let object = object.clone();
            return Some((watch, if self.deleted { Shown::Deleted(object) } else { Shown::Applied(object) }));
        }
        let previous = self.previous.as_deref().filter(|previous| selects(watch, previous))?;
        Some((watch, Shown::Deleted(Arc::new(Object { version: object.version, ..previous.clone() }))))
    }
}
