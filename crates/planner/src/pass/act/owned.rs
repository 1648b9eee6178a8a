//! Creating the objects that come before any Job.

use super::requests::{Requests, Try};
use crate::cache::Content;
use crate::owned::{self, Tracking};
use crate::pass::inputs::Inputs;
use crate::pass::pending::Pending;
use crate::pass::report::stuck_pods;
use crate::pass::state::Stored;
use crate::time::after;

/// Returns whether Jobs may be created. They wait for one try at each object, and no longer.
pub(super) fn ensure(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    creating_jobs: bool,
    requests: &mut Requests<'_>,
    pending: &mut Pending<'_>,
) -> bool {
    let mut all_tried = true;
    let mut pods_need_them = None;
    for description in owned::ALL {
        for wanted in (description.wanted)(inputs.set) {
            let Some(object) = inputs.children.owned.get(description.kind, &wanted.name) else {
                all_tried &= requests.add((description.ensure)(&wanted)) == Try::Retry;
                continue;
            };
            match description.tracking {
                Tracking::Watched { .. } if object.is_ours() => {
                    if let Some(upkeep) = &description.upkeep
                        && object.content != Content::Digest((upkeep.digest)(inputs.set))
                    {
                        requests.add((upkeep.update)(inputs.set, &object.uid));
                    }
                }
                Tracking::Watched { recheck_seconds } => {
                    let due = after(object.read_at, recheck_seconds);
                    if inputs.now < due {
                        pending.set_timer(due);
                    } else {
                        requests.add((description.read)(&wanted));
                    }
                }
                Tracking::ReadWhenNeeded { recheck_seconds } => {
                    let needed = *pods_need_them
                        .get_or_insert_with(|| creating_jobs || !stuck_pods(inputs, state).is_empty());
                    if needed && after(object.read_at, recheck_seconds) <= inputs.now {
                        all_tried &= requests.add((description.read)(&wanted)) == Try::Retry;
                    }
                }
            }
        }
    }
    all_tried
}
