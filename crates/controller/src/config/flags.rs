//! The command line.

use std::{ffi::OsString, path::PathBuf};

use clap::{ArgAction, CommandFactory, Parser, builder::BoolishValueParser};

use crate::{context::Teardown, logging::LogFlags};

/// Runs JobSets (jobset.x-k8s.io/v1alpha2).
///
/// Flags take one dash or two. A flag that is given overrides the configuration file.
#[derive(Debug, Parser)]
#[command(name = "jobset-controller", version, args_override_self = true, allow_negative_numbers = true)]
pub(crate) struct Flags {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    pub config: Option<OsString>,

    /// The cluster to serve [default: $KUBECONFIG, ~/.kube/config, or the pod's own cluster]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<OsString>,

    /// Serve this namespace only
    #[arg(long, value_name = "NAMESPACE")]
    pub watch_namespace: Option<String>,

    /// Who removes the pods of stale Jobs
    #[arg(long, value_enum, default_value = "direct")]
    pub teardown: Teardown,

    /// Gives pods with this schedulerName the PodGroups of kubernetes, coscheduling or volcano; may be repeated
    #[arg(long, value_name = "NAME=KIND", value_delimiter = ',')]
    pub gang_scheduler: Vec<String>,

    /// The longest wait before a restart, for JobSets that set none; 0 turns the waits off [default: 360]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(..=i64::from(i32::MAX)))]
    pub default_backoff_max_seconds: Option<u32>,

    /// Serve the admission webhooks; turn off to run outside a cluster [default: true]
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    pub webhooks: Option<bool>,

    /// Act only while holding the Lease [default: true]
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, value_parser = BoolishValueParser::new())]
    #[arg(num_args = 0..=1, default_missing_value = "true", hide_possible_values = true)]
    pub leader_elect: Option<bool>,

    /// Where to serve metrics over HTTPS; 0 turns them off [default: :8443]
    #[arg(long, value_name = "HOST:PORT")]
    pub metrics_bind_address: Option<String>,

    /// Where to serve health probes; 0 turns them off [default: :8081]
    #[arg(long, value_name = "HOST:PORT")]
    pub health_probe_bind_address: Option<String>,

    /// API requests per second; below 0 for no limit [default: 500]
    #[arg(long, value_name = "RATE")]
    pub kube_api_qps: Option<f64>,

    /// API requests that may go at once, above that rate [default: 500]
    #[arg(long, value_name = "COUNT")]
    pub kube_api_burst: Option<u32>,

    /// This controller's image, from which pods get the supervisor's agent; without it the supervisor is off
    #[arg(long, value_name = "IMAGE")]
    pub supervisor_image: Option<String>,

    /// Where the leader serves the supervisor's agents
    #[arg(long, value_name = "HOST:PORT", default_value = ":9444")]
    pub supervisor_bind_address: String,

    /// The Service that leads there, and the Secret of the same name that keeps the certificate
    #[arg(long, value_name = "[NAMESPACE/]NAME", default_value = "jobset-supervisor")]
    pub supervisor_service: String,

    /// The address that agents dial [default: that Service's cluster IP and port]
    #[arg(long, value_name = "HOST:PORT")]
    pub supervisor_address: Option<String>,

    /// For the chart's test: only wait for this JobSet in --watch-namespace, and fail unless it completes
    #[arg(long, value_name = "NAME", hide = true, requires = "watch_namespace")]
    pub await_jobset: Option<String>,

    #[command(flatten)]
    pub logging: LogFlags,
}

impl Flags {
    /// Parses `args`, the program's name included, taking `-flag` for `--flag` as Go programs do.
    pub(crate) fn from_args(
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Result<Self, clap::Error> {
        let mut command = Self::command();
        command.build();
        let is_flag = |text: &str| {
            let name = text.split_once('=').map_or(text, |(name, _)| name);
            command.get_arguments().any(|flag| flag.get_long() == Some(name))
        };
        Self::try_parse_from(args.into_iter().map(Into::into).map(|arg: OsString| {
            match arg.to_str().and_then(|text| text.strip_prefix('-')) {
                Some(text) if is_flag(text) => format!("--{text}").into(),
                _ => arg,
            }
        }))
    }
}

/// The path that a flag names. As in Go programs, an empty one is the same as none.
pub(super) fn path(flag: Option<&OsString>) -> Option<PathBuf> {
    flag.filter(|path| !path.is_empty()).map(PathBuf::from)
}
