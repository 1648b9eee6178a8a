//! Creating, resizing and deleting the Workload and the PodGroups.

use jobset_api::keys;
use serde_json::json;

use crate::owned::gang::{Difference, WantedObject};
use crate::pass::act::requests::Requests;
use crate::pass::inputs::Inputs;
use crate::pass::pending::{GangWait, Pending, Wait};
use crate::{GangAction, GangObject, GangRequest, Kind, Request};

/// The PodGroups go first, since they refer to the Workload.
pub(super) fn delete_all(inputs: &Inputs<'_>, requests: &mut Requests<'_>) {
    let remaining = || inputs.children.owned.gang_objects().filter(|(_, object)| !object.terminating);
    let has_pod_groups = remaining().any(|(kind, _)| kind != Kind::Workload);
    for (kind, object) in remaining().filter(|(kind, _)| *kind != Kind::Workload || !has_pod_groups) {
        delete(kind, object, requests);
    }
}

/// Returns whether every object is as it should be.
pub(super) fn bring_in_line(
    inputs: &Inputs<'_>,
    wanted: &[WantedObject],
    requests: &mut Requests<'_>,
    pending: &mut Pending<'_>,
) -> bool {
    let owned = &inputs.children.owned;
    let stored = |object: &WantedObject| owned.gang_object(object.kind, &object.name);
    let must_replace = wanted.iter().any(|object| {
        stored(object)
            .is_some_and(|stored| !stored.terminating && object.difference(stored) == Difference::Replace)
    });

    let mut name_is_held = false;
    for (kind, object) in owned.gang_objects() {
        let is_wanted = wanted.iter().any(|wanted| wanted.kind == kind && wanted.name == object.name);
        let is_replaced = must_replace && (kind == Kind::Workload || kind == Kind::PodGroup);
        if !object.terminating && (!is_wanted || is_replaced) {
            delete(kind, object, requests);
        }
        if object.terminating && is_wanted {
            name_is_held = true;
            pending.wait_for(Wait::Gang(GangWait::Terminating { kind, name: object.name.clone() }));
        }
    }
    if must_replace {
        return false;
    }

    let mut in_line = !name_is_held;
    for object in wanted {
        let action = match stored(object) {
            None if name_is_held => continue,
            None => GangAction::Create(object.body(inputs.set)),
            Some(stored) if stored.terminating => continue,
            Some(stored) => {
                let spec = match object.difference(stored) {
                    Difference::Patch(spec) => spec,
                    Difference::None if stored.unwatched => json!({}),
                    Difference::None | Difference::Replace => continue,
                };
                let labels = json!({keys::JOBSET_NAME: inputs.name});
                GangAction::Patch(json!({"metadata": {"uid": stored.uid, "labels": labels}, "spec": spec}))
            }
        };
        in_line = false;
        requests.add(Request::Gang(GangRequest { kind: object.kind, name: object.name.clone(), action }));
        // The PodGroups follow the Workload, which comes first in the list.
        if object.kind == Kind::Workload {
            break;
        }
    }
    in_line
}

fn delete(kind: Kind, object: &GangObject, requests: &mut Requests<'_>) {
    let action = GangAction::Delete(object.uid.clone());
    requests.add(Request::Gang(GangRequest { kind, name: object.name.clone(), action }));
}
