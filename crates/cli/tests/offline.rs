//! The commands that need no cluster, run as a user runs them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a panic is how a test fails")]

use std::io::{Seek, Write};
use std::process::Command;

use serde_json::{Value, json};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// The exit code, standard output and standard error.
fn run_with(env: &[(&str, &str)], line: &str, input: &str) -> (i32, String, String) {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-jobset"));
    command.current_dir(ROOT).env_clear().envs(env.iter().copied()).args(line.split_whitespace());
    let output = command.stdin(stdin).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn run(line: &str, input: &str) -> (i32, String, String) {
    run_with(&[], line, input)
}

/// The set `s`. Each replicated Job is its own fields and those of its Job.
fn set(spec: &str, replicated_jobs: &[(&str, &str)]) -> String {
    let pod = "template: {spec: {restartPolicy: Never, containers: [{name: main, image: i}, {name: side, image: i}]}}";
    let replicated_jobs = replicated_jobs
        .iter()
        .map(|(fields, job)| format!("  - {{{fields}, template: {{spec: {{{job}, {pod}}}}}}}\n"));
    let head = "apiVersion: jobset.x-k8s.io/v1alpha2\nkind: JobSet\nmetadata: {name: s}\nspec:";
    format!(
        "{head}\n  {}\n  replicatedJobs:\n{}",
        spec.replace('\n', "\n  "),
        replicated_jobs.collect::<String>()
    )
}

fn workers(replicas: u32, spec: &str) -> String {
    set(spec, &[(&format!("name: w, replicas: {replicas}"), "backoffLimit: 0")])
}

fn simulate(faults: &str, manifest: &str) -> Value {
    let flags: String = faults.split(' ').map(|fault| format!(" --fail {fault}")).collect();
    let (code, out, err) = run(&format!("simulate - -o json{flags}"), manifest);
    assert_eq!(code, 0, "{err}");
    serde_json::from_str(&out).unwrap()
}

/// One field of the first verdict of each step.
fn column(story: &Value, field: &str) -> Value {
    story["steps"].as_array().unwrap().iter().map(|step| step["verdicts"][0][field].clone()).collect()
}

#[test]
fn an_error_has_its_position_a_mark_and_the_right_name() {
    let manifest = format!(
        "apiVersion: v1\r\nkind: Namespace\r\n---\r\n{}",
        workers(1, "failurePolicy: {maxRestart: 1}")
    );
    let expected = r#"<stdin>:8:19: error: spec.failurePolicy.maxRestart: unknown field; did you mean "maxRestarts"?
  |
8 |   failurePolicy: {maxRestart: 1}
  |                   ^^^^^^^^^^
<stdin>: 1 error
"#;
    assert_eq!(run("validate -", &manifest), (1, expected.into(), String::new()));
    let report: Value = serde_json::from_str(&run("validate -f - -o json", &manifest).1).unwrap();
    assert_eq!(
        [&report["valid"], &report["findings"][0]["line"], &report["findings"][0]["column"]],
        [&json!(false), &json!(8), &json!(19)]
    );
    assert!(run_with(&[("CLICOLOR_FORCE", "1")], "validate -", &manifest).1.contains('\u{1b}'));
}

#[test]
fn thousands_of_findings_are_counted_and_no_warning_hides_an_error() {
    let repeated: String = (0..200).map(|_| "\nsuspend: false").collect();
    let unknown: String = (0..900).map(|at| format!("\nfield{at}: 1")).collect();
    let manifest = workers(1, &format!("{repeated}\n? {}\n: 1{unknown}", "k".repeat(100_000)));
    let (code, out, _) = run("validate -", &manifest);
    assert!(code == 1 && out.len() < 20_000 && !out.contains("warning:"), "{out}");
    assert!(out.ends_with("... and 1050 more findings\n<stdin>: 901 errors, 199 warnings\n"), "{out}");
    assert!(run("simulate -", &manifest).2.len() < 20_000);
}

#[test]
fn exit_codes_tell_invalid_from_misuse() {
    let valid = workers(1, "");
    for (line, input, code, says) in [
        ("validate examples", "", 0, "sweep.yaml: 1 valid JobSet"),
        ("validate -", &workers(1, "failurePolicy: {rules: [{action: RestartJob}]}"), 0, "1 warning"),
        ("validate -", "", 1, "no JobSet was found"),
        ("validate -", &valid.replace("v1alpha2", "v1"), 1, "must be jobset.x-k8s.io/v1alpha2"),
        (
            "validate - -n b",
            &valid.replacen("name: s", "name: s, namespace: a", 1),
            1,
            "differs from --namespace",
        ),
        ("validate absent.yaml -", &valid, 2, "cannot read absent.yaml"),
        ("validate", "", 2, "Usage"),
        ("simulate -", &workers(1, "suspend: 3"), 1, "<stdin>:5:12"),
        ("simulate -", &format!("{valid}---\n{valid}"), 2, "--name"),
        ("simulate - --fail x/0", &valid, 2, "it has: w"),
        ("simulate - --fail w/1", &valid, 2, "its last is 0"),
        ("simulate - --fail w:container=x", &valid, 2, "it has: main, side"),
        ("status s --kubeconfig absent", "", 2, "absent"),
        ("completion bash", "", 0, "kubectl-jobset"),
    ] {
        let (actual, out, err) = run(line, input);
        assert!(actual == code && (out.contains(says) || err.contains(says)), "{line}: {actual}\n{out}{err}");
    }
}

#[test]
fn sweep_fills_in_the_set_and_keeps_the_other_documents_or_prints_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = |table: &str, manifest: &str| {
        let file = folder.path().join("p.csv");
        std::fs::write(&file, table).unwrap();
        run(&format!("sweep - --parameters {}", file.display()), manifest)
    };
    let manifest = format!("{{apiVersion: v1, kind: ConfigMap, data: {{a: '1'}}}}\n---\n{}", workers(1, ""));
    let (code, out, err) = sweep("LR,SEED\n1e-3,007\nyes,\n", &manifest);
    assert_eq!((code, &*err), (0, ""));
    let documents: Vec<Value> = serde_saphyr::from_multiple(&out).unwrap();
    assert_eq!(
        [&documents[0]["data"]["a"], &documents[1]["spec"]["replicatedJobs"][0]["replicas"]],
        [&json!("1"), &json!(2)]
    );
    assert_eq!(
        documents[1]["spec"]["sweeps"],
        json!([{"replicatedJob": "w", "parameters": [{"LR": "1e-3", "SEED": "007"}, {"LR": "yes", "SEED": ""}]}])
    );
    assert_eq!(run("validate -", &out).0, 0);

    let two = set("", &[("name: a", "backoffLimit: 0"), ("name: b", "backoffLimit: 0")]);
    for (table, manifest, code, says) in [
        ("A,B\n1,2\n3\n", &manifest, 1, "p.csv: line 3: the row has 1 value"),
        ("A\n1\n", &workers(1, "suspend: 3"), 1, "<stdin>:5:12"),
        ("A\n1\n", &two, 2, "--job; the set has: a, b"),
    ] {
        let (actual, out, err) = sweep(table, manifest);
        assert!(actual == code && out.is_empty() && err.contains(says), "{actual}\n{out}{err}");
    }
}

