//! What a supervised set waits for, and that in words.

use jiff::Timestamp;

use super::counts::Counts;
use super::members::{self, Reach};
use crate::pass::inputs::Inputs;
use crate::pass::pending::{Pending, Wait};
use crate::pass::state::SetState;
use crate::text::and_more;
use crate::time::after;

/// A pod that is this old, and runs, has had time to connect. So has one that a new leader has not heard.
const CONNECT_SECONDS: i64 = 20;

/// None of these has a count that moves with each report, since every change to the message is a write.
#[derive(Clone)]
pub(in crate::pass) enum SupervisorWait {
    Stop,
    ReplacedJobs,
    Unconnected { pod: String, total: usize },
}

impl SupervisorWait {
    pub(in crate::pass) fn describe(&self, inputs: &Inputs<'_>) -> String {
        match self {
            Self::Stop => "Waiting for the processes of the last attempt to stop".into(),
            Self::ReplacedJobs => {
                "The processes restart once the Jobs that lost a pod have been replaced".into()
            }
            Self::Unconnected { pod, total } => format!(
                "The supervisor's agent in pod {pod}{} has not connected to the controller at {}; \
                 check that no NetworkPolicy blocks that, and see the pod's log",
                and_more(*total),
                inputs.cluster.agent_setup().map_or("", |setup| &setup.address),
            ),
        }
    }
}

/// Notes the running pods whose agents have never been heard.
pub(in crate::pass) fn find<'a>(inputs: &Inputs<'a>, state: &SetState<'a>, pending: &mut Pending<'a>) {
    if inputs.extensions.supervisor.is_none() {
        return;
    }
    let (counts, mut late) = (Counts::default(), Vec::new());
    for slot in Reach::SET.slots(state).filter(|slot| members::is_running(state, *slot)) {
        for member in members::of_slot(inputs, state, &counts, slot) {
            if member.agent.is_some() || !member.is_usable() {
                continue;
            }
            let since = member.pod.created.max(inputs.cluster.leading_since().unwrap_or(Timestamp::MIN));
            let due = after(since, CONNECT_SECONDS);
            if inputs.now < due {
                pending.set_timer(due);
            } else if member.pod.has_running_container {
                late.push(&member.pod.id.name);
            }
        }
    }
    if let Some(first) = late.iter().min() {
        pending.wait_for(Wait::Supervisor(SupervisorWait::Unconnected {
            pod: first.to_string(),
            total: late.len(),
        }));
    }
}
