//! `status.sweeps` and `status.failureSummary`.

use jobset_retry::{IndexState, write_ranges};

use crate::Event;
use crate::pass::draft::Draft;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;
use crate::pass::sweeps;
use crate::text::{MAX_QUOTE, counted};

const MAX_RANGE_BYTES: usize = 4 << 10;

pub(super) fn write(inputs: &Inputs<'_>, state: &SetState<'_>, draft: &mut Draft) {
    if inputs.stored_extensions.is_some() {
        write_sweeps(inputs, state, draft);
        write_failure_summary(inputs, state, draft);
    }
}

fn write_sweeps(inputs: &Inputs<'_>, state: &SetState<'_>, draft: &mut Draft) {
    let is_finished = draft.is_finished();
    for sweep in &inputs.extensions.sweeps {
        let name = &sweep.replicated_job;
        let Some(position) = state.position(name) else { continue };
        let accounts = &state.ledger.entries[position];
        let status = sweeps::status_mut(&mut draft.extensions, name);

        let cancelled_before = status.cancelled;
        status.cancelled = accounts.cancelled().try_into().unwrap_or(i32::MAX);
        // Stopping at the last one spares a large sweep with none a walk over all its indexes.
        let cancelled = || accounts.indexes(IndexState::Cancelled).take(accounts.cancelled() as usize);
        status.cancelled_indexes = write_ranges(cancelled(), MAX_RANGE_BYTES);
        if status.cancelled > cancelled_before {
            let (count, list) = (counted(status.cancelled, "index"), write_ranges(cancelled(), MAX_QUOTE));
            let note = format!("{name} goes on without {count}, cancelled so far ({list})");
            draft.events.push(Event::new(false, "IndexesCancelled", &note));
        }

        status.running_indexes.clear();
        if !sweep.parameters.is_empty() && !is_finished {
            let jobs = state.replicated_jobs[position].current_jobs();
            let running = jobs.filter(|(index, job, _)| job.is_running() && accounts.is_open(*index));
            status.running_indexes = write_ranges(running.map(|(index, ..)| index), MAX_RANGE_BYTES);
        }
    }
}

fn write_failure_summary(inputs: &Inputs<'_>, state: &SetState<'_>, draft: &mut Draft) {
    let stored = draft.extensions.failure_summary.take();
    let mut causes = std::mem::take(&mut draft.causes);
    if stored.is_none() {
        // 0.1.0 kept no summary, but its latest records still tell some causes.
        let records = draft.status.failures.iter().rev();
        causes.extend(
            records.filter_map(|record| Some((state.slot_named(inputs.name, &record.job)?, record.clone()))),
        );
    }
    draft.extensions.failure_summary =
        state.ledger.summarize_failures(&inputs.set.spec, stored.as_ref(), &causes);
}
