//! Drives the [`Engine`]: the watches feed it, and its requests, Events and metrics are carried out.
//!
//! Nothing is decided here. The engine's lock is held for one event, plan or answer at a time, and never
//! across a request.

mod agents;
mod driver;
mod events;
mod exchange;
mod report;
mod turns;
mod watch;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use anyhow::Context as _;
use jobset_engine::{
    Config, CoschedulingPodGroup, Decoded, PodGroup, PriorityClass, SlimSet, View, VolcanoPodGroup, Watch,
    WatchEvent, Workload,
};
use jobset_planner::{Child, Job, Node, Pod, Service};
use tokio::{
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tracing::{info, warn};

pub(crate) use self::agents::AgentServer;
use self::{driver::Driver, events::Recorder, turns::Turn};
use crate::{
    client::ClientFactory,
    context::{Context, Teardown},
    placement::Placement,
    threads,
};

/// How long the last Events get on shutdown.
const EVENT_FLUSH: Duration = Duration::from_secs(2);

/// How long other sets wait for the supervisor to be set up, so that supervised ones are not told that it is missing.
const AGENT_SETUP_PATIENCE: Duration = Duration::from_secs(3);

/// Runs on every replica until `context.shutdown` fires, so that a new leader starts with warm caches.
pub(crate) async fn run(
    context: Context,
    agents: Option<(AgentServer, ClientFactory)>,
) -> anyhow::Result<()> {
    let mut config = Config::default();
    config.settings.features = context.features;
    config.settings.direct_teardown = context.teardown == Teardown::Direct;
    if let Some(seconds) = context.default_backoff_max_seconds {
        config.settings.default_backoff_max_seconds = seconds;
    }
    let mut event_senders = JoinSet::new();
    let recorder = Recorder::start(&context.client, &mut event_senders);
    let driver = Arc::new(Driver::new(context, config, recorder));

    let mut watches = start_watches(&driver);
    let has_agents = agents.is_some();
    let serve_agents = async {
        let Some((server, clients)) = agents else { return std::future::pending().await };
        threads::run("agents", server.run(clients, driver.clone())).await
    };
    tokio::select! {
        () = lead(&driver, has_agents) => {}
        ended = serve_agents => ended?,
        Some(ended) = watches.join_next() => match ended.context("a watch broke")? {},
    }
    // The senders of Events end once nothing holds the recorder.
    drop((watches, driver));
    if timeout(EVENT_FLUSH, event_senders.join_all()).await.is_err() {
        warn!("stopping with Events unsent");
    }
    Ok(())
}

fn start_watches(driver: &Arc<Driver>) -> JoinSet<Infallible> {
    let placement = driver.context.placement.clone();
    let watches = JoinSet::from_iter([
        follow::<SlimSet>(driver, |_| {}),
        follow::<Child<Job>>(driver, |_| {}),
        follow::<Child<Pod>>(driver, move |event| show_pod(&placement, event)),
        follow::<Child<Service>>(driver, |_| {}),
        follow::<Node>(driver, |_| {}),
        follow::<PriorityClass>(driver, |_| {}),
        follow::<Workload>(driver, |_| {}),
        follow::<PodGroup>(driver, |_| {}),
        follow::<CoschedulingPodGroup>(driver, |_| {}),
        follow::<VolcanoPodGroup>(driver, |_| {}),
    ]);
    debug_assert_eq!(watches.len(), Watch::ALL.len() + Watch::ON_DEMAND.len());
    watches
}

/// Passes the events of one watch to `also`, and then to the engine.
fn follow<T: View>(
    driver: &Arc<Driver>,
    also: impl Fn(&WatchEvent<Decoded<T>>) + Send + 'static,
) -> futures::future::BoxFuture<'static, Infallible> {
    let driver = driver.clone();
    let (client, namespace) = (driver.context.client.clone(), driver.context.namespace.clone());
    Box::pin(async move {
        driver.until_needed(T::WATCH).await;
        let see = move |event| {
            also(&event);
            driver.observe(event);
        };
        watch::watch(client, namespace, see).await
    })
}

fn show_pod(placement: &Placement, event: &WatchEvent<Decoded<Child<Pod>>>) {
    match event {
        WatchEvent::ListStarted => placement.pods_listing(),
        WatchEvent::Applied(Ok(pod)) => placement.pod_applied(pod),
        WatchEvent::Deleted(Ok(pod)) => placement.pod_deleted(pod),
        WatchEvent::ListEnded => placement.pods_listed(),
        _ => {}
    }
}

/// Waits for the caches and the lease, starts passes until shutdown, and then waits for those passes.
async fn lead(driver: &Arc<Driver>, has_agents: bool) {
    let context = &driver.context;
    let ready = async {
        driver.wait_until(|engine| engine.is_synced()).await;
        info!("caches are in sync");
        if has_agents {
            _ = timeout(AGENT_SETUP_PATIENCE, driver.wait_until(|engine| engine.has_agent_setup())).await;
        }
        context.caches.set_synced(true);
        context.leadership.acquired().await;
    };
    if context.shutdown.run_until_cancelled(ready).await.is_none() {
        return;
    }
    driver.take_over();
    context.shutdown.run_until_cancelled(start_passes(driver)).await;
    driver.stop();
    driver.wait_until(|engine| engine.passes_under_way() == 0).await;
}

async fn start_passes(driver: &Arc<Driver>) -> Infallible {
    let (mut alarm, mut turn) = (pin!(sleep(Duration::ZERO)), Turn::default());
    loop {
        let started = Instant::now();
        if driver.start_pass() {
            turn.spend(started.elapsed()).await;
            continue;
        }
        // Moving a timer can cost a system call, and one that fires too soon does no harm.
        let next_alarm = driver.before_sleep();
        if alarm.is_elapsed() || next_alarm < alarm.deadline() {
            alarm.as_mut().reset(next_alarm);
        }
        tokio::select! {
            () = &mut alarm => {}
            () = driver.stirred() => {}
        }
    }
}