#[test]
fn waits_double_until_a_long_attempt_or_the_budget_ends_them() {
    let manifest = workers(2, "failurePolicy: {maxRestarts: 5}");
    let story = simulate("w/0:times=4 w/1:after=10m w/1:times=9", &manifest);
    assert_eq!(column(&story, "waitSeconds"), json!([0, 10, 20, 40, 0, 0]));
    assert_eq!(story["steps"][4]["atSeconds"], 670);
    assert_eq!(story["steps"][0]["verdicts"][0]["restartedJobs"], json!(["s-w-0", "s-w-1"]));
    assert_eq!(story["end"]["reason"], "ReachedMaxRestarts");
}

#[test]
fn jobs_that_fail_together_cost_one_restart_of_the_set_or_one_each() {
    let together = simulate("w/1-3", &workers(5, "failurePolicy: {maxRestarts: 2}"));
    assert_eq!(together["steps"][0]["overtakenJobs"], json!(["s-w-2", "s-w-3"]));
    assert_eq!(together["steps"][0]["restartsRemaining"], 1);

    let each = workers(2000, "failurePolicy: {maxRestarts: 900, rules: [{action: RestartJob}]}");
    let text = run("simulate - --fail w/0-599,1999", &each).1;
    assert!(
        text.contains("Restarts: s-w-[0-599,1999] (601 Jobs)") && text.contains("299 of 900 left"),
        "{text}"
    );
}

