//! `supervisor`.

use super::*;

const COMMAND: &str = "MAIN.command = [train]; JOB_B.template.spec.containers[0].command = [train]";

#[test]
fn it_is_checked_alike_in_the_spec_and_in_the_annotation() {
    for (fields, expected) in [
        ("", ""),
        ("container: other", "NotFound @.container; NotFound @.container"),
        ("stopGraceSeconds: 0, maxProcessRestartsInARow: 0", ""),
        ("stopGraceSeconds: -1", "Invalid @.stopGraceSeconds"),
        ("progress: {}", ""),
        ("progress: {file: /tmp/beat, per: Job, dumpSignal: SIGUSR1, firstWithinSeconds: 1}", ""),
        ("progress: {everySeconds: 0}", "Invalid @.progress.everySeconds"),
        ("progress: {outputPattern: (}", "Invalid @.progress.outputPattern"),
        ("progress: {file: beat}", "Invalid @.progress.file"),
        ("progress: {file: /beat, outputPattern: a}", "Forbidden @.progress"),
        ("progress: {per: Pod}", "NotSupported @.progress.per"),
        ("progress: {dumpSignal: SIGKILL}", "NotSupported @.progress.dumpSignal"),
    ] {
        assert_creates(
            COMMAND,
            &[
                (&format!("spec.supervisor = {{{fields}}}"), &expected.replace('@', "spec.supervisor")),
                (&format!("NOTE = 'supervisor: {{{fields}}}'"), &expected.replace('@', "NOTE.supervisor")),
            ],
        );
    }
}

#[test]
fn the_templates_must_have_room_for_the_agent() {
    assert_creates(
        &format!("{COMMAND}; spec.supervisor = {{}}"),
        &[
            ("POD.containers[0].command = []", "Required POD.containers[0].command"),
            ("POD.volumes = [{name: jobset-supervisor, emptyDir: {}}]", "Duplicate POD.volumes[0].name"),
            ("POD.containers[0].name = jobset-supervisor", "Duplicate POD.containers[0].name"),
            (IN_PLACE, "Forbidden spec.supervisor"),
        ],
    );
}

#[test]
fn its_numbers_can_change_and_its_presence_cannot() {
    for (before, edits, expected) in [
        ("spec.supervisor = {}", "spec.supervisor = {stopGraceSeconds: 9, progress: {}}", ""),
        ("spec.supervisor.progress.everySeconds = 9", "spec.supervisor = {}", ""),
        ("spec.supervisor = {}", "spec.supervisor.container = main", "Invalid spec.supervisor.container"),
        ("spec.suspend = true", "spec.supervisor = {}", "Invalid spec.supervisor"),
        ("NOTE = 'supervisor: {}'", "NOTE = '{}'", "Invalid spec.supervisor"),
    ] {
        let old = stored(&manifest(&format!("{COMMAND}; {before}")));
        let (_, findings) = updated(&edited(&old, edits), &old, Features::default());
        assert_violations(&findings.violations, expected, edits);
    }
}

#[test]
fn a_client_that_drops_it_loses_nothing() {
    let old = stored(&manifest(&format!("{COMMAND}; spec.supervisor = {{}}")));
    let (set, findings) = updated(&stored(&manifest(COMMAND)), &old, Features::default());
    assert_eq!((set, findings.violations), (old, vec![]));
}
