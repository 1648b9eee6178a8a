//! Addresses to listen on, written as Go programs write them.

use std::fmt;

use anyhow::{Context, bail};
use tokio::net::TcpListener;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// Empty for all interfaces.
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// Reads `host:port` or `:port`. `0` means not to listen.
    pub(crate) fn parse(text: &str) -> anyhow::Result<Option<Self>> {
        if text == "0" {
            return Ok(None);
        }
        match text.rsplit_once(':').map(|(host, port)| (host, port.parse())) {
            Some((host, Ok(port))) => Ok(Some(Self { host: host.trim_matches(['[', ']']).to_owned(), port })),
            _ => bail!("must be HOST:PORT, :PORT, or 0 to turn it off, not {text:?}"),
        }
    }

    /// Opens the port. `setting` tells the user what to change if that fails.
    pub(crate) async fn listen(&self, setting: &str) -> anyhow::Result<TcpListener> {
        // `::` takes IPv4 too, but a kernel can be without IPv6.
        let listener = if self.host.is_empty() {
            match TcpListener::bind(("::", self.port)).await {
                Err(_) => TcpListener::bind(("0.0.0.0", self.port)).await,
                dual_stack => dual_stack,
            }
        } else {
            TcpListener::bind((self.host.as_str(), self.port)).await
        };
        listener.with_context(|| format!("cannot listen on {self}; free it or change {setting}"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
