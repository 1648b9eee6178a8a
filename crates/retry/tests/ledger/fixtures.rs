//! The JobSets that each release has stored, which the end-to-end tests also run.

use std::fs;

use jobset_api::{ExtendedJobSet, Features, Policy, admission};

use super::*;

#[test]
fn what_any_release_stored_opens_whole() {
    let releases = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../e2e/fixtures")).unwrap();
    let files: Vec<_> = releases.flat_map(|release| fs::read_dir(release.unwrap().path()).unwrap()).collect();
    assert!(!files.is_empty());
    for file in files.into_iter().map(|file| file.unwrap().path()) {
        let stored = serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap()["items"][0].take();
        let whole: ExtendedJobSet = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(json!(whole), stored, "{file:?} loses or gains a field");
        let set = whole.base;
        assert!(Policy::of(&set).is_ok(), "{file:?}");
        assert_eq!(admission::validate_create(&stored, Features::default()).violations, [], "{file:?}");

        let status = set.status.unwrap();
        let ledger = read(&set.spec, &status);
        // The supervisor counts the restarts of processes, which the ledger does not.
        let supervisor = &stored["status"]["supervisor"];
        let counts = supervisor["parts"].as_array().into_iter().flatten().chain([supervisor]);
        let of_processes: i64 = counts.filter_map(|count| count["restarts"].as_i64()).sum();
        assert_eq!(Some(ledger.total_restarts() as i64 + of_processes), status.total_restarts, "{file:?}");
    }
}
