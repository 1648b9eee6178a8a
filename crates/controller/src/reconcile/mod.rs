//! Watches the cluster and, on the leader, carries out the planner's plans.
//!
//! The watches feed the [`Cache`], which queues the sets that have work. [`dispatch`] starts a pass for
//! each. The cache's lock is held for one event, plan or answer at a time, and never across a request.

mod cache;
mod events;
mod exchange;
mod pass;
mod priorities;
mod schedule;
mod views;
mod watch;

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Context as _;
use jobset_api::keys;
use jobset_planner::{Job, Pod, Service, Settings};
use parking_lot::Mutex;
use tokio::{
    sync::Notify,
    task::JoinSet,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use self::{
    cache::{Cache, Tracked},
    events::Recorder,
    watch::{Filter, Seen, View},
};
use crate::context::{Context, Teardown};

/// How many sets may have a pass under way.
const WORKERS: usize = 16;
/// How long the last Events get on shutdown.
const EVENT_FLUSH: Duration = Duration::from_secs(2);

struct Shared {
    context: Context,
    settings: Settings,
    cache: Mutex<Cache>,
    /// Tells [`dispatch`] that a list has ended, or that the queue has changed.
    stirred: Notify,
    /// How many passes are under way.
    passes: AtomicUsize,
}

/// Runs on every replica until `context.shutdown` fires, so that a new leader starts with warm caches.
pub(crate) async fn run(context: Context) -> anyhow::Result<()> {
    let mut settings = Settings::default();
    settings.features = context.features;
    settings.direct_teardown = context.teardown == Teardown::Direct;
    if let Some(seconds) = context.default_backoff_max_seconds {
        settings.default_backoff_max_seconds = seconds;
    }
    let cache = Mutex::new(Cache::new(context.metrics.clone()));
    let shared = Arc::new(Shared { context, settings, cache, stirred: Notify::new(), passes: 0.into() });

    let mut watches = start_watches(&shared);
    let mut senders = JoinSet::new();
    tokio::select! {
        () = dispatch(&shared, Recorder::start(&shared.context.client, &mut senders)) => {}
        Some(ended) = watches.join_next() => match ended.context("a watch broke")? {},
    }
    if timeout(EVENT_FLUSH, senders.join_all()).await.is_err() {
        warn!("stopping with Events unsent");
    }
    Ok(())
}

fn start_watches(shared: &Arc<Shared>) -> JoinSet<Infallible> {
    let namespace = shared.context.namespace.as_deref();
    let labelled = Filter::Labels(keys::JOBSET_NAME);
    // The Service carries no label, so this is the narrowest filter that the server offers.
    let headless = Filter::Fields("spec.clusterIP=None");
    let mut tasks = JoinSet::new();
    tasks.spawn(follow(shared, "jobset", namespace, Filter::All, Cache::see_set));
    tasks.spawn(follow(shared, Job::EVENT, namespace, labelled, Cache::see_child::<Job>));
    let placement = shared.context.placement.clone();
    tasks.spawn(follow(shared, Pod::EVENT, namespace, labelled, move |cache, seen| {
        match &seen {
            Seen::Listing => placement.pods_listing(),
            Seen::Applied(Ok(pod)) => placement.pod_applied(pod),
            Seen::Deleted(Ok(pod)) => placement.pod_deleted(pod),
            Seen::Listed => placement.pods_listed(),
            Seen::Applied(Err(_)) | Seen::Deleted(Err(_)) => {}
        }
        cache.see_child::<Pod>(seen);
    }));
    tasks.spawn(follow(shared, Service::EVENT, namespace, headless, Cache::see_child::<Service>));
    tasks.spawn(follow(shared, "priorityclass", None, Filter::All, |cache, seen| cache.priorities.see(seen)));
    tasks
}

fn follow<T: View, F: Fn(&mut Cache, Seen<T>)>(
    shared: &Arc<Shared>,
    kind: &'static str,
    namespace: Option<&str>,
    filter: Filter,
    apply: F,
) -> impl Future<Output = Infallible> + use<T, F> {
    let shared = shared.clone();
    watch::watch(shared.context.client.clone(), namespace.map(Into::into), filter, move |seen| {
        let (started, is_listed) = (Instant::now(), matches!(seen, Seen::Listed));
        let mut cache = shared.cache.lock();
        let before = cache.schedule.outlook();
        apply(&mut cache, seen);
        // With every worker busy, the queue is looked at when one of them ends.
        let is_news = cache.schedule.outlook() != before && shared.passes.load(Ordering::Relaxed) < WORKERS;
        drop(cache);
        shared.context.metrics.event_handled(kind, started.elapsed());
        if is_news || is_listed {
            shared.stirred.notify_one();
        }
    })
}

/// Hands sets to workers until shutdown, and then waits for those workers.
async fn dispatch(shared: &Arc<Shared>, recorder: Recorder) {
    let Context { leadership, shutdown, .. } = &shared.context;
    let ready = async {
        while !shared.cache.lock().is_synced() {
            shared.stirred.notified().await;
        }
        info!("caches are in sync");
        shared.context.caches.set_synced(true);
        leadership.acquired().await;
    };
    if shutdown.run_until_cancelled(ready).await.is_none() {
        return;
    }
    shared.cache.lock().wake_all();

    let mut workers = JoinSet::new();
    let (mut alarm, mut stop) = (pin!(sleep(Duration::ZERO)), pin!(shutdown.cancelled()));
    loop {
        let next_alarm = {
            let schedule = &mut shared.cache.lock().schedule;
            while workers.len() < WORKERS
                && let Some(set) = schedule.pop()
            {
                workers.spawn(pass::run(shared.clone(), recorder.clone(), set));
            }
            shared.passes.store(workers.len(), Ordering::Relaxed);
            schedule.advance()
        };
        // Moving a timer can cost a system call, and one that fires too soon does no harm.
        if alarm.is_elapsed() || next_alarm < alarm.deadline() {
            alarm.as_mut().reset(next_alarm);
        }
        tokio::select! {
            biased;
            () = &mut stop => break,
            Some(_) = workers.join_next() => {}
            () = &mut alarm => {}
            () = shared.stirred.notified() => {}
        }
    }
    while workers.join_next().await.is_some() {}
}
