//! Whose pod it is. Labels are copied with a Job or a pod, so they never settle that alone.

use jobset_api::names;

use super::wire::Meta;
use super::{Origin, Uid};

/// The API server keeps this much of `generateName`, and adds five random characters.
const MAX_NAME_PREFIX: usize = 58;
const RANDOM_CHARACTERS: usize = 5;

#[derive(Default)]
pub(super) struct Owner {
    pub(super) job: Option<Uid>,
    pub(super) origin: Option<Origin>,
    pub(super) orphaned: bool,
}

impl Owner {
    pub(super) fn of(meta: &Meta, completion_index: Option<u32>) -> Self {
        let claimed = claimed_origin(meta);
        if let Some(owner) = meta.controller("Job") {
            let origin = claimed.filter(|origin| is_name_of(&owner.name, origin, meta));
            return Self { job: Some(owner.uid.clone()), origin, orphaned: false };
        }
        match claimed.zip(meta.labels.set_name.as_deref()) {
            Some((origin, set))
                if !meta.has_controller()
                    && was_named_by(
                        &names::job(set, &origin.entry, origin.index),
                        meta,
                        completion_index,
                    ) =>
            {
                // Under a manual selector the pod has no label for its Job's UID, and any key of its own will do.
                let uid = meta.labels.controller_uid.as_deref().map_or_else(|| meta.uid.clone(), Into::into);
                Self { job: Some(uid), origin: Some(origin), orphaned: true }
            }
            _ => Self::default(),
        }
    }
}

/// The place of the Job that the pod's labels say it comes from.
fn claimed_origin(meta: &Meta) -> Option<Origin> {
    Some(Origin {
        entry: meta.labels.replicated_job.as_deref()?.into(),
        index: meta.number(|keys| &keys.index)?,
        attempt: meta.number(|keys| &keys.attempt),
        job_attempt: meta.number(|keys| &keys.job_attempt).unwrap_or(0),
    })
}

/// Whether `job` is the name that the set gives to the Job at this place.
fn is_name_of(job: &str, origin: &Origin, meta: &Meta) -> bool {
    let Some(set) = job.strip_suffix(&names::job("", &origin.entry, origin.index)) else { return false };
    meta.labels.set_name.as_deref().is_none_or(|labelled| labelled == set)
}

/// Whether the pod has a name that only the Job controller, acting for this Job, would have given it.
fn was_named_by(job: &str, meta: &Meta, completion_index: Option<u32>) -> bool {
    let suffix = completion_index.map_or("-".into(), |index| format!("-{index}-"));
    let room = if completion_index.is_some() { MAX_NAME_PREFIX - suffix.len() } else { job.len() };
    let generate_name = format!("{}{suffix}", &job[..job.floor_char_boundary(room)]);
    let prefix = &generate_name[..generate_name.floor_char_boundary(MAX_NAME_PREFIX)];
    meta.generate_name == generate_name
        && meta.name.strip_prefix(prefix).is_some_and(|random| random.len() == RANDOM_CHARACTERS)
}
