//! `dependsOn` and `InOrder`: which entries may start.

use jobset_api::DependencyStatus;

use super::Pass;

/// Something that an entry waits for.
#[derive(Clone, Copy)]
pub(super) struct Gate<'a> {
    pub(super) name: &'a str,
    /// `None` if there is no such entry.
    pub(super) entry: Option<usize>,
    pub(super) state: DependencyStatus,
}

impl<'a> Pass<'a> {
    pub(super) fn is_past_tolerance(&self, at: usize) -> bool {
        self.ledger.entries[at].failed() > self.survey.entries[at].tolerated
    }

    fn has_reached(&self, at: usize, state: DependencyStatus) -> bool {
        let accounts = &self.ledger.entries[at];
        let ready = if state == DependencyStatus::Ready { self.survey.entries[at].tally.ready } else { 0 };
        !self.is_past_tolerance(at) && ready + accounts.completed() + accounts.failed() >= accounts.replicas()
    }

    pub(super) fn has_started(&self, at: usize) -> bool {
        self.has_reached(at, DependencyStatus::Ready)
    }

    fn unmet_dependencies(&self, at: usize) -> impl Iterator<Item = Gate<'a>> {
        let gates = self.survey.entries[at].spec.depends_on.iter().map(|dependency| Gate {
            name: &dependency.name,
            entry: self.survey.position(&dependency.name),
            state: dependency.status,
        });
        gates.filter(|gate| gate.entry.is_none_or(|other| !self.has_reached(other, gate.state)))
    }

    /// For each entry, the first thing that keeps its Jobs from being created or resumed.
    pub(super) fn gates(&self) -> Vec<Option<Gate<'a>>> {
        // A suspended set creates all of its Jobs, so that a queue can see what it needs.
        let in_order = self.set.spec.starts_in_order() && !self.set.spec.is_suspended();
        let first_unstarted = (0..self.survey.entries.len()).find(|at| in_order && !self.has_started(*at));
        let gate = |at| {
            let earlier = first_unstarted.filter(|first| *first < at).map(|first| Gate {
                name: &self.survey.entries[first].spec.name,
                entry: Some(first),
                state: DependencyStatus::Ready,
            });
            earlier.or_else(|| self.unmet_dependencies(at).next())
        };
        (0..self.survey.entries.len()).map(gate).collect()
    }

    /// For each entry, whether it waits for something that failed indexes have put out of reach.
    pub(super) fn stranded(&self) -> Vec<bool> {
        let (mut stranded, mut hopeless) = (Vec::new(), Vec::new());
        let mut after_hopeless = false;
        for (at, (entry, accounts)) in self.survey.entries.iter().zip(&self.ledger.entries).enumerate() {
            let lost = |other: usize| self.is_past_tolerance(other) || hopeless.get(other) == Some(&true);
            let waits =
                after_hopeless || self.unmet_dependencies(at).any(|gate| gate.entry.is_some_and(lost));
            let to_start =
                accounts.completed() + accounts.failed() + entry.tally.running < accounts.replicas();
            stranded.push(waits);
            hopeless.push(waits && to_start);
            after_hopeless |= self.set.spec.starts_in_order() && self.is_past_tolerance(at);
        }
        stranded
    }
}
