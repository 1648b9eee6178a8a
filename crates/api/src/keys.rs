//! The labels, annotations and other fixed names that clients rely on.

/// The `managedBy` value that means this controller.
pub const CONTROLLER_NAME: &str = "jobset.sigs.k8s.io/jobset-controller";
/// The field manager of our writes, and the reporting controller of our Events.
pub const FIELD_MANAGER: &str = "jobset";

/// The set's name.
pub const JOBSET_NAME: &str = "jobset.sigs.k8s.io/jobset-name";
/// The set's UID.
pub const JOBSET_UID: &str = "jobset.sigs.k8s.io/jobset-uid";
/// The replicated Job's name.
pub const REPLICATED_JOB_NAME: &str = "jobset.sigs.k8s.io/replicatedjob-name";
/// The replicated Job's number of Jobs.
pub const REPLICATED_JOB_REPLICAS: &str = "jobset.sigs.k8s.io/replicatedjob-replicas";
/// The Job's index in its replicated Job.
pub const JOB_INDEX: &str = "jobset.sigs.k8s.io/job-index";
/// The set's number of Jobs.
pub const GLOBAL_REPLICAS: &str = "jobset.sigs.k8s.io/global-replicas";
/// The Job's index in the set.
pub const JOB_GLOBAL_INDEX: &str = "jobset.sigs.k8s.io/job-global-index";
/// The replicated Job's group.
pub const GROUP_NAME: &str = "jobset.sigs.k8s.io/group-name";
/// The group's number of Jobs.
pub const GROUP_REPLICAS: &str = "jobset.sigs.k8s.io/group-replicas";
/// The Job's index in its group.
pub const JOB_GROUP_INDEX: &str = "jobset.sigs.k8s.io/job-group-index";
/// A digest of the Job's namespace and name.
pub const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
/// How often the set had restarted when the Job was created.
pub const RESTART_ATTEMPT: &str = "jobset.sigs.k8s.io/restart-attempt";
/// How often the Job had restarted, alone or with its replicated Job, when it was created.
pub const JOB_RESTART_ATTEMPT: &str = "jobset.sigs.k8s.io/job-restart-attempt";
/// The coordinator's address.
pub const COORDINATOR: &str = "jobset.sigs.k8s.io/coordinator";
/// The value of `status.executionAttempts` when the Job was created or last resumed.
pub const EXECUTION_ATTEMPT: &str = "jobset.sigs.k8s.io/execution-attempt";

/// Asks for one Job per domain of the node label that it names.
pub const EXCLUSIVE_TOPOLOGY: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
/// Selects exclusive placement by node selector.
pub const NODE_SELECTOR_STRATEGY: &str = "alpha.jobset.sigs.k8s.io/node-selector";
/// The node label that reserves a node for one Job.
pub const NAMESPACED_JOB: &str = "alpha.jobset.sigs.k8s.io/namespaced-job";
/// The taint on reserved nodes.
pub const NO_SCHEDULE_TAINT: &str = "alpha.jobset.sigs.k8s.io/no-schedule";
/// The pod's priority, within which exclusive placement holds.
pub const PRIORITY: &str = "jobset.sigs.k8s.io/priority";

/// The attempt that a pod's agent has reached.
pub const IN_PLACE_RESTART_ATTEMPT: &str = "jobset.sigs.k8s.io/in-place-restart-attempt";
/// On a set, tells agents to lift the barrier and do nothing else.
pub const DISABLE_IN_PLACE_RESTART: &str = "jobset.sigs.k8s.io/disable-in-place-restart";

/// On a set, holds policy fields for clients that would drop them from the spec.
pub const POLICY: &str = "jobset-rs/policy";
/// On a set, restarts it as a whole, free and with no backoff, once for each new value.
pub const RESTART: &str = "jobset-rs/restart";
/// On a set, fails it with the reason `Stopped` and the value as the message.
pub const STOP: &str = "jobset-rs/stop";
/// Kueue's label for the queue that admits a set or, in a Job template, each Job by itself.
pub const KUEUE_QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
/// On a Job of a sweep, identifies the parameters that it was given.
pub const PARAMETERS_DIGEST: &str = "jobset-rs/parameters-digest";
/// On a Job, identifies the editable parts of the template that it was given.
pub const TEMPLATE_DIGEST: &str = "jobset-rs/template-digest";
/// On a Job, lists those parts, so that a resume can take them away again.
pub const TEMPLATE_PARTS: &str = "jobset-rs/template-parts";
/// On a Job, says that it met its startup deadline.
pub const WAS_READY: &str = "jobset-rs/was-ready";
/// On a pod that `failedPodsHistoryLimit` keeps, the label that holds its set's UID.
pub const KEPT_FOR: &str = "jobset-rs/kept-for";
/// On a PodGroup of coscheduling: the UID of the newest pod for which the scheduler was made to try again.
pub const WOKEN_FOR: &str = "jobset-rs/woken-for";
