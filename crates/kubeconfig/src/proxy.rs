//! Which proxy kubectl would use, and connections through it.

use std::net::IpAddr;

use anyhow::Context;
use http::Uri;
use hyper_rustls::MaybeHttpsStream;
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::{Intercept, Matcher},
};
use kube::{Config, client::ConfigExt};
use tower::{BoxError, Service, ServiceExt, util::BoxCloneSyncService};

type Stream = MaybeHttpsStream<<HttpConnector as Service<Uri>>::Response>;
type Connector = BoxCloneSyncService<Uri, Stream, BoxError>;

#[derive(Clone)]
pub(crate) struct Proxy(Intercept);

impl Proxy {
    /// The kubeconfig's `proxy-url` always applies. That of the environment has exceptions.
    pub(crate) fn choose(
        server: &Uri,
        proxy_url: Option<String>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> anyhow::Result<Option<Self>> {
        let either_case = |name: &str| {
            [name, &name.to_lowercase()]
                .into_iter()
                .find_map(|name| variable(name).filter(|it| !it.is_empty()))
        };
        let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
        let (source, url) = match (proxy_url, either_case(name)) {
            (Some(url), _) => ("proxy-url", url),
            (None, Some(url)) if !is_exempt(server, &either_case("NO_PROXY").unwrap_or_default()) => {
                (name, url)
            }
            (None, _) => return Ok(None),
        };
        // As for kubectl, the host begins after the last `@`, so a password may have one.
        let url = match url.rsplit_once('@') {
            Some((user, host)) => format!("{}@{host}", user.replace('@', "%40")),
            None => url,
        };
        let proxy = Matcher::builder().all(url).build().intercept(server);
        let proxy =
            proxy.filter(|it| matches!(it.uri().scheme_str(), Some("http" | "https" | "socks5" | "socks5h")));
        // The URL is left out, since it may hold a password.
        proxy.map(Self).map(Some).with_context(|| format!("{source}: must be an http, https or socks5 URL"))
    }

    pub(crate) fn address(&self) -> &Uri {
        self.0.uri()
    }
}

/// Whether `server` is on this machine, or listed in `no_proxy`.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        return true;
    }
    let usual_port = if server.scheme_str() == Some("http") { 80 } else { 443 };
    let port = format!(":{}", server.port_u16().unwrap_or(usual_port));
    no_proxy.split(',').map(str::trim).any(|entry| {
        // hyper's matcher knows no ports and no `*.`, and its `*` leaves addresses out.
        let name =
            entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches('*').trim_matches(['[', ']']);
        entry == "*" || Matcher::builder().all("proxy").no(name).build().intercept(server).is_none()
    })
}

/// Opens the streams over which TLS to the API server then runs.
pub(crate) fn connector(
    proxy: Option<&Proxy>,
    tcp: HttpConnector,
    config: &Config,
) -> kube::Result<Connector> {
    let Some(Proxy(proxy)) = proxy else { return Ok(boxed(tcp.map_response(MaybeHttpsStream::Http))) };
    let address = proxy.uri().clone();
    if matches!(address.scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(address, tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Ok(boxed(socks.map_response(MaybeHttpsStream::Http)));
    }
    // As in kubectl, an https proxy is checked against the cluster's CA.
    let mut tunnel = Tunnel::new(address, config.rustls_https_connector_with_connector(tcp)?);
    if let Some(header) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(header.clone());
    }
    Ok(boxed(tunnel))
}

fn boxed<S>(connector: S) -> Connector
where
    S: Service<Uri, Response = Stream, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
{
    Connector::new(connector.map_err(Into::into))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Result<String, String> {
        let variable =
            |name: &str| variables.iter().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned());
        match Proxy::choose(&server.parse().unwrap(), proxy_url.map(str::to_owned), variable) {
            Ok(proxy) => Ok(proxy.map_or("direct".into(), |proxy| proxy.address().to_string())),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn no_proxy_exempts_what_it_does_for_kubectl() {
        let (named, numbered) = ("https://api.corp.test:6443", "https://192.0.2.7:6443");
        for (server, no_proxy, exempt) in [
            (named, "", false),
            (named, ",", false),
            (named, "other.test,", false),
            (named, "not a host,/", false),
            (named, "a.test,, corp.test ,", true),
            (named, "orp.test", false),
            (named, ".corp.test", true),
            (named, "*.corp.test", true),
            (named, "API.corp.test:6443", true),
            (named, "api.corp.test:443", false),
            (named, ":6443", false),
            ("https://api.corp.test", "api.corp.test:443", true),
            (numbered, "*", true),
            (numbered, "192.0.2.0/24", true),
            (numbered, "198.51.100.0/24", false),
            (numbered, "192.0.2.7:6443", true),
            ("https://[2001:db8::7]:6443", "[2001:db8::7]:6443", true),
            ("https://[2001:db8::7]:6443", "2001:db8::/32", true),
            ("https://localhost:6443", "", true),
            ("https://[::1]:6443", "", true),
        ] {
            let found = chosen(server, None, &[("https_proxy", "p:3128"), ("NO_PROXY", no_proxy)]).unwrap();
            assert_eq!(found, if exempt { "direct" } else { "http://p:3128/" }, "{server} with {no_proxy:?}");
        }
    }

    #[test]
    fn the_kubeconfigs_proxy_has_no_exceptions_and_its_password_is_never_shown() {
        let variables = [("HTTPS_PROXY", "http://other"), ("NO_PROXY", "*")];
        let choose = |url| chosen("https://127.0.0.1:6443", Some(url), &variables);
        assert_eq!(choose("socks5://me:secret@p:1080").unwrap(), "socks5://p:1080/");
        let password = |url: &str| {
            let proxy = Proxy::choose(&"https://api".parse().unwrap(), Some(url.into()), |_| None);
            proxy.unwrap().unwrap().0.basic_auth().unwrap().clone()
        };
        assert_eq!(password("http://me:s3cr@t@p"), password("http://me:s3cr%40t@p"));
        for url in ["ftp://me:secret@p", "socks4://p"] {
            assert_eq!(choose(url).unwrap_err(), "proxy-url: must be an http, https or socks5 URL");
        }
    }
}
