//! Outgoing connections: resolve, pass the egress guard, connect to the checked address, speak TLS, read under a
//! budget.

mod egress;
mod endpoint;
mod http;
mod kept;
pub mod postgres;
mod proxy;
mod sockets;
mod stream;
mod tls;

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use tokio::net::TcpStream;

pub use self::{
    egress::{DialLimits, Egress, Networks},
    endpoint::{ALL_BUT_UNRESERVED, Endpoint, Schemes},
    http::{HTTP, HttpConnection, HttpError},
    kept::KeptConnection,
    proxy::Proxy,
    sockets::Sockets,
    stream::{Stream, StreamGuard},
    tls::{Roots, TlsSettings, VerifyMode, provider},
};

/// Leaves time for a name's other addresses when one of them never answers.
const PER_ADDRESS: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("cannot resolve {0}: {1}")]
    Resolve(String, io::Error),
    #[error("{host} is {class}, which this tenant may not reach; the operator can add it to `allow_egress`")]
    Refused { host: String, class: &'static str },
    #[error("{0} is in a network that this tenant may not reach, because of the setting `deny_egress`")]
    Denied(String),
    #[error("cannot connect to {0}: {1}")]
    Connect(String, io::Error),
    #[error("cannot connect to {0}: {1}")]
    Proxy(String, String),
    #[error("TLS with {0} failed: {1}")]
    Tls(String, String),
}

/// Most callers only pass the reason on.
impl From<DialError> for String {
    fn from(error: DialError) -> Self {
        error.to_string()
    }
}

/// Opens connections for one tenant.
#[derive(Clone)]
pub struct Dialer {
    pub egress: Egress,
    pub proxy: Option<Arc<Proxy>>,
    pub roots: Roots,
    /// Whoever keeps a connection takes its permit from here first.
    pub sockets: Sockets,
}

impl Dialer {
    /// For connections that are no tenant's choice.
    pub fn unguarded() -> Self {
        Self { egress: Egress::Anywhere, proxy: None, roots: Roots::default(), sockets: Sockets::default() }
    }

    /// The peer may send `read_budget` bytes until the guard renews them.
    pub async fn dial(&self, endpoint: &Endpoint, read_budget: usize) -> Result<(Stream, StreamGuard), DialError> {
        let tcp = self.connect_tcp(endpoint).await?;
        if endpoint.secure { self.encrypt(endpoint, tcp, read_budget).await } else { Ok(Stream::new(tcp, read_budget)) }
    }

    /// The first half of [`Self::dial`], for a protocol that talks before it starts TLS. The caller bounds what it
    /// reads, and goes on with [`Self::encrypt`] or [`Stream::new`].
    pub async fn connect_tcp(&self, endpoint: &Endpoint) -> Result<TcpStream, DialError> {
        let Some(proxy) = self.proxy_for(endpoint) else {
            let tcp = connect(&self.egress.resolve(endpoint).await?).await;
            return tcp.map_err(|error| DialError::Connect(endpoint.authority(), error));
        };
        // The proxy might resolve a tenant's name to another address than the guard has checked.
        let hosts = match self.egress {
            Egress::Anywhere => vec![endpoint.host.clone()],
            Egress::Public(..) => {
                Vec::from_iter(self.egress.resolve(endpoint).await?.iter().map(|address| address.ip().to_string()))
            }
        };
        let tunnel = first_that_works(&hosts, |host| proxy.tunnel(host, endpoint.port)).await;
        let tunnel = tunnel.unwrap_or_else(|| Err("it has no address".to_owned()));
        tunnel.map_err(|reason| DialError::Proxy(endpoint.authority(), reason))
    }

    pub fn proxy_for(&self, endpoint: &Endpoint) -> Option<&Proxy> {
        self.proxy.as_deref().filter(|proxy| proxy.is_for(&endpoint.host))
    }

    pub async fn encrypt(
        &self,
        endpoint: &Endpoint,
        tcp: TcpStream,
        read_budget: usize,
    ) -> Result<(Stream, StreamGuard), DialError> {
        let tls = endpoint.tls.connect(&self.roots, &endpoint.host, tcp).await;
        let tls = tls.map_err(|error| DialError::Tls(endpoint.authority(), error))?;
        let certificate = tls.get_ref().1.peer_certificates().and_then(<[_]>::first).cloned();
        let (mut stream, guard) = Stream::new(tls, read_budget);
        stream.peer_certificate = certificate;
        Ok((stream, guard))
    }
}

async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let tcp = first_that_works(addresses, TcpStream::connect).await.ok_or(io::ErrorKind::AddrNotAvailable)??;
    tcp.set_nodelay(true)?;
    Ok(tcp)
}

/// The error is that of the last address. `None` if there is no address.
async fn first_that_works<'a, Address, Error, Opening>(
    addresses: &'a [Address],
    open: impl Fn(&'a Address) -> Opening,
) -> Option<Result<TcpStream, Error>>
where
    Opening: Future<Output = Result<TcpStream, Error>>,
{
    let (last, others) = addresses.split_last()?;
    for address in others {
        if let Ok(Ok(tcp)) = tokio::time::timeout(PER_ADDRESS, open(address)).await {
            return Some(Ok(tcp));
        }
    }
    Some(open(last).await)
}
