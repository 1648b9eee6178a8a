//! The argument of `--fail`.

use std::str::FromStr;

use jiff::{SignedDuration, Span, SpanRelativeTo};

use crate::target::Target;

const KEYS: &str = "exit, container, reason, node, after, times, peers, late, output and message";
const JOB_REASONS: [&str; 5] = [
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
    "PodFailurePolicy",
];
const DISRUPTIONS: [&str; 5] = [
    "PreemptionByScheduler",
    "DeletionByTaintManager",
    "EvictionByEvictionAPI",
    "DeletionByPodGC",
    "TerminationByKubelet",
];
const OBSTACLES: [&str; 6] = [
    "Unschedulable",
    "ImagePullBackOff",
    "ErrImagePull",
    "InvalidImageName",
    "CreateContainerConfigError",
    "ContainerCreating",
];
const MAX_TIMES: u32 = 1000;
const MAX_DURATION: SignedDuration = SignedDuration::from_hours(24 * 366);

/// A failure to inflict on some Jobs at the same moment.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Fault {
    /// As it was typed.
    pub(super) text: String,
    pub(super) target: Target,
    pub(super) pod: PodFault,
    pub(super) container: Option<String>,
    pub(super) node: Option<String>,
    /// The Job's reason and message, where they are not left to follow from its template.
    pub(super) job_reason: Option<&'static str>,
    pub(super) message: Option<String>,
    /// How long the Jobs run first.
    pub(super) after: SignedDuration,
    pub(super) times: u32,
    /// The container's termination message.
    pub(super) output: Option<String>,
    /// The Jobs that exit with 1 because of this fault, and are seen to fail before it.
    pub(super) peers: Vec<Target>,
    /// How long after its peers the pod ends, or its node turns not ready.
    pub(super) late: Option<SignedDuration>,
}

/// What becomes of one pod of each Job.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PodFault {
    /// Nothing: the Job fails for a reason of its own.
    None,
    Exit {
        code: i32,
        out_of_memory: bool,
    },
    Disrupted(&'static str),
    /// It never starts.
    Stuck(&'static str),
    /// Its node stops answering.
    NodeLost,
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (target, details) = text.split_once(':').unwrap_or((text, ""));
        let (details, message) = split_text(details, "message=");
        let (details, output) = split_text(details, "output=");
        let (target, after) = (target.parse()?, SignedDuration::ZERO);
        let mut fault = Self {
            text: text.into(),
            target,
            pod: PodFault::None,
            container: None,
            node: None,
            job_reason: None,
            message,
            after,
            times: 1,
            output,
            peers: Vec::new(),
            late: None,
        };
        let (mut code, mut keys) = (None, Vec::new());
        for detail in details.split_terminator(',') {
            let (key, value) =
                detail.split_once('=').ok_or(format!("`{detail}` is not KEY=VALUE; the keys are {KEYS}"))?;
            if keys.contains(&key) {
                return Err(format!("{key} is given twice"));
            }
            keys.push(key);
            match key {
                "exit" => match value.parse() {
                    Ok(0) | Err(_) => return Err("exit must be a number other than 0".into()),
                    Ok(number) => code = Some(number),
                },
                "container" => fault.container = Some(value.into()),
                "node" => fault.node = Some(value.into()),
                "reason" => fault.set_reason(value)?,
                "after" => fault.after = parse_duration(key, value)?,
                "late" => fault.late = Some(parse_duration(key, value)?),
                "peers" => fault.peers = value.split('+').map(str::parse).collect::<Result<_, _>>()?,
                "times" => {
                    let times = value.parse().ok().filter(|times| (1..=MAX_TIMES).contains(times));
                    fault.times = times.ok_or(format!("times must be from 1 to {MAX_TIMES}"))?;
                }
                _ => return Err(format!("unknown key `{key}`; the keys are {KEYS}")),
            }
        }
        fault.pod = match (fault.pod, code) {
            (PodFault::None, None) if fault.job_reason == Some("DeadlineExceeded") => PodFault::None,
            (PodFault::None, code) => PodFault::Exit { code: code.unwrap_or(1), out_of_memory: false },
            (PodFault::Exit { .. }, Some(code)) => PodFault::Exit { code, out_of_memory: true },
            (PodFault::Disrupted(reason) | PodFault::Stuck(reason), Some(_)) => {
                return Err(format!("a pod that fails with {reason} has no exit code of its own"));
            }
            (PodFault::NodeLost, Some(_)) => return Err("a pod on a lost node reports no exit code".into()),
            (pod, None) => pod,
        };
        if matches!(fault.pod, PodFault::Stuck(_)) && keys.contains(&"after") {
            return Err(
                "a pod that never starts fails at startupDeadlineSeconds, so it takes no `after`".into()
            );
        }
        if !fault.peers.is_empty() && matches!(fault.pod, PodFault::None | PodFault::Stuck(_)) {
            return Err("peers follow a pod that exits, is disrupted or loses its node".into());
        }
        if fault.late.is_some() && fault.peers.is_empty() {
            return Err("late is the time after the peers exit, so it needs `peers`".into());
        }
        Ok(fault)
    }
}

