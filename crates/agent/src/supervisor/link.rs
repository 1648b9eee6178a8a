//! The connection to the leading controller, made again whenever it breaks.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, bail};
use base64::{Engine, prelude::BASE64_STANDARD};
use jobset_protocol::{
    Decoder, LONGEST_HEARTBEAT, Order, Refusal, Report, SERVER_NAME, Step, ToAgent, ToController, VERSION,
    encode, pod,
};
use rustls::{ClientConfig, RootCertStore};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    select,
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::log;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);
/// Thousands of agents queue for a new leader.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// A leader whose node has died sends no reset, so the kernel asks after it this often.
const KEEPALIVE: Duration = Duration::from_secs(10);
/// The Service may lead to a replica that does not lead and so refuses, which makes retries routine.
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A change of leader takes less, and is not worth a line in every pod's log.
const QUIET_TIME: Duration = Duration::from_secs(20);
/// Well within the controller's limit on messages.
const SHORTEST_HEARTBEAT: Duration = Duration::from_millis(500);

pub(super) struct Link {
    address: String,
    connector: TlsConnector,
    token: PathBuf,
}

type Orders = watch::Sender<Option<Order>>;

impl Link {
    pub(super) fn new(address: String, certificate: &str, token: PathBuf) -> Result<Self> {
        let unusable = || format!("{} is not a certificate", pod::CERTIFICATE);
        let mut roots = RootCertStore::empty();
        roots
            .add(BASE64_STANDARD.decode(certificate).with_context(unusable)?.into())
            .with_context(unusable)?;
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but the controller uses it too")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self { address, connector: Arc::new(config).into(), token })
    }

    /// Returns once `reports` has closed, and the last has been sent if there is a connection.
    pub(super) async fn run(self, mut reports: watch::Receiver<Report>, orders: Orders) {
        let (mut pause, mut served_at, mut has_complained) = (SHORTEST_PAUSE, Instant::now(), false);
        loop {
            let mut was_served = false;
            let Err(error) = self.converse(&mut reports, &orders, &mut was_served).await else { return };
            if was_served {
                (pause, served_at, has_complained) = (SHORTEST_PAUSE, Instant::now(), false);
            }
            if error.downcast_ref() == Some(&Refusal::PodDeleted) {
                orders.send_modify(|order| order.iter_mut().for_each(|order| order.step = Step::Stop));
            }
            if !has_complained && served_at.elapsed() > QUIET_TIME {
                log(format_args!("cannot reach the controller at {}: {error:#}; trying on", self.address));
                has_complained = true;
            }
            if reports.has_changed().is_err() {
                return;
            }
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    async fn connect(&self) -> Result<TlsStream<TcpStream>> {
        let tcp =
            timeout(CONNECT_TIMEOUT, TcpStream::connect(&self.address)).await.context("no answer")??;
        tcp.set_nodelay(true)?;
        let socket = SockRef::from(&tcp);
        socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE / 5))?;
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(KEEPALIVE + KEEPALIVE / 2))?;
        let handshake = self.connector.connect(SERVER_NAME.try_into()?, tcp);
        Ok(timeout(HANDSHAKE_TIMEOUT, handshake).await.context("no TLS handshake")??)
    }

    async fn converse(
        &self,
        reports: &mut watch::Receiver<Report>,
        orders: &Orders,
        was_served: &mut bool,
    ) -> Result<()> {
        let mut stream = self.connect().await?;
        // The kubelet renews the token, so it is read for each connection.
        let token = std::fs::read_to_string(&self.token).context("cannot read the token")?.trim().to_owned();
        let mut unsent = encode(&ToController::Hello { version: VERSION, token });
        unsent.extend(encode(&ToController::Report(reports.borrow_and_update().clone())));
        let (mut decoder, mut buffer, mut sent_at) = (Decoder::default(), [0; 1024], Instant::now());
        loop {
            if !unsent.is_empty() {
                stream.write_all(&std::mem::take(&mut unsent)).await?;
                stream.flush().await?;
                sent_at = Instant::now();
            }
            let millis = orders.borrow().as_ref().map(|order| order.settings.heartbeat_millis);
            let heartbeat = millis.map_or(LONGEST_HEARTBEAT, |millis| Duration::from_millis(millis.into()));
            select! {
                biased;
                changed = reports.changed() => match changed {
                    Ok(()) => unsent = encode(&ToController::Report(reports.borrow_and_update().clone())),
                    Err(_) => break,
                },
                length = stream.read(&mut buffer) => match length? {
                    0 => bail!("the connection was closed"),
                    length => decoder.push(&buffer[..length]),
                },
                () = sleep_until(sent_at + heartbeat.clamp(SHORTEST_HEARTBEAT, LONGEST_HEARTBEAT)) => {
                    unsent = encode(&ToController::Heartbeat);
                }
            }
            while let Some(message) = decoder.take()? {
                match message {
                    ToAgent::Order(order) => drop(orders.send_replace(Some(order))),
                    ToAgent::Refused(refusal) => return Err(refusal.into()),
                }
                *was_served = true;
            }
        }
        close(stream).await;
        Ok(())
    }
}

/// Waits for the controller to close too. Leaving with an order unread would reset the connection, and the
/// last report could be lost.
async fn close(mut stream: TlsStream<TcpStream>) {
    if stream.shutdown().await.is_ok() {
        let _ = tokio::io::copy(&mut stream, &mut tokio::io::sink()).await;
    }
}
