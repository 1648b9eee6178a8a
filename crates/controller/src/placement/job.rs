//! The exclusive pods of one Job, and the two decisions made from them.

use std::{collections::BTreeMap, sync::Arc};

use jobset_planner::Uid;

/// What placement needs to know of a pod.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub name: Arc<str>,
    pub state: State,
    pub node: Option<Arc<str>>,
    /// The value of the topology key in its node selector.
    pub selected: Option<Arc<str>>,
    /// False for the pod of a Job that someone copied with our labels. It is placed, but never deleted.
    pub is_ours: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum State {
    Live,
    Succeeded,
    /// Failed or terminating.
    Lost,
}

/// Pods by UID. Leaders are kept apart so that admitting a follower does not scan its siblings.
#[derive(Debug, Default)]
pub(super) struct JobPods {
    pub namespace: Box<str>,
    pub topology: Arc<str>,
    pub leaders: BTreeMap<Uid, Member>,
    pub followers: BTreeMap<Uid, Member>,
}

/// Where a new follower goes.
#[derive(Debug, PartialEq)]
pub(super) enum Domain {
    Known(String),
    /// Where the Job ran last. A new leader that the cache does not show yet may go elsewhere.
    Former(String),
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum NoDomain {
    #[error("its leader, the pod with completion index 0, does not exist yet")]
    NoLeader,
    #[error("its Job has more than one pod with completion index 0")]
    SeveralLeaders,
    #[error("its leader {0} is not scheduled yet")]
    Unscheduled(Arc<str>),
    #[error("its leader's node {node} is unknown or lacks the label {topology}")]
    Unlabelled { node: Box<str>, topology: Arc<str> },
}

fn in_state(pods: &BTreeMap<Uid, Member>, state: State) -> impl Iterator<Item = (&str, &Member)> {
    pods.iter().filter(move |(_, pod)| pod.state == state).map(|(uid, pod)| (&**uid, pod))
}

impl JobPods {
    /// `domain_of` gives a node's value of the topology label.
    fn of_live_leader(&self, domain_of: impl Fn(&str) -> Option<String>) -> Result<String, NoDomain> {
        let mut leaders = in_state(&self.leaders, State::Live);
        let (_, leader) = leaders.next().ok_or(NoDomain::NoLeader)?;
        if leaders.next().is_some() {
            return Err(NoDomain::SeveralLeaders);
        }
        let node = leader.node.as_deref().ok_or_else(|| NoDomain::Unscheduled(leader.name.clone()))?;
        domain_of(node)
            .ok_or_else(|| NoDomain::Unlabelled { node: node.into(), topology: self.topology.clone() })
    }

    /// The domain for a new follower. A leader that has ended may never be replaced, so other pods stand in.
    pub(super) fn domain(&self, domain_of: impl Fn(&str) -> Option<String>) -> Result<Domain, NoDomain> {
        match self.of_live_leader(&domain_of) {
            Err(NoDomain::NoLeader) => {}
            answer => return answer.map(Domain::Known),
        }
        let first = |pods, state| {
            in_state(pods, state).find_map(|(_, pod)| {
                domain_of(pod.node.as_deref()?).or(pod.selected.as_deref().map(String::from))
            })
        };
        // A live sibling also draws any new leader to its domain, by that leader's affinity.
        let certain = first(&self.followers, State::Live).or_else(|| first(&self.leaders, State::Succeeded));
        let former =
            || first(&self.followers, State::Succeeded).or_else(|| first(&self.leaders, State::Lost));
        certain.map(Domain::Known).or_else(|| former().map(Domain::Former)).ok_or(NoDomain::NoLeader)
    }

