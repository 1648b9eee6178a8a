//! The TLS server, spoken to directly.

use jobset_e2e::{JOBSETS, PATIENCE, Setup};
use rustls::ALL_VERSIONS;
use rustls::version::{TLS12, TLS13};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::fixture::{Hooked, LOOPBACK, VALIDATE_PATH, connect, dry_run, plain, presents};

/// Sends the start of a request and no more.
async fn send(bed: &Hooked, header: &str, body: &[u8]) -> impl AsyncRead + Unpin + use<> {
    let mut stream = connect(bed.port, LOOPBACK, &bed.authority.pem(), ALL_VERSIONS).await.unwrap();
    let head =
        format!("POST {VALIDATE_PATH} HTTP/1.1\r\nhost: test\r\nconnection: close\r\n{header}\r\n\r\n");
    // The server may answer, and close, before it has read everything.
    _ = stream.write_all(&[head.as_bytes(), body].concat()).await;
    _ = stream.flush().await;
    stream
}

/// All that the server sends until it closes the connection.
async fn answer(mut stream: impl AsyncRead + Unpin) -> String {
    let mut bytes = vec![];
    _ = timeout(PATIENCE, stream.read_to_end(&mut bytes))
        .await
        .expect("the server keeps the connection open");
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn slow_and_oversized_requests_do_not_stop_admission() {
    let bed = Hooked::new().await;
    let chunk = [b"600001\r\n".as_slice(), &vec![b' '; 0x60_0001]].concat();
    for (header, body, status) in [
        ("content-length: 7000000", &b""[..], "413"),
        ("transfer-encoding: chunked", &chunk, "413"),
        ("content-length: 2", b"{}", "400"),
        ("content-length: 2000", &[b'['; 2000], "400"),
    ] {
        let answer = answer(send(&bed, header, body).await).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{header}: {answer}");
    }

    // Only the cap on connections can end this one within the test's patience.
    let oldest = connect(bed.port, LOOPBACK, &bed.authority.pem(), ALL_VERSIONS).await.unwrap();
    let mut silent = vec![];
    for _ in 0..520 {
        silent.push(TcpStream::connect((LOOPBACK, bed.port)).await.unwrap());
    }
    let stalled = send(&bed, "content-length: 100", b"{").await;
    dry_run(&bed.api, JOBSETS, &plain("")).await.unwrap();
    assert_eq!(timeout(PATIENCE / 2, answer(oldest)).await.unwrap(), "");
    assert!(answer(stalled).await.starts_with("HTTP/1.1 408"));
    assert_eq!(answer(silent.pop().unwrap()).await, "", "a handshake that never starts is given up");
}

#[tokio::test]
async fn the_files_are_reloaded_and_half_a_change_is_not_served() {
    let bed = Hooked::with(Setup::default(), "tls: {minVersion: VersionTLS13}").await;
    let bundle = bed.authority.pem();
    assert!(connect(bed.port, LOOPBACK, &bundle, &[&TLS12]).await.is_err());

    let (certificate, key) = bed.authority.issue(LOOPBACK);
    let is_new =
        async || presents(&connect(bed.port, LOOPBACK, &bundle, &[&TLS13]).await.unwrap(), &certificate);
    bed.cert_dir.write("tls.crt", &certificate);
    bed.until("a complaint", async || bed.controller.log().contains("are no pair").then_some(())).await;
    assert!(!is_new().await);
    bed.cert_dir.write("tls.key", key);
    bed.until("the new certificate", async || is_new().await.then_some(())).await;
    dry_run(&bed.api, JOBSETS, &plain("")).await.unwrap();
}
