//! The new set that retries the failures of a finished one.

use std::str::FromStr;

use anyhow::{bail, ensure};
use jobset_api::{IndexSet, keys};
use jobset_retry::IndexState;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::draft::{Draft, remove};
use crate::set::StoredSet;
use crate::target::{Target, describe};

/// Requests to the old set, and kubectl's record of it.
const OWN_ANNOTATIONS: &[&str] =
    &[keys::RESTART, keys::STOP, "kubectl.kubernetes.io/last-applied-configuration"];
/// What Kueue has put on the old set for its Workload. With them it would not admit the new one.
const KUEUE_MARKS: &[&str] = &[
    "kueue.x-k8s.io/workload",
    "kueue.x-k8s.io/podset",
    "kueue.x-k8s.io/cluster-queue-name",
    "kueue.x-k8s.io/local-queue-name",
    "kueue.x-k8s.io/prebuilt-workload-name",
];

/// The argument of `--image`.
#[derive(Clone, Debug)]
pub(super) struct Image {
    container: Option<String>,
    image: String,
}

impl FromStr for Image {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (container, image) = match text.split_once('=') {
            Some((container, image)) => (Some(container.to_owned()), image),
            None => (None, text),
        };
        if image.is_empty() { Err("the image is empty") } else { Ok(Self { container, image: image.into() }) }
    }
}

pub(super) struct Rerun {
    pub(super) manifest: Value,
    pub(super) warnings: Vec<String>,
}

/// `sweep` is retried by `sweep-retry1`, and that by `sweep-retry2`.
pub(super) fn next_name(name: &str) -> String {
    if let Some((stem, number)) = name.rsplit_once("-retry")
        && let Ok(number) = number.parse::<u32>()
    {
        return format!("{stem}-retry{}", u64::from(number) + 1);
    }
    format!("{name}-retry1")
}

pub(super) fn nothing_to_retry(set: &StoredSet, target: Option<&Target>) -> String {
    let among = target.map(|target| format!(" among {target}")).unwrap_or_default();
    format!("nothing to retry: JobSet {} has no index{among} that has failed for good", set.name_any())
}

/// The new set runs the failed indexes, or those named that did not succeed. Of a replicated Job with
/// none of these it runs what never finished, such as a service or a later stage, and no more.
pub(super) fn plan(
    set: &StoredSet,
    name: &str,
    target: Option<&Target>,
    images: &[Image],
) -> anyhow::Result<Rerun> {
    let asked = target.map(|target| target.find(&set.typed.base)).transpose()?;
    let by_index = target.is_some_and(|target| target.named_indexes.is_some());
    let (sweeps, (ledger, _)) = (set.sweeps()?, set.ledger());
    let (mut draft, mut warnings, mut retried) = (copy(set, name), Vec::new(), Vec::new());
    let targets = &set.json["spec"]["successPolicy"]["targetReplicatedJobs"];
    let targets = targets.as_array().map_or(&[][..], Vec::as_slice);
    let mut a_target_runs = targets.is_empty();
    for (position, (replicated_job, accounts)) in
        set.typed.base.spec.replicated_jobs.iter().zip(&ledger.entries).enumerate()
    {
        let chosen: IndexSet = match &asked {
            Some((chosen, _)) if *chosen != position => IndexSet::default(),
            Some((_, named)) if by_index => {
                named.iter().filter(|index| accounts.state(*index) != IndexState::Completed).collect()
            }
            Some(_) | None => accounts.indexes(IndexState::Failed).collect(),
        };
        let unfinished: IndexSet = accounts.indexes(IndexState::Open).collect();
        let to_run = if chosen.is_empty() { &unfinished } else { &chosen };
        a_target_runs |= !to_run.is_empty() && targets.iter().any(|target| *target == replicated_job.name);
        if !chosen.is_empty() {
            retried.push(position);
            if !unfinished.is_empty() && !by_index {
                let unfinished = describe(&replicated_job.name, &unfinished);
                warnings.push(format!(
                    "{unfinished} never finished, and will run again only if named with --job"
                ));
            }
        }
        let is_sweep = sweeps.iter().any(|sweep| sweep.replicated_job == replicated_job.name);
        if is_sweep || to_run.len() < accounts.replicas() as usize {
            ensure!(
                set.json["spec"]["failurePolicy"]["restartStrategy"] != "InPlaceRestart",
                "the workers of a set with InPlaceRestart cannot run without each other; apply its manifest under a new name"
            );
            draft.sweep(&replicated_job.name, |sweep| {
                remove(sweep, "", &["indexes", "cancelledIndexes", "retries"]);
                // `indexes` cannot be empty, and fewer replicas would change the others' global indexes.
                if to_run.is_empty() {
                    sweep["cancelledIndexes"] =
                        IndexSet::from_iter(0..accounts.replicas()).to_string().into();
                } else {
                    sweep["indexes"] = to_run.to_string().into();
                }
            })?;
        }
    }
    ensure!(
        !retried.is_empty(),
        "{}; name others with --job REPLICATED_JOB/INDEXES",
        nothing_to_retry(set, target)
    );
    // Otherwise the new set would succeed at once, by the targets that the old one has completed.
    if !a_target_runs {
        let names: Vec<_> = retried.iter().map(|at| &set.typed.base.spec.replicated_jobs[*at].name).collect();
        draft.0["spec"]["successPolicy"] = json!({"operator": "All", "targetReplicatedJobs": names});
    }
    for image in images {
        replace_image(&mut draft, &retried, image)?;
    }
    if !set.typed.base.spec.volume_claim_policies.is_empty() {
        warnings.push(format!(
            "{name} gets claims of its own from volumeClaimPolicies, without the old set's data"
        ));
    }
    Ok(Rerun { manifest: draft.0, warnings })
}

