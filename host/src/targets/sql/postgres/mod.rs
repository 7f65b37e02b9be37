//! PostgreSQL: its settings, and the way to a connection through our own dialler.

mod session;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use tokio_postgres::{Config, NoTls, config::SslMode};

use self::session::Session;
use super::{
    super::{Availability, kinds::Definition, sharing::Separation},
    Settings,
    table::{POSTGRES, Table},
    writer::Writer,
};
use crate::{
    api::{Invalid, Name},
    net::{
        Dialer, Endpoint,
        postgres::{Encryption, SCHEMES, describe, dial},
    },
    targets::{
        Connection, Kind, Message, Outgoing,
        settings::{Common, Format},
    },
};

/// An error may quote a whole value.
const MAX_ANSWER_BYTES: usize = 2 << 20;

pub struct Postgres {
    format: Format,
    endpoint: Endpoint,
    encryption: Encryption,
    login: Config,
    table: Arc<Table>,
    timeout: Duration,
}

impl Definition for Postgres {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "postgres://user@stand-in.invalid/db";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = Endpoint::negotiating(common.required_url()?, SCHEMES, &common.tls)?;
        if endpoint.url.query_pairs().any(|(name, _)| name != "sslmode") {
            return Err(Invalid::new("url", "its only option is `sslmode`"));
        }
        let encryption =
            Encryption::of(endpoint.url.query_pairs().last().map(|(_, mode)| mode).as_deref(), &common.tls)?;
        // The library would fall back on the name of the host's own account.
        let credentials = endpoint.credentials().filter(|(user, _)| !user.is_empty());
        let (user, password) =
            credentials.ok_or_else(|| Invalid::new("url", "needs a user: postgres://USER:PASSWORD@HOST/DATABASE"))?;
        let mut login = Config::new();
        login.user(user).password(password).application_name("bucketsieve").ssl_mode(SslMode::Disable);
        if let Some(database) = Some(endpoint.path()).filter(|database| !database.is_empty()) {
            login.dbname(database);
        }
        let table = Arc::new(Table::new(settings, &POSTGRES, tenant)?);
        Ok(Self { format: settings.format, endpoint, encryption, login, table, timeout: common.timeout() })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "table", template: &settings.table })
    }
}

#[async_trait]
impl Kind for Postgres {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn format(&self) -> Option<Format> {
        Some(self.format)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        super::encode(outgoing, self.format)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let (stream, guard) = dial(dialer, &self.endpoint, self.encryption, MAX_ANSWER_BYTES).await?;
        let opened = dialer.egress.log_in(self.login.connect_raw(stream, NoTls)).await;
        let (client, driver) =
            opened.map_err(|error| format!("PostgreSQL refused the connection: {}", describe(&error)))?;
        tokio::spawn(driver);
        Ok(Box::new(Writer(Session { client, guard, table: Arc::clone(&self.table), timeout: self.timeout })))
    }
}
