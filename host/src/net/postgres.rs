//! The way to a PostgreSQL server: `sslmode`, the request for TLS that comes before the login, and channel binding.

use std::{
    convert::Infallible,
    future::{Ready, ready},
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

/// The server may send `budget` bytes until the guard renews them.
pub async fn dial(
    dialer: &Dialer,
    endpoint: &Endpoint,
    encryption: Encryption,
    budget: usize,
) -> Result<(Stream, StreamGuard), String> {
    const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
    let mut tcp = dialer.connect_tcp(endpoint).await?;
    let (Encryption::IfOffered(verify) | Encryption::Always(verify)) = encryption else {
        return Ok(Stream::new(tcp, budget));
    };
    // Exactly one byte is read, so nothing that came in the clear can pass as encrypted.
    let offer = async { tcp.write_all(&SSL_REQUEST).await.and(tcp.read_u8().await) }.await;
    match (offer.map_err(|error| format!("the connection to PostgreSQL failed: {error}"))?, encryption) {
        (b'S', _) => {
            let mut endpoint = endpoint.clone();
            endpoint.tls.verify = verify;
            Ok(dialer.encrypt(&endpoint, tcp, budget).await?)
        }
        (b'N', Encryption::IfOffered(_)) => Ok(Stream::new(tcp, budget)),
        (b'N', _) => Err("the server does not offer TLS, which `sslmode` requires".to_owned()),
        _ => Err("the server's answer is not one that PostgreSQL gives".to_owned()),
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