/// Splits off `KEY=TEXT`, where the text runs to the end, so that it may hold commas.
fn split_text<'a>(details: &'a str, key: &str) -> (&'a str, Option<String>) {
    let mut starts = details.match_indices(key).map(|(at, _)| at);
    match starts.find(|at| *at == 0 || details[..*at].ends_with(',')) {
        Some(at) => {
            (details[..at].strip_suffix(',').unwrap_or_default(), Some(details[at + key.len()..].into()))
        }
        None => (details, None),
    }
}

fn parse_duration(key: &str, value: &str) -> Result<SignedDuration, String> {
    if let Ok(span) = value.parse::<Span>()
        && let Ok(duration) = span.to_duration(SpanRelativeTo::days_are_24_hours())
        && (SignedDuration::ZERO..=MAX_DURATION).contains(&duration)
    {
        return Ok(duration);
    }
    Err(format!("{key} must be a duration such as 90s, 15m or 2d, up to a year"))
}

impl Fault {
    /// What this fault does to a peer.
    pub(super) fn of_peer(&self) -> Self {
        let pod = PodFault::Exit { code: 1, out_of_memory: false };
        Self {
            pod,
            container: None,
            node: None,
            job_reason: None,
            message: None,
            output: None,
            ..self.clone()
        }
    }

    /// What a lost node comes to for the Job controller.
    pub(super) fn as_eviction(&self) -> Self {
        Self { pod: PodFault::Disrupted("DeletionByTaintManager"), ..self.clone() }
    }

    /// Whether the cause is not plain to see from the Job that fails.
    pub(super) fn hides_its_cause(&self) -> bool {
        !self.peers.is_empty() || self.output.is_some() || self.pod == PodFault::NodeLost
    }

    fn set_reason(&mut self, reason: &str) -> Result<(), String> {
        let among =
            |list: &[&'static str]| list.iter().copied().find(|known| known.eq_ignore_ascii_case(reason));
        if let Some(reason) = among(&JOB_REASONS) {
            self.job_reason = Some(reason);
        } else if among(&["OOMKilled"]).is_some() {
            self.pod = PodFault::Exit { code: 137, out_of_memory: true };
        } else if among(&["NodeLost"]).is_some() {
            self.pod = PodFault::NodeLost;
        } else if let Some(reason) = among(&DISRUPTIONS).or(among(&["Disrupted"]).and(Some(DISRUPTIONS[0]))) {
            self.pod = PodFault::Disrupted(reason);
        } else if let Some(reason) =
            among(&OBSTACLES).or(among(&["StartupDeadlineExceeded"]).and(Some(OBSTACLES[0])))
        {
            self.pod = PodFault::Stuck(reason);
        } else {
            let known = [&["OOMKilled", "NodeLost"][..], &DISRUPTIONS, &OBSTACLES, &JOB_REASONS].concat();
            return Err(format!("unknown reason `{reason}`; the reasons are {}", known.join(", ")));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn details_decide_what_becomes_of_the_pod() {
        let exit = |code, out_of_memory| PodFault::Exit { code, out_of_memory };
        for (text, pod) in [
            ("w/3", exit(1, false)),
            ("w/3:exit=42", exit(42, false)),
            ("w:reason=oomkilled", exit(137, true)),
            ("w/0-2,7:exit=1,reason=OOMKilled", exit(1, true)),
            ("w:reason=Disrupted", PodFault::Disrupted("PreemptionByScheduler")),
            ("w:reason=ImagePullBackOff", PodFault::Stuck("ImagePullBackOff")),
            ("w:reason=DeadlineExceeded", PodFault::None),
        ] {
            assert_eq!(text.parse::<Fault>().unwrap().pod, pod, "{text}");
        }
        let fault: Fault = "w:after=1d1h30m,times=2,message=a, b: c=d".parse().unwrap();
        assert_eq!(
            (fault.after.as_secs(), fault.times, fault.message.unwrap()),
            (91_800, 2, "a, b: c=d".into())
        );
    }

    #[test]
    fn texts_run_to_the_end_and_may_hold_commas() {
        let fault: Fault = "w/1:peers=w+d/0,output=a, error_message=b,message=c,d".parse().unwrap();
        assert_eq!(
            (fault.output.unwrap(), fault.message.unwrap()),
            ("a, error_message=b".into(), "c,d".into())
        );
        assert_eq!(fault.peers, ["w".parse().unwrap(), "d/0".parse().unwrap()]);
    }

    #[test]
    fn nonsense_is_named() {
        for (text, cause) in [
            ("w/x", "not an index"),
            ("w/5-2", "backwards"),
            ("w/", "no index"),
            ("w:42", "not KEY=VALUE"),
            ("w:exit=0", "other than 0"),
            ("w:exit=1,exit=2", "twice"),
            ("w:code=1", "unknown key"),
            ("w:reason=Oom", "OOMKilled"),
            ("w:after=-1s", "duration"),
            ("w:late=5s", "needs `peers`"),
            ("w:peers=w,reason=Unschedulable", "peers follow"),
            ("w:exit=1,reason=NodeLost", "no exit code"),
            ("w:times=0", "from 1"),
            ("w:exit=1,reason=Unschedulable", "no exit code"),
        ] {
            assert!(text.parse::<Fault>().unwrap_err().contains(cause), "{text}");
        }
    }
}
