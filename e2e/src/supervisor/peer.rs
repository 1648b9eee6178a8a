//! A client of the agents' protocol that is written apart from the product's own.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::{ClientConfig, RootCertStore};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::variable;

/// A connection to the controller that a pod's variables name.
pub struct Peer {
    stream: TlsStream<TcpStream>,
    line: Vec<u8>,
}

impl Peer {
    /// Opens only the TCP connection. Each `source` is an address of its own on loopback, as each pod has.
    pub async fn dial(pod: &Value, source: u16) -> io::Result<TcpStream> {
        let ([high, low], socket) = (source.to_be_bytes(), TcpSocket::new_v4()?);
        socket.bind((Ipv4Addr::new(127, 1, high, low), 0).into())?;
        let stream = socket.connect(variable(pod, "JOBSET_SUPERVISOR_ADDRESS").parse().unwrap()).await?;
        stream.set_nodelay(true)?;
        Ok(stream)
    }

    /// Connects, and says nothing yet.
    pub async fn connect(pod: &Value, source: u16) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots
            .add(BASE64_STANDARD.decode(variable(pod, "JOBSET_SUPERVISOR_CERTIFICATE")).unwrap().into())
            .unwrap();
        #[allow(deprecated, reason = "it is what the product uses")]
        let config = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));
        let stream =
            connector.connect("jobset-supervisor".try_into().unwrap(), Self::dial(pod, source).await?);
        Ok(Self { stream: stream.await?, line: Vec::new() })
    }

    /// Connects as an agent that has started no process, and returns the controller's first message.
    pub async fn greet(pod: &Value, source: u16, version: u32, token: &str) -> io::Result<(Self, Value)> {
        let mut peer = Self::connect(pod, source).await?;
        let hello = json!({"hello": {"version": version, "token": token}});
        peer.send(format!("{hello}\n{}", json!({"report": {}}))).await?;
        let answer = peer.receive().await?;
        Ok((peer, answer))
    }

    /// Sends one line.
    pub async fn send(&mut self, line: impl std::fmt::Display) -> io::Result<()> {
        self.stream.write_all(format!("{line}\n").as_bytes()).await?;
        self.stream.flush().await
    }

    /// The next message. The end of the connection is an error. Dropping the future loses nothing.
    pub async fn receive(&mut self) -> io::Result<Value> {
        self.stream.read_until(b'\n', &mut self.line).await?;
        Ok(serde_json::from_slice(&std::mem::take(&mut self.line))?)
    }
}
