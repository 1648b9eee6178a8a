//! `logs`, through the real API server to a stand-in for the kubelet's log endpoint.

use std::sync::Arc;

use jobset_e2e::{Bed, Fate, NODES, Node, Object, Setup};
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::{Plugin, until_printed};
use crate::story::{FIRST, assert_mentions, replicated_job, submit, until_failure};

/// A bed whose one node answers each request for a log with the request's own path and query, and
/// a hostile line. A followed log stays open until the sender is dropped.
async fn bed_with_logs(node: &str) -> (Bed, watch::Sender<()>) {
    let bed = Bed::with(Setup { nodes: vec![Node::new(node, &[])], ..Setup::default() }).await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let status = json!({
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": listener.local_addr().unwrap().port()}},
    });
    bed.api.patch(NODES, &format!("{node}/status"), json!({"status": status})).await;

    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube's client uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = rustls::ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let tls = tokio_rustls::TlsAcceptor::from(Arc::new(
        config.with_single_cert(vec![identity.cert.der().clone()], key).unwrap(),
    ));
    let (open, closed) = watch::channel(());
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let (tls, mut closed) = (tls.clone(), closed.clone());
            tokio::spawn(async move {
                let mut stream = BufReader::new(tls.accept(socket).await?);
                let mut head = String::new();
                while stream.read_line(&mut head).await? > 2 {}
                let asked = head.split(' ').nth(1).unwrap_or_default();
                let answer = format!(
                    "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{asked}\n\x1b[31mred\x1b[0m\x07\r\n"
                );
                stream.write_all(answer.as_bytes()).await?;
                stream.flush().await?;
                if asked.contains("follow=true") && !asked.contains("previous=true") {
                    closed.changed().await.ok();
                }
                stream.write_all(b"last \xff words").await?;
                stream.shutdown().await
            });
        }
    });
    (bed, open)
}

#[tokio::test]
async fn logs_come_in_order_of_index_and_failed_picks_the_run_that_failed() {
    let (bed, _open) = bed_with_logs("logs-once").await;
    submit(&bed, [replicated_job("w", 2).job("backoffLimit: 9").pod("restartPolicy: OnFailure")], "{}").await;
    let sound = bed.running("js-w-0", FIRST).await;
    let plugin = Plugin::new(&bed);
    assert_mentions(&plugin.run("logs js --failed").await.stderr, &["No pod of js has a failed container"]);
    let crashed = bed.end("js-w-1", FIRST, Fate::exit(3)).await;

    let log = |pod: &str, run: &str, query: &str| {
        let path = format!("/containerLogs/{}/{pod}/main{query}", bed.api.namespace);
        [&path, "red\\u{7}", "last \u{fffd} words"].map(|line| format!("[{pod}/main{run}] {line}\n")).concat()
    };
    for (line, expected) in [
        ("logs js", log(sound.name(), "", "") + &log(crashed.name(), "", "")),
        ("logs js --job w/0 --tail 5", log(sound.name(), "", "?tailLines=5")),
        ("logs js --failed", log(crashed.name(), " previous", "?previous=true")),
    ] {
        assert_eq!(plugin.run(line).await.success(), expected, "{line}");
    }
    assert_eq!(plugin.run("logs js --job w/2").await.code, Some(2));
}

#[tokio::test]
async fn following_goes_on_through_a_restart_and_ends_with_the_set() {
    let (bed, open) = bed_with_logs("logs-followed").await;
    submit(&bed, [replicated_job("w", 1)], "failurePolicy: {maxRestarts: 1}").await;
    let plugin = Plugin::new(&bed);
    let mut follower = plugin.spawn("logs js -f", "log");
    for (attempt, fate) in [(FIRST, Fate::exit_saying(3, "disk full")), ((1, 0), Fate::succeed())] {
        let pod = bed.running("js-w-0", attempt).await;
        until_printed(&bed, &follower, &format!("[{}/main] red", pod.name())).await;
        bed.nodes.set(&pod, fate).await;
    }
    until_failure(&bed, 1).await;
    bed.until_phase("js", "Completed").await;
    drop(open);
    assert_eq!(follower.exited().await.code(), Some(0), "{}", follower.log());
    assert_eq!(follower.log().matches("words").count(), 2, "each log once, to its end: {}", follower.log());
    assert_mentions(&plugin.run("logs js --failed").await.stderr, &["js-w-0", "exited with 3", "disk full"]);
}

#[tokio::test]
async fn failed_reads_the_pods_that_were_kept_from_earlier_attempts() {
    let (bed, _open) = bed_with_logs("logs-kept").await;
    submit(&bed, [replicated_job("w", 2)], "{failedPodsHistoryLimit: 1, failurePolicy: {maxRestarts: 1}}")
        .await;
    bed.running("js-w-0", FIRST).await;
    let crashed = bed.end("js-w-1", FIRST, Fate::exit(3)).await;
    bed.running("js-w-1", (1, 0)).await;

    let plugin = Plugin::new(&bed);
    for (line, lines) in
        [("--failed", 3), ("--failed --job w/1", 3), ("--failed --job w/0", 0), ("--job w/1", 0)]
    {
        let printed = plugin.run(&format!("logs js {line}")).await.success();
        assert_eq!(
            printed.matches(&format!("[{}/main]", crashed.name())).count(),
            lines,
            "{line}: {printed}"
        );
    }
}
