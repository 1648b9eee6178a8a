//! A training run meets one fault. It must get the right verdict, and go on from its checkpoint.
//!
//! The suite plays each fault with a stand-in program, and `hack/drill` with PyTorch.

mod fault;
mod workload;

use jobset_e2e::{JOBSETS, NAMESPACES, Object};
use serde_json::Value;
use tokio::sync::Mutex;

use self::fault::{Fault, Verdict, mend_spare_node};
use self::workload::{LogLine, Program, Way, Workload, uptime};
use crate::site::Site;

/// What came of a fault.
struct Outcome {
    fault: Fault,
    /// The pod that it struck.
    rank_1: Value,
    set: Value,
    log: Vec<LogLine>,
    /// From the last step before the fault to the first after it, or to the failure of the set.
    seconds_lost: f64,
}

async fn play(program: Program, way: Way, fault: Fault) -> Outcome {
    static SPARE_NODE: Mutex<()> = Mutex::const_new(());
    let site = Site::new(&format!("drill-{program:?}-{way:?}-{fault:?}").to_lowercase()).await;
    let mut _spare_node = None;
    if fault.breaks_the_node() {
        _spare_node = Some(SPARE_NODE.lock().await);
        mend_spare_node(&site).await;
    }

    let workload = Workload::new(program, way);
    let mut manifest = workload.manifest();
    fault.prepare(way, manifest.pointer_mut("/spec/replicatedJobs/1/template/spec/template/spec").unwrap());
    site.submit(&manifest).await.unwrap();
    site.until_phase("drill", "Running").await;
    site.until("a checkpoint", async || workload.log().into_iter().find(|line| line.event == "saved")).await;
    let is_rank_1 = |pod: &Value| pod.job() == "drill-rank1-0" && pod.is_running();
    let rank_1 = site.until("rank 1", async || site.pods.live().into_iter().find(|pod| is_rank_1(pod))).await;

    fault.strike(&site, &workload, &rank_1).await;
    let recorded = async || {
        let set = site.api.get(JOBSETS, "drill").await;
        (!set.items("/status/failures").is_empty()).then_some(())
    };
    site.until("a failure record", recorded).await;
    let over_at = site
        .until("training to go on, or the set to fail", async || {
            let step = workload.log().into_iter().find(|line| line.event == "stepped" && line.attempt > 0);
            let has_failed = site.api.get(JOBSETS, "drill").await.is("Failed");
            step.map(|line| line.time).or_else(|| has_failed.then(uptime))
        })
        .await;

    let (set, log) = (site.api.get(JOBSETS, "drill").await, workload.log());
    let last_step = log.iter().rfind(|line| line.event == "stepped" && line.attempt == 0).unwrap();
    let seconds_lost = over_at - last_step.time;
    site.assert_nothing_forbidden().await;
    site.api.delete(NAMESPACES, &site.api.namespace).await;
    if fault.breaks_the_node() {
        mend_spare_node(&site).await;
    }
    Outcome { fault, rank_1: (*rank_1).clone(), set, log, seconds_lost }
}

impl Outcome {
    fn charged(&self) -> i64 {
        self.set.number("/status/restartsCountTowardsMax")
    }

    fn verdict(&self) -> Verdict {
        match (self.set.is("Failed"), self.charged()) {
            (true, _) => Verdict::SetFails,
            (false, 0) => Verdict::FreeRestart,
            (false, _) => Verdict::ChargedRestart,
        }
    }

    /// The last checkpoint of the first attempt.
    fn checkpoint(&self) -> &LogLine {
        self.log.iter().rfind(|line| line.event == "saved" && line.attempt == 0).unwrap()
    }

