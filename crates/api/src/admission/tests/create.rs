use serde_json::json;

use super::*;

#[test]
fn defaults_are_those_that_work() {
    for (edits, path, expected) in [
        ("", "spec.network", "{enableDNSHostnames: true, publishNotReadyAddresses: true}"),
        ("spec.network.enableDNSHostnames = false", "spec.network.enableDNSHostnames", "false"),
        ("", "spec.successPolicy", "{operator: All}"),
        ("", "spec.startupPolicy", "{startupPolicyOrder: AnyOrder}"),
        ("", "JOB.completionMode", "Indexed"),
        ("", "JOB.completions", "2"),
        ("JOB.completions = 5", "JOB.completions", "5"),
        ("JOB.completionMode = NonIndexed", "JOB.completions", "null"),
        ("", "POD.restartPolicy", "OnFailure"),
        ("JOB.podFailurePolicy = {rules: []}", "POD.restartPolicy", "Never"),
        ("POLICY.rules = [{name: x}, {name: ''}]", "POLICY.rules", "[{name: x}, {name: failurePolicyRule1}]"),
        (
            "MAIN.resources.limits = {cpu: 0.5, memory: 1024Mi}",
            "MAIN.resources.limits",
            "{cpu: 500m, memory: 1Gi}",
        ),
        (CLAIM, "CLAIM", "{metadata: {name: data}, spec: {resources: {}}, status: {}}"),
        (CLAIM, "spec.volumeClaimPolicies[0].retentionPolicy", "{whenDeleted: Delete}"),
    ] {
        let set = stored(&manifest(edits));
        assert_eq!(edited(&set, &format!("{path} = {expected}")), set, "{edits}: {path}");
    }
}

#[test]
fn errors_of_type_and_schema_come_alone() {
    assert_creates(
        "spec.managedBy = no-domain",
        &[
            ("", "Invalid spec.managedBy"),
            ("JOB.paralelism = 1; status2 = 1", "UnknownField JOB.paralelism; UnknownField status2"),
            ("A.replicas = two; B.replicas = 4294967296", "TypeInvalid A.replicas; TypeInvalid B.replicas"),
            ("MAIN.resources.limits.memory = 1GB", "TypeInvalid MAIN.resources.limits[memory]"),
            ("A.replicas = -1", "Invalid A.replicas"),
            ("B.name = a", "Duplicate B"),
            ("RULE.action = Retry", "NotSupported RULE.action"),
            ("POD.containers = null", "Required POD.containers"),
            ("metadata.name = null", "Required metadata.name"),
            ("metadata.labels = {a: 1}", "TypeInvalid metadata.labels[a]"),
            ("CLAIM.metadata.namespace = other", "Forbidden CLAIM.metadata.namespace"),
            (
                "spec.startupPolicy.startupPolicyOrder = InOrder; B.dependsOn = [{name: a, status: Ready}]",
                "Forbidden spec.startupPolicy.startupPolicyOrder",
            ),
        ],
    );
}

#[test]
fn names_and_references() {
    let name = |length| format!("metadata.name = {}", "n".repeat(length));
    let prefix = |length| format!("metadata.name = null; metadata.generateName = {}", "n".repeat(length));
    assert_creates(
        "",
        &[
            ("", ""),
            (&name(51), ""),
            (&name(52), "TooLong A.name; TooLong B.name"),
            (&format!("{}; JOB.completionMode = NonIndexed", name(59)), "TooLong B.name"),
            (&format!("{}; A.replicas = 11", name(51)), "TooLong A.name"),
            (&prefix(46), ""),
            (&prefix(47), "TooLong A.name; TooLong B.name"),
            ("metadata.name = 1st", "Invalid A.name; Invalid B.name"),
            ("A.name = ''; B.name = b-", "Required A.name; Invalid B.name"),
            (
                "A.groupName = G; spec.network.subdomain = a.b",
                "Invalid A.groupName; Invalid spec.network.subdomain",
            ),
            ("spec.managedBy = kueue.x-k8s.io/multikueue", ""),
            ("A.dependsOn = []", "Forbidden A.dependsOn"),
            ("B.dependsOn = [{name: b, status: Ready}]", "Invalid B.dependsOn[0].name"),
            (
                "B.dependsOn = [{name: a, status: Ready}, {name: c, status: Ready}]",
                "NotFound B.dependsOn[1].name",
            ),
            (
                "spec.successPolicy = {operator: Any, targetReplicatedJobs: [a, c]}",
                "NotFound spec.successPolicy.targetReplicatedJobs[1]",
            ),
            ("A.replicas = 99999", ""),
            ("A.replicas = 100000", "TooMany spec.replicatedJobs"),
            ("A.replicas = 30000; JOB.parallelism = 100000", "Invalid A.replicas"),
        ],
    );
}

