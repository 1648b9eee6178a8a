//! The agent behind a proxy that goes silent, as a load balancer does when it forgets a connection.

use jobset_e2e::{ADMIN_USER, Bed, JOBSETS, PODS, ScratchDir, Setup};
use serde_json::{Value, json};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
};

use super::{
    agent_process::{Launch, RESTART_CODE},
    example,
};

/// Passes bytes on. When `silence` changes, the connections open at that moment stay open and pass nothing.
async fn relay(listener: TcpListener, server: String, mut silence: watch::Receiver<()>) {
    loop {
        let (mut client, _) = listener.accept().await.unwrap();
        let mut server = TcpStream::connect(&server).await.unwrap();
        silence.mark_unchanged();
        let mut silence = silence.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                _ = silence.changed() => std::future::pending().await,
                _ = tokio::io::copy_bidirectional(&mut client, &mut server) => {}
            }
        });
    }
}

// Without a keepalive the agent would wait for 295 s, which is longer than a test does.
#[tokio::test]
async fn a_silent_connection_does_not_hide_a_restart() {
    let bed = Bed::with(Setup { start_controller: false, ..Setup::default() }).await;
    bed.api.create(JOBSETS, &example("in-place")).await;
    let spec = json!({"containers": [{"name": "main", "image": "busybox"}]});
    bed.api.create(PODS, &json!({"metadata": {"name": "pod"}, "spec": spec})).await;
    let publish = async |status| bed.api.patch(JOBSETS, "in-place/status", json!({"status": status})).await;

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (go_silent, silence) = watch::channel(());
    tokio::spawn(relay(listener, bed.plane.url().replace("https://", ""), silence));
    let mut kubeconfig: Value =
        bed.plane.kubeconfig_text(&url, &bed.plane.token(ADMIN_USER)).parse().unwrap();
    kubeconfig["contexts"][0]["context"]["namespace"] = bed.api.namespace.as_str().into();
    let dir = ScratchDir::create();
    let through_proxy = format!("KUBECONFIG={}", dir.write("kubeconfig", kubeconfig.to_string()).display());
    let env = [through_proxy.as_str(), "IN_PLACE_RESTART_KEEPALIVE_SECONDS=3"];
    let mut agent = Launch { env: &env, ..Launch::sidecar("in-place", "pod") }.start(&bed);
    agent.until_logged("at attempt 0").await;
    publish(json!({"currentInPlaceRestartAttempt": 0})).await;
    agent.until_barrier_is_down().await;

    go_silent.send_replace(());
    publish(json!({"previousInPlaceRestartAttempt": 0})).await;
    assert_eq!(agent.exit_code().await, RESTART_CODE);
}
