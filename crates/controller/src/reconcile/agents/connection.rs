//! One agent's connection, from the handshake to its end.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use jobset_engine::AgentRef;
use jobset_protocol::{Decoder, LONGEST_HEARTBEAT, Refusal, Report, ToAgent, ToController, VERSION, encode};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt},
    net::TcpStream,
    select,
    time::{Instant, sleep, timeout},
};
use tokio_rustls::server::TlsStream;

use super::{
    Shared,
    limits::{Pace, Place},
    orders::Inbox,
    token,
};

/// For the handshake and the first two messages, and for each write.
const PATIENCE: Duration = Duration::from_secs(10);
/// A peer that is refused, or leaves sooner than this, holds a stranger's place for this long. That bounds
/// the reviews that one address can cause.
const PENALTY: Duration = Duration::from_secs(1);

struct Connection {
    stream: TlsStream<TcpStream>,
    decoder: Decoder,
    /// How many bytes have been read since this was last taken.
    bytes_read: usize,
}

pub(super) async fn serve(shared: &Shared, tcp: TcpStream, place: Place) -> Result<()> {
    // On the heap, so that the memory is given back for the long rest of the connection.
    let (mut connection, agent, mut inbox) = match Box::pin(open(shared, tcp)).await {
        Ok(opened) => opened,
        Err(error) => {
            sleep(PENALTY).await;
            return Err(error);
        }
    };
    let Place(strangers, address) = &place;
    let (strangers, address) = (strangers.clone(), *address);
    drop(place);
    let opened = Instant::now();
    let outcome = connection.converse(shared, &agent, &mut inbox).await;
    // All connections are served by this thread, so no other can take the pod between these steps.
    if inbox.has_changed().is_ok() {
        shared.driver.orders.close(&agent.pod);
        shared.driver.tell(|engine, now| engine.agent_disconnected(&agent, now));
    }
    drop(connection);
    if opened.elapsed() < PENALTY {
        let _place = strangers.admit(address);
        sleep(PENALTY).await;
    }
    outcome
}

async fn open(shared: &Shared, tcp: TcpStream) -> Result<(Connection, AgentRef, Inbox)> {
    tcp.set_nodelay(true)?;
    let greeting = async {
        let stream = shared.acceptor.accept(tcp).await?;
        let mut connection = Connection { stream, decoder: Decoder::default(), bytes_read: 0 };
        let Some(ToController::Hello { version, token }) = connection.read().await? else {
            bail!("no hello")
        };
        // What follows a later version's hello may mean nothing to us.
        if !(1..=VERSION).contains(&version) {
            return Ok((connection, Err(Refusal::Version)));
        }
        let Some(ToController::Report(report)) = connection.read().await? else { bail!("no first report") };
        Ok((connection, Ok((token, report))))
    };
    let (mut connection, said) = timeout(PATIENCE, greeting).await.context("no greeting")??;
    let admitted = match said {
        Ok((token, report)) => admit(shared, token, report).await,
        Err(refusal) => Err(refusal),
    };
    match admitted {
        Ok((agent, inbox)) => Ok((connection, agent, inbox)),
        Err(refusal) => {
            connection.write(&ToAgent::Refused(refusal)).await?;
            Err(refusal.into())
        }
    }
}

async fn admit(shared: &Shared, token: String, report: Report) -> Result<(AgentRef, Inbox), Refusal> {
    let driver = &shared.driver;
    let claimed = token::claimed_pod(&token).ok_or(Refusal::Token)?;
    let pod = match shared.tokens.review(token).await {
        // Neither is proof alone: a token can expire, and our cache can be behind.
        Err(Refusal::Token) if !driver.tell(|engine, _| engine.knows_pod(&claimed)) => {
            Err(Refusal::PodDeleted)
        }
        reviewed => reviewed,
    }?;
    driver.tell(|engine, now| {
        let agent =
            engine.agent_connected(&pod.namespace, pod.uid, report, now).ok_or(Refusal::UnknownPod)?;
        // Under the engine's lock, so that the first order cannot come before its inbox.
        let inbox = driver.orders.open(agent.pod.clone());
        Ok((agent, inbox))
    })
}

impl Connection {
    async fn converse(&mut self, shared: &Shared, agent: &AgentRef, inbox: &mut Inbox) -> Result<()> {
        let mut pace = Pace::new(Instant::now());
        loop {
            select! {
                biased;
                changed = inbox.changed() => {
                    changed.context("the pod has connected again")?;
                    let order = inbox.borrow_and_update().clone();
                    if let Some(order) = order {
                        self.write(&ToAgent::Order(order)).await?;
                    }
                }
                message = timeout(3 * LONGEST_HEARTBEAT, self.read()) => {
                    let report = match message.context("it is silent")?? {
                        Some(ToController::Report(report)) => Some(report),
                        Some(ToController::Heartbeat) => None,
                        Some(ToController::Hello { .. }) => bail!("a second hello"),
                        None => return Ok(()),
                    };
                    shared.driver.tell(|engine, now| engine.agent_heard(agent, report, now));
                    let wait = pace.spend(std::mem::take(&mut self.bytes_read), Instant::now());
                    if !wait.is_zero() {
                        sleep(wait).await;
                    }
                }
            }
        }
    }

    /// `None` once the agent has closed. Dropping the future loses nothing.
    async fn read(&mut self) -> Result<Option<ToController>> {
        loop {
            if let Some(message) = self.decoder.take()? {
                return Ok(Some(message));
            }
            let bytes = self.stream.fill_buf().await?;
            // In small pieces, since the decoder copies what is left after each message.
            let length = bytes.len().min(1024);
            if length == 0 {
                return Ok(None);
            }
            self.decoder.push(&bytes[..length]);
            self.stream.consume(length);
            self.bytes_read += length;
        }
    }

    async fn write(&mut self, message: &ToAgent) -> Result<()> {
        let write = async {
            self.stream.write_all(&encode(message)).await?;
            self.stream.flush().await
        };
        Ok(timeout(PATIENCE, write).await.context("it does not read")??)
    }
}
