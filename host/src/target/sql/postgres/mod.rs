//! PostgreSQL: its settings, and the way to a connection through our own dialler.

mod session;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::{Config, NoTls, config::SslMode};

use self::session::{Session, describe};
use super::{
    Settings,
    table::{POSTGRES, Table},
    writer::Writer,
};
use crate::{
    model::{Invalid, Name},
    net::{Dialer, Endpoint, Leash, Schemes, Scrutiny, Stream, TlsSettings},
    target::{
        Connection, Kind, Message, Outgoing,
        settings::{Common, Format, Own},
    },
};

const SCHEMES: Schemes = Schemes { plain: ("postgres", 5432), secure: ("postgresql", 5432) };
/// An error may quote a whole value.
const MAX_ANSWER_BYTES: usize = 2 << 20;

/// What `sslmode` asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encryption {
    Never,
    IfOffered(Scrutiny),
    Always(Scrutiny),
}

pub struct Postgres {
    settings: Settings,
    endpoint: Endpoint,
    encryption: Encryption,
    login: Config,
    table: Arc<Table>,
    timeout: Duration,
}

impl Postgres {
    pub fn new(own: Own, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let settings: Settings = own.read()?;
        let endpoint = Endpoint::negotiating(common.required_url()?, SCHEMES, &common.tls)?;
        let encryption = Encryption::read(&endpoint, &common.tls)?;
        // The library would fall back on the name of the host's own account.
        let credentials = endpoint.credentials().filter(|(user, _)| !user.is_empty());
        let (user, password) =
            credentials.ok_or_else(|| Invalid::new("url", "needs a user: postgres://USER:PASSWORD@HOST/DATABASE"))?;
        let mut login = Config::new();
        login.user(user).password(password).application_name("bucketsieve").ssl_mode(SslMode::Disable);
        if let Some(database) = Some(endpoint.path()).filter(|database| !database.is_empty()) {
            login.dbname(database);
        }
        let table = Arc::new(Table::new(&settings, &POSTGRES, tenant)?);
        Ok(Self { settings, endpoint, encryption, login, table, timeout: common.timeout() })
    }

    async fn dial(&self, dialer: &Dialer) -> Result<(Stream, Leash), String> {
        const SSL_REQUEST: [u8; 8] = [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f];
        let mut tcp = dialer.reach(&self.endpoint).await.map_err(|error| error.to_string())?;
        let (Encryption::IfOffered(scrutiny) | Encryption::Always(scrutiny)) = self.encryption else {
            return Ok(Stream::new(tcp, MAX_ANSWER_BYTES));
        };
        // Exactly one byte is read, so nothing that came in the clear can pass as encrypted.
        let offer = async { tcp.write_all(&SSL_REQUEST).await.and(tcp.read_u8().await) }.await;
        match (offer.map_err(|error| format!("the connection to PostgreSQL failed: {error}"))?, self.encryption) {
            (b'S', _) => {
                dialer.encrypt(&self.endpoint, tcp, scrutiny, MAX_ANSWER_BYTES).await.map_err(|e| e.to_string())
            }
            (b'N', Encryption::IfOffered(_)) => Ok(Stream::new(tcp, MAX_ANSWER_BYTES)),
            (b'N', _) => Err("the server does not offer TLS, which `sslmode` requires".to_owned()),
            _ => Err("the server's answer is not one that PostgreSQL gives".to_owned()),
        }
    }
}

impl Encryption {
    /// The modes mean what they mean to libpq. The default is its `prefer`, or `verify-full` with `tls`.
    fn read(endpoint: &Endpoint, tls: &TlsSettings) -> Result<Self, Invalid> {
        let has_tls = *tls != TlsSettings::default();
        let least = if tls.ca.is_some() { Scrutiny::Issuer } else { Scrutiny::None };
        let mut encryption = if has_tls { Self::Always(Scrutiny::Full) } else { Self::IfOffered(least) };
        for (name, value) in endpoint.url.query_pairs() {
            encryption = match (&*name, &*value) {
                ("sslmode", "disable") if has_tls => {
                    return Err(Invalid::new("tls", "has no effect with sslmode=disable"));
                }
                ("sslmode", "disable") => Self::Never,
                ("sslmode", "prefer") => Self::IfOffered(least),
                ("sslmode", "require") => Self::Always(least),
                ("sslmode", "verify-ca") => Self::Always(Scrutiny::Issuer),
                ("sslmode", "verify-full") => Self::Always(Scrutiny::Full),
                _ => {
                    let message = "its only option is `sslmode`: disable, prefer, require, verify-ca or verify-full";
                    return Err(Invalid::new("url", message));
                }
            };
        }
        Ok(encryption)
    }
}

#[async_trait]
impl Kind for Postgres {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn settings(&self) -> Value {
        serde_json::json!(self.settings)
    }

    fn format(&self) -> Format {
        self.settings.format
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        super::encode(outgoing, self.settings.format)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let (stream, leash) = self.dial(dialer).await?;
        let opened = dialer.egress.log_in(self.login.connect_raw(stream, NoTls)).await;
        let (client, driver) =
            opened.map_err(|error| format!("PostgreSQL refused the connection: {}", describe(&error)))?;
        tokio::spawn(driver);
        Ok(Box::new(Writer(Session { client, leash, table: Arc::clone(&self.table), timeout: self.timeout })))
    }
}
