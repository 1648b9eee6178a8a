//! Taking the pods of `status.keptPods` from their Jobs, and deleting those that have expired.

use super::requests::{Requests, Try};
use crate::pass::inputs::Inputs;
use crate::{PodRef, Request, Uid};

/// The Jobs that must not be deleted yet, because they still own a pod that is to be kept.
#[derive(Default)]
pub(super) struct HeldJobs<'a>(Vec<&'a Uid>);

impl HeldJobs<'_> {
    pub(super) fn contains(&self, job: &Uid) -> bool {
        self.0.contains(&job)
    }
}

pub(super) fn keep_and_expire<'a>(inputs: &Inputs<'a>, requests: &mut Requests<'_>) -> HeldJobs<'a> {
    let mut held = HeldJobs::default();
    let Some(stored) = inputs.stored_extensions.filter(|stored| !stored.kept_pods.is_empty()) else {
        return held;
    };
    for pod in stored.kept_pods.iter().filter(|pod| pod.expired) {
        if !inputs.children.deleted_kept_pods.iter().any(|uid| **uid == pod.uid) {
            let pod = PodRef { name: pod.name.as_str().into(), uid: pod.uid.as_str().into() };
            requests.add(Request::DeleteKeptPod(pod));
        }
    }
    let is_wanted = |uid: &str| stored.kept_pods.iter().any(|pod| pod.uid == uid && !pod.expired);
    for (job, pods) in &inputs.children.pods {
        let ended =
            pods.present.values().filter(|cached| cached.pod.end.is_some() && cached.pod.deletion.is_none());
        for cached in ended.filter(|cached| !cached.kept && is_wanted(&cached.pod.id.uid)) {
            // Once the pod is the set's, the Job controller would leave its finalizer on it for good.
            let request = if cached.pod.tracked { Request::ReleasePod } else { Request::KeepPod };
            // A restart matters more than a log, so it waits for one try only.
            if requests.add(request(job.clone(), cached.pod.id.clone())) == Try::First {
                held.0.push(job);
            }
        }
    }
    held
}
