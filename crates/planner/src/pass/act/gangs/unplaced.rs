//! Gangs whose pods the scheduler has not placed.

use jobset_api::gang::Group;
use jobset_api::keys;
use serde_json::json;

use super::readiness::unfinished_jobs;
use crate::owned::gang::{SizedGroup, pod_group_kind};
use crate::pass::act::requests::Requests;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;
use crate::{GangAction, GangRequest, Pod, Request};

/// Coscheduling's words for a pod that came before the rest of its gang.
const TOO_FEW_PODS: &str = "enough sibling pods";
/// Its words for a pod that it turns away only because another did not fit.
const ANOTHER_DID_NOT_FIT: &str = "rejection in ";

/// The scheduler's reason, from the PodGroup or else from the first of a gang's pods that has one.
pub(super) fn reason(inputs: &Inputs<'_>, state: &SetState<'_>, group: &Group<'_>) -> Option<String> {
    let mut waiting =
        unfinished_jobs(state, group).filter(|(job, _)| job.is_running() && !job.is_ready()).peekable();
    waiting.peek()?;
    let object = inputs.children.owned.gang_object(pod_group_kind(group.scheduler), &group.pod_group_name)?;
    if object.unplaced.is_some() || !group.is_gang {
        return object.unplaced.clone();
    }
    let pods = waiting.flat_map(|(_, cached)| inputs.children.pods_of(&cached.job.id.uid));
    let (is_secondary, _, words) = pods
        .filter_map(|pod| {
            let words = refusal(pod)?;
            Some((words.contains(TOO_FEW_PODS) || words.contains(ANOTHER_DID_NOT_FIT), &pod.id.name, words))
        })
        .min()?;
    // Coscheduling tries all the time, and each try rewrites the pods' reasons. Following that would be a write loop.
    if is_secondary && let Some(stored) = stored_reason(inputs, group) {
        return Some(stored.to_owned());
    }
    let without_pod_name = words.split_once(", PodGroup ").map_or(words, |(start, _)| start);
    Some(format!("(Unschedulable): {without_pod_name}"))
}

fn stored_reason<'a>(inputs: &Inputs<'a>, group: &Group<'_>) -> Option<&'a str> {
    let (start, reason) = inputs.stored_status.message.as_ref()?.split_once(" cannot be placed ")?;
    start.contains(&group.pod_group_name).then_some(reason)
}

fn refusal(pod: &Pod) -> Option<&str> {
    let obstacle = pod.obstacle.as_deref().filter(|obstacle| obstacle.reason == "Unschedulable")?;
    pod.is_live().then_some(&obstacle.message)
}

/// Coscheduling sets a pod aside that comes before its siblings. If part of the gang runs already, the
/// siblings do not wake it, and it waits five minutes. Any change to the PodGroup does.
pub(super) fn wake_scheduler(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    SizedGroup { group, minimum }: &SizedGroup<'_>,
    requests: &mut Requests<'_>,
) {
    let pods = || {
        let jobs = unfinished_jobs(state, group);
        jobs.flat_map(|(_, cached)| inputs.children.pods_of(&cached.job.id.uid)).filter(|pod| pod.is_live())
    };
    let kind = pod_group_kind(group.scheduler);
    if pods().filter_map(refusal).any(|words| words.contains(TOO_FEW_PODS))
        && usize::try_from(*minimum).is_ok_and(|minimum| pods().count() >= minimum)
        && let Some(newest) = pods().max_by_key(|pod| (pod.created, &pod.id.name))
        && let Some(object) = inputs.children.owned.gang_object(kind, &group.pod_group_name)
        && object.woken_for.as_deref() != Some(&*newest.id.uid)
    {
        let patch = json!({"metadata": {"uid": object.uid, "annotations": {keys::WOKEN_FOR: newest.id.uid}}});
        requests.add(Request::Gang(GangRequest {
            kind,
            name: object.name.clone(),
            action: GangAction::Patch(patch),
        }));
    }
}
