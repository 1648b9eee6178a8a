use super::*;

fn settings(args: &str, yaml: &str) -> anyhow::Result<Settings> {
    let flags = Flags::from_args(["manager"].into_iter().chain(args.split_whitespace()))?;
    Settings::resolve(&flags, File::parse(yaml.as_bytes())?, "own")
}

#[test]
fn defaults() {
    let settings = settings("", "").unwrap();
    let election = settings.election.unwrap();
    assert_eq!((&*election.namespace, &*election.name), ("own", "6d4f6a47.jobset.x-k8s.io"));
    let periods = [election.lease_duration, election.renew_deadline, election.retry_period];
    assert_eq!(periods, [15, 10, 2].map(Duration::from_secs));
    assert_eq!(settings.rate, Some(Rate { interval: Duration::from_millis(2), burst: 500 }));
    let health = settings.health.unwrap();
    assert_eq!(health.address.to_string(), ":8081");
    assert_eq!((&*health.liveness, &*health.readiness), ("/healthz", "/readyz"));
    assert_eq!(settings.teardown, Teardown::Direct);
}

#[test]
fn empty_values_mean_the_default() {
    let defaults = format!("{:?}", settings("", "").unwrap());
    for yaml in [
        "# nothing\n",
        "---\n",
        "\u{feff}apiVersion: config.jobset.x-k8s.io/v1alpha1\r\nkind: Configuration\r\n",
        "health:\nfeatureGates:\ntls: {}\nwebhook: {host: '', certDir: ''}",
        "leaderElection: {leaseDuration: 0s, resourceName: '', resourceLock: ''}",
        "metrics: {bindAddress: ''}\nhealth: {readinessEndpointName: readyz}",
    ] {
        assert_eq!(format!("{:?}", settings("", yaml).unwrap()), defaults, "{yaml}");
    }
}

#[test]
fn a_flag_overrides_the_file_only_when_given() {
    let yaml = "leaderElection: {leaderElect: false}\nclientConnection: {qps: 10, burst: 7}\n\
                health: {healthProbeBindAddress: 0}";
    let from_file = settings("", yaml).unwrap();
    assert!(from_file.election.is_none() && from_file.health.is_none());
    assert_eq!(from_file.rate, Some(Rate { interval: Duration::from_millis(100), burst: 7 }));

    let flags = "-leader-elect --kube-api-qps=1 -kube-api-qps 4 -health-probe-bind-address=[::1]:1";
    let overridden = settings(flags, yaml).unwrap();
    assert!(overridden.election.is_some());
    assert_eq!(overridden.health.unwrap().address, Address { host: "::1".into(), port: 1 });
    assert_eq!(overridden.rate, Some(Rate { interval: Duration::from_millis(250), burst: 7 }));

    assert_eq!(settings("--kube-api-qps -1", yaml).unwrap().rate, None);
    assert!(settings("--leader-elect=false", "").unwrap().election.is_none());
}

#[test]
fn a_named_gate_outranks_all_alpha() {
    let gates = |yaml| {
        let features = settings("", yaml).unwrap().features;
        (features.restart_job, features.in_place_restart)
    };
    assert_eq!(gates(""), (true, true));
    assert_eq!(gates("featureGates: {RestartJob: false, TLSOptions: true}"), (false, true));
    assert_eq!(gates("featureGates: {AllAlpha: false, RestartJob: true}"), (true, false));
}

#[test]
fn gangs_and_the_deadline_have_gates() {
    let gates = |gates| {
        let features = settings("", &format!("featureGates: {{{gates}}}")).unwrap().features;
        (features.gang_scheduling, features.active_deadline)
    };
    assert_eq!(gates("JobSetGangOfGangs: true"), (true, true));
    assert_eq!(gates("JobSetWorkloadAwareSchedulingAPI: false"), (false, true));
    assert_eq!(gates("JobSetActiveDeadlineSeconds: false"), (true, false));
    assert_eq!(gates("AllAlpha: false"), (false, false));
}

#[test]
fn a_flag_maps_scheduler_names() {
    let features =
        settings("--gang-scheduler=a=volcano --gang-scheduler b=coscheduling", "").unwrap().features;
    let kinds = ["a", "b", "c"].map(|name| features.scheduler_names.resolve(name).name());
    assert_eq!(kinds, ["volcano", "coscheduling", "kubernetes"]);
    let error = format!("{:#}", settings("--gang-scheduler=a=yunikorn", "").unwrap_err());
    assert!(error.starts_with("--gang-scheduler: \"a=yunikorn\" must be"), "{error}");
}

#[test]
fn an_error_names_its_field() {
    for (yaml, expected) in [
        ("kind: Pod", "kind: must be Configuration"),
        ("apiVersion: v1", "apiVersion: must be"),
        ("a: [", "not valid YAML"),
        ("webhook: {}\nwebhook: {}", "not valid YAML"),
        ("webhok: {}", "webhok: unknown field"),
        ("webhook: {prot: 1}", "webhook.prot: unknown field"),
        ("webhook: {port: 70000}", "webhook.port: "),
        ("metrics: {bindAddress: 8443}", "metrics.bindAddress"),
        ("health: {livenessEndpointName: readyz}", "health.readinessEndpointName: "),
        ("clientConnection: {qps: 1e-30}", "clientConnection.qps"),
        ("clientConnection: {burst: -1}", "clientConnection.burst: "),
        ("leaderElection: {leaseDuration: 15}", "leaderElection.leaseDuration: "),
        ("leaderElection: {leaseDuration: 10s}", "leaderElection.leaseDuration: must be longer"),
        ("leaderElection: {retryPeriod: 9s}", "leaderElection.renewDeadline: must be longer"),
        ("leaderElection: {retryPeriod: -1s}", "leaderElection.retryPeriod: must be between"),
        ("leaderElection: {resourceLock: configmaps}", "leaderElection.resourceLock: "),
        ("leaderElection: {resourceName: a/b}", "leaderElection.resourceName: "),
        ("internalCertManagement: {webhookServiceName: ''}", "internalCertManagement.webhookServiceName: "),
        ("internalCertManagement: {webhookSecretName: A}", "internalCertManagement.webhookSecretName: "),
        ("tls: {minVersion: VersionTLS11}", "tls.minVersion"),
        ("tls: {cipherSuites: [ROT13]}", "tls.cipherSuites"),
        ("featureGates: {RestartJobs: true}", "featureGates.RestartJobs: unknown gate"),
        ("featureGates: {RestartJob: 2}", "featureGates.RestartJob: "),
        ("featureGates: {TLSOptions: false}", "featureGates.TLSOptions: "),
    ] {
        let error = format!("{:#}", settings("", yaml).unwrap_err());
        assert!(error.starts_with(expected), "{yaml}: {error}");
    }
}