/// The set under a new name, without what belongs to its own run.
fn copy(set: &StoredSet, name: &str) -> Draft {
    let mut metadata = json!({"name": name, "namespace": set.namespace()});
    for (field, own) in [("labels", KUEUE_MARKS), ("annotations", OWN_ANNOTATIONS)] {
        let mut map = set.json["metadata"][field].clone();
        remove(&mut map, "", own);
        if map.as_object().is_some_and(|map| !map.is_empty()) {
            metadata[field] = map;
        }
    }
    let mut spec = set.json["spec"].clone();
    remove(&mut spec, "", &["suspend"]);
    // The Service of that name belongs to the old set, and selects only its pods.
    if spec["network"]["subdomain"] == set.name_any() {
        remove(&mut spec, "/network", &["subdomain"]);
    }
    for replicated_job in spec["replicatedJobs"].as_array_mut().into_iter().flatten() {
        remove(replicated_job, "/template/spec/template/metadata/labels", KUEUE_MARKS);
        remove(replicated_job, "/template/spec/template/metadata/annotations", KUEUE_MARKS);
    }
    Draft(
        json!({"apiVersion": set.json["apiVersion"], "kind": set.json["kind"], "metadata": metadata, "spec": spec}),
    )
}

/// Replaces the image in the replicated Jobs at these positions.
fn replace_image(
    draft: &mut Draft,
    positions: &[usize],
    Image { container, image }: &Image,
) -> anyhow::Result<()> {
    // Without a name it means the one container that does the work, which no init container is.
    let lists: &[&str] =
        if container.is_some() { &["containers", "initContainers"] } else { &["containers"] };
    let (mut names, mut replaced) = (Vec::new(), 0);
    for position in positions {
        for list in lists {
            let list =
                draft.replicated_job(*position).pointer_mut(&format!("/template/spec/template/spec/{list}"));
            for found in list.and_then(Value::as_array_mut).into_iter().flatten() {
                let Some(name) = found["name"].as_str().map(str::to_owned) else { continue };
                if container.as_ref().is_none_or(|wanted| *wanted == name) {
                    found["image"] = image.as_str().into();
                    replaced += 1;
                }
                names.push(name);
            }
        }
    }
    names.sort();
    names.dedup();
    if replaced == 0 || container.is_none() && names.len() > 1 {
        bail!("write --image CONTAINER=IMAGE, with one of: {}", names.join(", "));
    }
    Ok(())
}
