//! Controllers that are killed or frozen between a write and its answer.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use jobset_e2e::{
    Call, ControlPlane, Controller, ControllerOptions, Fault, Held, Kind, Mishap, Object, Signal,
};
use parking_lot::Mutex;
use rand::Rng;
use rand::rngs::StdRng;
use serde_json::Value;
use tokio::time::sleep;

use super::network::{BREAKS, ERRORS, lag, weather};
use super::trial::{Trial, rounds};
use crate::binary::flags;

const LEASES: Kind = Kind::namespaced("coordination.k8s.io", "v1", "leases");

/// Two replicas behind the proxy, each named by its position.
struct Replicas {
    replicas: [Controller; 2],
    trial: Trial,
}

impl Replicas {
    async fn start() -> Self {
        let trial = Trial::prepare(ControlPlane::shared().await).await;
        let namespace = trial.bed.api.namespace.as_str();
        let timing = "leaseDuration: 11s, renewDeadline: 10s";
        let replicas = [0, 1].map(|at| {
            let options = ControllerOptions {
                config: Some(format!("leaderElection: {{resourceNamespace: {namespace}, {timing}}}")),
                kubeconfig: Some(trial.proxy.kubeconfig()),
                env: vec![("HOSTNAME".into(), at.to_string())],
                ..flags(&["--leader-elect=true"])
            };
            Controller::new(&trial.bed.plane, Some(namespace), options)
        });
        for replica in &replicas {
            trial.launch(replica).await;
        }
        Self { replicas, trial }
    }

    /// Starts the replicas that end, as a kubelet does.
    async fn supervising(&self, work: impl Future<Output = ()>) {
        let supervise = async {
            loop {
                self.replicas.iter().filter(|replica| replica.has_ended()).for_each(Controller::start);
                sleep(Duration::from_millis(200)).await;
            }
        };
        tokio::select! {
            () = work => {}
            () = supervise => {}
        }
        assert!(self.replicas.iter().all(|replica| !replica.log().contains("panicked")));
    }

    async fn holder(&self) -> String {
        self.trial.bed.api.get(LEASES, "6d4f6a47.jobset.x-k8s.io").await.text("/spec/holderIdentity").into()
    }

    /// Signals the leader, and waits until another process holds the Lease.
    async fn depose(&self, signal: Signal, held: Held) -> &Controller {
        let holder = self.holder().await;
        let leader = &self.replicas[usize::from(holder.starts_with('1'))];
        leader.signal(signal);
        drop(held);
        self.trial.bed.until("a new leader", async || (self.holder().await != holder).then_some(())).await;
        leader
    }

    /// The old leader wakes with the rest of its plan in hand, after the new one has moved on.
    async fn freeze(&self, held: Held) {
        let leader = self.depose(Signal::SIGSTOP, held).await;
        sleep(Duration::from_secs(1)).await;
        leader.signal(Signal::SIGCONT);
    }
}

async fn crash_after(gap: std::ops::RangeInclusive<u32>) {
    for mut rng in rounds() {
        let trial = Trial::start().await;
        trial.play_with(&mut rng, gap.clone(), async |_held, _| trial.bed.controller.start()).await;
    }
}

#[tokio::test]
async fn a_crash_after_every_few_writes() {
    crash_after(2..=8).await;
}

#[tokio::test]
#[ignore = "starts about a hundred controllers"]
async fn a_crash_after_every_write() {
    crash_after(1..=1).await;
}

/// A controller that acted on a verdict before it was stored would lose that verdict here.
#[tokio::test]
async fn a_crash_after_each_verdict_that_could_not_be_saved() {
    for _ in rounds() {
        let trial = Trial::start().await;
        let verdict_of = |call: &Call| {
            let set =
                serde_json::from_slice::<Value>(&call.body).ok().filter(|set| set["kind"] == "JobSet")?;
            Some((set.name().to_owned(), set.items("/status/failures").len())).filter(|(_, count)| *count > 0)
        };
        // A verdict is refused until a controller has died with it.
        let [refused, lost] = [(); 2].map(|()| Arc::new(Mutex::new(HashSet::new())));
        let (noted, allowed) = (refused.clone(), lost.clone());
        trial.proxy.script(move |call| {
            let verdict = verdict_of(call).filter(|verdict| !allowed.lock().contains(verdict))?;
            noted.lock().insert(verdict);
            Some(Fault::Before(Mishap::Status(500)))
        });
        let crash = async {
            loop {
                let doomed = refused.lock().clone();
                // Time to act on them.
                sleep(Duration::from_millis(700)).await;
                if doomed != *lost.lock() {
                    trial.bed.controller.start();
                    *lost.lock() = doomed;
                }
            }
        };
        tokio::select! {
            () = trial.play() => {}
            () = crash => {}
        }
        assert!(lost.lock().len() >= 5, "{:?}", lost.lock());
    }
}

#[tokio::test]
async fn leaders_that_are_killed() {
    for mut rng in rounds() {
        let pair = Replicas::start().await;
        let strike = async |held, _: &mut StdRng| _ = pair.depose(Signal::SIGKILL, held).await;
        pair.supervising(pair.trial.play_with(&mut rng, 20..=45, strike)).await;
    }
}

#[tokio::test]
async fn leaders_that_are_frozen() {
    for mut rng in rounds() {
        let pair = Replicas::start().await;
        let strike = async |held, _: &mut StdRng| pair.freeze(held).await;
        pair.supervising(pair.trial.play_with(&mut rng, 20..=45, strike)).await;
        let woke =
            async || pair.replicas.iter().any(|one| one.log().contains("lost the lease")).then_some(());
        pair.trial.bed.until("a frozen leader to give up", woke).await;
    }
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn all_of_it_at_once() {
    for mut rng in rounds() {
        let pair = Replicas::start().await;
        let (mut errors, mut breaks) = (weather(ERRORS, 0.1, &mut rng), weather(BREAKS, 0.1, &mut rng));
        // At the full share, a busy machine loses the lease too often for the drill to get on.
        let mut spared = [true, true, true, false].into_iter().cycle();
        pair.trial.proxy.script(move |call| match call.resource() == "leases" && spared.next()? {
            true => None,
            false => errors(call).or_else(|| breaks(call)),
        });
        let strike = async |held, rng: &mut StdRng| match rng.random_range(0..6) {
            0 => _ = pair.depose(Signal::SIGKILL, held).await,
            1 => pair.freeze(held).await,
            _ => {
                drop(held);
                lag(&pair.trial, rng).await;
            }
        };
        pair.supervising(pair.trial.play_with(&mut rng, 2..=8, strike)).await;
    }
}
