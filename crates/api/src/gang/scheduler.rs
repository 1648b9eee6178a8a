//! Which scheduler a pod asks for, and so which kind of PodGroup it needs.

use serde_json::Value;

use super::{COSCHEDULING_LABEL, VOLCANO_ANNOTATION, VOLCANO_QUEUE_ANNOTATION};
use crate::admission::Syntax;

/// A scheduler that places gangs. Each reads a kind of PodGroup of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum GangScheduler {
    /// kube-scheduler of Kubernetes 1.37 or later.
    Kubernetes,
    /// The Coscheduling plugin of scheduler-plugins.
    Coscheduling,
    /// Volcano.
    Volcano,
}

impl GangScheduler {
    /// The name by which the flag and messages call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kubernetes => "kubernetes",
            Self::Coscheduling => "coscheduling",
            Self::Volcano => "volcano",
        }
    }
}

/// Maps the pods' `schedulerName` to the scheduler behind it. The default knows the usual names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SchedulerNames(&'static [(String, GangScheduler)]);

/// A mapping that is not `NAME=KIND`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} must be a scheduler's name, '=', and one of kubernetes, coscheduling and volcano")]
pub struct InvalidMapping(String);

impl SchedulerNames {
    /// Reads mappings of the form `NAME=KIND`, of which the last for a name wins.
    ///
    /// Call it once in a process: the table is never freed, so that the settings that hold it stay `Copy`.
    pub fn parse(mappings: &[String]) -> Result<Self, InvalidMapping> {
        let kinds = [GangScheduler::Kubernetes, GangScheduler::Coscheduling, GangScheduler::Volcano];
        let mut table = Vec::new();
        for mapping in mappings {
            let (name, kind) = mapping.split_once('=').unwrap_or_default();
            match kinds.into_iter().find(|known| known.name() == kind) {
                Some(kind) if Syntax::Subdomain.allows(name) => table.push((name.to_owned(), kind)),
                Some(_) | None => return Err(InvalidMapping(mapping.clone())),
            }
        }
        Ok(Self(table.leak()))
    }

    /// The scheduler that answers to a name.
    pub fn resolve(self, scheduler_name: &str) -> GangScheduler {
        if let Some((_, kind)) = self.0.iter().rfind(|(name, _)| name == scheduler_name) {
            return *kind;
        }
        match scheduler_name {
            "volcano" => GangScheduler::Volcano,
            "scheduler-plugins-scheduler" => GangScheduler::Coscheduling,
            _ => GangScheduler::Kubernetes,
        }
    }
}

/// What a pod template says about its scheduler and its group.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodScheduling {
    scheduler_name: Option<Box<str>>,
    volcano_queue: Option<Box<str>>,
    has_coscheduling_link: bool,
    has_volcano_link: bool,
}

impl PodScheduling {
    pub(crate) fn read(pod: &Value) -> Self {
        let text = |value: &Value| value.as_str().filter(|text| !text.is_empty()).map(Box::<str>::from);
        let (labels, annotations) = (&pod["metadata"]["labels"], &pod["metadata"]["annotations"]);
        Self {
            scheduler_name: text(&pod["spec"]["schedulerName"]),
            volcano_queue: text(&annotations[VOLCANO_QUEUE_ANNOTATION]),
            has_coscheduling_link: text(&labels[COSCHEDULING_LABEL]).is_some(),
            has_volcano_link: text(&annotations[VOLCANO_ANNOTATION]).is_some(),
        }
    }

    /// `schedulerName`, with Kubernetes' default.
    pub fn scheduler_name(&self) -> &str {
        self.scheduler_name.as_deref().unwrap_or("default-scheduler")
    }

    /// The Volcano queue that the pods ask for.
    pub fn volcano_queue(&self) -> Option<&str> {
        self.volcano_queue.as_deref()
    }

    /// Whether the template already puts its pods in a PodGroup of this scheduler, as Kubeflow Trainer does.
    pub fn has_own_link(&self, scheduler: GangScheduler) -> bool {
        match scheduler {
            // Admission refuses `schedulingGroup` beside `spec.scheduling`.
            GangScheduler::Kubernetes => false,
            GangScheduler::Coscheduling => self.has_coscheduling_link,
            GangScheduler::Volcano => self.has_volcano_link,
        }
    }
}
