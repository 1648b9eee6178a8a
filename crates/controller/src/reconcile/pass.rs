//! One pass: a plan, its requests, and what follows from their answers. Nothing is decided here.

use std::{
    collections::VecDeque,
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use jobset_api::{JobSet, Phase};
use jobset_planner::{Plan, Reply, Request, Saved, Uid};
use jobset_retry::Ruling;
use tracing::{Instrument, debug, error, info, info_span, warn};

use super::{
    Shared,
    cache::{End, Opening},
    events::{Event, Recorder, Subject},
    exchange,
    watch::Undecodable,
};
use crate::metrics::{Outcome, Reconciler};

/// How many requests are open at once, shared evenly among the passes under way. The rate limit serves in
/// order of arrival, so this is also about how many a newcomer's request waits behind.
const OPEN_REQUESTS: usize = 32;
/// After this long a pass starts no further request. Its set is planned afresh, behind others that wait.
const TIME_SLICE: Duration = Duration::from_millis(500);

pub(super) async fn run(shared: Arc<Shared>, recorder: Recorder, uid: Uid) {
    let started = Instant::now();
    let work = async {
        let opening = shared.cache.lock().open(&uid, &shared.settings);
        match opening {
            Some(Opening::Plan(_, plan)) if plan.requests.is_empty() && plan.events.is_empty() => {}
            Some(Opening::Plan(set, plan)) => {
                let subject = Subject::of(&set);
                let span = info_span!("reconcile", namespace = &*subject.namespace, name = &*subject.name);
                let pass = Pass { shared: &shared, recorder: &recorder, uid: &uid, set: &set, subject };
                return pass.run(plan).instrument(span).await;
            }
            Some(Opening::Unreadable(set)) => report_unreadable(&recorder, *set),
            None => {}
        }
        End::Whole
    };
    // A bug that one set trips must not stop the others.
    let end = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
        error!(uid = &*uid, "a pass panicked; please report this");
        End::Broken
    });
    let failed = shared.cache.lock().close(&uid, end);
    shared.context.metrics.pass(Reconciler::JobSet, started.elapsed(), failed);
}

fn report_unreadable(recorder: &Recorder, Undecodable { identity, error }: Undecodable) {
    warn!(namespace = identity.namespace, name = identity.name, error, "cannot read a JobSet");
    recorder.record(Event {
        subject: Subject {
            namespace: identity.namespace.into(),
            name: identity.name.into(),
            uid: identity.uid.into(),
        },
        warning: true,
        reason: "UnreadableJobSet".into(),
        note: format!("The JobSet and its Jobs are left as they are until this is corrected: {error}"),
        folds: true,
    });
}

struct Pass<'a> {
    shared: &'a Shared,
    recorder: &'a Recorder,
    uid: &'a Uid,
    set: &'a JobSet,
    subject: Subject,
}

impl Pass<'_> {
    async fn run(&self, plan: Plan) -> End {
        debug!(requests = plan.requests.len(), "planned");
        self.record(plan.events);
        let Shared { context, cache, passes, .. } = self.shared;
        let (mut unsent, mut open) = (VecDeque::from(plan.requests), FuturesUnordered::new());
        let (started, mut end, mut has_progressed, mut has_warned) =
            (Instant::now(), End::Whole, false, false);
        loop {
            let share = (OPEN_REQUESTS / passes.load(Ordering::Relaxed).max(1)).max(1);
            while open.len() < share
                && let Some(request) = unsent.pop_front()
            {
                open.push(async {
                    (exchange::carry_out(&context.client, &request, self.set).await, request)
                });
            }
            let Some((reply, request)) = open.next().await else { return end };
            match &reply {
                Reply::Failed(error) if !has_warned => {
                    warn!(error, "a request failed; it will be tried again");
                    has_warned = true;
                }
                Reply::Failed(_) | Reply::Refused(..) => {}
                _ => has_progressed = true,
            }
            let (settled, is_overtaken) = {
                let mut cache = cache.lock();
                (cache.settle(self.uid, request, reply), cache.is_overtaken(self.uid))
            };
            self.record(settled.events);
            settled.saved.into_iter().for_each(|saved| self.count(&saved));

            // Without progress the next plan would begin the same way, and never reach its tail.
            let is_over_time = has_progressed && started.elapsed() > TIME_SLICE;
            if (is_over_time || is_overtaken || context.shutdown.is_cancelled()) && !unsent.is_empty() {
                unsent.retain(|request| !can_wait(request));
                end = End::Cut;
            }
            settled.requests.into_iter().rev().for_each(|request| unsent.push_front(request));
        }
    }

    fn record(&self, events: Vec<jobset_planner::Event>) {
        for jobset_planner::Event { warning, reason, note, repeats, .. } in events {
            info!(reason, "{note}");
            self.recorder.record(Event {
                subject: self.subject.clone(),
                warning,
                reason,
                note,
                folds: repeats,
            });
        }
    }

    fn count(&self, saved: &Saved) {
        let metrics = &self.shared.context.metrics;
        for verdict in &saved.verdicts {
            if let Some(action) = verdict.restart() {
                metrics.restarted(action);
            } else if matches!(verdict.ruling, Ruling::FailIndex(_)) {
                metrics.indexes_failed(1);
            }
        }
        if let Some(phase) = saved.finished {
            let outcome = if phase == Phase::Completed { Outcome::Completed } else { Outcome::Failed };
            metrics.finished(&self.subject.namespace, &self.subject.name, outcome);
        }
        if let Some(time) = saved.recovered {
            metrics.recovered(time.try_into().unwrap_or_default());
        }
    }
}

/// Whether the next plan asks for this again if it is never sent.
fn can_wait(request: &Request) -> bool {
    use Request::*;
    matches!(
        request,
        CreateJob(_) | EditJob(..) | OpenJob(_) | DeleteJob(_) | ReleasePod(..) | ForceDeletePod(..)
    )
}
