//! What the rules are given to look at.

use std::collections::HashMap;

use either::Either;
use serde_json::Value;

use crate::admission::ViolationKind::NotFound;
use crate::admission::wording::{did_you_mean, quote};
use crate::admission::{FieldPath, Findings};
use crate::{FailurePolicy, Features, IndexPolicy, JobSet, ReplicatedJob, SpecExtensions};

/// A set, typed and raw.
pub(super) struct Subject<'a> {
    pub set: &'a JobSet,
    pub spec: &'a Value,
    /// The extensions in force: the spec's, with the annotation's laid over them.
    pub extensions: &'a SpecExtensions,
    pub name: &'a str,
    pub replicated_jobs: Vec<Replicated<'a>>,
    pub positions: HashMap<&'a str, usize>,
    pub features: Features,
}

/// An item of `replicatedJobs`.
pub(super) struct Replicated<'a> {
    pub at: usize,
    pub spec: &'a ReplicatedJob,
    pub template: &'a Value,
}

/// A policy field, and where it was written: in the spec or in the annotation.
pub(super) struct Located<'a, T: ?Sized> {
    pub value: &'a T,
    pub path: FieldPath,
}

/// The policies that apply.
pub(super) struct InForce<'a> {
    pub failure: Option<Located<'a, FailurePolicy>>,
    pub indexes: Located<'a, [IndexPolicy]>,
}

/// The rules for one key of [`SpecExtensions`].
pub(super) struct Extension {
    /// The key under `spec`.
    pub key: &'static str,
    /// Checks the key, once for the spec and once for the policy annotation, where they have it.
    /// The path is that of the key.
    pub check: fn(&Subject, &Located<SpecExtensions>, &mut Findings),
    /// Checks an update that changes the value in force. Without it, the key may change freely.
    pub check_update: Option<fn(&Change, &mut Findings)>,
}

/// What an update does to one key. Each value is the annotation's if it has the key, else the spec's.
#[allow(dead_code, reason = "each key's rules read only what they need")]
pub(in crate::admission) struct Change<'a> {
    /// The value after the update; null if there is none.
    pub new: &'a Value,
    /// The value before it.
    pub old: &'a Value,
    /// Where the key is written.
    pub path: FieldPath,
    /// The whole set after the update.
    pub set: &'a Value,
    /// The whole set before it.
    pub old_set: &'a Value,
}

impl<'a> Subject<'a> {
    pub(super) fn replicated_job(&self, name: &str) -> Option<&Replicated<'a>> {
        self.replicated_jobs.get(*self.positions.get(name)?)
    }

    /// The replicated Job that the field at `path` names, which must exist.
    pub(super) fn expect_replicated_job(
        &self,
        name: &str,
        path: FieldPath,
        findings: &mut Findings,
    ) -> Option<&Replicated<'a>> {
        let replicated_job = self.replicated_job(name);
        if replicated_job.is_none() {
            let names = self
                .replicated_jobs
                .iter()
                .map(|replicated_job| replicated_job.spec.name.as_str())
                .filter(|name| name.len() < 64);
            // Hints are slow, and a request can hold very many wrong names.
            let hint = if findings.violations.len() < 20 { did_you_mean(name, names) } else { String::new() };
            findings.deny(path, NotFound, format!("there is no replicated Job {}{hint}", quote(name)));
        }
        replicated_job
    }

    /// The replicated Jobs that a `targetReplicatedJobs` list stands for.
    pub(super) fn targets(&self, names: &[String]) -> impl Iterator<Item = &Replicated<'a>> + Clone {
        match names {
            [] => Either::Left(self.replicated_jobs.iter()),
            _ => Either::Right(names.iter().filter_map(|name| self.replicated_job(name))),
        }
    }
}

impl<'a> Replicated<'a> {
    pub(super) fn path(&self) -> FieldPath {
        FieldPath::replicated_job(self.at)
    }

    /// The path of a field of the Job's spec.
    pub(super) fn job_path(&self, fields: &str) -> FieldPath {
        self.path().fields("template.spec").fields(fields)
    }

    pub(super) fn job(&self) -> &'a Value {
        &self.template["spec"]
    }

    pub(super) fn pod(&self) -> &'a Value {
        &self.job()["template"]["spec"]
    }

    /// The longest of the names of the replicated Job's Jobs.
    pub(super) fn last_job(&self, set: &str) -> String {
        crate::names::job(set, &self.spec.name, self.replicas().saturating_sub(1))
    }

    pub(super) fn replicas(&self) -> u32 {
        self.spec.replicas.try_into().unwrap_or(0)
    }
}
