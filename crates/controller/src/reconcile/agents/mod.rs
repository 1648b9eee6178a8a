//! The server that the supervisor's agents talk to. It runs on a thread of its own, so that thousands of
//! handshakes hold up no pass, and it only moves messages: the engine decides.
//!
//! Only the leader listens. An agent that the Service sends to another replica is refused, and tries again.

mod connection;
mod limits;
mod orders;
mod setup;
mod token;

use std::sync::Arc;

use anyhow::Context as _;
use axum::serve::Listener;
use jobset_admission::TlsOptions;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio_rustls::TlsAcceptor;
use tracing::{debug, info};

pub(super) use self::orders::Orders;
use self::{limits::Strangers, token::Tokens};
use super::driver::Driver;
use crate::{address::Address, client::ClientFactory};

/// How the supervisor is set up.
#[derive(Clone, Debug)]
pub(crate) struct AgentServer {
    pub image: String,
    pub bind_address: Address,
    /// What agents dial, in place of the Service's address.
    pub address: Option<String>,
    /// The namespace and the name of both the Service and the Secret.
    pub namespace: String,
    pub name: String,
    pub tls: TlsOptions,
}

struct Shared {
    driver: Arc<Driver>,
    acceptor: TlsAcceptor,
    tokens: Tokens,
}

impl AgentServer {
    /// Tells the engine what goes into pods, and serves from when this replica leads.
    pub(super) async fn run(self, clients: ClientFactory, driver: Arc<Driver>) -> anyhow::Result<()> {
        // Each agent is an open file, and containers often start with room for 1,024.
        let (_, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, most, most).context("cannot raise the limit on open files")?;
        let client = clients.direct()?;
        let (setup, acceptor) = setup::until_loaded(&self, &client).await;
        driver.tell(|engine, now| engine.set_agent_setup(setup, now));
        driver.stir();
        driver.context.leadership.acquired().await;

        let mut listener = self.bind_address.listen("--supervisor-bind-address").await?;
        info!(address = %self.bind_address, "serving the supervisor's agents");
        let shared = Arc::new(Shared { driver, acceptor, tokens: Tokens::new(client) });
        let strangers = Strangers::default();
        loop {
            let (stream, peer) = Listener::accept(&mut listener).await;
            let Some(place) = strangers.admit(peer.ip()) else { continue };
            let shared = shared.clone();
            tokio::spawn(async move {
                if let Err(error) = connection::serve(&shared, stream, place).await {
                    debug!(%peer, error = format!("{error:#}"), "an agent's connection ended");
                }
            });
        }
    }
}
