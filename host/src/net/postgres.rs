//! The way to a PostgreSQL server: `sslmode`, the request for TLS that comes before the login, and channel binding.

use std::{
    convert::Infallible,
    error::Error,
    future::{Ready, ready},
    io,
};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::{
    Client, Config, Connection,
    config::{ChannelBinding, SslMode, SslNegotiation},
    tls::{self, TlsConnect, TlsStream},
};

use super::{Dialer, Endpoint, Schemes, Stream, StreamGuard, TlsSettings, VerifyMode, tls::channel_binding};
use crate::{api::Invalid, printable::causes};

pub const SCHEMES: Schemes = Schemes { plain: ("postgres", 5432), secure: ("postgresql", 5432) };

/// What `sslmode` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encryption {
    Never,
    IfOffered(VerifyMode),
    Always(VerifyMode),
}

impl Encryption {
    /// The modes mean what they mean to libpq. The default is its `prefer`, or `verify-full` with `tls`.
    pub fn of(mode: Option<&str>, tls: &TlsSettings) -> Result<Self, Invalid> {
        let has_tls = *tls != TlsSettings::default();
        match (mode, tls.verify) {
            (Some(_), Some(_)) => return Err(Invalid::new("tls.verify", "cannot be used with `sslmode` in `url`")),
            (None, Some(verify)) => return Ok(Self::Always(verify)),
            (_, None) => {}
        }
        let least = if tls.ca.is_some() { VerifyMode::Ca } else { VerifyMode::None };
        Ok(match mode.unwrap_or(if has_tls { "verify-full" } else { "prefer" }) {
            "disable" if has_tls => return Err(Invalid::new("tls", "has no effect with sslmode=disable")),
            "disable" => Self::Never,
            "prefer" => Self::IfOffered(least),
            "require" => Self::Always(least),
            "verify-ca" => Self::Always(VerifyMode::Ca),
            "verify-full" => Self::Always(VerifyMode::Full),
            _ => return Err(Invalid::new("url", "`sslmode` is disable, prefer, require, verify-ca or verify-full")),
        })
    }

    /// Refuses a login that could never succeed.
    pub fn check(self, login: &Config) -> Result<(), Invalid> {
        if self == Self::Never && login.get_channel_binding() == ChannelBinding::Require {
            return Err(Invalid::new("url", "channel_binding=require needs TLS, which sslmode=disable turns off"));
        }
        Ok(())
    }
}

/// Why there is no session.
#[derive(Debug)]
pub enum Failure {
    /// The server is down, starting or full.
    Away(String),
    /// The settings do not fit the server.
    Refused(String),
}

impl From<Failure> for String {
    fn from((Failure::Away(reason) | Failure::Refused(reason)): Failure) -> Self {
        reason
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let is_away = match error.code() {
            // These classes are a failed connection, a lack of resources, and a shutdown or start.
            Some(state) => ["08", "53", "57"].iter().any(|class| state.code().starts_with(class)),
            None => error.is_closed() || error.source().is_some_and(is_lost_connection),
        };
        if is_away { Self::Away(describe(&error)) } else { Self::Refused(describe(&error)) }
    }
}

fn is_lost_connection(cause: &(dyn Error + 'static)) -> bool {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    cause
        .downcast_ref::<io::Error>()
        .is_some_and(|io| matches!(io.kind(), BrokenPipe | ConnectionReset | UnexpectedEof))
}

/// The server may send `budget` bytes until the guard renews them.
pub async fn dial(
    dialer: &Dialer,
    endpoint: &Endpoint,
    encryption: Encryption,
    budget: usize,
) -> Result<(Stream, StreamGuard), Failure> {
    const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
    let mut tcp = dialer.connect_tcp(endpoint).await.map_err(|error| Failure::Away(error.to_string()))?;
    let (Encryption::IfOffered(verify) | Encryption::Always(verify)) = encryption else {
        return Ok(Stream::new(tcp, budget));
    };
    // Exactly one byte is read, so nothing that came in the clear can pass as encrypted.
    let offer = async { tcp.write_all(&SSL_REQUEST).await.and(tcp.read_u8().await) }.await;
    let offer = offer.map_err(|error| Failure::Away(format!("the connection to PostgreSQL failed: {error}")))?;
    match (offer, encryption) {
        (b'S', _) => {
            let mut endpoint = endpoint.clone();
            endpoint.tls.verify = verify;
            dialer.encrypt(&endpoint, tcp, budget).await.map_err(|error| Failure::Refused(error.to_string()))
        }
        (b'N', Encryption::IfOffered(_)) => Ok(Stream::new(tcp, budget)),
        (b'N', _) => Err(Failure::Refused("the server does not offer TLS, which `sslmode` requires".to_owned())),
        _ => Err(Failure::Refused("the server's answer is not one that PostgreSQL gives".to_owned())),
    }
}

/// Logs in on a stream from [`dial`].
pub async fn log_in(
    mut login: Config,
    stream: Stream,
) -> Result<(Client, Connection<Stream, Stream>), tokio_postgres::Error> {
    // The library binds the login only to TLS that it has started. With direct negotiation, starting it sends nothing.
    let mode = if stream.peer_certificate.is_some() { SslMode::Require } else { SslMode::Disable };
    login.ssl_mode(mode).ssl_negotiation(SslNegotiation::Direct).connect_raw(stream, AlreadyEncrypted).await
}

struct AlreadyEncrypted;

impl TlsConnect<Stream> for AlreadyEncrypted {
    type Stream = Stream;
    type Error = Infallible;
    type Future = Ready<Result<Stream, Infallible>>;

    fn connect(self, stream: Stream) -> Self::Future {
        ready(Ok(stream))
    }
}

impl TlsStream for Stream {
    fn channel_binding(&self) -> tls::ChannelBinding {
        let hash = self.peer_certificate.as_deref().and_then(channel_binding);
        hash.map_or_else(tls::ChannelBinding::none, tls::ChannelBinding::tls_server_end_point)
    }
}

pub fn describe(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| causes(error), |error| format!("{} ({})", error.message(), error.code().code()))
}
