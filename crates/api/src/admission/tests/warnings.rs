use super::*;

#[track_caller]
pub(super) fn assert_warnings(shared: &str, cases: &[(&str, &[&str])]) {
    for (edits, expected) in cases {
        let Findings { violations, warnings } =
            review(&edited(&manifest(shared), edits), Features::default());
        let found: Vec<String> = warnings.iter().map(|warning| warning.path.to_string()).collect();
        assert_eq!(
            (violations, found),
            (vec![], expected.iter().map(|path| expand(path)).collect()),
            "{edits}"
        );
    }
}

#[test]
fn a_rule_is_hidden_only_if_an_earlier_one_takes_all_its_failures() {
    let codes = |operator, values| format!("onExitCodes: {{operator: {operator}, values: {values}}}");
    for (earlier, later, is_hidden) in [
        ("", "targetReplicatedJobs: [a]", true),
        ("targetReplicatedJobs: [a]", "", false),
        ("targetReplicatedJobs: [a, b]", "targetReplicatedJobs: [b], onPodFailureReasons: [OOMKilled]", true),
        (
            "onJobFailureReasons: [DeadlineExceeded]",
            "onJobFailureReasons: [DeadlineExceeded, FailedIndexes]",
            false,
        ),
        ("onJobFailureMessagePatterns: ['.*']", "", true),
        ("onJobFailureMessagePatterns: [a]", "onJobFailureMessagePatterns: [b]", false),
        ("onPodFailureReasons: [Disrupted]", "onPodFailureReasons: [PreemptionByScheduler]", true),
        ("onPodFailureReasons: [PreemptionByScheduler]", "onPodFailureReasons: [Disrupted]", false),
        (&codes("In", "[1, 2]"), &codes("In", "[2]"), true),
        (&codes("In", "[1]"), &codes("NotIn", "[2]"), false),
        (&codes("NotIn", "[1]"), &codes("In", "[2]"), true),
        (&codes("NotIn", "[1]"), &codes("In", "[1, 2]"), false),
        (&codes("NotIn", "[0, 1]"), &codes("NotIn", "[1, 2]"), true),
        (&codes("In", "[1], containerName: main"), &codes("In", "[1]"), false),
    ] {
        let rules =
            format!("POLICY.rules = [{{action: FailJob, {earlier}}}, {{action: FailJobSet, {later}}}]");
        assert_warnings("", &[(&rules, if is_hidden { &["POLICY.rules[1]"] } else { &[] })]);
    }
}

#[test]
fn budgets_that_do_not_work() {
    let per_index = "INDEX.maxRestartsPerIndex";
    assert_warnings(
        "RULE = {action: RestartJob, targetReplicatedJobs: [a]}; INDEX = {replicatedJob: a, maxRestartsPerIndex: 2}",
        &[
            ("", &[]),
            ("INDEX.maxRestartsPerIndex = null", &["RULE.action"]),
            ("RULE.targetReplicatedJobs = []", &["RULE.action"]),
            ("RULE.targetReplicatedJobs = []; POLICY.maxRestarts = 1", &[]),
            ("RULE.action = RestartJobAndIgnoreMaxRestarts", &[per_index]),
            ("POLICY = null", &[per_index]),
            (
                "RULE.action = FailJob; POLICY.rules[1].action = RestartJob; POLICY.maxRestarts = 1",
                &[per_index],
            ),
            ("JOB.backoffLimit = null", &[per_index]),
            (
                "INDEX.maxFailedIndexes = 0; INDEX.toleratedFailedIndexes = 50%",
                &["INDEX.toleratedFailedIndexes"],
            ),
        ],
    );
}

#[test]
fn filters_that_never_match() {
    assert_warnings(
        "RULE.action = FailJobSet",
        &[
            ("RULE.onExitCodes = {operator: In, values: [1], containerName: main}", &[]),
            (
                "RULE.onExitCodes = {operator: In, values: [1], containerName: mian}",
                &["RULE.onExitCodes.containerName"],
            ),
            ("RULE.onPodFailureReasons = [OomKilled]", &["RULE.onPodFailureReasons[0]"]),
            ("RULE.onPodFailureReasons = [Unschedulable]", &["RULE.onPodFailureReasons[0]"]),
            ("RULE.onPodFailureReasons = [Unschedulable]; POLICY.startupDeadlineSeconds = 9", &[]),
            ("RULE.onJobFailureReasons = [StartupDeadlineExceeded]", &["RULE.onJobFailureReasons[0]"]),
            ("NOTE = 'failurePolicy: {}'", &["POLICY.rules"]),
        ],
    );
}

#[test]
fn pod_filters_that_a_restart_in_place_passes_by() {
    let by_code = "RULE.onExitCodes = {operator: In, values: [1]}";
    let failing =
        "JOB.podFailurePolicy.rules = [{action: FailJob, onExitCodes: {operator: In, values: [1]}}]";
    assert_warnings(
        &format!("{IN_PLACE}; RULE.action = FailJobSet"),
        &[
            ("", &[]),
            (by_code, &["RULE.onExitCodes"]),
            (&format!("{by_code}; {failing}"), &[]),
            ("RULE.onPodFailureReasons = [Disrupted]", &["RULE.onPodFailureReasons"]),
            ("RULE.onPodFailureReasons = [Unschedulable]; POLICY.startupDeadlineSeconds = 9", &[]),
        ],
    );
}

#[test]
fn sets_that_surprise() {
    let by_selector = "metadata.annotations[alpha.jobset.sigs.k8s.io/node-selector]";
    assert_warnings(
        "",
        &[
            ("spec.replicatedJobs = []", &["spec.replicatedJobs"]),
            (
                "A.replicas = 0; spec.successPolicy = {operator: Any, targetReplicatedJobs: [a]}",
                &["spec.successPolicy.targetReplicatedJobs"],
            ),
            (&format!("{by_selector} = ''"), &[by_selector]),
            ("spec.managedBy = example.com/x; NOTE = 'activeDeadlineSeconds: 9'", &[]),
            (
                "spec.managedBy = example.com/x; spec.activeDeadlineSeconds = 9; POLICY.backoff.maxSeconds = 0",
                &["spec.activeDeadlineSeconds", "POLICY.backoff"],
            ),
        ],
    );
}
