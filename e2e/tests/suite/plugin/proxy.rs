//! Reaching the cluster from behind a proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use jobset_e2e::{Output, yaml};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};

use super::Plugin;
use crate::story::{assert_mentions, replicated_job, start};

/// The URL of a proxy that joins every caller to `server`, and whether it has been called.
async fn tunnel(server: String) -> (String, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, used) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<AtomicBool>::default());
    let called = used.clone();
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            called.store(true, Ordering::SeqCst);
            let mut far = TcpStream::connect(&server).await.unwrap();
            tokio::spawn(async move {
                let mut near = BufReader::new(socket);
                while near.read_line(&mut String::new()).await? > 2 {}
                near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
                copy_bidirectional(&mut near, &mut far).await
            });
        }
    });
    (url, used)
}

#[tokio::test]
async fn a_local_cluster_is_reached_through_the_kubeconfigs_proxy_and_not_the_environments() {
    let bed = start([replicated_job("w", 1)], "{}").await;
    let (proxy, used) = tunnel(bed.plane.url().replace("https://", "")).await;
    let mut plugin = Plugin::new(&bed);
    let direct =
        Output::of(plugin.kubectl().env("HTTPS_PROXY", &proxy).args(plugin.args("status js")), "").await;
    assert_mentions(&direct.success(), &["0/1 finished"]);
    assert!(!used.load(Ordering::SeqCst));

    let mut kubeconfig = yaml(&std::fs::read_to_string(bed.plane.kubeconfig()).unwrap());
    kubeconfig["clusters"][0]["cluster"]["proxy-url"] = proxy.into();
    plugin.flags[0] =
        format!("--kubeconfig={}", plugin.dir.write("kubeconfig", kubeconfig.to_string()).display());
    assert_mentions(&plugin.run("status js").await.success(), &["0/1 finished"]);
    assert!(used.load(Ordering::SeqCst));
}
