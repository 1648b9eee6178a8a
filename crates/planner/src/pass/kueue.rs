//! Jobs that Kueue admits one by one.
//!
//! Their `suspend` is Kueue's: it suspends a Job that it has not admitted and resumes one that it
//! has, so any edit of ours would be undone, without end. Such a Job is created suspended and never
//! resumed. Where another Job would be suspended, it is deleted.

use jobset_api::{JobSet, ReplicatedJob, keys};

/// Whether the Job template names a queue and the set does not. Kueue leaves the Jobs of a set that
/// it admits as a whole to that set, whatever their labels say.
pub(super) fn is_queued_by_job(set: &JobSet, replicated_job: &ReplicatedJob) -> bool {
    let facts = replicated_job.template.facts();
    let set_names_queue =
        set.metadata.labels.as_ref().is_some_and(|labels| labels.contains_key(keys::KUEUE_QUEUE_NAME));
    facts.names_queue && !facts.admitted_by_kueue && !set_names_queue
}
