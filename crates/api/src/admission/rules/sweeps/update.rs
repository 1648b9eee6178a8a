//! What an update may do to `sweeps`.

use serde_json::Value;

use super::raw::{by_name, has_finished, read_list};
use crate::admission::ViolationKind::{Forbidden, Invalid};
use crate::admission::json::{items_mut, text};
use crate::admission::rules::subject::Change;
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{IndexSet, MAX_JOBS};

const FINISHED: &str = "the JobSet has finished; kubectl jobset retry makes a new one for its failed indexes";

pub(super) fn check(change: &Change, findings: &mut Findings) {
    let (sweeps, old_sweeps) = (by_name(change.new, "replicatedJob"), by_name(change.old, "replicatedJob"));
    for name in old_sweeps.keys().filter(|name| !sweeps.contains_key(*name)) {
        findings.deny(
            change.path.clone(),
            Forbidden,
            format!("the sweep of {} cannot be removed", quote(name)),
        );
    }
    let statuses = by_name(&change.old_set["status"]["sweeps"], "replicatedJob");
    let finished = has_finished(change.old_set);
    for (name, (position, sweep)) in sweeps {
        let old = old_sweeps.get(name).map_or(&Value::Null, |(_, old)| old);
        let status = statuses.get(name).map_or(&Value::Null, |(_, status)| status);
        let path = change.path.index(position);
        if !is_same_list(&sweep["indexes"], &old["indexes"]) {
            findings.deny(path.field("indexes"), Invalid, "field is immutable");
        }
        check_cancelled(sweep, old, finished, path.field("cancelledIndexes"), findings);
        check_retries(sweep, old, finished, path.field("retries"), findings);
        check_parameters(sweep, old, status, path.field("parameters"), findings);
    }
}

fn is_same_list(new: &Value, old: &Value) -> bool {
    new == old || read_list(new).is_some_and(|new| Some(new) == read_list(old))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_cancelled(sweep: &Value, old: &Value, finished: bool, path: FieldPath, findings: &mut Findings) {
    let written = &sweep["cancelledIndexes"];
    let cancelled = match read_list(written) {
        Some(indexes) => indexes,
        None if written.is_null() => IndexSet::default(),
        // The rule for any time says what is wrong with it.
        None => return,
    };
    let before = read_list(&old["cancelledIndexes"]).unwrap_or_default();
    if let Some(index) = before.iter().find(|index| !cancelled.contains(*index)) {
        findings.deny(path, Forbidden, format!("can only grow, and would lose the index {index}"));
    } else if finished && cancelled != before {
        findings.deny(path, Forbidden, "the JobSet has finished, so there is nothing left to cancel");
    }
}

fn check_retries(sweep: &Value, old: &Value, finished: bool, path: FieldPath, findings: &mut Findings) {
    let (retries, before) = (list(&sweep["retries"]), list(&old["retries"]));
    if retries.len() < before.len() {
        let message = format!("can only be added to, and must keep its {} items", before.len());
        findings.deny(path, Forbidden, message);
    } else if let Some(position) = retries.iter().zip(before).position(|(new, old)| !is_same_list(new, old)) {
        findings.deny(path.index(position), Forbidden, "cannot be changed; add a new item at the end");
    } else if finished && retries.len() > before.len() {
        findings.deny(path.index(before.len()), Forbidden, FINISHED);
    }
}

fn check_parameters(sweep: &Value, old: &Value, status: &Value, path: FieldPath, findings: &mut Findings) {
    let (rows, before) = (list(&sweep["parameters"]), list(&old["parameters"]));
    let running = running_indexes(text(&status["runningIndexes"]));
    let edited = (0..before.len())
        .find(|index| running.contains(*index as u32) && rows.get(*index) != before.get(*index));
    if let Some(index) = edited {
        let message =
            format!("index {index} is running, so its parameters cannot be edited until it has ended");
        findings.deny(path.index(index), Forbidden, message);
    }
}

/// Where the status has cut its list short, any later index may be running.
fn running_indexes(ranges: &str) -> IndexSet {
    match ranges.strip_suffix(",...") {
        Some(known) => {
            let last = known.rsplit([',', '-']).next().unwrap_or_default();
            format!("{known},{last}-{}", MAX_JOBS - 1).parse().unwrap_or_default()
        }
        None => ranges.parse().unwrap_or_default(),
    }
}

/// Gives back what steering has added to a sweep, which applying the original manifest would drop.
pub(in crate::admission) fn restore(spec: &mut Value, old_spec: &Value, findings: &mut Findings) {
    let old_sweeps = by_name(&old_spec["sweeps"], "replicatedJob");
    for (position, sweep) in items_mut(spec, "/sweeps").enumerate() {
        let Some((_, old)) = sweep["replicatedJob"].as_str().and_then(|name| old_sweeps.get(name)) else {
            continue;
        };
        for field in ["indexes", "cancelledIndexes", "retries"] {
            if sweep[field].is_null() && !old[field].is_null() {
                sweep[field] = old[field].clone();
                let path = FieldPath::spec().field("sweeps").index(position).field(field);
                findings.warn(path, "was left out of the update and is kept, since it cannot be removed");
            }
        }
    }
}
