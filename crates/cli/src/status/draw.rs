//! A summary as text.

use console::style;
use jiff::Timestamp;
use jobset_api::{
    FailureGroup, FailureRecord, FailureSummary, Incident, IncidentState, Phase, TimeSpent, TimeState,
};

use super::state::State;
use super::summary::{Failure, Indexes, Progress, Summary};
use crate::output::{counted, duration, plain, wrap};

const BAR: usize = 20;
const MAP_COLUMNS: usize = 50;
const MAP_ROWS: usize = 5;
const MAX_INCIDENTS: usize = 3;

pub(crate) fn phase_word(phase: Phase) -> String {
    let state = match phase {
        Phase::Pending => State::Starting,
        Phase::Running => State::Running,
        Phase::Restarting => State::Restarting,
        Phase::Suspended => State::Suspended,
        Phase::Completed => State::Succeeded,
        Phase::Failed => State::Failed,
    };
    state.look().2.bold().apply_to(phase).to_string()
}

/// With `brief`, each list of failed indexes keeps to one line.
pub(super) fn draw(summary: &Summary, now: Timestamp, brief: bool) -> String {
    let mut text = format!(
        "JobSet {}/{}: {}",
        summary.namespace,
        style(&summary.name).bold(),
        phase_word(summary.phase)
    );
    if let Some(reason) = &summary.reason {
        text += &format!(" ({})", plain(reason));
    }
    match (summary.start_time, summary.completion_time) {
        (_, Some(end)) => text += &format!(", {} ago", between(end, now)),
        (Some(start), None) => text += &format!(", started {} ago", between(start, now)),
        (None, None) => {}
    }
    text.push('\n');
    let mut fact = |label: &str, value: &str| text += &wrap(&format!("  {label:<14}"), &plain(value));
    if let Some(message) = &summary.message {
        fact(if summary.reason.is_some() { "Why:" } else { "Waiting:" }, message);
    }
    for incident in summary.incidents.iter().take(MAX_INCIDENTS) {
        fact("Incident:", &open_incident(incident));
    }
    if let more @ 1.. = summary.incidents.len().saturating_sub(MAX_INCIDENTS) {
        fact("", &format!("and {more} more"));
    }
    if let Some(due) = summary.next_restart_time.filter(|due| *due > now) {
        // Rounded up, so that the countdown ends when the wait does.
        fact(
            "Next restart:",
            &format!("in {}", duration((due.as_millisecond() - now.as_millisecond() + 999) / 1000)),
        );
    }
    match summary.restarts_remaining.zip(summary.max_restarts.filter(|max| *max > 0)) {
        Some((left, max)) => {
            fact("Restarts:", &format!("{}; maxRestarts has {left} of {max} left", summary.total_restarts))
        }
        None => fact("Restarts:", &summary.total_restarts.to_string()),
    }
    if let Some(time) = summary.time_spent.as_ref().and_then(|spent| time_spent(spent, now)) {
        fact("Time:", &time);
    }
    if !summary.avoided_nodes.is_empty() {
        fact("Avoiding:", &summary.avoided_nodes.join(", "));
    }
    for warning in &summary.warnings {
        fact("Warning:", warning);
    }

    let name_width = summary.replicated_jobs.iter().map(|indexes| indexes.name.len()).max().unwrap_or(0);
    for indexes in &summary.replicated_jobs {
        text += &draw_indexes(indexes, name_width, brief);
    }
    if let Some(groups) = summary.failure_summary.as_ref().filter(|summary| !summary.groups.is_empty()) {
        text += &draw_groups(groups, brief);
    }
    if !summary.failures.is_empty() {
        text += "\nFailures, newest first:\n";
        text.extend(summary.failures.iter().rev().map(|failure| draw_failure(failure, now)));
    }
    text
}

fn open_incident(incident: &Incident) -> String {
    let so_far = match incident.state {
        IncidentState::Restarting => "the restart has begun, and is not charged yet",
        IncidentState::Failing => "a failure follows, unless a later cause has a restart left",
        IncidentState::ClearingUp => "no Job starts until the old pods have gone",
        _ => "it is not settled yet",
    };
    let record = &incident.cause.record;
    format!(
        "{} failed first; {so_far}. The likeliest cause is in {}: {}",
        incident.first.job,
        record.job,
        cause(record)
    )
}

fn between(earlier: Timestamp, later: Timestamp) -> String {
    duration(later.as_second() - earlier.as_second())
}

/// The share of unsuspended time that was spent running, and where the rest went.
fn time_spent(stored: &TimeSpent, now: Timestamp) -> Option<String> {
    // The totals are written when the state changes, so the present state's time is not in them yet.
    let present = stored.since.as_ref().map_or(0, |since| now.as_second() - since.0.as_second()).max(0);
    let total = |state, seconds: i64| {
        seconds.max(0).saturating_add(if stored.state == Some(state) { present } else { 0 })
    };
    let running = total(TimeState::Running, stored.running_seconds);
    let starting = total(TimeState::Starting, stored.starting_seconds);
    let recovering = total(TimeState::Recovering, stored.recovering_seconds);
    let unsuspended = running.saturating_add(starting).saturating_add(recovering);
    let mut parts = Vec::new();
    // Rounded down, so that 100% means that no time was lost.
    if let Some(percent) = running.saturating_mul(100).checked_div(unsuspended) {
        parts.push(format!("running for {percent}% of {}", duration(unsuspended)));
    }
    let queued = total(TimeState::Queued, stored.queued_seconds);
    for (seconds, what) in [(starting, "starting"), (recovering, "recovering"), (queued, "queued besides")] {
        if seconds > 0 {
            parts.push(format!("{} {what}", duration(seconds)));
        }
    }
    (!parts.is_empty()).then(|| parts.join(", "))
}

