//! Standing problems with the set or its children. Each is an Event, and the first opens `status.message`.

use std::sync::Arc;

use jobset_api::{RestartStrategy, Scope};
use jobset_retry::Damage;

use crate::cache::Holder;
use crate::pass::inputs::Inputs;
use crate::pass::state::SetState;
use crate::text::and_more;
use crate::{Event, InPlaceAttempt, owned};

/// More than this would only bury the first ones.
const MAX_WARNINGS: usize = 10;

pub(super) fn find(
    inputs: &Inputs<'_>,
    state: &SetState<'_>,
    damage: &[Damage],
    is_finished: bool,
) -> Vec<Event> {
    let mut warnings = Vec::new();
    for note in status_problems(inputs, damage) {
        warnings.push(Event::warning("InvalidStatus", &note));
    }
    if !inputs.is_finished() {
        warnings.extend(inputs.spec_problems.iter().map(|note| Event::warning("InvalidSpec", note)));
        if crate::pass::supervisor::is_unavailable(inputs) {
            let note = "No Job is created, because the controller's supervisor is not set up; see its log and --supervisor-image";
            warnings.push(Event::warning("SupervisorUnavailable", note));
        }
        warnings.extend(gate_problems(inputs).iter().map(|note| Event::warning("FeatureGateDisabled", note)));
    }
    warnings.truncate(MAX_WARNINGS);
    if !is_finished {
        warnings.extend(malformed_attempts(inputs, state));
        warnings.extend(name_conflicts(inputs));
    }
    warnings.extend(invalid_jobs(state));
    warnings
}

fn status_problems(inputs: &Inputs<'_>, damage: &[Damage]) -> Vec<String> {
    let status = inputs.stored_status;
    let mut notes: Vec<_> = damage.iter().map(ToString::to_string).collect();
    if status.restarts < 0 || status.restarts_count_towards_max < 0 {
        notes.push("status.restarts or status.restartsCountTowardsMax is negative, and is taken as 0".into());
    }
    if let Some(word) = status.terminal_state.as_deref()
        && !word.is_empty()
        && !inputs.is_finished()
    {
        notes.push(format!("status.terminalState is {word:?}, which means nothing"));
    }
    notes
}

fn gate_problems(inputs: &Inputs<'_>) -> Vec<&'static str> {
    let (features, mut notes) = (inputs.settings.features, Vec::new());
    let mut rules = inputs.failure_policy().into_iter().flat_map(|policy| &policy.rules);
    if !features.restart_job
        && rules.any(|rule| rule.action.is_restart() && rule.action.scope() == Scope::Index)
    {
        notes.push("The feature gate RestartJob is off, but this set already has rules that need it, and they still apply");
    }
    if !features.in_place_restart && inputs.uses(RestartStrategy::InPlaceRestart) {
        notes.push("The feature gate InPlaceRestart is off, so nothing lifts the barrier that this set's pods wait at");
    }
    notes
}

fn malformed_attempts(inputs: &Inputs<'_>, state: &SetState<'_>) -> Option<Event> {
    if !inputs.uses(RestartStrategy::InPlaceRestart) {
        return None;
    }
    let pods = state.current_jobs().flat_map(|(.., cached)| inputs.children.pods_of(&cached.job.id.uid));
    let malformed = pods.filter(|pod| pod.in_place == InPlaceAttempt::Malformed && pod.is_live());
    let names: Vec<_> = malformed.map(|pod| &pod.id.name).collect();
    let note = format!(
        "Pod {}{} has an in-place restart attempt that is not a number, so the barrier waits for it",
        names.iter().min()?,
        and_more(names.len())
    );
    Some(Event::warning("InvalidInPlaceRestartAttempt", &note))
}

fn name_conflicts(inputs: &Inputs<'_>) -> impl Iterator<Item = Event> {
    let useless =
        inputs.children.owned.iter().filter(|object| object.holder == Holder::Other { usable: false });
    useless.filter_map(|object| {
        let conflict = owned::ALL.iter().find(|owned| owned.kind == object.kind)?.conflict.as_ref()?;
        Some(Event::warning(conflict.reason, &(conflict.note)(&object.name)))
    })
}

fn invalid_jobs(state: &SetState<'_>) -> Vec<Event> {
    let mut warnings = Vec::new();
    let mut warn = |jobs: Vec<&Arc<str>>, fault: &str| {
        if let Some(first) = jobs.iter().min() {
            warnings
                .push(Event::warning("InvalidJob", &format!("Job {first}{} {fault}", and_more(jobs.len()))));
        }
    };
    warn(
        state
            .current_jobs()
            .filter(|(_, job, _)| job.mislabelled)
            .map(|(.., job)| &job.job.id.name)
            .collect(),
        "has a missing or wrong JobSet label; its name and annotations are used instead",
    );
    warn(
        state
            .stale
            .iter()
            .filter(|cached| cached.job.mislabelled)
            .map(|cached| &cached.job.id.name)
            .collect(),
        "has missing or wrong JobSet labels, and is replaced",
    );
    warn(
        state.ahead.iter().map(|(_, cached)| &cached.job.id.name).collect(),
        "is labelled with a later attempt than the status records, and is taken as current",
    );
    warn(
        state.strays.iter().map(|cached| &cached.job.id.name).collect(),
        "is owned by the set but is none of its Jobs, and is not counted",
    );
    warnings
}
