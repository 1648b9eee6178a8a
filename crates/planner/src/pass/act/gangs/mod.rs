//! Keeping a set's Workload and PodGroups in step with its Jobs, and holding Jobs back until they are.

mod objects;
mod readiness;
mod size;
mod unplaced;

use jobset_api::gang::{self, Group, TooManyGroups};

use super::requests::Requests;
use crate::build::GangLink;
use crate::owned::gang::{Availability, SizedGroup, kinds_of, wanted};
use crate::pass::inputs::Inputs;
use crate::pass::order;
use crate::pass::pending::{GangWait, Pending, Wait};
use crate::pass::state::Stored;

/// What a set's groups allow its Jobs to do in this pass. A set with no groups allows everything.
#[derive(Default)]
pub(super) struct Gangs<'a> {
    groups: Vec<Group<'a>>,
    /// No Job may be created, scaled or resumed.
    all_held: bool,
    /// The positions in `groups` of those whose Jobs may not be created or resumed.
    held: Vec<usize>,
}

impl Gangs<'_> {
    pub(super) fn hold_any(&self) -> bool {
        self.all_held || !self.held.is_empty()
    }

    pub(super) fn hold_all(&self) -> bool {
        self.all_held
    }

    pub(super) fn let_start(&self, position: usize, index: u32) -> bool {
        !self.all_held && !self.held.iter().any(|held| self.groups[*held].contains(position, index))
    }

    /// The links for the Jobs of one replicated Job.
    pub(super) fn links(&self, position: usize) -> Vec<GangLink> {
        self.groups.iter().filter(|group| group.members.contains(&position)).map(GangLink::to).collect()
    }
}

pub(super) fn maintain<'a>(
    inputs: &Inputs<'a>,
    state: &Stored<'a>,
    requests: &mut Requests<'a>,
    pending: &mut Pending<'a>,
) -> Gangs<'a> {
    let features = inputs.settings.features;
    let Some(scheduling) = inputs.extensions.scheduling.as_deref().filter(|_| features.gang_scheduling)
    else {
        return Gangs::default();
    };
    let is_stopped = inputs.is_finished() || inputs.is_suspended();
    // The Jobs stop first, so that a scheduler's objects can never hold that up.
    if is_stopped && !state.current_jobs().any(|(_, job, _)| job.is_running()) {
        objects::delete_all(inputs, requests);
    }
    let mut gangs = Gangs { all_held: true, ..Gangs::default() };
    gangs.groups = match gang::groups(inputs.set, scheduling, features.scheduler_names) {
        Ok(groups) => without_own_links(inputs, groups),
        Err(TooManyGroups) => {
            pending.wait_for(Wait::Gang(GangWait::TooManyGroups));
            return gangs;
        }
    };
    if !are_all_kinds_listed(inputs, state, &gangs.groups, pending) {
        return gangs;
    }
    if is_stopped {
        return Gangs { all_held: false, ..gangs };
    }

    let sized = size::of_groups(inputs, state, &gangs.groups);
    let in_place = objects::bring_in_line(inputs, &wanted(inputs.set, &sized), requests, pending);
    let linked = readiness::replace_unlinked_jobs(state, &gangs.groups, requests);
    for (position, sized_group @ SizedGroup { group, minimum }) in sized.iter().enumerate() {
        if in_place {
            unplaced::wake_scheduler(inputs, state, sized_group, requests);
        }
        if group.is_gang && readiness::has_old_pods(inputs, state, group, pending) {
            gangs.held.push(position);
        }
        if let Some(reason) = unplaced::reason(inputs, state, group) {
            let (name, minimum) = (group.pod_group_name.clone(), group.is_gang.then_some(*minimum));
            pending.wait_for(Wait::Gang(GangWait::Unplaced { name, minimum, reason }));
        }
    }
    gangs.all_held = !(in_place && linked);
    gangs
}

/// Takes out the replicated Jobs whose pods are in someone else's PodGroup, and the groups that this empties.
fn without_own_links<'a>(inputs: &Inputs<'_>, mut groups: Vec<Group<'a>>) -> Vec<Group<'a>> {
    let replicated_jobs = &inputs.set.spec.replicated_jobs;
    for Group { members, scheduler, .. } in &mut groups {
        members.retain(|position| {
            !replicated_jobs[*position].template.facts().scheduling.has_own_link(*scheduler)
        });
    }
    groups.retain(|group| !group.members.is_empty());
    groups
}

fn are_all_kinds_listed(
    inputs: &Inputs<'_>,
    state: &Stored<'_>,
    groups: &[Group<'_>],
    pending: &mut Pending<'_>,
) -> bool {
    let mut all_listed = true;
    for &kind in groups.iter().flat_map(|group| kinds_of(group.scheduler)) {
        match inputs.cluster.availability(kind) {
            Availability::Listed => continue,
            Availability::Missing => pending.wait_for(Wait::Gang(GangWait::MissingApi(kind))),
            // A new process lists in a moment, and a set that runs should not have its status changed by that.
            Availability::Unknown => {
                let mut positions = 0..state.replicated_jobs.len();
                if !inputs.is_suspended()
                    && positions.any(|position| order::has_jobs_to_start(state, position))
                {
                    pending.wait_for(Wait::Gang(GangWait::Objects));
                }
            }
        }
        all_listed = false;
    }
    all_listed
}
