//! A story as text.

use console::style;
use jobset_api::Action;
use jobset_retry::write_ranges;

use super::kubernetes::BACKOFF_MESSAGE;
use super::story::{Amount, InPlace, Step, Story, Verdict};
use crate::output::{counted, duration, plain, wrap};
use crate::status::phase_word;

/// More Jobs than this are written as ranges.
const MAX_NAMES: usize = 8;

fn fact(label: &str, value: &str) -> String {
    wrap(&format!("   {label:<10}"), &plain(value))
}

pub(super) fn draw(story: &Story) -> String {
    let mut text =
        format!("JobSet {} starts with {}.\n", style(&story.name).bold(), counted(story.jobs, "Job"));
    text.extend(story.notes.iter().map(|note| wrap("", note)));
    for (number, step) in (1..).zip(&story.steps) {
        text +=
            &format!("\n{number}. {}, at {}\n", style(plain(&step.fail)).bold(), duration(step.at_seconds));
        text += &draw_step(step);
    }
    let end = &story.end;
    let reason = end.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let lead = if end.rest_succeeded { "If all else succeeds" } else { "End" };
    text += &format!(
        "\n{lead}: {}{reason}, after {}\n",
        phase_word(end.phase),
        counted(end.total_restarts, "restart")
    );
    text += &fact("Why:", &end.message);
    if !end.failed_jobs.is_empty() {
        text += &fact("Failed:", &job_list(&end.failed_jobs));
    }
    text
}

fn draw_step(step: &Step) -> String {
    let mut text: String = step.notes.iter().map(|note| wrap("   ", note)).collect();
    let alike = |a: &Verdict, b: &Verdict| {
        let own_budget = |verdict: &Verdict| verdict.budget.filter(|budget| budget.field != "maxRestarts");
        (&a.rule, a.action, a.limit, a.streak, own_budget(a))
            == (&b.rule, b.action, b.limit, b.streak, own_budget(b))
    };
    text.extend(step.in_place.iter().map(draw_in_place));
    text.extend(step.verdicts.chunk_by(alike).map(draw_verdicts));
    if !step.overtaken_jobs.is_empty() {
        text += &fact("Covers:", &format!("{}, at no further cost", job_list(&step.overtaken_jobs)));
    }
    if !step.avoided_nodes.is_empty() {
        text += &fact("Avoiding:", &step.avoided_nodes.join(", "));
    }
    text
}

fn draw_in_place(InPlace { jobs, restarted, budget: Amount { field, value, left } }: &InPlace) -> String {
    let text = fact("Fails:", &format!("a worker of {}", job_list(jobs)))
        + &fact("Rules:", "none is asked, because no Job fails");
    if *restarted {
        text + &fact("Restarts:", "every worker, in place")
            + &fact("Budget:", &format!("{field} has {left} of {value} left"))
    } else {
        text + &fact("Limit:", &format!("{field} ({value}) is spent")) + &fact("Result:", "the set fails")
    }
}

/// Draws verdicts that differ only in their Jobs.
fn draw_verdicts(verdicts: &[Verdict]) -> String {
    let Some(last) = verdicts.last() else { return String::new() };
    let failed = job_list(verdicts.iter().map(|verdict| &verdict.job));
    // The usual message only repeats the reason.
    let message =
        if last.message.starts_with(BACKOFF_MESSAGE) { String::new() } else { format!(": {}", last.message) };
    let mut text = fact("Fails:", &format!("{failed} ({}{message})", last.reason));
    if let Some(cause) = &last.cause {
        text += &fact("Cause:", cause);
    }
    let mut label = "Rules:";
    let mut rule = |line: String| text += &wrap(&format!("   {:<10}", std::mem::take(&mut label)), &line);
    for skipped in &last.skipped_rules {
        rule(format!("{} {}: {}", style("✗").dim(), skipped.rule, plain(&skipped.why)));
    }
    rule(match &last.rule {
        Some(name) => format!("{} {}: {}", style("✓").green(), style(name).bold(), last.asked),
        None if last.asked == Action::FailJobSet => "there is no failurePolicy, so FailJobSet".into(),
        None => format!("none matches, so the default applies: {}", last.asked),
    });
    if let Some(Amount { field, value, .. }) = last.limit {
        text += &fact("Limit:", &format!("{field} ({value}) is spent, so {}", last.action));
    }
    let Some(Amount { field, value, left }) = last.budget else {
        let result =
            if last.action == Action::FailJob { "failed for good, with no restart" } else { "the set fails" };
        return text + &fact("Result:", result);
    };
    let wait = if last.wait_seconds == 0 { "none".into() } else { duration(last.wait_seconds) };
    let cost = if last.action.is_charged() { "" } else { "not charged; " };
    text += &fact("Restarts:", &job_list(verdicts.iter().flat_map(|verdict| &verdict.restarted_jobs)));
    text += &fact("Wait:", &format!("{wait} (restart {} in a row)", last.streak));
    text + &fact("Budget:", &format!("{cost}{field} has {left} of {value} left"))
}

/// A few Jobs by name, and many as `set-workers-[0-499]`.
fn job_list<'a>(jobs: impl IntoIterator<Item = &'a String>) -> String {
    let jobs: Vec<&str> = jobs.into_iter().map(String::as_str).collect();
    if jobs.len() <= MAX_NAMES {
        return jobs.join(", ");
    }
    let split: Vec<(&str, u32)> = jobs
        .iter()
        .filter_map(|job| job.rsplit_once('-'))
        .map(|(stem, index)| (stem, index.parse().unwrap_or(0)))
        .collect();
    let runs = split.chunk_by(|a, b| a.0 == b.0).map(|run| match run {
        [(stem, index)] => format!("{stem}-{index}"),
        _ => format!("{}-[{}]", run[0].0, write_ranges(run.iter().map(|(_, index)| *index), usize::MAX)),
    });
    format!("{} ({} Jobs)", runs.collect::<Vec<_>>().join(", "), jobs.len())
}
