//! A proxy on loopback that puts faults between the controller and a real API server.

mod fault;
mod watch;

use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use http::{Request, Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

pub use self::fault::{Call, Fault, Mishap};
pub use self::watch::Flow;
use self::watch::Watches;
use crate::api::Api;
use crate::plane::{CONTROLLER_USER, ControlPlane};
use crate::process::{ScratchDir, tail};

/// Returned to hyper, this closes the connection.
type Cut = std::io::Error;
type Body = UnsyncBoxBody<Bytes, Cut>;
type Script = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;
type Trap = (Box<dyn FnMut(&Call) -> bool + Send>, oneshot::Sender<Held>);

/// A request that came to the proxy, and what became of it.
#[derive(Clone, Debug)]
pub struct Exchange {
    /// The request.
    pub call: Call,
    /// What the proxy did to it.
    pub fault: Option<Fault>,
    /// The API server's own answer, if it was asked and has given one.
    pub code: Option<u16>,
}

/// A request that the server has carried out. Its answer goes on once this is dropped.
pub struct Held {
    _release: oneshot::Sender<()>,
}

/// The proxy. Its last exchanges are printed if the test fails.
pub struct Proxy {
    kubeconfig: String,
    state: Arc<State>,
    _tasks: JoinSet<()>,
}

struct State {
    upstream: kube::Client,
    script: Mutex<Script>,
    trap: Mutex<Option<Trap>>,
    log: Mutex<Vec<Exchange>>,
    watches: Watches,
}

impl Proxy {
    /// Starts a proxy that passes everything on, as [`CONTROLLER_USER`].
    pub async fn start(plane: &ControlPlane) -> Self {
        let (dir, token) = (ScratchDir::create(), plane.token(CONTROLLER_USER));
        let direct = dir.write("kubeconfig", plane.kubeconfig_text(&plane.url(), &token));
        let state = Arc::new(State {
            upstream: Api::connect(&direct, "default").await.client,
            script: Mutex::new(Box::new(|_| None)),
            trap: Mutex::default(),
            log: Mutex::default(),
            watches: Watches::default(),
        });
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig =
            plane.kubeconfig_text(&format!("https://{}", listener.local_addr().unwrap()), &token);
        let mut tasks = JoinSet::new();
        tasks.spawn(serve(listener, tls_acceptor(plane), state.clone()));
        Self { kubeconfig, state, _tasks: tasks }
    }

    /// The text of a kubeconfig that leads through the proxy.
    pub fn kubeconfig(&self) -> String {
        self.kubeconfig.clone()
    }

    /// Decides the fault of each request from now on.
    pub fn script(&self, script: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        *self.state.script.lock() = Box::new(script);
    }

    /// Holds back the answer to the next successful request that passes `test`. There is one trap at a time,
    /// and it is set before the future is polled.
    pub fn trap<F>(&self, test: F) -> impl Future<Output = Held> + use<F>
    where
        F: FnMut(&Call) -> bool + Send + 'static,
    {
        let (sender, sprung) = oneshot::channel();
        *self.state.trap.lock() = Some((Box::new(test), sender));
        async { sprung.await.expect("another trap took this one's place") }
    }

    /// Sets the flow of the open watches on these resources. Later watches start out open.
    pub fn watches(&self, resources: &[&str], flow: Flow) {
        self.state.watches.set(resources, flow);
    }

    /// How many watches the API server has ended with 410 Gone.
    pub fn expiries(&self) -> usize {
        self.state.watches.expiries()
    }

    /// How many of the exchanges so far pass `test`.
    pub fn count(&self, test: impl Fn(&Exchange) -> bool) -> usize {
        self.state.log.lock().iter().filter(|exchange| test(exchange)).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let line = |Exchange { call, fault, code }: &Exchange| {
                format!("{} {:.120} {code:?} {fault:?}\n", call.method, call.uri.to_string())
            };
            let log: String = self.state.log.lock().iter().map(line).collect();
            eprintln!("--- the proxy's last exchanges\n{}", tail(&log));
        }
    }
}

/// TLS for a stand-in server, with the API server's certificate.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube's client uses")]
pub fn tls_acceptor(plane: &ControlPlane) -> TlsAcceptor {
    let (certificate, key) = plane.serving_certificate();
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let config = rustls::ServerConfig::builder().with_no_client_auth();
    Arc::new(config.with_single_cert(chain, PrivateKeyDer::from_pem_file(key).unwrap()).unwrap()).into()
}

async fn serve(listener: TcpListener, acceptor: TlsAcceptor, state: Arc<State>) {
    let mut connections = JoinSet::new();
    loop {
        let (stream, _) = listener.accept().await.unwrap();
        let (acceptor, state) = (acceptor.clone(), state.clone());
        while connections.try_join_next().is_some() {}
        connections.spawn(async move {
            stream.set_nodelay(true)?;
            // In a task of its own, so that a request that has arrived is carried out even if its sender dies.
            let service = service_fn(|request| async { tokio::spawn(state.clone().answer(request)).await? });
            let stream = TokioIo::new(acceptor.accept(stream).await?);
            http1::Builder::new().serve_connection(stream, service).await.map_err(Cut::other)
        });
    }
}

impl State {
    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>, Cut> {
        let (mut head, body) = request.into_parts();
        let body = body.collect().await.map_err(Cut::other)?.to_bytes();
        let call = Call { method: head.method.clone(), uri: head.uri.clone(), body: body.clone() };
        let fault = (self.script.lock())(&call);
        let at = {
            let mut log = self.log.lock();
            log.push(Exchange { call: Call { body: Bytes::new(), ..call.clone() }, fault, code: None });
            log.len() - 1
        };
        match fault {
            Some(Fault::Before(mishap)) => return mishap.answer(Bytes::new()).await,
            Some(Fault::Delay(delay)) => tokio::time::sleep(delay).await,
            Some(Fault::Rewind) => head.uri = call.rewound(),
            Some(Fault::After(_)) | None => {}
        }

        head.headers.remove(header::HOST);
        let answer = self.upstream.send(Request::from_parts(head, body.into())).await;
        let (mut head, body) = answer.map_err(Cut::other)?.into_parts();
        head.headers.remove(header::TRANSFER_ENCODING);
        self.log.lock()[at].code = Some(head.status.as_u16());
        let body = if call.is_watch() && head.status.is_success() {
            if !matches!(fault, Some(Fault::After(_))) {
                let events = body.into_data_stream().map(|chunk| chunk.map_err(Cut::other)).boxed();
                return Ok(Response::from_parts(head, self.watches.relay(call.resource(), events)));
            }
            Bytes::new()
        } else {
            body.collect().await.map_err(Cut::other)?.to_bytes()
        };

        let sprung = self.trap.lock().take_if(|(test, _)| head.status.is_success() && test(&call));
        if let Some((_, sender)) = sprung {
            let (release, released) = oneshot::channel();
            drop(sender.send(Held { _release: release }));
            _ = released.await;
        }
        match fault {
            Some(Fault::After(mishap)) => mishap.answer(body).await,
            _ => Ok(Response::from_parts(head, whole(body))),
        }
    }
}

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(Cut::other).boxed_unsync()
}
