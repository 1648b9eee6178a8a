//! `status`, `suspend`, `resume` and completion.

use jobset_e2e::{Fate, JOBSETS, Object, Output, yaml};

use super::{Plugin, until_printed};
use crate::story::{FIRST, assert_has, assert_mentions, replicated_job, start, until_count, until_failure};

const POLICY: &str = "
failurePolicy:
  maxRestarts: 2
  backoff: {immediateRestarts: 0, initialSeconds: 3000, maxSeconds: 3000}
  rules:
  - {name: badInput, action: FailJob, onExitCodes: {operator: In, values: [2]}}
  - {name: retry, action: RestartJob}";

#[tokio::test]
async fn status_draws_each_index_the_countdown_and_the_failures() {
    let bed = start([replicated_job("w", 4)], POLICY).await;
    bed.end("js-w-0", FIRST, Fate::succeed()).await;
    bed.end("js-w-1", FIRST, Fate::exit_saying(2, "no \u{1b}]0;title\u{7} rows")).await;
    until_failure(&bed, 1).await;
    bed.end("js-w-2", FIRST, Fate::oom()).await;
    until_failure(&bed, 2).await;
    until_count(&bed, "w", "succeeded", 1).await;
    until_count(&bed, "w", "ready", 1).await;

    let plugin = Plugin::new(&bed);
    let text = plugin.run("status jobset/js").await.success();
    let parts = [
        "/js: Running",
        "✓✗↻●",
        "2/4 finished",
        "Next restart: in ",
        "1 of 2 left",
        "js-w-1: FailJob by rule badInput",
        "137 (OOMKilled)",
        " rows",
    ];
    assert_mentions(&text, &parts);
    assert!(!text.contains(['\u{1b}', '\u{7}']), "{text:?}");
    for format in ["json", "yaml"] {
        let status = yaml(&plugin.run(&format!("status js -o {format}")).await.success());
        assert_has(&status, "{phase: Running, restartsRemaining: 1}");
        assert_has(
            &status["replicatedJobs"][0],
            "indexes: {succeeded: '0', failed: '1', restarting: '2', running: '3'}",
        );
    }

    for (line, cause) in [
        ("status other", "no JobSet other in namespace"),
        ("status js --as nobody", "forbidden"),
        ("status js --context other", "other"),
    ] {
        let refused = plugin.run(line).await;
        assert_eq!(refused.code, Some(2), "{refused:?}");
        assert_mentions(&refused.stderr, &[cause]);
    }
    let completed = Output::of(plugin.kubectl().arg("__complete").args(plugin.args("status j")), "").await;
    assert_eq!(completed.success(), "js\n:4\n");
}

#[tokio::test]
async fn watch_exits_by_the_outcome() {
    for (fate, code, last) in [
        (Some(Fate::succeed()), 0, "Completed"),
        (Some(Fate::exit(1)), 1, "FailedJobs"),
        (None, 2, "deleted before it finished"),
    ] {
        let bed = start([replicated_job("w", 1)], "{}").await;
        let plugin = Plugin::new(&bed);
        let mut watches =
            [plugin.spawn("status js --watch", "text"), plugin.spawn("status js -w -o json", "json")];
        for watch in &watches {
            until_printed(&bed, watch, "Running").await;
        }
        match fate {
            Some(fate) => drop(bed.end("js-w-0", FIRST, fate).await),
            None => bed.api.delete(JOBSETS, "js").await,
        }
        for watch in &mut watches {
            assert_eq!(watch.exited().await.code(), Some(code), "{}", watch.log());
            assert_mentions(&watch.log(), &[last]);
            assert!(!watch.log().contains('\u{1b}'));
        }
        assert_eq!(plugin.run("status js --watch").await.code, Some(code), "a late watch learns the same");
    }
}

#[tokio::test]
async fn suspend_and_resume_stop_and_start_the_pods() {
    let bed = start([replicated_job("w", 1)], "{}").await;
    let first = bed.running("js-w-0", FIRST).await;
    let plugin = Plugin::new(&bed);

    let partly = plugin.run("suspend absent js").await;
    assert_eq!((partly.code, &*partly.stdout), (Some(2), "jobset.jobset.x-k8s.io/js suspended\n"));
    bed.until_phase("js", "Suspended").await;
    bed.until("its pod to go", async || bed.pods.live().is_empty().then_some(())).await;
    assert_mentions(&plugin.run("suspend js").await.success(), &["already suspended"]);
    assert_mentions(&plugin.run("status js").await.success(), &["= 1 suspended"]);

    assert_has(
        &yaml(&plugin.run("resume js -o yaml").await.success()),
        "{kind: JobSet, spec: {suspend: false}}",
    );
    assert_ne!(bed.end("js-w-0", FIRST, Fate::succeed()).await.uid(), first.uid());
    bed.until_phase("js", "Completed").await;
    assert_mentions(&plugin.run("suspend js").await.stderr, &["has finished"]);
}
