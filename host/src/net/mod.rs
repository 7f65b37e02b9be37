//! Outgoing connections: resolve, pass the egress guard, connect to the checked address, speak TLS, read under a
//! budget.

mod egress;
mod endpoint;
mod http;
mod kept;
pub mod postgres;
mod sockets;
mod stream;
mod tls;
mod verify_mode;

use std::{io, net::SocketAddr, time::Duration};

use tokio::net::TcpStream;

pub use self::{
    egress::{DialLimits, Egress, Networks},
    endpoint::{Endpoint, Schemes},
    http::{HTTP, HttpConnection, HttpError},
    kept::KeptConnection,
    sockets::Sockets,
    stream::{Stream, StreamGuard},
    tls::{Roots, TlsSettings, provider},
    verify_mode::VerifyMode,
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
    pub roots: Roots,
    /// Whoever keeps a connection takes its permit from here first.
    pub sockets: Sockets,
}

impl Dialer {
    /// For connections that are no tenant's choice.
    pub fn unguarded() -> Self {
        Self { egress: Egress::Anywhere, roots: Roots::default(), sockets: Sockets::default() }
    }

    /// The peer may send `read_budget` bytes until the guard renews them.
    pub async fn dial(&self, endpoint: &Endpoint, read_budget: usize) -> Result<(Stream, StreamGuard), DialError> {
        let tcp = self.connect_tcp(endpoint).await?;
        if endpoint.secure {
            self.encrypt(endpoint, tcp, VerifyMode::Full, read_budget).await
        } else {
            Ok(Stream::new(tcp, read_budget))
        }
    }

    /// The first half of [`Self::dial`], for a protocol that talks before it starts TLS. The caller bounds what it
    /// reads, and goes on with [`Self::encrypt`] or [`Stream::new`].
    pub async fn connect_tcp(&self, endpoint: &Endpoint) -> Result<TcpStream, DialError> {
        let tcp = connect(&self.egress.resolve(endpoint).await?).await;
        tcp.map_err(|error| DialError::Connect(endpoint.authority(), error))
    }

    pub async fn encrypt(
        &self,
        endpoint: &Endpoint,
        tcp: TcpStream,
        verify_mode: VerifyMode,
        read_budget: usize,
    ) -> Result<(Stream, StreamGuard), DialError> {
        let tls = endpoint.tls.connect(&self.roots, &endpoint.host, verify_mode, tcp).await;
        Ok(Stream::new(tls.map_err(|error| DialError::Tls(endpoint.authority(), error))?, read_budget))
    }
}

async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let (last, others) = addresses.split_last().ok_or(io::ErrorKind::AddrNotAvailable)?;
    let mut found = None;
    for address in others {
        if let Ok(Ok(tcp)) = tokio::time::timeout(PER_ADDRESS, TcpStream::connect(address)).await {
            found = Some(tcp);
            break;
        }
    }
    let tcp = match found {
        Some(tcp) => tcp,
        None => TcpStream::connect(last).await?,
    };
    tcp.set_nodelay(true)?;
    Ok(tcp)
}
