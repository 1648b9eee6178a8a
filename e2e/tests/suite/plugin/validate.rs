//! `validate` held against kubectl, the real API server and the real webhooks, in a dry run.

use std::path::{Path, PathBuf};

use futures::{StreamExt, stream};
use jobset_e2e::{Bed, Object, repo_path, yaml};

use super::Plugin;
use crate::admission::fixture::Hooked;

const SOUND: &str = "\
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: js
spec:
  failurePolicy:
    maxRestarts: 2
    rules:
    - action: RestartJob
  replicatedJobs:
  - &first
    name: w
    replicas: 2
    template:
      spec:
        backoffLimit: 0
        template:
          spec:
            containers:
            - name: main
              image: busybox
";

const IMAGE: &str = "image: busybox";
const ACTION: &str = "- action: RestartJob";
const POLICY: &str = "failurePolicy:";

/// A text of the sound manifest, and lines to put in its place at the same indentation.
type Edit = (&'static str, &'static str);

/// Each with the field that both sides must blame, or nothing if kubectl itself refuses the file.
const BROKEN: &[(Edit, &str)] = &[
    (("maxRestarts: 2", "maxRestart: 2"), "spec.failurePolicy.maxRestart"),
    ((IMAGE, "imgae: busybox"), "containers[0].imgae"),
    (("name: js", "name: js\nlabel: {}"), "metadata.label"),
    (("name: js", "name: Js"), "metadata.name"),
    (("name: js", "name: js\nlabels: {a: b c}"), "metadata.labels"),
    (
        ("name: js", "name: js\nannotations: {jobset-rs/policy: 'failurePolicy: {rulez: []}'}"),
        "jobset-rs/policy",
    ),
    (
        ("name: js", "name: a-name-that-leaves-no-room-for-the-names-of-its-jobs-or-pods"),
        "spec.replicatedJobs[0]",
    ),
    (("replicas: 2", "replicas: -1"), "spec.replicatedJobs[0].replicas"),
    (("replicas: 2", "replicas: '2'"), "spec.replicatedJobs[0].replicas"),
    (("replicas: 2", "replicas: 2.5"), "spec.replicatedJobs[0].replicas"),
    (("replicas: 2", "replicas: 3000000000"), "spec.replicatedJobs[0].replicas"),
    (("replicas: 2", "replicas: 100001"), "spec.replicatedJobs"),
    (("replicas: 2", "dependsOn: [{name: w, status: Ready}]"), "spec.replicatedJobs[0].dependsOn"),
    (("name: w", "name: no"), "spec.replicatedJobs[0].name"),
    ((IMAGE, "env: [{name: A, value: 0644}]"), "env[0].value"),
    ((IMAGE, "env: [{name: A}, {name: A}]"), "env[1]"),
    ((IMAGE, "resources: {limits: {memory: 1GB}}"), "resources.limits"),
    ((IMAGE, "args: [a, null]"), "args[1]"),
    ((ACTION, "- action: Restart"), "rules[0].action"),
    ((ACTION, "- name: idle"), "rules[0].action"),
    (
        (ACTION, "- {action: FailJob, targetReplicatedJobs: [x], onJobFailureMessagePatterns: ['(']}"),
        "rules[0].targetReplicatedJobs[0]",
    ),
    ((ACTION, "- {action: FailJob, onExitCodes: {operator: In, values: []}}"), "onExitCodes.values"),
    ((POLICY, "coordinator: {replicatedJob: x}\nfailurePolicy:"), "spec.coordinator.replicatedJob"),
    (
        (POLICY, "indexPolicies: [{replicatedJob: w, maxFailedIndexes: 200%}]\nfailurePolicy:"),
        "maxFailedIndexes",
    ),
    (
        (POLICY, "volumeClaimPolicies: [{templates: [{metadata: {name: a, namespace: b}}]}]\nfailurePolicy:"),
        "metadata.namespace",
    ),
    (("kind: JobSet", "kind: JobSet\nstatuz: {}"), "statuz"),
    (("kind: JobSet", "kind: Jobset"), ""),
    (("v1alpha2", "v1"), ""),
    (("name: js", "name: js\nnamespace: elsewhere"), ""),
    (("name: js", "name: js\nlabels: {a: 1}"), ""),
    (("replicas: 2", "\treplicas: 2"), ""),
    (("replicas: 2", "replicas: .inf"), ""),
    ((IMAGE, "image: {{ .Values.image }}"), ""),
    ((IMAGE, "image: *absent"), ""),
    (("busybox\n", "busybox\n---\n{apiVersion: v1, kind: List, items: null}"), ""),
    (("apiVersion", "%YAML 1.1\n---\napiVersion"), ""),
];

