//! Kubeconfigs that kubectl takes. Each case is put to kubectl too, which also checks the stand-in servers.

use std::convert::Infallible;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use jobset_e2e::{
    Bed, Controller, ControllerOptions, Output, ScratchDir, Setup, binary, repo_path, tls_acceptor, tool,
    yaml,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::binary::{flags, set};

#[derive(Clone, Copy, Debug)]
enum Program {
    Kubectl,
    Plugin,
    Controller,
}

const ALL: [Program; 3] = [Program::Kubectl, Program::Plugin, Program::Controller];

impl Program {
    /// Has the program use the cluster, and returns what it printed if it gave up.
    async fn reach(self, bed: &Bed, kubeconfig: &Value, env: &[(&str, &str)]) -> Result<(), String> {
        let (program, verb) = match self {
            Self::Kubectl => (tool("kubectl"), ["get", "jobsets"].as_slice()),
            Self::Plugin => (binary("kubectl-jobset"), ["list"].as_slice()),
            Self::Controller => return start_a_set(bed, kubeconfig, env).await,
        };
        let dir = ScratchDir::create();
        let mut command = Command::new(program);
        command.env_clear().envs(env.iter().copied()).env("HOME", dir.join(""));
        command.env("KUBECONFIG", dir.write("kubeconfig", kubeconfig.to_string()));
        let output = Output::of(command.args(verb).args(["-n", &bed.api.namespace]), "").await;
        if output.code == Some(0) { Ok(()) } else { Err(output.stderr) }
    }
}

async fn start_a_set(bed: &Bed, kubeconfig: &Value, env: &[(&str, &str)]) -> Result<(), String> {
    let options = ControllerOptions {
        kubeconfig: Some(kubeconfig.to_string()),
        env: env.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        ..flags(&[])
    };
    let controller = Controller::new(&bed.plane, Some(&bed.api.namespace), options);
    controller.start();
    let name = format!("set-{}", bed.api.list(jobset_e2e::JOBSETS).await.len());
    bed.create(&set(&name, 1)).await;
    bed.until("a Job, or the controller's end", async || {
        let started = !bed.attempts(&format!("{name}-w-0")).await.is_empty();
        if started { Some(Ok(())) } else { controller.has_ended().then(|| Err(controller.log())) }
    })
    .await
}

async fn idle_bed() -> (Bed, Value) {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    let kubeconfig = yaml(&std::fs::read_to_string(bed.plane.kubeconfig()).unwrap());
    (bed, kubeconfig)
}

/// An HTTP and SOCKS5 proxy for `me:p@ss` that joins every caller to the API server. Returns its address and
/// its count of calls.
async fn proxy(bed: &Bed) -> (String, Arc<Mutex<usize>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, calls) = (listener.local_addr().unwrap().to_string(), Arc::new(Mutex::new(0)));
    let (server, counted) = (bed.plane.url().replace("https://", ""), calls.clone());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            *counted.lock() += 1;
            let mut far = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move {
                let mut near = BufReader::new(socket);
                let is_socks = near.fill_buf().await?.first() == Some(&5);
                if is_socks { greet_socks(&mut near).await } else { greet_http(&mut near).await }?;
                copy_bidirectional(&mut near, &mut far).await
            });
        }
    });
    (address, calls)
}

async fn greet_http(near: &mut BufReader<TcpStream>) -> std::io::Result<()> {
    let mut head = String::new();
    while near.read_line(&mut head).await? > 2 {}
    assert!(head.contains(&BASE64_STANDARD.encode("me:p@ss")), "{head}");
    near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await
}