    /// The UIDs and names of the followers to delete: every live one, if any is out of place.
    ///
    /// The misplaced come first. Were one of them left over by an error, the next try would also delete
    /// the replacements of the others.
    pub(super) fn to_delete(
        &self,
        domain_of: impl Fn(&str) -> Option<String>,
    ) -> Result<Vec<(String, String)>, NoDomain> {
        let followers = in_state(&self.followers, State::Live).filter(|(_, pod)| pod.is_ours);
        let domain = match self.of_live_leader(domain_of) {
            Ok(domain) => domain,
            Err(error @ NoDomain::Unlabelled { .. }) => return Err(error),
            // The leader's next change brings another check.
            Err(_) => return Ok(Vec::new()),
        };
        let (misplaced, rest): (Vec<_>, Vec<_>) =
            followers.partition(|(_, pod)| pod.selected.as_deref() != Some(&domain));
        if misplaced.is_empty() {
            return Ok(Vec::new());
        }
        Ok(misplaced.into_iter().chain(rest).map(|(uid, pod)| (uid.into(), pod.name.to_string())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::{Domain::*, NoDomain::*, *};

    /// Pods are `NAME:STATE:NODE:SELECTOR`, and leaders' names start with `L`.
    fn job(pods: &str) -> JobPods {
        let mut job = JobPods { topology: "rack".into(), ..JobPods::default() };
        for pod in pods.split_whitespace() {
            let [name, state, node, selected] = pod.split(':').collect::<Vec<_>>()[..] else {
                panic!("{pod}")
            };
            let state = match state {
                "live" => State::Live,
                "done" => State::Succeeded,
                _ => State::Lost,
            };
            let some = |text: &str| (!text.is_empty()).then(|| text.into());
            let pods = if name.starts_with('L') { &mut job.leaders } else { &mut job.followers };
            pods.insert(
                name.into(),
                Member {
                    name: name.into(),
                    state,
                    node: some(node),
                    selected: some(selected),
                    is_ours: true,
                },
            );
        }
        job
    }

    /// Node `a1` is in rack `a`, and node `gone` in none.
    fn rack(node: &str) -> Option<String> {
        node.strip_suffix('1').map(String::from)
    }

    fn unlabelled() -> NoDomain {
        Unlabelled { node: "gone".into(), topology: "rack".into() }
    }

    #[test]
    fn a_follower_goes_where_its_job_is() {
        for (pods, expected) in [
            ("", Err(NoLeader)),
            ("L:live:a1:", Ok(Known("a".into()))),
            ("L:live:a1: f:live:b1:b", Ok(Known("a".into()))),
            ("L:lost:b1: L2:live:a1:", Ok(Known("a".into()))),
            ("L:live:: f:live:b1:b", Err(Unscheduled("L".into()))),
            ("L:live:a1: L2:live:a1:", Err(SeveralLeaders)),
            ("L:live:gone:", Err(unlabelled())),
            ("L:done:a1:", Ok(Known("a".into()))),
            ("L:lost:a1: f:live:b1:b", Ok(Known("b".into()))),
            ("f:live::b", Err(NoLeader)),
            ("L:done:gone: f:done:gone:a", Ok(Former("a".into()))),
            ("L:lost:a1:", Ok(Former("a".into()))),
            ("L:lost:: f:lost:a1:a", Err(NoLeader)),
        ] {
            assert_eq!(job(pods).domain(rack), expected, "{pods}");
        }
    }

    #[test]
    fn one_misplaced_follower_takes_the_live_ones_with_it() {
        for (pods, expected) in [
            ("L:live:a1: f:live:a1:a g:live::a", Ok("")),
            ("L:live:a1: f:live:a1:a g:live::b h:done:a1:a i:lost:a1:a", Ok("g f")),
            ("L:live:a1: f:live:a1:", Ok("f")),
            ("L:live:a1: f:live:a1:a g:done:b1:b h:lost:b1:b", Ok("")),
            ("L:lost:b1: L2:live:a1: f:live:a1:a", Ok("")),
            ("L:lost:b1: f:live:a1:a", Ok("")),
            ("L:live:: f:live:b1:b", Ok("")),
            ("L:live:gone: f:live:b1:b", Err(unlabelled())),
        ] {
            let names =
                |pods: Vec<(_, String)>| pods.into_iter().map(|pod| pod.1).collect::<Vec<_>>().join(" ");
            assert_eq!(job(pods).to_delete(rack).map(names), expected.map(String::from), "{pods}");
        }
    }
}