#[test]
fn the_coordinator_must_be_a_pod() {
    assert_creates(
        "spec.coordinator = {replicatedJob: a, jobIndex: 1, podIndex: 1}",
        &[
            ("", ""),
            ("spec.coordinator.replicatedJob = c", "NotFound spec.coordinator.replicatedJob"),
            ("JOB.completionMode = NonIndexed", "Invalid spec.coordinator.replicatedJob"),
            ("spec.coordinator.jobIndex = 2", "Invalid spec.coordinator.jobIndex"),
            ("spec.coordinator.podIndex = -1", "Invalid spec.coordinator.podIndex"),
            ("JOB.parallelism = 1", "Invalid spec.coordinator.podIndex"),
            (&format!("spec.network.subdomain = {}", "s".repeat(55)), "TooLong spec.coordinator"),
        ],
    );
}

#[test]
fn templates_that_can_never_start() {
    assert_creates(
        "",
        &[
            ("JOB.completionMode = Indexed", "Required JOB.completions"),
            ("JOB.completionMode = indexed", "NotSupported JOB.completionMode"),
            ("JOB.parallelism = 100001", "Invalid JOB.parallelism"),
            ("JOB.backoffLimit = -1", "Invalid JOB.backoffLimit"),
            ("POD.restartPolicy = Always", "NotSupported POD.restartPolicy"),
            (
                "JOB.podFailurePolicy = {rules: []}; POD.restartPolicy = OnFailure",
                "Invalid JOB.podFailurePolicy",
            ),
            ("JOB.maxFailedIndexes = 1", "Invalid JOB.maxFailedIndexes"),
            (
                "JOB.backoffLimitPerIndex = 1; JOB.completionMode = NonIndexed",
                "Invalid JOB.backoffLimitPerIndex",
            ),
            ("POD.containers = []", "Required POD.containers"),
            ("POD.containers = []; A.replicas = 0", ""),
            ("MAIN = {name: Main}", "Invalid MAIN.name; Required MAIN.image"),
            ("POD.initContainers = [{name: main, image: x}]", "Duplicate MAIN.name"),
            ("MAIN.volumeMounts = [{name: v, mountPath: /v}]", "NotFound MAIN.volumeMounts[0].name"),
            (
                "MAIN.resources = {requests: {cpu: 2}, limits: {cpu: 1500m}}",
                "Invalid MAIN.resources.requests[cpu]",
            ),
            ("JOB.template.metadata.labels = {k: a b}", "Invalid JOB.template.metadata.labels[k]"),
            ("POD.nodeSelector = {a/b/c: d}", "Invalid POD.nodeSelector[a/b/c]"),
        ],
    );
}

#[test]
fn failure_rules() {
    assert_creates(
        "RULE.action = RestartJob",
        &[
            ("A.replicas = 5000; RULE.name = 'a,b:c_'", ""),
            ("POLICY.maxRestarts = -1", "Invalid POLICY.maxRestarts"),
            ("RULE.name = 'a:'", "Invalid RULE.name"),
            (&format!("RULE.name = {}", "r".repeat(129)), "TooLong RULE.name"),
            (
                "POLICY.rules[1] = {name: failurePolicyRule0, action: FailJob}",
                "Duplicate POLICY.rules[1].name",
            ),
            (
                "RULE.onJobFailureReasons = [StartupDeadlineExceeded, Oops]",
                "NotSupported RULE.onJobFailureReasons[1]",
            ),
            ("RULE.onJobFailureMessagePatterns = ['a{', '(']", "Invalid RULE.onJobFailureMessagePatterns[1]"),
            ("RULE.targetReplicatedJobs = [a, a, c]", "NotFound RULE.targetReplicatedJobs[2]"),
            ("RULE.onExitCodes = {operator: In, values: []}", "Required RULE.onExitCodes.values"),
            ("RULE.onExitCodes = {operator: In, values: [1, 0]}", "Invalid RULE.onExitCodes.values[1]"),
            ("RULE.onExitCodes = {operator: NotIn, values: [0]}", ""),
            ("RULE.onPodFailureReasons = ['']", "Invalid RULE.onPodFailureReasons[0]"),
        ],
    );
}

#[test]
fn limits_are_stated() {
    let repeated = |item: Value, count| json!(vec![item; count]);
    let patterns = "RULE.onJobFailureMessagePatterns";
    for (path, value, at, limit) in [
        ("POLICY.rules", repeated(json!({"action": "FailJob"}), 257), "POLICY.rules", 256),
        ("RULE.targetReplicatedJobs", repeated(json!("a"), 1025), "RULE.targetReplicatedJobs", 1024),
        (patterns, repeated(json!("a"), 257), patterns, 256),
        (patterns, json!(["a".repeat(4097)]), "RULE.onJobFailureMessagePatterns[0]", 4096),
        (patterns, repeated(json!(r"\pL{90}"), 5), "POLICY.rules", 200_000),
        ("A.replicas", json!(i32::MAX / 2), "spec.replicatedJobs", 100_000),
        ("MAIN.args", json!(["x".repeat(1 << 20)]), "spec", 1 << 20),
    ] {
        let found =
            review(&manifest(&format!("RULE.action = FailJob; {path} = {value}")), Features::default())
                .violations;
        let [violation] = &found[..] else { panic!("{path}: {found:?}") };
        assert_eq!((violation.path.to_string(), violation.limit), (expand(at), Some(limit)));
        assert!(violation.message.contains(&limit.to_string()), "{violation}");
    }
}