/// Each with the number of warnings from admission.
const ODD: &[(Edit, usize)] = &[
    (("replicas: 2", "replicas: 010\ngroupName: null"), 0),
    (("replicas: 2", "replicas: 2.0"), 0),
    (("name: js", "generateName: js-\ncreationTimestamp: null"), 0),
    ((IMAGE, "image:\tbusybox\nargs: [\n \t'?']\nworkingDir: |\n  -\ta?"), 0),
    ((POLICY, "suspend: yes\nfailurePolicy:"), 0),
    ((IMAGE, "image: busybox\nargs: [tar, -xf, -]\nresources: {limits: {cpu: 0.5, memory: 1e9}}"), 0),
    (("busybox\n", "busybox\n  - {<<: *first, name: second}\n"), 0),
    (("apiVersion", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}\n--- # set\napiVersion"), 0),
    (("maxRestarts: 2", "maxRestarts: 0"), 1),
    ((ACTION, "- action: RestartJob\n- action: FailJob"), 1),
];

fn edited((old, new): Edit) -> String {
    let before = &SOUND[..SOUND.find(old).unwrap()];
    let column =
        if old.ends_with('\n') { 0 } else { before.len() - before.rfind('\n').map_or(0, |at| at + 1) };
    SOUND.replacen(old, &new.replace('\n', &format!("\n{}", " ".repeat(column))), 1)
}

enum Expected {
    Valid { warnings: Option<usize> },
    Blames(&'static str),
}

fn cases(plugin: &Plugin) -> Vec<(PathBuf, Expected)> {
    let mut texts: Vec<(Vec<u8>, _)> = Vec::new();
    texts.extend(BROKEN.iter().map(|(edit, field)| (edited(*edit).into(), Expected::Blames(field))));
    texts.extend(
        ODD.iter().map(|(edit, count)| (edited(*edit).into(), Expected::Valid { warnings: Some(*count) })),
    );
    let windows = format!("\u{feff}{}", SOUND.replace('\n', "\r\n"));
    let list = |set: &str| format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{}]}}"#, yaml(set));
    texts.push((list(SOUND).into(), Expected::Blames("")));
    let list = list(&edited((ACTION, "- {name: retry, action: RestartJob}")));
    for form in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into(), list.into()] {
        texts.push((form, Expected::Valid { warnings: Some(0) }));
    }
    let write = |(at, (text, expected))| (plugin.dir.write(&format!("{at}.yaml"), text), expected);
    let examples = std::fs::read_dir(repo_path("examples")).unwrap().map(|file| file.unwrap().path());
    let examples = examples
        .filter(|path| std::fs::read_to_string(path).is_ok_and(|text| text.contains("\nkind: JobSet")));
    texts
        .into_iter()
        .enumerate()
        .map(write)
        .chain(examples.map(|path| (path, Expected::Valid { warnings: None })))
        .collect()
}

/// How the two sides differ about one file, if they do.
async fn difference(bed: &Bed, plugin: &Plugin, file: &Path, expected: &Expected) -> Option<String> {
    let path = file.to_str().unwrap();
    let server = bed.kubectl.try_run(&["create", "--dry-run=server", "-f", path], "").await;
    let ours = plugin.run(&format!("validate -o json {path}")).await;
    let report = yaml(&ours.stdout);
    let findings = report.items("/findings");
    let agreed = match expected {
        Expected::Valid { warnings } => {
            let said: Vec<_> =
                server.stderr.lines().filter_map(|line| line.strip_prefix("Warning: ")).collect();
            let same = |found: &serde_json::Value| {
                said.contains(&&*format!("{}: {}", found.text("/field"), found.text("/message")))
            };
            (server.code, ours.code) == (Some(0), Some(0))
                && findings.len() == said.len()
                && findings.iter().all(same)
                && warnings.is_none_or(|count| count == said.len())
        }
        Expected::Blames(field) => {
            let errors: Vec<_> = findings
                .iter()
                .filter(|found| found["severity"] == "error")
                .map(|found| found.text("/field"))
                .collect();
            // The server writes a map's key after a dot, or leaves it out.
            let named = |path: &&str| {
                server.stderr.contains(path.split("[memory]").next().unwrap().trim_end_matches("[a]"))
            };
            (server.code, ours.code) == (Some(1), Some(1))
                && (field.is_empty()
                    || errors.iter().any(|path| path.contains(field)) && errors.iter().all(named))
        }
    };
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
    (!agreed).then(|| format!("{text}\nserver: {}{}\nvalidate: {findings:?}\n", server.stdout, server.stderr))
}

#[tokio::test]
async fn validate_agrees_with_a_dry_run() {
    let bed = Hooked::new().await;
    let plugin = Plugin::new(&bed);
    let cases = cases(&plugin);
    let compared = stream::iter(&cases).map(|(file, expected)| difference(&bed, &plugin, file, expected));
    let differences: Vec<_> = compared.buffered(2).filter_map(std::future::ready).collect().await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[tokio::test]
async fn the_schema_for_editors_does_not_get_in_the_way_of_applying_the_folder() {
    let kubectl = jobset_e2e::ControlPlane::shared().await.kubectl("default");
    let crds = repo_path("crds");
    let applied = kubectl
        .run(&["apply", "--server-side", "--dry-run=server", "-o", "name", "-f", crds.to_str().unwrap()])
        .await;
    assert_eq!(applied, "customresourcedefinition.apiextensions.k8s.io/jobsets.jobset.x-k8s.io\n");
}
