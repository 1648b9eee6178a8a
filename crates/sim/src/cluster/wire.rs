//! The statuses that Kubernetes writes, as JSON for the planner's own decoders.
//!
//! The text is formatted directly: going through `Value` would take much of a seed's time.

use std::fmt::{self, Display, Formatter, Write};

use jobset_memory_api::Json;

use super::{End, JobStatus, PodFailure, PodPhase, PodStatus};
use crate::time::{Micros, timestamp, whole};

struct Time(Micros);

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", timestamp(whole(self.0)))
    }
}

/// A condition that is `True`: its type, and its time and reason if anybody reads them.
type Condition<'a> = (&'a str, Option<(Micros, &'a str)>);

fn conditions<'a>(
    f: &mut Formatter<'_>,
    all: impl IntoIterator<Item = Option<Condition<'a>>>,
) -> fmt::Result {
    f.write_str(r#""conditions":["#)?;
    for (position, (kind, cause)) in all.into_iter().flatten().enumerate() {
        write!(f, r#"{}{{"type":"{kind}","status":"True""#, if position == 0 { "" } else { "," })?;
        if let Some((time, reason)) = cause {
            write!(f, r#","reason":"{reason}","lastTransitionTime":{}"#, Time(time))?;
        }
        f.write_str("}")?;
    }
    f.write_str("]")
}

#[expect(clippy::expect_used, reason = "a run reports a panic as a fault of the model")]
fn to_json(print: impl Fn(&mut Formatter<'_>) -> fmt::Result) -> Json {
    let mut text = String::with_capacity(512);
    _ = write!(text, "{}", fmt::from_fn(print));
    Json::from_text(text).expect("the model writes JSON")
}

fn terminated(started: Micros, time: Micros, code: i32) -> impl Display {
    fmt::from_fn(move |f| {
        let (started, time) = (Time(started), Time(time));
        write!(f, r#"{{"terminated":{{"exitCode":{code},"startedAt":{started},"finishedAt":{time}}}}}"#)
    })
}

impl JobStatus {
    pub(super) fn to_json(self) -> Json {
        to_json(|f| {
            let (active, ready, done) = (self.active, self.ready, self.done.count_ones());
            write!(f, r#"{{"active":{active},"ready":{ready},"succeeded":{done},"#)?;
            if let Some(time) = self.started {
                write!(f, r#""startTime":{},"#, Time(time))?;
            }
            let (interim, last) = match self.end {
                None => (None, None),
                Some(End::Succeeded) => {
                    (Some(("SuccessCriteriaMet", None)), self.finished.map(|_| ("Complete", None)))
                }
                Some(End::Failed(time, cause)) => (
                    Some(("FailureTarget", Some((time, cause.reason())))),
                    self.finished.map(|time| ("Failed", Some((time, cause.reason())))),
                ),
            };
            conditions(f, [self.suspension_confirmed.then_some(("Suspended", None)), interim, last])?;
            f.write_str("}")
        })
    }
}

impl PodStatus {
    pub(super) fn to_json(self) -> Json {
        to_json(|f| {
            let phase = match self.phase {
                PodPhase::Pending => return f.write_str(r#"{"phase":"Pending"}"#),
                PodPhase::Running(_) => "Running",
                PodPhase::Exited(_, 0) => "Succeeded",
                PodPhase::Exited(..) => "Failed",
            };
            write!(f, r#"{{"phase":"{phase}","#)?;
            let disruption = match self.failure {
                Some((time, PodFailure::Preempted)) => {
                    Some(("DisruptionTarget", Some((time, "PreemptionByScheduler"))))
                }
                Some((time, PodFailure::Evicted)) => {
                    f.write_str(r#""reason":"Evicted","#)?;
                    Some(("DisruptionTarget", Some((time, "TerminationByKubelet"))))
                }
                Some((_, PodFailure::Exit(_) | PodFailure::NodeLost)) | None => None,
            };
            conditions(
                f,
                [(phase == "Running" && self.early_exit.is_none()).then_some(("Ready", None)), disruption],
            )?;
            write!(f, r#","containerStatuses":[{{"name":"main","restartCount":{}"#, self.restarts)?;
            match self.early_exit.map_or(self.phase, |(time, code)| PodPhase::Exited(time, code)) {
                PodPhase::Pending => {}
                PodPhase::Running(since) => {
                    write!(f, r#","state":{{"running":{{"startedAt":{}}}}}"#, Time(since))?
                }
                PodPhase::Exited(time, code) => {
                    write!(f, r#","state":{}"#, terminated(self.started, time, code))?
                }
            }
            if let Some((time, code)) = self.last_exit {
                write!(f, r#","lastState":{}"#, terminated(self.started, time, code))?;
            }
            f.write_str("}]}")
        })
    }
}
