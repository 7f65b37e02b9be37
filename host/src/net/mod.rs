//! Outgoing connections: resolve, pass the egress guard, connect to the checked address, speak TLS, read under a
//! budget.

mod egress;
mod endpoint;
mod http;
mod stream;
mod tls;

use std::{io, net::SocketAddr, time::Duration};

use tokio::net::TcpStream;

pub use self::{
    egress::Egress,
    endpoint::{Endpoint, Schemes},
    http::{HTTP, HttpConnection},
    stream::{Leash, Stream},
    tls::{Roots, TlsSettings, provider},
};

/// Leaves time for a name's other addresses when one of them never answers.
const PER_ADDRESS: Duration = Duration::from_secs(4);

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    #[error("cannot resolve {0}: {1}")]
    Resolve(String, io::Error),
    #[error("{host} is {class}, which this tenant may not reach; the operator can add it to `allow_egress`")]
    Refused { host: String, class: &'static str },
    #[error("cannot connect to {0}: {1}")]
    Connect(String, io::Error),
    #[error("TLS with {0} failed: {1}")]
    Tls(String, String),
}

/// Opens connections for one tenant.
#[derive(Clone)]
pub struct Dialer {
    pub egress: Egress,
    pub roots: Roots,
}

impl Dialer {
    /// The peer may send `read_budget` bytes until the leash renews them.
    pub async fn dial(&self, endpoint: &Endpoint, read_budget: usize) -> Result<(Stream, Leash), DialError> {
        let tcp = connect(&self.egress.resolve(endpoint).await?).await;
        let tcp = tcp.map_err(|error| DialError::Connect(endpoint.authority(), error))?;
        if !endpoint.secure {
            return Ok(Stream::new(tcp, read_budget));
        }
        let tls = endpoint.tls.connect(&self.roots, &endpoint.host, tcp).await;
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
