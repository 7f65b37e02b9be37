//! The way to a PostgreSQL server: `sslmode`, and the request for TLS that comes before the login.

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Dialer, Endpoint, Schemes, Stream, StreamGuard, TlsSettings, VerifyMode};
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
        let least = if tls.ca.is_some() { VerifyMode::Issuer } else { VerifyMode::None };
        Ok(match mode.unwrap_or(if has_tls { "verify-full" } else { "prefer" }) {
            "disable" if has_tls => return Err(Invalid::new("tls", "has no effect with sslmode=disable")),
            "disable" => Self::Never,
            "prefer" => Self::IfOffered(least),
            "require" => Self::Always(least),
            "verify-ca" => Self::Always(VerifyMode::Issuer),
            "verify-full" => Self::Always(VerifyMode::Full),
            _ => return Err(Invalid::new("url", "`sslmode` is disable, prefer, require, verify-ca or verify-full")),
        })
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
    let (Encryption::IfOffered(verify_mode) | Encryption::Always(verify_mode)) = encryption else {
        return Ok(Stream::new(tcp, budget));
    };
    // Exactly one byte is read, so nothing that came in the clear can pass as encrypted.
    let offer = async { tcp.write_all(&SSL_REQUEST).await.and(tcp.read_u8().await) }.await;
    match (offer.map_err(|error| format!("the connection to PostgreSQL failed: {error}"))?, encryption) {
        (b'S', _) => Ok(dialer.encrypt(endpoint, tcp, verify_mode, budget).await?),
        (b'N', Encryption::IfOffered(_)) => Ok(Stream::new(tcp, budget)),
        (b'N', _) => Err("the server does not offer TLS, which `sslmode` requires".to_owned()),
        _ => Err("the server's answer is not one that PostgreSQL gives".to_owned()),
    }
}

pub fn describe(error: &tokio_postgres::Error) -> String {
    error.as_db_error().map_or_else(|| causes(error), |error| format!("{} ({})", error.message(), error.code().code()))
}
