//! Errors, and connections that hang, lag or break.

use std::time::Duration;

use jobset_e2e::Fault::{After, Before, Delay, Rewind};
use jobset_e2e::Mishap::{Cut, Empty, Hang, Page, Status, Truncate};
use jobset_e2e::{Call, Fault, Flow};
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use tokio::sync::watch;
use tokio::time::sleep;

use super::trial::{Trial, WATCHED, rounds};
use crate::story::{replicated_job, submit};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_secs(3600);

pub(crate) const ERRORS: &[Fault] = &[
    Before(Status(429)),
    Before(Status(500)),
    Before(Status(503)),
    Before(Page(404)),
    Before(Page(502)),
    After(Status(500)),
    After(Status(504)),
    After(Page(502)),
];
pub(super) const BREAKS: &[Fault] =
    &[Before(Cut), After(Cut), After(Truncate), Before(Hang(SECOND)), After(Hang(SECOND)), Delay(SECOND)];

/// Gives that share of the requests each of `faults` in turn, and sends that share of the watches to a 410.
pub(crate) fn weather(
    faults: &'static [Fault],
    share: f64,
    rng: &mut StdRng,
) -> impl FnMut(&Call) -> Option<Fault> + use<> {
    let (mut rng, mut faults) = (StdRng::from_rng(rng), faults.iter().copied().cycle());
    move |call| match rng.random_bool(share) {
        true => faults.next(),
        false => (call.is_watch() && rng.random_bool(share)).then_some(Rewind),
    }
}

fn assert_met(trial: &Trial, faults: &[Fault]) {
    for fault in faults {
        assert!(trial.proxy.count(|one| one.fault == Some(*fault)) > 0, "no request met {fault:?}");
    }
    let unanswered = trial.proxy.count(|one| {
        one.call.is_change() && matches!((one.fault, one.code), (Some(After(_)), Some(200..300)))
    });
    assert!(unanswered > 0, "no change was carried out behind the controller's back");
}

#[tokio::test]
async fn no_faults() {
    Trial::start().await.play().await;
}

#[tokio::test]
async fn storms_of_429_and_5xx() {
    for mut rng in rounds() {
        let trial = Trial::start().await;
        // One weather lasts through the storms, so that it gets round to each of its faults.
        let (mut usual, (storm, current)) = (weather(ERRORS, 0.25, &mut rng), watch::channel(None));
        trial.proxy.script(move |call| current.borrow().or_else(|| usual(call)));
        let mut codes = [429, 503].into_iter().cycle();
        // Every request fails in a storm, so the watches that it cuts stay down too.
        let strike = async |held, _: &mut StdRng| {
            storm.send_replace(codes.next().map(|code| Before(Status(code))));
            trial.proxy.watches(&WATCHED, Flow::Cut);
            drop(held);
            sleep(2 * SECOND).await;
            storm.send_replace(None);
        };
        trial.play_with(&mut rng, 25..=35, strike).await;
        assert_met(&trial, ERRORS);
    }
}

#[tokio::test]
async fn hung_and_cut_connections() {
    for mut rng in rounds() {
        let trial = Trial::start().await;
        trial.proxy.script(weather(BREAKS, 0.25, &mut rng));
        trial.play().await;
        assert_met(&trial, BREAKS);
    }
}

/// One watch falls behind the others. Then it catches up, or breaks in mid-event and may have to list again.
pub(super) async fn lag(trial: &Trial, rng: &mut StdRng) {
    let resource = [*WATCHED[..3].choose(rng).unwrap()];
    trial.proxy.watches(&resource, Flow::Stalled);
    sleep(SECOND.mul_f64(rng.random_range(0.3..1.5))).await;
    trial.proxy.watches(&resource, if rng.random_bool(0.3) { Flow::Open } else { Flow::Cut });
}

#[tokio::test]
async fn watches_that_lag_break_and_expire() {
    for mut rng in rounds() {
        let trial = Trial::start().await;
        let mut expire = [true, false].into_iter().cycle();
        trial.proxy.script(move |call| (call.is_watch() && expire.next()?).then_some(Rewind));
        trial.proxy.watches(&WATCHED, Flow::Cut);
        let strike = async |held, rng: &mut StdRng| {
            drop(held);
            lag(&trial, rng).await;
        };
        trial.play_with(&mut rng, 1..=3, strike).await;
        assert!(trial.proxy.expiries() > 0);
    }
}

/// The API server sends its 410 as an event, but the API allows it as the HTTP status too.
#[tokio::test]
async fn a_watch_refused_with_410_lists_again() {
    let trial = Trial::start().await;
    let mut unlisted = WATCHED.to_vec();
    trial.proxy.script(move |call| {
        let is_list = call.uri.query().is_some_and(|query| query.contains("limit="));
        unlisted.retain(|resource| !is_list || *resource != call.resource());
        (call.is_watch() && unlisted.contains(&call.resource())).then_some(Before(Status(410)))
    });
    trial.proxy.watches(&WATCHED, Flow::Cut);
    let refusals = async || (trial.proxy.count(|one| one.fault.is_some()) >= WATCHED.len()).then_some(());
    trial.bed.until("the refusals", refusals).await;
    submit(&trial.bed, [replicated_job("w", 1)], "{}").await;
    trial.bed.until_phase("js", "Running").await;
}

#[tokio::test]
async fn watches_that_end_or_expire_at_once_are_not_opened_in_a_tight_loop() {
    for mishap in [Empty, Status(410)] {
        let trial = Trial::start().await;
        let started = std::time::Instant::now();
        trial
            .proxy
            .script(move |call| (call.is_watch() && call.resource() == "jobs").then_some(Before(mishap)));
        trial.proxy.watches(&["jobs"], Flow::Cut);
        let tries = async || (trial.proxy.count(|one| one.fault.is_some()) >= 7).then_some(());
        trial.bed.until("7 tries", tries).await;
        // Six waits that double from at least 50 ms.
        assert!(started.elapsed() >= 3 * SECOND, "{mishap:?}: {:?}", started.elapsed());
    }
}

#[tokio::test]
#[ignore = "waits out the controller's timeout of 70 s"]
async fn requests_that_hang_for_good() {
    let trial = Trial::start().await;
    let mut hangs =
        vec![("/jobsets/gang/status", After(Hang(HOUR))), ("/jobs/sweep-w-1", Before(Hang(HOUR)))];
    trial.proxy.script(move |call| {
        let at = hangs.iter().position(|(path, _)| call.is_change() && call.uri.path().ends_with(path))?;
        Some(hangs.swap_remove(at).1)
    });
    trial.play().await;
    assert_eq!(trial.proxy.count(|one| one.fault.is_some()), 2);
}

#[tokio::test]
#[ignore = "waits out the controller's timeout of 90 s"]
async fn watches_that_hang_for_good() {
    let trial = Trial::start().await;
    trial.proxy.watches(&WATCHED, Flow::Stalled);
    // Spent here, most of the timeout leaves the drill's waits their patience.
    sleep(75 * SECOND).await;
    trial.play().await;
}
