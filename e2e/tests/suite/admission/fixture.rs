//! A bed whose controller serves the webhooks, and a bare TLS client.

use std::ops::Deref;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use jobset_e2e::{
    Api, Bed, ControllerOptions, JOBSETS, Kind, Output, ScratchDir, Setup, eventually, free_port, yaml,
};
use kube::core::Status;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

pub(crate) const MUTATING: Kind =
    Kind::global("admissionregistration.k8s.io", "v1", "mutatingwebhookconfigurations");
pub(crate) const VALIDATING: Kind =
    Kind::global("admissionregistration.k8s.io", "v1", "validatingwebhookconfigurations");
pub(crate) const MUTATE_PATH: &str = "/mutate-jobset-x-k8s-io-v1alpha2-jobset";
pub(crate) const VALIDATE_PATH: &str = "/validate-jobset-x-k8s-io-v1alpha2-jobset";
pub(crate) const LOOPBACK: &str = "127.0.0.1";

/// A bed whose JobSets go through its controller's webhooks.
pub(crate) struct Hooked {
    bed: Bed,
    pub port: u16,
    pub authority: Authority,
    pub cert_dir: ScratchDir,
}

impl Deref for Hooked {
    type Target = Bed;

    fn deref(&self) -> &Bed {
        &self.bed
    }
}

impl Hooked {
    pub(crate) async fn new() -> Self {
        Self::with(Setup::default(), "").await
    }

    /// `config` is added to the controller's configuration file.
    pub(crate) async fn with(mut setup: Setup, config: &str) -> Self {
        let (port, authority, cert_dir) = (free_port(), Authority::new(|_| {}), ScratchDir::create());
        let (certificate, key) = authority.issue(LOOPBACK);
        cert_dir.write("tls.crt", certificate);
        cert_dir.write("tls.key", key);
        let files = format!("internalCertManagement: {{enable: false}}\n{config}");
        let ControllerOptions { args, config, .. } = serving(port, &cert_dir, &files);
        setup.controller.args.extend(args);
        setup.controller.config = config;
        let hooked = Self { bed: Bed::with(setup).await, port, authority, cert_dir };
        hooked.controller.ready().await;
        hooked.register(MUTATING, "jobsets", MUTATE_PATH).await;
        hooked.register(VALIDATING, "jobsets", VALIDATE_PATH).await;
        until_admission_works(&hooked.api).await;
        hooked
    }

    /// Sends this namespace's `jobsets` or `pods` to a path. The API server takes a moment to notice.
    pub(crate) async fn register(&self, kind: Kind, resource: &str, path: &str) {
        let url = format!("https://{LOOPBACK}:{}{path}", self.port);
        let client = json!({"url": url, "caBundle": BASE64_STANDARD.encode(self.authority.pem())});
        let hook = webhook("hook", &self.api.namespace, resource, client);
        let name = format!("{}-{resource}", self.api.namespace);
        self.api.create(kind, &json!({"metadata": {"name": name}, "webhooks": [hook]})).await;
    }

    /// `kubectl apply` with further flags.
    pub(crate) async fn apply(&self, set: &Value, flags: &[&str]) -> Output {
        self.kubectl.try_run(&[&["apply", "--filename=-"], flags].concat(), &set.to_string()).await
    }
}

/// The options of a controller that serves webhooks on a loopback port.
pub(crate) fn serving(port: u16, cert_dir: &ScratchDir, config: &str) -> ControllerOptions {
    let webhook = json!({"host": LOOPBACK, "port": port, "certDir": cert_dir.join("")});
    let config = Some(format!("webhook: {webhook}\n{config}"));
    ControllerOptions { args: vec!["--webhooks=true".into()], config, ..ControllerOptions::default() }
}

pub(crate) fn webhook(name: &str, namespace: &str, resource: &str, client: Value) -> Value {
    let operations = if resource == "pods" { &["CREATE"][..] } else { &["CREATE", "UPDATE"] };
    json!({
        "name": format!("{name}.example.com"),
        "clientConfig": client,
        "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
    })
}

/// A set named `js` with one replicated Job, `w`, and no defaults. `spec` is merged into its spec.
pub(crate) fn plain(spec: &str) -> Value {
    let mut set = yaml(
        "{apiVersion: jobset.x-k8s.io/v1alpha2, kind: JobSet, metadata: {name: js}, spec: {replicatedJobs: [
           {name: w, template: {spec: {template: {spec: {containers: [{name: main, image: busybox}]}}}}}]}}",
    );
    json_patch::merge(&mut set["spec"], &yaml(&format!("{{{spec}}}")));
    set
}

/// The Job spec of a set's first replicated Job.
pub(crate) fn job(set: &mut Value) -> &mut Value {
    &mut set["spec"]["replicatedJobs"][0]["template"]["spec"]
}

/// The first container of a set's first replicated Job.
pub(crate) fn container(set: &mut Value) -> &mut Value {
    &mut job(set)["template"]["spec"]["containers"][0]
}

/// A create that stores nothing.
pub(crate) async fn dry_run(api: &Api, kind: Kind, object: &Value) -> kube::Result<Value> {
    api.send(Method::POST, &format!("{}?dryRun=All", api.path(kind)), "application/json", object).await
}

pub(crate) async fn until_admission_works(api: &Api) {
    // A dry run, too, fails on a name that is taken.
    let mut unused = plain("");
    unused["metadata"]["name"] = "unused".into();
    eventually("both webhooks to answer", async || {
        let defaulted = dry_run(api, JOBSETS, &unused).await.ok()?["spec"]["network"].is_object();
        let refused = dry_run(api, JOBSETS, &plain("managedBy: nobody")).await.err()?;
        (defaulted && refused.to_string().contains("spec.managedBy")).then_some(())
    })
    .await;
}

/// The `Status` of a request that must have been refused.
#[track_caller]
pub(crate) fn refusal(outcome: kube::Result<Value>) -> Status {
    match outcome {
        Err(kube::Error::Api(status)) => *status,
        other => panic!("not refused: {other:?}"),
    }
}

/// The fields that a refusal names, sorted.
pub(crate) fn fields(status: &Status) -> Vec<&str> {
    let mut fields: Vec<_> =
        status.details.iter().flat_map(|details| &details.causes).map(|cause| &*cause.field).collect();
    fields.sort_unstable();
    fields
}

/// A CA of the test's own.
pub(crate) struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub(crate) fn new(adjust: impl FnOnce(&mut CertificateParams)) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "test-ca");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        adjust(&mut params);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub(crate) fn pem(&self) -> String {
        self.0.pem()
    }

    /// A serving certificate and its key.
    pub(crate) fn issue(&self, host: &str) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap();
        (certificate.pem(), key.serialize_pem())
    }
}

/// A new connection to a loopback port, whose certificate must be for `host` and from a CA in `bundle`.
pub(crate) async fn connect(
    port: u16,
    host: &str,
    bundle: &str,
    versions: &[&'static SupportedProtocolVersion],
) -> std::io::Result<TlsStream<TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).map(Result::unwrap));
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube's client uses")]
    let provider = rustls::crypto::ring::default_provider();
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_protocol_versions(versions)
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let stream = TcpStream::connect((LOOPBACK, port)).await?;
    TlsConnector::from(Arc::new(config)).connect(ServerName::try_from(host.to_owned()).unwrap(), stream).await
}

/// Whether a new connection is offered exactly this certificate.
pub(crate) fn presents(stream: &TlsStream<TcpStream>, pem: &str) -> bool {
    stream.get_ref().1.peer_certificates().unwrap()[0]
        == CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()
}
