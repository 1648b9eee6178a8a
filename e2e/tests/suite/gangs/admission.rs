//! `spec.scheduling` and the deadline, through the CRD's rules and through the webhooks.

use jobset_e2e::{Bed, JOBSETS, Setup, yaml};
use serde_json::json;

use crate::admission::fixture::{Hooked, dry_run, refusal};
use crate::story::*;

#[tokio::test]
async fn the_crd_alone_refuses_what_the_references_does() {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let item = |rest| format!("scheduling: {{replicatedJobs: [{{targetReplicatedJobs: {rest}}}]}}");
    for (spec, expected) in [
        ("scheduling: {schedulingPolicy: {}}".into(), "exactly one of basic and gang"),
        (
            "scheduling: {schedulingPolicy: {gang: {minGroupCount: 1}}}".into(),
            "minGroupCount is not supported",
        ),
        ("{scheduling: {}, startupPolicy: {startupPolicyOrder: InOrder}}".into(), "spec.scheduling: Invalid"),
        (
            "scheduling: {disruptionMode: {all: {}}, replicatedJobs: [{targetReplicatedJobs: [a]}]}".into(),
            "beside replicatedJobs",
        ),
        (item("[a, b], job: {}"), "exactly one target"),
        (item("[a], job: {}, disruptionMode: {all: {}}"), "beside job"),
        (item("[a], job: {schedulingPolicy: {gang: {minCount: 0}}}"), "greater than or equal to 1"),
        (item("[]"), "at least 1 items"),
    ] {
        let set = manifest([replicated_job("a", 1), replicated_job("b", 1)], &spec);
        assert_mentions(&refusal(dry_run(&bed.api, JOBSETS, &set).await).message, &[expected]);
    }
}

#[tokio::test]
async fn the_webhooks_default_it_and_let_it_change_only_while_suspended() {
    let bed = Hooked::new().await;
    let spec = "{suspend: true, scheduling: {}, activeDeadlineSeconds: 600}";
    let set = bed.api.create(JOBSETS, &manifest([replicated_job("w", 1)], spec)).await;
    assert_eq!(set["spec"]["scheduling"], json!({"schedulingPolicy": {"gang": {}}}));
    bed.until_phase("js", "Suspended").await;
    for (spec, expected) in [
        ("scheduling: null", "spec.scheduling: can be changed while suspended, but not removed"),
        ("{suspend: false, scheduling: {disruptionMode: {all: {}}}}", "spec.scheduling: field is immutable"),
    ] {
        let outcome = bed.api.try_patch(JOBSETS, "js", &json!({"spec": yaml(spec)})).await;
        assert_mentions(&refusal(outcome).message, &[expected]);
    }
    let set =
        bed.edit("js", yaml("{activeDeadlineSeconds: null, scheduling: {disruptionMode: {all: {}}}}")).await;
    assert_eq!(set["spec"].get("activeDeadlineSeconds"), None);
    assert_eq!(set["spec"]["scheduling"]["disruptionMode"], json!({"all": {}}));
}
