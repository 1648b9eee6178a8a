//! Putting a Job's pods in their group.

use jobset_api::gang::{self, GangScheduler, Group};
use serde_json::{Value, json};

use super::object;

/// The names by which Jobs and pods refer to one group.
#[derive(Debug)]
pub(crate) struct GangLink {
    /// `None` if it is for every Job of the replicated Job.
    only_index: Option<u32>,
    scheduler: GangScheduler,
    template_name: String,
    pod_group_name: String,
}

impl GangLink {
    pub(crate) fn to(group: &Group<'_>) -> Self {
        Self {
            only_index: group.only_index(),
            scheduler: group.scheduler,
            template_name: group.template_name.clone(),
            pod_group_name: group.pod_group_name.clone(),
        }
    }

    pub(super) fn of_job(links: &[Self], index: u32) -> Option<&Self> {
        links.iter().find(|link| link.only_index.is_none_or(|only| only == index))
    }

    /// Links a new Job.
    pub(super) fn stamp(&self, job: &mut Value) {
        object(job, &["metadata", "annotations"])
            .insert(gang::TEMPLATE_ANNOTATION.into(), json!(self.template_name));
        if self.scheduler == GangScheduler::Kubernetes {
            let group = json!({"podGroupName": self.pod_group_name});
            object(job, &["spec", "template", "spec"]).insert("schedulingGroup".into(), group);
        }
        self.stamp_pod_metadata(job);
    }

    /// A resume needs it too, since it takes away the labels and annotations that have left the template.
    pub(super) fn stamp_pod_metadata(&self, job: &mut Value) {
        let (map, key) = match self.scheduler {
            GangScheduler::Kubernetes => return,
            GangScheduler::Coscheduling => ("labels", gang::COSCHEDULING_LABEL),
            GangScheduler::Volcano => ("annotations", gang::VOLCANO_ANNOTATION),
        };
        object(job, &["spec", "template", "metadata", map]).insert(key.into(), json!(self.pod_group_name));
    }
}