#[test]
fn a_wider_restart_takes_along_a_job_that_waits_out_its_backoff() {
    let rule = "{action: RestartJob, onExitCodes: {operator: In, values: [3]}}";
    let manifest = workers(2, &format!("failurePolicy: {{maxRestarts: 9, rules: [{rule}]}}"));
    let story = simulate("w/1:exit=3,times=2 w/0", &manifest);
    assert_eq!(column(&story, "restartedJobs"), json!([["s-w-1"], ["s-w-1"], ["s-w-0", "s-w-1"]]));
}

#[test]
fn dependencies_complete_first_and_deadlines_pass() {
    let replicated_jobs = [
        ("name: init", "backoffLimit: 0"),
        ("name: w, dependsOn: [{name: init, status: Complete}]", "backoffLimit: 0"),
    ];
    let rule = "{name: stuck, action: RestartJob, onPodFailureReasons: [ImagePullBackOff]}";
    let manifest = set(
        &format!(
            "activeDeadlineSeconds: 3600\nfailurePolicy: {{maxRestarts: 9, startupDeadlineSeconds: 90, rules: [{rule}]}}"
        ),
        &replicated_jobs,
    );
    let story = simulate("w:reason=ImagePullBackOff w:reason=Unschedulable w:after=2h", &manifest);
    assert_eq!(column(&story, "reason"), json!(["StartupDeadlineExceeded", "StartupDeadlineExceeded", null]));
    assert_eq!(column(&story, "restartedJobs"), json!([["s-w-0"], ["s-init-0", "s-w-0"], null]));
    assert_eq!(story["end"]["reason"], "DeadlineExceeded");
    assert_eq!(simulate("w:reason=Unschedulable", &workers(1, ""))["end"]["phase"], "Running");
}

#[test]
fn the_jobs_own_policy_comes_before_the_sets() {
    let rules = "[{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}, \
                 {action: FailJob, onExitCodes: {containerName: side, operator: NotIn, values: [1]}}, \
                 {action: FailIndex, onExitCodes: {operator: In, values: [3]}}]";
    let job = format!("completions: 2, backoffLimitPerIndex: 1, podFailurePolicy: {{rules: {rules}}}");
    let manifest = set("failurePolicy: {maxRestarts: 9}", &[("name: w", &job)]);
    let story =
        simulate("w:reason=Disrupted w:exit=2,container=side w:exit=3 w:reason=DeadlineExceeded", &manifest);
    assert_eq!(
        column(&story, "reason"),
        json!([null, "PodFailurePolicy", "FailedIndexes", "DeadlineExceeded"])
    );
}

#[test]
fn a_restart_in_place_asks_no_rule_and_shares_the_budget_with_those_that_do() {
    let job = "parallelism: 4, completions: 4, backoffLimit: 2147483647, podReplacementPolicy: Failed, \
               podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [7]}}]}";
    let policy = "failurePolicy: {restartStrategy: InPlaceRestart, maxRestarts: 3, rules: \
                  [{action: RestartJobAndIgnoreMaxRestarts, onExitCodes: {operator: In, values: [7]}}]}";
    let manifest = set(policy, &[("name: w, replicas: 3", job)]);
    let each = |story: &Value, field: &str| -> Value {
        story["steps"].as_array().unwrap().iter().map(|step| step.pointer(field).cloned()).collect()
    };
    let story = simulate("w/0 w/1:exit=7 w/1-2:reason=Disrupted w/2:exit=9,times=5", &manifest);
    assert_eq!(each(&story, "/inPlace/restarted"), json!([true, null, true, true, false]));
    assert_eq!(each(&story, "/restartsRemaining"), json!([2, 2, 1, 0, 0]));
    assert_eq!(column(&story, "restartedJobs"), json!([null, ["s-w-1"], null, null, null]));
    assert_eq!(story["end"]["reason"], "ReachedMaxRestarts");
    assert!(story["end"]["message"].as_str().unwrap().contains("main exited with code 9"), "{story:#}");

    let charged = simulate("w/0:times=2 w/1:exit=7,times=2", &manifest.replace("AndIgnoreMaxRestarts", ""));
    assert_eq!(each(&charged, "/verdicts/0/budget/left"), json!([null, null, 0, null]));
    assert_eq!(each(&charged, "/verdicts/0/limit/value"), json!([null, null, null, 3]));

    let waited = simulate("w/1:exit=7,times=2", &manifest);
    assert_eq!([&waited["end"]["phase"], &waited["end"]["totalRestarts"]], [&json!("Completed"), &json!(2)]);

    let rule = "restartPolicy: Never, restartPolicyRules: [{action: Restart, exitCodes: {operator: NotIn, values: [0]}}]";
    let shielded = simulate("w/1:exit=7", &manifest.replace("name: main", &format!("name: main, {rule}")));
    assert_eq!(each(&shielded, "/inPlace/restarted"), json!([true]));
}

