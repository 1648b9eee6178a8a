//! Plays every file in `tests/scenarios` on the engine and the API server in memory.
//!
//! `tests/scenarios/README.md` has the format. `UPDATE_SCENARIOS=1` rewrites the recorded output, and
//! `SCENARIO=word` plays only the files that have the word in their name.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

mod expect;
mod file;
mod kubernetes;
mod manifest;
mod play;
mod steps;
mod supervisor;
mod transcript;

use std::{env, fs, path::Path};

#[test]
fn scenarios() {
    let (update, wanted) =
        (env::var_os("UPDATE_SCENARIOS").is_some(), env::var("SCENARIO").unwrap_or_default());
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios");
    let mut names: Vec<String> =
        fs::read_dir(&folder).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
    names.retain(|name| name.ends_with(".scenario") && name.contains(&wanted));
    names.sort();
    assert!(!names.is_empty(), "no scenario has {wanted:?} in its name");

    let mut problems = Vec::new();
    for name in names {
        let recorded = fs::read_to_string(folder.join(&name)).unwrap();
        let (played, errors) = file::play(&recorded);
        problems.extend(errors.iter().map(|error| format!("{name}:{error}")));
        if played == recorded {
            continue;
        }
        if update {
            fs::write(folder.join(&name), played).unwrap();
        } else {
            problems.push(format!("{name}:{}", first_difference(&recorded, &played)));
        }
    }
    assert!(problems.is_empty(), "\n{}\n", problems.join("\n"));
}

fn first_difference(recorded: &str, played: &str) -> String {
    let same = recorded.lines().zip(played.lines()).take_while(|(old, new)| old == new).count();
    let [old, new] = [recorded, played].map(|text| text.lines().nth(same).unwrap_or("(the end)").trim());
    format!(
        "{}: the output has changed. To see all of it, run with UPDATE_SCENARIOS=1 and read the diff.\n  \
         was: {old}\n  now: {new}",
        same + 1
    )
}

#[test]
fn a_scenario_can_fail() {
    for (steps, error) in [
        ("expect {phase: Failed}", "status.phase is \"Running\", not \"Failed\""),
        ("expect {replicatedJobsStatus: []}", "status.replicatedJobsStatus is"),
        ("expect pods []", "pods is [\"w-0-0-a\"], not []"),
        ("exit w-1-0 1", "there is no pod w-1-0"),
        ("dance", "unknown step"),
        ("patch set {spec: {replicatedJobs: []}}", "admission refuses"),
    ] {
        let (_, errors) = file::play(&format!("== A case\nset w=1\n{steps}\n"));
        assert!(errors.len() == 1 && errors[0].contains(error), "{steps}: {errors:?}");
    }
}