fn draw_indexes(indexes: &Indexes, name_width: usize, brief: bool) -> String {
    let Progress { total, succeeded, failed, cancelled } = indexes.progress();
    let finished = succeeded + failed + cancelled;
    // Rounded so that one failure shows, and the bar is not full before the end.
    let ended = (finished * BAR).checked_div(total).unwrap_or(BAR);
    let red = (failed * BAR).div_ceil(total.max(1));
    let green = ended.saturating_sub(red);
    let bar = format!(
        "{}{}{}",
        style("█".repeat(green)).green(),
        style("▒".repeat(red)).red(),
        style("░".repeat(BAR - green - red)).dim()
    );
    let name = style(format!("{:name_width$}", plain(&indexes.name))).bold();
    let mut text = format!("\n{name}  {bar}  {finished}/{total} finished\n");

    let legend =
        indexes.counts.iter().map(|(state, count)| format!("{} {count} {}", state.mark(), state.look().1));
    let legend = legend.collect::<Vec<_>>().join("  ");
    match indexes.states.len() {
        0 => return text + &wrap("  ", &legend),
        few @ ..=10 => {
            return text + &format!("  {}{}  {legend}\n", marks(&indexes.states), " ".repeat(10 - few));
        }
        _ => text += &draw_map(&indexes.states),
    }
    text += &wrap("  ", &legend);
    for (state, label) in [(State::Cancelled, "  Cancelled: "), (State::Failed, "  Failed: ")] {
        if let Some(ranges) = indexes.indexes.get(&state) {
            text += &wrap(label, &spaced(ranges, brief));
        }
    }
    text
}

fn marks(states: &[State]) -> String {
    states.iter().map(|state| state.mark()).collect()
}

fn draw_map(states: &[State]) -> String {
    let (total, mut text) = (states.len(), String::new());
    let round = [1, 2, 5, 10, 20, 50, 100, 200, 500];
    let per_mark = round.into_iter().find(|size| size * MAP_COLUMNS * MAP_ROWS >= total).unwrap_or(total);
    let cells: Vec<State> =
        states.chunks(per_mark).filter_map(|states| states.iter().max().copied()).collect();
    let digits = (total - 1).to_string().len();
    for (row, cells) in cells.chunks(MAP_COLUMNS).enumerate() {
        let groups: Vec<_> = cells.chunks(10).map(marks).collect();
        let first = style(format!("{:digits$}", row * MAP_COLUMNS * per_mark)).dim();
        text += &format!("  {first}  {}\n", groups.join(" "));
    }
    if per_mark > 1 {
        let explanation = format!("Each mark is the most troubled of {}.", counted(per_mark, "Job"));
        text += &format!("  {}\n", style(explanation).dim());
    }
    text
}

/// Ranges with room to fold them, or cut to one line.
fn spaced(ranges: &str, brief: bool) -> String {
    let ranges = plain(ranges).replace(',', ", ");
    if brief { console::truncate_str(&ranges, 60, "...").into() } else { ranges }
}

fn draw_groups(summary: &FailureSummary, brief: bool) -> String {
    let mut text = "\nFailed for good, by cause:\n".to_owned();
    for group in &summary.groups {
        let count = format!("  {:>6}  ", group.count);
        let what = plain(&format!("{}: {}/", group_cause(group), group.replicated_job));
        // Without spaces, so that it can be pasted after `--job`.
        let ranges = plain(&group.indexes);
        text += &wrap(
            &count,
            &(what + &console::truncate_str(&ranges, if brief { 40 } else { usize::MAX }, "...")),
        );
        if let Some(message) = group.termination_message.as_deref().filter(|message| !message.is_empty()) {
            text += &wrap(&" ".repeat(count.len()), &plain(message));
        }
    }
    if summary.omitted_groups > 0 {
        text += &format!(
            "  {:>6}  of {}\n",
            summary.omitted_indexes,
            counted(summary.omitted_groups, "rarer cause")
        );
    }
    text
}

pub(crate) fn group_cause(group: &FailureGroup) -> String {
    match group.exit_code {
        Some(code) => format!("exit code {code} ({})", group.reason),
        None => group.reason.clone(),
    }
}

fn draw_failure(Failure { record, refused_action }: &Failure, now: Timestamp) -> String {
    let why = match (refused_action, &*record.rule) {
        (None, "") => String::new(),
        (None, rule) => format!(" by rule {rule}"),
        (Some(action), "") => format!(", with no restart left for the default, {action}"),
        (Some(action), rule) => format!(", with no restart left for rule {rule} ({action})"),
    };
    let age = format!("  {:>6} ago  ", between(record.time.0, now));
    wrap(&age, &plain(&format!("{}: {}{why}", record.job, record.action)))
        + &wrap(&" ".repeat(age.len()), &plain(&cause(record)))
}

/// What went wrong, in the pod's words if they are known and else in the Job's.
pub(crate) fn cause(failure: &FailureRecord) -> String {
    let exit = failure
        .exit_code
        .map(|code| format!("{} exited with {code}", failure.container.as_deref().unwrap_or("a container")));
    let mut text = match (exit, &failure.pod_reason) {
        (Some(exit), Some(reason)) => format!("{exit} ({reason})"),
        (Some(exit), None) => exit,
        (None, Some(reason)) => reason.clone(),
        (None, None) => [&*failure.reason, &*failure.message].join(": ").trim_matches([':', ' ']).to_owned(),
    };
    if let Some(node) = &failure.node {
        text += &format!(" on {node}");
    }
    if let Some(message) = failure.termination_message.as_deref().filter(|message| !message.is_empty()) {
        text += &format!(": {message}");
    }
    text
}
