//! What a user asks of a running set: retries, cancellations, more indexes, a restart or a stop.

use jobset_api::{RestartStrategy, keys};
use serde_json::{Value, json};

use crate::cluster::{Set, lists_index};
use crate::history::log;
use crate::world::World;

impl World {
    /// Makes one request that admission would take.
    pub(crate) fn steer(&mut self) {
        let Some(set) = self.store.set.clone().filter(|set| set.status.terminal_state.is_none()) else {
            return;
        };
        self.oracle.edited = true;
        match self.random.below(16) {
            0 if self.random.percent(30) => self.annotate(&set, keys::STOP, "enough"),
            _ if set.extensions.sweeps.is_empty() => self.ask_for_restart(&set),
            _ if !set.failed_in_sweep().is_empty() && self.random.percent(60) => {
                self.edit_spec(|world, spec| world.retry(&set, spec))
            }
            0 | 1 => self.ask_for_restart(&set),
            2..5 => self.edit_spec(Self::cancel),
            5..7 if !set.uses(RestartStrategy::InPlaceRestart) => self.edit_spec(Self::grow),
            _ => self.edit_spec(|world, spec| world.retry(&set, spec)),
        }
    }

    /// There are few values, so that an old one comes back.
    fn ask_for_restart(&mut self, set: &Set) {
        let value = self.random.pick(&["first", "second"]);
        self.annotate(set, keys::RESTART, value);
    }

    fn annotate(&mut self, set: &Set, key: &str, value: &str) {
        log!(self, Story, "USER sets the annotation {key} to {value}");
        let patch = json!({"metadata": {"annotations": {key: value}}});
        _ = self.store.write(|server| server.patch(&set.stored, patch));
    }

    fn cancel(&mut self, spec: &mut Value) {
        let (index, replicas) = (self.random.below(replicas(spec)), replicas(spec));
        let list = &mut spec["sweeps"][0]["cancelledIndexes"];
        let before = list.as_str().unwrap_or_default();
        *list = write_list((0..replicas).filter(|other| *other == index || lists_index(before, *other)));
        log!(self, Story, "USER cancels index {index} of the sweep");
    }

    fn grow(&mut self, spec: &mut Value) {
        let replicas = replicas(spec) + 1;
        if let Some(last) = spec["replicatedJobs"].as_array_mut().and_then(|all| all.last_mut()) {
            last["replicas"] = replicas.into();
            log!(self, Story, "USER grows the sweep to {replicas} indexes");
        }
    }

    /// Mostly of the indexes that have failed, as the plugin would ask.
    fn retry(&mut self, set: &Set, spec: &mut Value) {
        let failed = set.failed_in_sweep();
        let item = if failed.is_empty() || self.random.percent(20) {
            write_list(0..=self.random.below(replicas(spec)))
        } else {
            failed.into()
        };
        log!(self, Story, "USER retries {item} of the sweep");
        match &mut spec["sweeps"][0]["retries"] {
            Value::Array(items) => items.push(item),
            none => *none = json!([item]),
        }
    }
}

/// Those of the sweep, which is always the last replicated Job, since no other may grow.
fn replicas(spec: &Value) -> usize {
    let last = spec["replicatedJobs"].as_array().and_then(|all| all.last());
    last.and_then(|last| last["replicas"].as_u64()).unwrap_or(1) as usize
}

fn write_list(indexes: impl Iterator<Item = usize>) -> Value {
    indexes.map(|index| index.to_string()).collect::<Vec<_>>().join(",").into()
}
