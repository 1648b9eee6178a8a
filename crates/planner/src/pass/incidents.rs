//! What the open incidents mean for the rest of a pass. `decide::incident` opens and closes them.

use jobset_api::{Incident, IncidentScope, IncidentState, Scope};
use jobset_retry::Slot;

use super::inputs::Inputs;
use super::state::SetState;

/// Whether an action of this scope, taken for the Job at `from`, reaches the Job at `slot`.
pub(super) fn covers(scope: Scope, from: Slot, slot: Slot) -> bool {
    match scope {
        Scope::Set => true,
        Scope::Entry => from.entry == slot.entry,
        Scope::Index => from == slot,
    }
}

/// Whether the set fails when an incident closes, unless its cause turns out to be another.
pub(super) fn set_is_failing(incidents: &[Incident]) -> bool {
    incidents
        .iter()
        .any(|incident| incident.state == IncidentState::Failing && incident.scope == IncidentScope::JobSet)
}

/// Whether the stored status calls for every Job to stop, and for none to start.
pub(super) fn stops_all_jobs(inputs: &Inputs<'_>) -> bool {
    inputs.is_finished() || set_is_failing(inputs.stored_incidents())
}

/// Whether the Jobs of the replicated Job at `position` wait for old pods, as under `BlockingRecreate`.
pub(super) fn is_clearing_up(inputs: &Inputs<'_>, state: &SetState<'_>, position: usize) -> bool {
    let mut clearing_up =
        inputs.stored_incidents().iter().filter(|incident| incident.state == IncidentState::ClearingUp);
    clearing_up.any(|incident| {
        let first = state.slot_named(inputs.name, &incident.first.job);
        first.is_some_and(|first| covers(incident.scope.into(), first, Slot { entry: position, index: 0 }))
    })
}
