//! Changing a stored set without undoing what someone else changes at the same time.

use anyhow::bail;
use json_patch::PatchOperation;
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::{self, explain};
use crate::draft::Draft;
use crate::output::{Format, note, plain, print};
use crate::set::StoredSet;

/// Each try that fails means that another writer has succeeded.
const MAX_TRIES: usize = 50;

/// What a command makes of the set as it is now.
pub(super) struct Change {
    pub(super) draft: Draft,
    /// What to print after the set's name, such as `suspended`.
    pub(super) done: String,
    pub(super) warnings: Vec<String>,
}

impl Change {
    pub(super) fn of(set: &StoredSet, done: impl Into<String>) -> Self {
        Self { draft: Draft(set.json.clone()), done: done.into(), warnings: Vec::new() }
    }
}

/// A set, and what was done to it.
pub(super) struct Receipt {
    pub(super) set: Value,
    pub(super) done: String,
}

impl Receipt {
    pub(super) fn print(mut self, format: Option<Format>) -> anyhow::Result<()> {
        let Some(format) = format else {
            let name = self.set["metadata"]["name"].as_str().unwrap_or_default();
            return Ok(print(&(plain(&format!("jobset.jobset.x-k8s.io/{name} {}", self.done)) + "\n"))?);
        };
        crate::draft::remove(&mut self.set, "/metadata", &["managedFields"]);
        format.print_in_series(&self.set)
    }
}

pub(super) enum Edited {
    Done(Receipt),
    /// The set finished before the change could reach it.
    TooLate(Box<StoredSet>),
}

impl Edited {
    pub(super) fn unless_finished(self) -> anyhow::Result<Receipt> {
        match self {
            Self::Done(receipt) => Ok(receipt),
            Self::TooLate(set) => bail!(
                "JobSet {} has finished ({}), and a finished set stays finished",
                set.name_any(),
                set.outcome().unwrap_or_default()
            ),
        }
    }
}

/// Stores what `decide` makes of the set, and asks it again whenever the set has changed meanwhile.
pub(super) async fn edit(
    client: &Client,
    mut set: StoredSet,
    dry_run: bool,
    decide: impl Fn(&StoredSet) -> anyhow::Result<Change>,
) -> anyhow::Result<Edited> {
    let (sets, name) = (Api::<StoredSet>::default_namespaced(client.clone()), set.name_any());
    let params = PatchParams { dry_run, ..PatchParams::default() }.validation_strict();
    for _ in 0..MAX_TRIES {
        if set.outcome().is_some() {
            return Ok(Edited::TooLate(Box::new(set)));
        }
        let Change { draft, done, warnings } = decide(&set)?;
        let changes = json_patch::diff(&set.json, &draft.0).0;
        let stored = if changes.is_empty() {
            Ok(draft.0)
        } else {
            let patch = Patch::<()>::Json(json_patch::Patch([guards(&set)?, changes].concat()));
            sets.patch(&name, &params, &patch).await.map(|stored| stored.json)
        };
        match stored {
            Ok(stored) => {
                for warning in warnings {
                    note(&format!("warning: {warning}"));
                }
                return Ok(Edited::Done(Receipt { set: stored, done }));
            }
            // The server's answer does not tell a guard that failed from a change that is invalid.
            Err(kube::Error::Api(refusal)) => {
                let latest = cluster::get(client, &name).await?;
                if latest.uid() != set.uid() {
                    bail!("JobSet {name} was deleted, and another has taken its name");
                }
                if refusal.code != 409 && guards(&latest)? == guards(&set)? {
                    return Err(explain(kube::Error::Api(refusal)));
                }
                set = latest;
            }
            // The patch may have been stored, and a second one could retry or restart twice.
            Err(error) => return Err(explain(error)),
        }
    }
    bail!("JobSet {name} keeps being edited by someone else; nothing was changed")
}

/// Tests that the set is the same one, as unfinished, with the same spec and annotations. A test of
/// its `resourceVersion` would never pass on a large sweep, whose status changes all the time.
fn guards(set: &StoredSet) -> serde_json::Result<Vec<PatchOperation>> {
    let mut paths = vec!["/metadata/uid", "/metadata/generation", "/metadata/annotations"];
    if set.json["status"].is_object() {
        paths.push("/status/terminalState");
    }
    // To Kubernetes, a test for null passes where the field is absent.
    let test =
        |path| serde_json::from_value(json!({"op": "test", "path": path, "value": set.json.pointer(path)}));
    paths.into_iter().map(test).collect()
}

/// Warns that a request may go unheard.
pub(super) fn warn_if_managed_elsewhere(set: &StoredSet) {
    let spec = &set.typed.base.spec;
    if let Some(manager) = spec.managed_by.as_ref().filter(|_| spec.is_managed_elsewhere()) {
        note(&format!("warning: {manager} manages {}, and may not act on this", set.name_any()));
    }
}
