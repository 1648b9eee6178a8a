//! The pods that the default strategy places, by Job. Other pods take no room here.

use std::collections::{HashMap, HashSet};

use jobset_planner::{Child, Exclusive, Pod, PodPhase, Uid};

use super::job::{JobPods, Member, State};

type Jobs = HashMap<Uid, JobPods>;

#[derive(Default)]
pub(super) struct Index {
    jobs: Jobs,
    /// A list under way. It reports no deletions, so it replaces `jobs` when it is complete.
    listed: Option<Jobs>,
    /// The Jobs in which a follower may have come to be misplaced.
    unchecked: HashSet<Uid>,
}

impl Index {
    pub(super) fn job(&self, uid: &str) -> Option<&JobPods> {
        self.jobs.get(uid)
    }

    pub(super) fn begin_list(&mut self) {
        self.listed = Some(Jobs::new());
    }

    pub(super) fn end_list(&mut self) {
        if let Some(listed) = self.listed.take() {
            self.unchecked = listed.keys().cloned().collect();
            self.jobs = listed;
        }
    }

    /// Returns whether the pod's Job is now due for a check.
    pub(super) fn apply(&mut self, job: &Uid, child: &Child<Pod>, exclusive: &Exclusive) -> bool {
        let pod = &child.view;
        let state = match pod.phase {
            PodPhase::Succeeded => State::Succeeded,
            PodPhase::Live if pod.deletion.is_none() => State::Live,
            _ => State::Lost,
        };
        let member = Member {
            name: pod.id.name.clone(),
            state,
            node: pod.node.clone(),
            selected: exclusive.selected.clone(),
            is_ours: pod.origin.is_some(),
        };
        let pods =
            self.listed.as_mut().unwrap_or(&mut self.jobs).entry(job.clone()).or_insert_with(|| JobPods {
                namespace: child.namespace.as_str().into(),
                topology: exclusive.topology.clone(),
                ..JobPods::default()
            });
        let members = if pod.index == Some(0) { &mut pods.leaders } else { &mut pods.followers };
        let changed = members.insert(pod.id.uid.clone(), member.clone()) != Some(member);
        changed && self.listed.is_none() && self.unchecked.insert(job.clone())
    }

    pub(super) fn remove(&mut self, job: &str, pod: &str) {
        let Some(pods) = self.jobs.get_mut(job) else { return };
        pods.leaders.remove(pod);
        pods.followers.remove(pod);
        if pods.leaders.is_empty() && pods.followers.is_empty() {
            self.jobs.remove(job);
            // A replica that does not lead never takes these.
            self.unchecked.remove(job);
        }
    }

    /// The Jobs to check now, with `also` among them. During a list there are none: its end brings them all.
    pub(super) fn take_unchecked(&mut self, also: Vec<Uid>) -> HashSet<Uid> {
        self.unchecked.extend(also);
        let due = std::mem::take(&mut self.unchecked);
        if self.listed.is_some() { HashSet::new() } else { due }
    }
}
