//! Self-issued certificates. Their objects have fixed names, so this has a control plane of its own.

use std::time::{Duration, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jobset_e2e::{
    Api, ControlPlane, Controller, JOBSETS, Kind, Manager, NAMESPACES, Object, PlaneOptions, SERVICES,
    ScratchDir, eventually, free_port,
};
use rustls::ALL_VERSIONS;
use serde_json::{Value, json};

use super::fixture::{
    Authority, MUTATE_PATH, MUTATING, VALIDATE_PATH, VALIDATING, connect, dry_run, plain, presents, serving,
    until_admission_works, webhook,
};

const SECRETS: Kind = Kind::namespaced("", "v1", "secrets");
const NAMESPACE: &str = "jobset-system";
const SERVICE: &str = "jobset-webhook-service";
const SECRET: &str = "jobset-webhook-server-cert";
const HOST: &str = "jobset-webhook-service.jobset-system.svc";
const CONFIGURATIONS: [(Kind, &str, &str); 2] = [
    (MUTATING, "jobset-mutating-webhook-configuration", MUTATE_PATH),
    (VALIDATING, "jobset-validating-webhook-configuration", VALIDATE_PATH),
];

fn decoded(object: &Value, pointer: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(object.text(pointer)).unwrap()).unwrap()
}

/// What the chart creates, but with one replica behind each configuration, so that every request needs both.
async fn install(api: &Api, ports: [u16; 2]) {
    api.create(NAMESPACES, &json!({"metadata": {"name": NAMESPACE}})).await;
    api.create(SECRETS, &json!({"metadata": {"name": SECRET}})).await;
    let on_loopback = json!({"type": "ExternalName", "externalName": "localhost"});
    api.create(SERVICES, &json!({"metadata": {"name": SERVICE}, "spec": on_loopback})).await;
    for ((kind, name, path), port) in CONFIGURATIONS.into_iter().zip(ports) {
        let client = |service| json!({"service": {"namespace": NAMESPACE, "name": service, "port": port, "path": path}});
        let hooks = [
            webhook("ours", NAMESPACE, "jobsets", client(SERVICE)),
            webhook("foreign", "unused", "jobsets", client("other")),
        ];
        api.create(kind, &json!({"metadata": {"name": name}, "webhooks": hooks})).await;
    }
}

async fn bundle(api: &Api, (kind, name, _): (Kind, &str, &str)) -> String {
    let configuration = api.get(kind, name).await;
    assert_eq!(configuration.text("/webhooks/1/clientConfig/caBundle"), "", "another Service's webhook");
    decoded(&configuration, "/webhooks/0/clientConfig/caBundle")
}

/// Checks admission, and new connections too, since the API server keeps its own open. Returns the
/// Secret's certificate if both replicas present it.
async fn check(api: &Api, ports: [u16; 2]) -> Option<String> {
    dry_run(api, JOBSETS, &plain("")).await.unwrap();
    let certificate = decoded(&api.get(SECRETS, SECRET).await, "/data/tls.crt");
    let mut is_shared = true;
    for (configuration, port) in CONFIGURATIONS.into_iter().zip(ports) {
        let stream = connect(port, HOST, &bundle(api, configuration).await, ALL_VERSIONS).await.unwrap();
        is_shared &= presents(&stream, &certificate);
    }
    is_shared.then_some(certificate)
}

#[tokio::test]
async fn replicas_share_a_certificate_and_change_its_ca_with_no_failed_request() {
    let plane = ControlPlane::start(PlaneOptions { manager: Manager::Off, ..PlaneOptions::default() }).await;
    let (api, ports, unused) = (plane.api(NAMESPACE).await, [free_port(), free_port()], ScratchDir::create());
    install(&api, ports).await;
    let replicas = ports.map(|port| Controller::new(&plane, Some(NAMESPACE), serving(port, &unused, "")));
    let start = async || {
        replicas.iter().for_each(Controller::start);
        futures::future::join_all(replicas.iter().map(Controller::ready)).await;
        until_admission_works(&api).await;
    };
    start().await;
    assert!(check(&api, ports).await.is_some(), "two replicas that start together agree at once");

    let (kind, name, _) = CONFIGURATIONS[0];
    let expected = bundle(&api, CONFIGURATIONS[0]).await;
    api.patch(kind, name, json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])).await;
    eventually("the caBundle", async || (bundle(&api, CONFIGURATIONS[0]).await == expected).then_some(()))
        .await;

    // A CA with an hour left, whose key we do not have.
    replicas.iter().for_each(Controller::kill);
    let old = Authority::new(|params| {
        params.not_after =
            rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap() + Duration::from_hours(1);
    });
    let (certificate, key) = old.issue(HOST);
    let content = json!({"ca.crt": old.pem(), "ca.key": "", "tls.crt": certificate, "tls.key": key});
    api.patch(SECRETS, SECRET, json!({"stringData": content})).await;
    start().await;
    let renewed =
        eventually("a new certificate", async || check(&api, ports).await.filter(|now| *now != certificate))
            .await;
    assert_eq!(check(&api, ports).await, Some(renewed));
    let trusted = bundle(&api, CONFIGURATIONS[1]).await;
    assert!(trusted.ends_with(&old.pem()) && trusted.matches("BEGIN CERTIFICATE").count() == 2, "{trusted}");
    assert!(connect(ports[0], HOST, &old.pem(), ALL_VERSIONS).await.is_err(), "the old CA no longer signs");
}
