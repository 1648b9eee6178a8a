//! Objects as the JSON that a server sends, so that the planner's own decoders read them.
//!
//! The text is formatted directly: going through `Value` would take most of a seed's time.

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

use jobset_api::keys;
use serde_json::Value;

use super::{Blow, End, Id, Job, Labels, Pod, PodPhase, Service};
use crate::manifest::{NAME, NAMESPACE};
use crate::time::{Micros, seconds, timestamp, whole};

pub(super) const CONTROLLER_UID: &str = "batch.kubernetes.io/controller-uid";
pub(super) const TRACKING: &str = "batch.kubernetes.io/job-tracking";
pub(super) const FOREGROUND: &str = "foregroundDeletion";

impl Labels {
    pub(super) fn read(labels: &Value, wanted: &[&'static str]) -> Rc<Self> {
        let common =
            [keys::REPLICATED_JOB_NAME, keys::JOB_INDEX, keys::RESTART_ATTEMPT, keys::JOB_RESTART_ATTEMPT];
        let pair = |key: &&'static str| Some((*key, labels[key].as_str()?.to_owned()));
        let pairs: Vec<_> = common.iter().chain(wanted).filter_map(pair).collect();
        let mut json = String::with_capacity(256);
        // Only selectors read the job key.
        for (key, value) in pairs.iter().filter(|(key, _)| *key != keys::JOB_KEY) {
            json.extend([if json.is_empty() { "\"" } else { ",\"" }, key, "\":\"", value, "\""]);
        }
        Rc::new(Self { pairs, json })
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.pairs.iter().find(|(known, _)| *known == key).map(|(_, value)| value.as_str())
    }
}

struct Time(Micros);

impl Display for Time {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", timestamp(whole(self.0)))
    }
}

/// Opens an object and its metadata.
fn open(f: &mut Formatter<'_>, name: impl Display, id: Id, owner: Option<(&str, Id)>) -> fmt::Result {
    write!(f, r#"{{"metadata":{{"name":"{name}","namespace":"{NAMESPACE}","uid":"{id}""#)?;
    owner.map_or(Ok(()), |(kind, id)| {
        write!(
            f,
            r#","ownerReferences":[{{"kind":"{kind}","name":"{NAME}","uid":"{id}","controller":true}}]"#
        )
    })
}

fn condition(f: &mut Formatter<'_>, kind: &str, cause: Option<(Micros, &str)>) -> fmt::Result {
    write!(f, r#"{{"type":"{kind}","status":"True""#)?;
    if let Some((time, reason)) = cause {
        write!(f, r#","reason":"{reason}","lastTransitionTime":{}"#, Time(time))?;
    }
    f.write_str("}")
}

impl Job {
    /// The pod template is left out unless `whole`, since only a resume reads it.
    pub(crate) fn json(&self, whole: bool) -> impl Display {
        fmt::from_fn(move |f| {
            open(f, &self.name, self.id, self.owner.map(|set| ("JobSet", set)))?;
            let notes = serde_json::to_string(&*self.notes).map_err(|_| fmt::Error)?;
            write!(
                f,
                r#","resourceVersion":"{}","labels":{{{}}},"annotations":{notes}"#,
                self.version, self.labels.json
            )?;
            if let Some(time) = self.deleted {
                write!(f, r#","deletionTimestamp":{}"#, Time(time))?;
            }
            if self.foreground {
                write!(f, r#","finalizers":["{FOREGROUND}"]"#)?;
            }
            write!(
                f,
                r#"}},"spec":{{"suspend":{},"parallelism":{1},"completions":{1}"#,
                self.suspend, self.size
            )?;
            if let Some(ttl) = self.ttl {
                write!(f, r#","ttlSecondsAfterFinished":{ttl}"#)?;
            }
            if whole {
                write!(f, r#","template":{}"#, self.template)?;
            }
            self.status(f)
        })
    }

    fn status(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (active, ready, done) = (self.active, self.ready, self.done.count_ones());
        write!(f, r#"}},"status":{{"active":{active},"ready":{ready},"succeeded":{done}"#)?;
        if let Some(time) = self.started {
            write!(f, r#","startTime":{}"#, Time(time))?;
        }
        let ends = match self.end {
            None => [None, None],
            Some(End::Succeeded) => {
                [Some(("SuccessCriteriaMet", None)), self.finished.map(|_| ("Complete", None))]
            }
            Some(End::Failed(time, cause)) => [("FailureTarget", Some(time)), ("Failed", self.finished)]
                .map(|(kind, time)| Some((kind, Some((time?, cause.reason()))))),
        };
        f.write_str(r#","conditions":["#)?;
        let all = self.halted.then_some(("Suspended", None)).into_iter().chain(ends.into_iter().flatten());
        for (at, (kind, cause)) in all.enumerate() {
            f.write_str(if at == 0 { "" } else { "," })?;
            condition(f, kind, cause)?;
        }
        f.write_str("]}}")
    }
}

impl Pod {
    pub(crate) fn json(&self) -> impl Display {
        fmt::from_fn(move |f| {
            open(f, self.id, self.id, Some(("Job", self.job)))?;
            write!(f, r#","resourceVersion":"{}","creationTimestamp":{}"#, self.version, Time(self.created))?;
            write!(f, r#","labels":{{{},"{CONTROLLER_UID}":"{}""#, self.labels.json, self.job)?;
            write!(f, r#","batch.kubernetes.io/job-completion-index":"{}"}}"#, self.index)?;
            if let Some(time) = self.deleted {
                let (end, grace) = (Time(time + seconds(self.grace)), self.grace);
                write!(f, r#","deletionTimestamp":{end},"deletionGracePeriodSeconds":{grace}"#)?;
            }
            if self.tracked {
                write!(f, r#","finalizers":["{TRACKING}"]"#)?;
            }
            write!(f, r#"}},"spec":{{"nodeName":"node-{}"}},"status":{{"conditions":["#, self.id.0 % 3)?;
            match self.deleted.filter(|_| self.blow == Some(Blow::Preempted)) {
                Some(time) => condition(f, "DisruptionTarget", Some((time, "PreemptionByScheduler")))?,
                None if self.phase == PodPhase::Running => condition(f, "Ready", None)?,
                None => {}
            }
            match self.phase {
                PodPhase::Pending => f.write_str(r#"],"phase":"Pending"}}"#),
                PodPhase::Running => f.write_str(r#"],"phase":"Running"}}"#),
                PodPhase::Exited(time, code) => write!(
                    f,
                    r#"],"phase":"{}","containerStatuses":[{{"name":"main","state":{{"terminated":{{"exitCode":{code},"finishedAt":{}}}}}}}]}}}}"#,
                    if code == 0 { "Succeeded" } else { "Failed" },
                    Time(time),
                ),
            }
        })
    }
}

impl Service {
    pub(crate) fn json(&self) -> impl Display {
        fmt::from_fn(move |f| {
            open(f, NAME, self.id, Some(("JobSet", self.owner)))?;
            write!(f, r#"}},"spec":{{"clusterIP":"None","selector":{{"{}":"{NAME}"}}}}}}"#, keys::JOBSET_NAME)
        })
    }
}
