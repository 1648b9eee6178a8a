//! A bed whose controller reaches the API server through a proxy.

use std::ops::RangeInclusive;
use std::sync::Arc;

use futures::FutureExt;
use jobset_e2e::{Bed, ControlPlane, Controller, ControllerOptions, Held, Proxy, Setup};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::sync::RwLock;

use super::drill::Drill;
use super::record::assert_as_without_faults;

/// The watches that plans depend on.
pub(super) const WATCHED: [&str; 4] = ["jobsets", "jobs", "pods", "services"];

/// One source of chance for each round.
pub(super) fn rounds() -> impl Iterator<Item = StdRng> {
    let count = std::env::var("JOBSET_FAULT_ROUNDS").map_or(1, |text| {
        text.parse::<std::num::NonZeroU64>().expect("JOBSET_FAULT_ROUNDS must be a number above 0").get()
    });
    (0..count).inspect(|seed| println!("seed {seed}")).map(StdRng::seed_from_u64)
}

pub(super) struct Trial {
    pub bed: Bed,
    pub proxy: Proxy,
    /// See [`Drill::between_outages`].
    pub server: Arc<RwLock<()>>,
}

impl Trial {
    /// On the shared control plane, with the bed's controller watching.
    pub(super) async fn start() -> Self {
        Self::start_on(ControlPlane::shared().await).await
    }

    pub(super) async fn start_on(plane: Arc<ControlPlane>) -> Self {
        let trial = Self::prepare(plane).await;
        trial.launch(&trial.bed.controller).await;
        trial
    }

    /// With no controller running yet.
    pub(super) async fn prepare(plane: Arc<ControlPlane>) -> Self {
        let proxy = Proxy::start(&plane).await;
        let controller = ControllerOptions { kubeconfig: Some(proxy.kubeconfig()), ..Default::default() };
        let setup = Setup { plane: Some(plane), controller, start_controller: false, ..Setup::default() };
        Self { bed: Bed::with(setup).await, proxy, server: Arc::default() }
    }

    /// Starts the first controller, and waits until its watches are open.
    pub(super) async fn launch(&self, controller: &Controller) {
        controller.start();
        let is_open = |resource: &&str| {
            self.proxy
                .count(|one| one.call.is_watch() && one.call.resource() == *resource && one.code.is_some())
                > 0
        };
        self.bed.until("the watches", async || WATCHED.iter().all(is_open).then_some(())).await;
    }

    /// Plays the drill under the proxy's script, and checks the record.
    pub(super) async fn play(&self) {
        Drill::new(&self.bed).play().await;
        self.check().await;
    }

    /// Plays the drill, and calls `strike` whenever the server has carried out a `gap` of further changes.
    /// The controller learns of the last of them only when `strike` lets go of its answer.
    pub(super) async fn play_with(
        &self,
        rng: &mut StdRng,
        gap: RangeInclusive<u32>,
        mut strike: impl AsyncFnMut(Held, &mut StdRng),
    ) {
        let drill = Drill::between_outages(&self.bed, self.server.clone());
        let played = drill.play().shared();
        let mut strikes = 0;
        let sabotage = async {
            loop {
                let mut left = rng.random_range(gap.clone());
                let trap = self.proxy.trap(move |call| {
                    left -= u32::from(call.is_change());
                    left == 0
                });
                tokio::select! {
                    held = trap => strike(held, rng).await,
                    () = played.clone() => break,
                }
                strikes += 1;
            }
        };
        tokio::join!(biased; sabotage, played.clone());
        println!("{strikes} strikes");
        assert!(strikes > 0, "the drill ended before any fault");
        self.check().await;
    }

    pub(super) async fn check(&self) {
        assert_as_without_faults(&self.bed).await;
        assert!(!self.bed.controller.log().contains("panicked"));
    }
}
