//! `supervisor`, and what it needs of the templates.

use serde_json::Value;

use super::patterns::Patterns;
use super::subject::{Change, Extension, Located, Replicated, Subject};
use crate::admission::ViolationKind::{Duplicate, Forbidden, Invalid, NotFound, Required};
use crate::admission::json::{containers, items, text};
use crate::admission::wording::quote;
use crate::admission::{FieldPath, Findings};
use crate::{ProgressCheck, RestartStrategy, SpecExtensions, Supervisor};

pub(super) const RULES: Extension = Extension { key: "supervisor", check, check_update: Some(check_update) };

const DUMP_SIGNALS: [&str; 6] = ["SIGUSR1", "SIGUSR2", "SIGQUIT", "SIGABRT", "SIGHUP", "SIGINT"];
const MAX_PATH_BYTES: usize = 4096;

fn check(subject: &Subject, extensions: &Located<SpecExtensions>, findings: &mut Findings) {
    let (Some(supervisor), path) = (&extensions.value.supervisor, &extensions.path) else { return };
    let strategy = subject.set.spec.failure_policy.as_ref().map(|policy| policy.restart_strategy);
    if strategy == Some(RestartStrategy::InPlaceRestart) {
        let message = "cannot be used with InPlaceRestart; leave out failurePolicy.restartStrategy";
        findings.deny(path.clone(), Forbidden, message);
    }
    for replicated_job in &subject.replicated_jobs {
        check_container(supervisor, replicated_job, path, findings);
        check_reserved_names(replicated_job, findings);
    }
    if let Some(progress) = &supervisor.progress {
        check_progress(progress, &path.field("progress"), findings);
    }
}

fn check_container(
    supervisor: &Supervisor,
    replicated_job: &Replicated,
    path: &FieldPath,
    findings: &mut Findings,
) {
    let name = supervisor.container.as_deref();
    let mut all = items(&replicated_job.pod()["containers"]);
    match (all.find(|(_, container)| name.is_none_or(|name| container["name"] == name)), name) {
        (Some((at, container)), _) if items(&container["command"]).next().is_none() => findings.deny(
            replicated_job.job_path("template.spec.containers").index(at).field("command"),
            Required,
            "the supervisor needs it, because an image's entry point cannot be known",
        ),
        (None, Some(name)) => {
            let job = quote(&replicated_job.spec.name);
            let message = format!("replicated Job {job} has no container {}", quote(name));
            findings.deny(path.field("container"), NotFound, message);
        }
        (Some(_), _) | (None, None) => {}
    }
}

fn check_reserved_names(replicated_job: &Replicated, findings: &mut Findings) {
    let pod = replicated_job.pod();
    let volumes =
        items(&pod["volumes"]).filter(|(_, volume)| Supervisor::VOLUMES.contains(&text(&volume["name"])));
    let taken = containers(pod).filter(|(.., container)| container["name"] == Supervisor::INIT_CONTAINER);
    for (list, at, _) in volumes.map(|(at, volume)| ("volumes", at, volume)).chain(taken) {
        let path = replicated_job.job_path("template.spec").field(list).index(at).field("name");
        findings.deny(path, Duplicate, "the supervisor adds one of this name");
    }
}

fn check_progress(progress: &ProgressCheck, path: &FieldPath, findings: &mut Findings) {
    if let Some(pattern) = &progress.output_pattern {
        Patterns::default().check(pattern, path.field("outputPattern"), findings);
    }
    if let Some(file) = &progress.file {
        if progress.output_pattern.is_some() {
            findings.deny(path.clone(), Forbidden, "may have only one of outputPattern and file");
        }
        if !file.starts_with('/') || file.len() > MAX_PATH_BYTES {
            let message = format!("must be an absolute path of at most {MAX_PATH_BYTES} bytes");
            findings.deny(path.field("file"), Invalid, message);
        }
    }
    if let Some(signal) = &progress.dump_signal {
        findings.not_among(path.field("dumpSignal"), signal, &DUMP_SIGNALS);
    }
}

/// The agent is part of a Job's template, which Kubernetes does not let change.
fn check_update(Change { new, old, path, .. }: &Change, findings: &mut Findings) {
    if Value::is_null(new) != old.is_null() {
        findings.deny(path.clone(), Invalid, "field is immutable: it cannot be added or removed");
    } else if new["container"] != old["container"] {
        findings.deny(path.field("container"), Invalid, "field is immutable");
    }
}