    /// Everything that is not as it should be.
    fn errors(&self) -> Vec<String> {
        let mut errors = Vec::new();
        let mut check = |holds: bool, error: String| errors.extend((!holds).then_some(error));
        let (verdict, reason) = self.fault.expected();
        let records = self.set.items("/status/failures");
        let blamed = ["/pod", "/node", "/podReason"].map(|field| records[0].text(field));
        let cause = [self.rank_1.name(), self.rank_1.node(), reason];
        check(self.verdict() == verdict, format!("the verdict should be {verdict:?}"));
        check(records.len() == 1, format!("there are {} failure records", records.len()));
        check(self.charged() <= 1, format!("{} restarts were charged", self.charged()));
        check(blamed == cause, format!("the record names {blamed:?}, not {cause:?}"));
        if self.verdict() != Verdict::SetFails {
            let saved = self.checkpoint();
            let resumed: Vec<_> =
                self.log.iter().filter(|line| line.event == "resumed" && line.attempt > 0).collect();
            let goes_on = resumed.iter().all(|line| (line.step, &line.state) == (saved.step, &saved.state));
            check(goes_on && !resumed.is_empty(), format!("after {saved:?} came {resumed:?}"));
            if self.fault == Fault::Preemption {
                check(saved.rank == 1, "rank 1 was not given the time for its checkpoint".to_owned());
            }
        }
        errors
    }

    fn row(&self) -> String {
        let record = &self.set["status"]["failures"][0];
        let resumed = self.log.iter().find(|line| line.event == "resumed" && line.attempt > 0);
        row([
            &format!("{:?}", self.fault),
            &format!("{:?}", self.verdict()),
            &format!("{} on {}", record.text("/pod"), record.text("/node")),
            record["podReason"].as_str().unwrap_or("-"),
            &resumed.map_or("-".to_owned(), |line| format!("step {}", line.step)),
            &format!("{:.0} s", self.seconds_lost),
        ])
    }
}

fn row([fault, verdict, blamed, reason, resumed, lost]: [&str; 6]) -> String {
    format!("{fault:<11} {verdict:<15} {blamed:<31} {reason:<22} {resumed:<10} {lost:>9}")
}

#[tokio::test]
#[ignore = "needs PyTorch: run hack/drill"]
async fn pytorch() {
    let heads = row(["Fault", "Verdict", "Blamed", "Reason", "Resumed at", "Time lost"]);
    println!("\n{heads}  With the supervisor");
    let mut errors = Vec::new();
    for fault in Fault::ALL {
        let plain = play(Program::PyTorch, Way::Recreate, fault).await;
        let supervised = play(Program::PyTorch, Way::Supervisor, fault).await;
        println!("{}  {:>17.0} s", plain.row(), supervised.seconds_lost);
        for (way, outcome) in [(Way::Recreate, plain), (Way::Supervisor, supervised)] {
            errors.extend(outcome.errors().into_iter().map(|error| format!("{fault:?}, {way:?}: {error}")));
        }
    }
    assert!(errors.is_empty(), "{}", errors.join("\n"));
}

async fn with_the_stand_in(fault: Fault) {
    for way in [Way::Supervisor, Way::Recreate] {
        let outcome = play(Program::StandIn, way, fault).await;
        println!("{} {way:?}", outcome.row());
        assert_eq!(outcome.errors(), [] as [String; 0], "{way:?}: {:#}", outcome.set["status"]);
    }
}

#[tokio::test]
async fn a_crash_is_charged_once() {
    with_the_stand_in(Fault::Crash).await;
}

#[tokio::test]
async fn a_preemption_with_a_slow_checkpoint_is_free() {
    with_the_stand_in(Fault::Preemption).await;
}

#[tokio::test]
async fn a_kubelets_eviction_is_free() {
    with_the_stand_in(Fault::Eviction).await;
}

#[tokio::test]
async fn exit_42_under_a_launcher_fails_the_set() {
    with_the_stand_in(Fault::Exit42).await;
}

#[tokio::test]
async fn a_node_whose_link_is_cut_is_named_and_left_behind() {
    with_the_stand_in(Fault::CutLink).await;
}