#[test]
fn index_policies() {
    assert_creates(
        "INDEX = {replicatedJob: a, maxActive: 1, maxFailedIndexes: 10%}",
        &[
            ("B.dependsOn = [{name: a, status: Complete}]", ""),
            ("B.dependsOn = [{name: a, status: Ready}]", "Forbidden INDEX.maxActive"),
            ("spec.startupPolicy.startupPolicyOrder = InOrder", "Forbidden INDEX.maxActive"),
            ("spec.startupPolicy.startupPolicyOrder = InOrder; INDEX.replicatedJob = b", ""),
            ("INDEX.replicatedJob = c", "NotFound INDEX.replicatedJob"),
            ("INDEX.maxFailedIndexes = 101%", "Invalid INDEX.maxFailedIndexes"),
            ("INDEX.toleratedFailedIndexes = -1", "Invalid INDEX.toleratedFailedIndexes"),
        ],
    );
}

#[test]
fn in_place_restart() {
    let waits = "B.dependsOn = [{name: a, status: Ready}]";
    let as_main = format!("{waits}; MAIN.env = [{{name: WORKER_COMMAND, value: train}}]");
    assert_creates(
        IN_PLACE,
        &[
            ("", ""),
            (
                "JOB.backoffLimit = 0; JOB.completions = 3",
                "Invalid JOB.backoffLimit; Invalid JOB.completions",
            ),
            ("JOB.podReplacementPolicy = null", "Invalid JOB.podReplacementPolicy"),
            (waits, "Forbidden B.dependsOn[0]"),
            (&as_main, ""),
            (&format!("{as_main}; MAIN.readinessProbe.exec = {{}}"), "Forbidden B.dependsOn[0]"),
            (&format!("{as_main}; B.dependsOn[0].status = Complete"), "Forbidden B.dependsOn[0]"),
            (
                "spec.startupPolicy.startupPolicyOrder = InOrder",
                "Forbidden spec.startupPolicy.startupPolicyOrder",
            ),
            ("RULE.action = FailJob", "Forbidden RULE.action"),
            (
                "INDEX = {replicatedJob: a, maxActive: 1, maxRestartsPerIndex: 1}",
                "Forbidden INDEX.maxActive; Forbidden INDEX.maxRestartsPerIndex",
            ),
        ],
    );
}

#[test]
fn gates_that_are_off() {
    let features = Features { restart_job: false, in_place_restart: false, ..Features::default() };
    let findings = review(&manifest(&format!("{IN_PLACE}; RULE.action = RestartJob")), features);
    assert_violations(&findings.violations, "Forbidden RULE.action; Forbidden POLICY.restartStrategy", "");
}

#[test]
fn exclusive_placement() {
    let topology = "metadata.annotations[alpha.jobset.sigs.k8s.io/exclusive-topology]";
    let by_selector = "A.template.metadata.annotations[alpha.jobset.sigs.k8s.io/node-selector] = ''";
    assert_creates(
        &format!("{topology} = example.com/rack"),
        &[
            ("", ""),
            (&format!("{topology} = 'a rack'"), &format!("Invalid {topology}")),
            ("JOB.completionMode = NonIndexed", "Invalid JOB.completionMode"),
            (&format!("{by_selector}; JOB.completionMode = NonIndexed"), ""),
            (&format!("{by_selector}; metadata.namespace = {}", "n".repeat(56)), ""),
            (&format!("{by_selector}; metadata.namespace = {}", "n".repeat(57)), "TooLong A.name"),
        ],
    );
}

#[test]
fn resources_that_kubernetes_refuses() {
    let (requests, limits) = ("MAIN.resources.requests", "MAIN.resources.limits");
    for (resources, expected) in [
        ("{requests: {a.io/gpu: 1}}", format!("Required {limits}[a.io/gpu]")),
        ("{requests: {a.io/gpu: 1}, limits: {a.io/gpu: 2}}", format!("Invalid {requests}[a.io/gpu]")),
        ("{requests: {a.io/gpu: 1}, limits: {a.io/gpu: 1000m}}", String::new()),
        ("{limits: {a.io/gpu: 1}}", String::new()),
        ("{limits: {a.io/gpu: 0.5}}", format!("Invalid {limits}[a.io/gpu]")),
        ("{requests: {cpu: 1, kubernetes.io/x: 0.5}}", String::new()),
        ("{requests: {cpu: -1}}", format!("Invalid {requests}[cpu]")),
        ("{requests: {cpu: 1, hugepages-2Mi: 2Mi}}", format!("Required {limits}[hugepages-2Mi]")),
        ("{limits: {hugepages-2Mi: 2Mi}}", "Required MAIN.resources".into()),
        ("{limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}", String::new()),
    ] {
        assert_creates("", &[(&format!("MAIN.resources = {resources}"), &expected)]);
    }
}