#[test]
fn a_policy_in_the_annotation_is_followed() {
    let annotation = "annotations: {jobset-rs/policy: 'failurePolicy: {rules: [{action: FailJob}]}'}";
    let story = simulate(
        "w/1 w/1",
        &workers(2, "suspend: true").replacen("name: s", &format!("name: s, {annotation}"), 1),
    );
    assert_eq!(column(&story, "action"), json!(["FailJob", null]));
    assert_eq!([&story["end"]["reason"], &story["end"]["failedJobs"][0]], ["FailedIndexes", "s-w-1"]);
}

#[test]
fn a_cascade_is_judged_once_by_its_cause_however_late_that_shows() {
    let manifest = std::fs::read_to_string(format!("{ROOT}/examples/training.yaml")).unwrap();
    for (details, rule, restarts_remaining, phase) in [
        ("exit=3", None, 19, "Completed"),
        ("reason=PreemptionByScheduler", Some("disrupted"), 20, "Completed"),
        ("reason=TerminationByKubelet", Some("disrupted"), 20, "Completed"),
        ("reason=NodeLost", Some("disrupted"), 20, "Completed"),
        ("exit=42,late=1s", Some("badConfig"), 20, "Failed"),
    ] {
        let story = simulate(&format!("workers/1:peers=workers,{details}"), &manifest);
        let step = &story["steps"][0];
        let [verdict] = &step["verdicts"].as_array().unwrap()[..] else { panic!("{details}: {story:#}") };
        assert_eq!(
            json!([verdict["job"], verdict["rule"], step["restartsRemaining"], story["end"]["phase"]]),
            json!(["training-workers-1", rule, restarts_remaining, phase]),
            "{details}: {story:#}"
        );
    }
}

#[test]
fn a_lost_node_needs_a_person_only_without_a_node_failure_policy() {
    let policy = "failurePolicy: {rules: [{action: RestartJobSetAndIgnoreMaxRestarts, onPodFailureReasons: [NodeLost]}]}";
    for (more, note) in
        [("", "a person does it"), ("nodeFailurePolicy: {afterSeconds: 20}", "by force, 20s after")]
    {
        let story = simulate("w/1:reason=NodeLost,node=n7", &workers(2, &format!("{policy}\n{more}")));
        assert!(story["steps"][0]["notes"][0].as_str().unwrap().contains(note), "{story:#}");
        assert_eq!(column(&story, "cause"), json!(["NodeLost on n7"]), "{story:#}");
        assert_eq!(column(&story, "restartedJobs"), json!([["s-w-0", "s-w-1"]]), "{story:#}");
        assert_eq!(json!([story["end"]["phase"], story["end"]["totalRestarts"]]), json!(["Completed", 1]));
    }
}

#[test]
fn every_example_runs_to_its_end() {
    let mut ran = 0;
    for file in std::fs::read_dir(format!("{ROOT}/examples")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap_or_default();
        if text.contains("\nkind: JobSet") {
            let (code, out, err) = run("simulate -", &text);
            assert!(code == 0 && out.contains("Completed (AllJobsCompleted)"), "{text}{out}{err}");
            ran += 1;
        }
    }
    assert!(ran > 5);
}

#[test]
fn the_manual_shows_what_simulate_prints() {
    let page = std::fs::read_to_string(format!("{ROOT}/docs/kubectl-plugin.md")).unwrap();
    let (line, rest) = page.split_once("$ kubectl jobset simulate ").unwrap().1.split_once('\n').unwrap();
    assert_eq!(run(&format!("simulate {line}"), "").1, rest.split_once("```").unwrap().0);
}
