//! The counts of Jobs and of restarts.

use crate::pass::budget;
use crate::pass::draft::Draft;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;

fn int32(count: impl TryInto<i32>) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

pub(super) fn write(inputs: &Inputs<'_>, state: &SetState<'_>, draft: &mut Draft) {
    let is_finished = draft.is_finished();
    let of_processes = crate::pass::supervisor::total_restarts(&draft.extensions, state);
    let status = &mut draft.status;
    for (item, (replicated_job, accounts)) in
        status.replicated_jobs_status.iter_mut().zip(state.with_accounts())
    {
        let counts = replicated_job.counts;
        // A running set counts a Job by its final condition. A finished one must agree with its outcome.
        let failed =
            if is_finished { accounts.failed() } else { accounts.failed().saturating_sub(counts.failing) };
        let mut ready = counts.ready;
        // Kueue evicts a set whose `ready` and `succeeded` fall short of `replicas`.
        if replicated_job.spec.template.facts().admitted_by_kueue && !is_finished && !inputs.is_suspended() {
            let never_run_again = accounts.replicas() - accounts.open() - accounts.completed();
            let due = accounts.open() - replicated_job.held_back(accounts);
            ready = ready.min(due) + replicated_job.held_back(accounts) + never_run_again;
        }
        item.ready = int32(ready);
        item.active = int32(counts.active);
        item.suspended = int32(counts.suspended);
        item.succeeded = int32(accounts.completed());
        item.failed = int32(failed);
    }

    let ledger = &state.ledger;
    let in_place = budget::charged_in_place(status, ledger);
    let total = i64::try_from(ledger.total_restarts().max(in_place + u64::from(ledger.free_restarts()))).ok();
    // An attempt that turns out to be exempt must not make the total fall.
    let floor = status.total_restarts.filter(|_| status.current_in_place_restart_attempt.is_some());
    status.total_restarts = total.map(|total| total.saturating_add(of_processes)).max(floor);
    let left = u64::from(budget::max_restarts(inputs)).saturating_sub(ledger.used().max(in_place));
    status.restarts_remaining = inputs.failure_policy().map(|_| int32(left));
}
