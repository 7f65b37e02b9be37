//! The operator's egress proxy. Every connection through it is a tunnel, whatever its protocol.

use std::net::IpAddr;

use ipnet::IpNet;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_socks::tcp::Socks5Stream;

use super::{Egress, Endpoint, Schemes, TlsSettings};
use crate::{api::Invalid, printable::printable};

/// `secure` is only the second scheme here. Neither scheme has TLS.
const SCHEMES: Schemes = Schemes { plain: ("http", 80), secure: ("socks5", 1080) };
const MAX_HEAD_BYTES: usize = 16 << 10;

/// It holds a password, so it has no `Debug`.
pub struct Proxy {
    server: Endpoint,
    exceptions: Vec<Exception>,
}

/// What is reached without the proxy.
#[derive(Debug, PartialEq)]
enum Exception {
    All,
    Network(IpNet),
    /// With every name below it.
    Domain(String),
}

impl Proxy {
    /// `exceptions` are as in the usual `NO_PROXY`. No error quotes `url`.
    pub fn new(url: &str, exceptions: &[String]) -> Result<Self, Invalid> {
        let server = Endpoint::negotiating(url, SCHEMES, &TlsSettings::default());
        let server = server.map_err(|error| Invalid::new("egress_proxy", error.message))?;
        if !server.sole_path().is_ok_and(|path| path.is_empty()) {
            return Err(Invalid::new("egress_proxy", "takes no path or options"));
        }
        let exceptions = exceptions.iter().flat_map(|list| list.split(',')).map(str::trim);
        let exceptions = exceptions.filter(|text| !text.is_empty()).map(Exception::parse).collect::<Result<_, _>>()?;
        Ok(Self { server, exceptions })
    }

    pub(super) fn is_for(&self, host: &str) -> bool {
        !self.exceptions.iter().any(|exception| exception.covers(host))
    }

    /// A connection that leads to `host`, which is a name or an address. The error is for tenants, so it does not say where
    /// the proxy is.
    pub(super) async fn tunnel(&self, host: &str, port: u16) -> Result<TcpStream, String> {
        let addresses = Egress::Anywhere.resolve(&self.server).await;
        let addresses = addresses.map_err(|_| "the egress proxy's name does not resolve")?;
        let tcp = super::connect(&addresses).await;
        let mut tcp = tcp.map_err(|error| format!("the egress proxy cannot be reached: {error}"))?;
        if self.server.url.scheme() == SCHEMES.plain.0 {
            self.ask_by_http(&mut tcp, host, port).await?;
            return Ok(tcp);
        }
        let opened = match self.server.credentials() {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(tcp, (host, port), &user, &password).await
            }
            None => Socks5Stream::connect_with_socket(tcp, (host, port)).await,
        };
        opened.map(Socks5Stream::into_inner).map_err(|error| format!("the egress proxy refused: {error}"))
    }

    async fn ask_by_http(&self, tcp: &mut TcpStream, host: &str, port: u16) -> Result<(), String> {
        let failed = |error| format!("the connection to the egress proxy failed: {error}");
        let place = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let login = self.server.basic_auth().map(|login| format!("Proxy-Authorization: {login}\r\n"));
        let request = format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{}\r\n", login.unwrap_or_default());
        tcp.write_all(request.as_bytes()).await.map_err(failed)?;
        // NATS and MySQL speak first, so a library's buffered read could swallow their greeting.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < MAX_HEAD_BYTES {
            head.push(tcp.read_u8().await.map_err(failed)?);
        }
        let text = String::from_utf8_lossy(&head);
        let status = text.lines().next().and_then(|line| line.strip_prefix("HTTP/1.")?.split_once(' '));
        match status.filter(|_| head.ends_with(b"\r\n\r\n")) {
            Some((_, status)) if status.starts_with('2') => Ok(()),
            Some((_, status)) => Err(format!("the egress proxy answered {}", printable(status, 100))),
            None => Err("the egress proxy does not answer in HTTP".to_owned()),
        }
    }
}

impl Exception {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let domain = text.trim_start_matches("*.").trim_matches('.').to_ascii_lowercase();
        let address = text.trim_matches(['[', ']']).parse::<IpAddr>().map(IpNet::from);
        if text == "*" {
            Ok(Self::All)
        } else if let Some(network) = address.ok().or_else(|| text.parse().ok()) {
            Ok(Self::Network(network))
        } else if !domain.is_empty() && domain.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            Ok(Self::Domain(domain))
        } else {
            Err(Invalid::new("egress_no_proxy", format!("`{text}` is not a domain, an address, a network or `*`")))
        }
    }

    fn covers(&self, host: &str) -> bool {
        match self {
            Self::All => true,
            Self::Network(network) => {
                host.parse().is_ok_and(|address: IpAddr| network.contains(&address.to_canonical()))
            }
            Self::Domain(domain) => {
                let host = host.trim_end_matches('.').to_ascii_lowercase();
                host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exception_covers_its_domain_or_network_and_nothing_that_only_looks_like_it() {
        let exceptions = [".example.com, 10.0.0.0/8".to_owned(), "::1".to_owned()];
        let proxy = Proxy::new("http://proxy:3128", &exceptions).unwrap();
        for host in ["example.com", "A.Example.com.", "10.1.2.3", "::1"] {
            assert!(!proxy.is_for(host), "{host}");
        }
        for host in ["badexample.com", "example.com.evil.test", "11.0.0.1", "10.1.2.3.test"] {
            assert!(proxy.is_for(host), "{host}");
        }
    }

    #[test]
    fn a_mistake_names_its_setting_and_not_the_password() {
        for (url, exception, field) in [
            ("https://ann:hunter2@proxy", "", "egress_proxy"),
            ("http://ann:hunter2@proxy/path", "", "egress_proxy"),
            ("socks5://ann:hunter2@proxy", "host:80", "egress_no_proxy"),
        ] {
            let error = Proxy::new(url, &[exception.to_owned()]).err().unwrap();
            assert!(error.field == field && !error.message.contains("hunter2"), "{error}");
        }
    }
}
