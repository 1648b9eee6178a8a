//! JobSets as each release stored them, in `e2e/fixtures/VERSION`. Every later one must carry on from them.
//!
//! The files of a release never change. A new release adds its own with
//! `cargo test -p jobset-e2e --test suite stored::capture -- --ignored`.

mod capture;
mod gang;
mod incident;
mod resume;
mod supervised;
mod sweep;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use jobset_e2e::{Bed, Object, PODS, repo_path, yaml};
use serde_json::{Value, json};

/// The files of every release.
fn files() -> Vec<PathBuf> {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|item| item.unwrap().path());
    list(repo_path("e2e/fixtures")).flat_map(list).collect()
}

/// A JobSet, and then its Jobs.
fn read(file: &Path) -> Vec<Value> {
    serde_json::from_str::<Value>(&fs::read_to_string(file).unwrap()).unwrap().items("/items").to_vec()
}

/// The fixture of that name from every release that has one.
fn fixtures(name: &str) -> Vec<Vec<Value>> {
    let named = files().into_iter().filter(|file| file.ends_with(format!("{name}.json")));
    let all: Vec<_> = named.map(|file| read(&file)).collect();
    assert!(!all.is_empty(), "no release has a fixture {name}");
    all
}

/// Does an agent's part: says that the pod of each Job has reached an in-place attempt.
async fn announce(bed: &Bed, jobs: &[&str], attempt: u32) {
    let note = json!({"jobset.sigs.k8s.io/in-place-restart-attempt": attempt.to_string()});
    for job in jobs {
        let pod = bed.running(job, (0, 0)).await;
        bed.api.patch(PODS, pod.name(), json!({"metadata": {"annotations": note}})).await;
    }
}

/// The paths that `schema` allows, less those that one of `values` has.
fn unused(schema: &Value, values: &[&Value], path: &str, found: &mut BTreeSet<String>) {
    if values.is_empty() {
        found.insert(path.to_owned());
    } else if schema["type"] == "array" {
        let items: Vec<_> = values.iter().flat_map(|value| value.items("")).collect();
        unused(&schema["items"], &items, path, found);
    } else {
        for (field, schema) in schema["properties"].as_object().into_iter().flatten() {
            let values: Vec<_> = values.iter().filter_map(|value| value.get(field)).collect();
            unused(schema, &values, &format!("{path}/{field}"), found);
        }
    }
}

#[test]
fn every_field_of_the_status_and_the_policies_is_in_some_fixture() {
    let crd = yaml(&fs::read_to_string(repo_path("crds/jobsets.yaml")).unwrap());
    let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let sets: Vec<_> = files().iter().map(|file| read(file).remove(0)).collect();
    let mut found = BTreeSet::new();
    for path in ["/status", "/spec/failurePolicy", "/spec/indexPolicies", "/spec/activeDeadlineSeconds"] {
        let values: Vec<_> = sets.iter().filter_map(|set| set.pointer(path)).collect();
        unused(root.pointer(&path.replace('/', "/properties/")).unwrap(), &values, path, &mut found);
    }
    assert_eq!(found, BTreeSet::new(), "give these a value in capture.rs, and capture again");
}
