//! One copy of each Job template, since a queue of suspended sets tends to repeat a few.

use std::collections::HashSet;

use jobset_api::{JobSet, JobTemplate};

#[derive(Default)]
pub(super) struct Templates {
    pub known: HashSet<JobTemplate>,
    sweep_at: usize,
}

impl Templates {
    pub(super) fn share(&mut self, set: &mut JobSet) {
        // Sweeping at each doubling costs a constant for each template, and bounds the unused ones.
        if self.known.len() >= self.sweep_at {
            self.known.retain(JobTemplate::is_shared);
            self.sweep_at = 2 * self.known.len() + 16;
        }
        for replicated_job in &mut set.spec.replicated_jobs {
            if let Some(known) = self.known.get(&replicated_job.template) {
                replicated_job.template = known.clone();
            } else {
                self.known.insert(replicated_job.template.clone());
            }
        }
    }
}
