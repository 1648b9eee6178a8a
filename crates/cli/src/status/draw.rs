//! A summary as text. Each state has a mark of its own, so nothing depends on colour.

use console::{Style, style};
use jiff::Timestamp;
use jobset_api::{FailureRecord, Phase};

use super::summary::{Entry, State, Summary};
use crate::output::{counted, duration, plain, wrap};

const BAR: usize = 20;
const MAP_COLUMNS: usize = 50;
const MAP_ROWS: usize = 5;

impl State {
    fn look(self) -> (char, &'static str, Style) {
        let style = Style::new();
        match self {
            Self::Succeeded => ('✓', "succeeded", style.green()),
            Self::Idle => ('·', "idle", style.dim()),
            Self::Suspended => ('=', "suspended", style.magenta()),
            Self::Running => ('●', "running", style.cyan()),
            Self::Starting => ('○', "starting", style.cyan()),
            Self::Restarting => ('↻', "restarting", style.yellow()),
            Self::Failed => ('✗', "failed", style.red()),
        }
    }

    fn mark(self) -> String {
        let (mark, _, style) = self.look();
        style.apply_to(mark).to_string()
    }
}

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
    if !summary.avoided_nodes.is_empty() {
        fact("Avoiding:", &summary.avoided_nodes.join(", "));
    }
    for warning in &summary.warnings {
        fact("Warning:", warning);
    }

    let name_width = summary.replicated_jobs.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
    for entry in &summary.replicated_jobs {
        text += &draw_entry(entry, name_width, brief);
    }
    if !summary.failures.is_empty() {
        text += "\nFailures, newest first:\n";
        text.extend(summary.failures.iter().rev().map(|failure| draw_failure(failure, now)));
    }
    text
}

fn between(earlier: Timestamp, later: Timestamp) -> String {
    duration(later.as_second() - earlier.as_second())
}

fn draw_entry(entry: &Entry, name_width: usize, brief: bool) -> String {
    let count = |state| entry.counts.get(&state).copied().unwrap_or(0);
    let (total, succeeded, failed) = (entry.states.len(), count(State::Succeeded), count(State::Failed));
    // Rounded so that one failure shows, and the bar is not full before the end.
    let ended = ((succeeded + failed) * BAR).checked_div(total).unwrap_or(BAR);
    let red = (failed * BAR).div_ceil(total.max(1));
    let green = ended.saturating_sub(red);
    let bar = format!(
        "{}{}{}",
        style("█".repeat(green)).green(),
        style("▒".repeat(red)).red(),
        style("░".repeat(BAR - green - red)).dim()
    );
    let name = style(format!("{:name_width$}", plain(&entry.name))).bold();
    let mut text = format!("\n{name}  {bar}  {}/{total} finished\n", succeeded + failed);

    let legend =
        entry.counts.iter().map(|(state, count)| format!("{} {count} {}", state.mark(), state.look().1));
    let legend = legend.collect::<Vec<_>>().join("  ");
    let marks = |states: &[State]| states.iter().map(|state| state.mark()).collect::<String>();
    if total <= 10 {
        return text + &format!("  {}{}  {legend}\n", marks(&entry.states), " ".repeat(10 - total));
    }
    let round = [1, 2, 5, 10, 20, 50, 100, 200, 500];
    let per_mark = round.into_iter().find(|size| size * MAP_COLUMNS * MAP_ROWS >= total).unwrap_or(total);
    let cells: Vec<State> =
        entry.states.chunks(per_mark).filter_map(|states| states.iter().max().copied()).collect();
    let digits = (total - 1).to_string().len();
    for (row, cells) in cells.chunks(MAP_COLUMNS).enumerate() {
        let groups: Vec<_> = cells.chunks(10).map(marks).collect();
        text += &format!(
            "  {}  {}\n",
            style(format!("{:digits$}", row * MAP_COLUMNS * per_mark)).dim(),
            groups.join(" ")
        );
    }
    if per_mark > 1 {
        text += &format!(
            "  {}\n",
            style(format!("Each mark is the most troubled of {}.", counted(per_mark, "Job"))).dim()
        );
    }
    text += &wrap("  ", &legend);
    if let Some(indexes) = entry.indexes.get(&State::Failed) {
        let indexes = indexes.replace(',', ", ");
        text += &wrap(
            "  Failed: ",
            &if brief { console::truncate_str(&indexes, 60, "...") } else { indexes.into() },
        );
    }
    text
}

fn draw_failure(failure: &FailureRecord, now: Timestamp) -> String {
    let rule = if failure.rule.is_empty() { String::new() } else { format!(" by rule {}", failure.rule) };
    let age = format!("  {:>6} ago  ", between(failure.time.0, now));
    wrap(&age, &plain(&format!("{}: {}{rule}", failure.job, failure.action)))
        + &wrap(&" ".repeat(age.len()), &plain(&cause(failure)))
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