/// The method, the password and the destination. Each is sent whole, and waits for its answer.
async fn greet_socks(near: &mut BufReader<TcpStream>) -> std::io::Result<()> {
    let steps: [(&[u8], &[u8]); 3] =
        [(b"\x02", &[5, 2]), (b"\x02me\x04p@ss", &[1, 0]), (b"", &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])];
    for (ending, answer) in steps {
        let mut message = Vec::with_capacity(512);
        near.read_buf(&mut message).await?;
        assert!(message.ends_with(ending), "{message:?}");
        near.write_all(answer).await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_proxy_is_chosen_as_by_kubectl() {
    let (bed, local) = idle_bed().await;
    let with = |fields: Value| {
        let mut kubeconfig = local.clone();
        json_patch::merge(&mut kubeconfig["clusters"][0]["cluster"], &fields);
        kubeconfig
    };
    // Only the proxy knows where this is.
    let remote = with(json!({"server": "https://cluster.test", "tls-server-name": "localhost"}));
    for program in ALL {
        let (address, calls) = proxy(&bed).await;
        let [http, socks] = ["http", "socks5"].map(|scheme| format!("{scheme}://me:p%40ss@{address}"));
        for (case, kubeconfig, no_proxy, is_used) in [
            ("a local cluster", &local, "other.test,", false),
            ("a remote cluster", &remote, "other.test,", true),
            ("an http proxy-url", &with(json!({"proxy-url": http})), "*", true),
            ("a socks5 proxy-url", &with(json!({"proxy-url": socks})), "*", true),
        ] {
            let before = *calls.lock();
            let outcome =
                program.reach(&bed, kubeconfig, &[("HTTPS_PROXY", &http), ("NO_PROXY", no_proxy)]).await;
            assert_eq!((outcome, *calls.lock() > before), (Ok(()), is_used), "{program:?} with {case}");
        }
    }
}

/// The URL of an OIDC provider that gives `token` for the refresh token `first`, once.
async fn provider(bed: &Bed, token: &str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let discovery = json!({"issuer": url, "token_endpoint": format!("{url}/token")});
    let grant = json!({"id_token": token, "access_token": "unused", "refresh_token": "second"});
    let state = Arc::new((discovery, Mutex::new(Some(grant))));
    let answer = move |request: Request<Incoming>| {
        let state = state.clone();
        async move {
            let body = if request.uri().path() == "/token" {
                let form = request.into_body().collect().await.unwrap().to_bytes();
                state.1.lock().take_if(|_| String::from_utf8_lossy(&form).contains("refresh_token=first"))
            } else {
                Some(state.0.clone())
            };
            let response = Response::builder().status(if body.is_some() { 200 } else { 400 });
            let body = Bytes::from(body.unwrap_or(json!({"error": "invalid_grant"})).to_string());
            Ok::<_, Infallible>(
                response.header("content-type", "application/json").body(Full::new(body)).unwrap(),
            )
        }
    };
    let acceptor = tls_acceptor(&bed.plane);
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            if let Ok(stream) = acceptor.accept(socket).await {
                let service = service_fn(answer.clone());
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
            }
        }
    });
    url
}

#[tokio::test]
async fn an_expired_oidc_token_is_renewed_once_or_the_reason_is_given() {
    let (bed, mut kubeconfig) = idle_bed().await;
    // A service account's token is a JWT that the API server takes with no further setup.
    let namespace = &bed.api.namespace;
    let account = format!("--serviceaccount={namespace}:user");
    bed.kubectl.run(&["create", "serviceaccount", "user"]).await;
    bed.kubectl
        .run(&["create", "clusterrolebinding", namespace, "--clusterrole=cluster-admin", &account])
        .await;
    let token = bed.kubectl.run(&["create", "token", "user"]).await;
    let expired = format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#));
    let authority = bed.plane.serving_certificate().0;
    let env = [("SSL_CERT_FILE", authority.to_str().unwrap())];
    for program in ALL {
        let config = json!({
            "idp-issuer-url": provider(&bed, token.trim()).await,
            "client-id": "public", "id-token": expired, "refresh-token": "first",
        });
        kubeconfig["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": config}});
        assert_eq!(program.reach(&bed, &kubeconfig, &env).await, Ok(()), "{program:?}");
        let spent = program.reach(&bed, &kubeconfig, &env).await.unwrap_err();
        let expected = if matches!(program, Program::Kubectl) { "invalid_grant" } else { "cannot renew" };
        assert!(spent.contains(expected), "{program:?}: {spent}");
    }
}

#[tokio::test]
async fn a_client_certificate_that_cannot_be_used_is_named() {
    let (bed, mut kubeconfig) = idle_bed().await;
    let key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    let version_1 = std::fs::read_to_string(repo_path("e2e/tests/suite/x509-v1.crt")).unwrap();
    let of_another_key = rcgen::generate_simple_self_signed(["me".into()]).unwrap().cert.pem();
    for (certificate, expected) in
        [(version_1, "X.509 v1"), (of_another_key, "must belong to the certificate")]
    {
        kubeconfig["users"][0]["user"] = json!({
            "client-certificate-data": BASE64_STANDARD.encode(certificate),
            "client-key-data": BASE64_STANDARD.encode(&key),
        });
        for program in [Program::Plugin, Program::Controller] {
            let error = program.reach(&bed, &kubeconfig, &[]).await.unwrap_err();
            assert!(error.contains(expected), "{program:?}: {error}");
        }
    }
}
