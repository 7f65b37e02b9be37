//! PostgreSQL: its settings, and the way to a connection through our own dialler.

mod session;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_postgres::{Config, SimpleQueryMessage, config::ChannelBinding};

use self::session::Session;
use super::{
    table::{POSTGRES, Table},
    writer::Writer,
};
use crate::{
    api::{Invalid, List, Name},
    net::{
        Dialer, Endpoint,
        postgres::{Encryption, SCHEMES, describe, dial, log_in},
    },
    targets::{
        Availability, Connection, Kind, Message, Outgoing,
        hosts::Hosts,
        kinds::Definition,
        settings::{Common, Format},
        sharing::Separation,
    },
};

/// An error may quote a whole value.
const MAX_ANSWER_BYTES: usize = 2 << 20;

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    table: String,
    #[serde(default)]
    format: Format,
    /// Further servers, each as `HOST:PORT`.
    #[serde(default)]
    hosts: List,
}

pub struct Postgres {
    hosts: Hosts,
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
        let mut login = Config::new();
        let mut mode = None;
        for (name, value) in endpoint.url.query_pairs() {
            match (&*name, &*value) {
                ("sslmode", _) => mode = Some(value),
                ("channel_binding", "disable") => _ = login.channel_binding(ChannelBinding::Disable),
                ("channel_binding", "prefer") => _ = login.channel_binding(ChannelBinding::Prefer),
                ("channel_binding", "require") => _ = login.channel_binding(ChannelBinding::Require),
                ("channel_binding", _) => {
                    return Err(Invalid::new("url", "`channel_binding` is disable, prefer or require"));
                }
                _ => return Err(Invalid::new("url", "its only options are `sslmode` and `channel_binding`")),
            }
        }
        let encryption = Encryption::of(mode.as_deref(), &common.tls)?;
        encryption.check(&login)?;
        // The library would fall back on the name of the host's own account.
        let credentials = endpoint.credentials().filter(|(user, _)| !user.is_empty());
        let (user, password) =
            credentials.ok_or_else(|| Invalid::new("url", "needs a user: postgres://USER:PASSWORD@HOST/DATABASE"))?;
        login.user(user).password(password).application_name("bucketsieve");
        if let Some(database) = Some(endpoint.path()).filter(|database| !database.is_empty()) {
            login.dbname(database);
        }
        let table = Arc::new(Table::new(&settings.table, settings.format, &POSTGRES, tenant)?);
        let hosts = Hosts::new(endpoint, &settings.hosts, common)?;
        Ok(Self { hosts, encryption, login, table, timeout: common.timeout() })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "table", template: &settings.table })
    }
}

#[async_trait]
impl Kind for Postgres {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.hosts.named()
    }

    fn format(&self) -> Option<Format> {
        Some(self.table.format)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        super::encode(outgoing, self.table.format)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(Writer(self.hosts.connect(|endpoint| self.open(dialer, endpoint)).await?)))
    }
}

impl Postgres {
    async fn open(&self, dialer: &Dialer, endpoint: &Endpoint) -> Result<Session, String> {
        let refused = |error| format!("PostgreSQL refused the connection: {}", describe(&error));
        let (stream, guard) = dial(dialer, endpoint, self.encryption, MAX_ANSWER_BYTES).await?;
        let (client, driver) = dialer.egress.log_in(log_in(self.login.clone(), stream)).await.map_err(refused)?;
        tokio::spawn(driver);
        if self.hosts.are_several() {
            let answer = client.simple_query("SHOW transaction_read_only").await.map_err(refused)?;
            if answer
                .iter()
                .any(|part| matches!(part, SimpleQueryMessage::Row(row) if matches!(row.try_get(0), Ok(Some("on")))))
            {
                return Err("it is a standby, or read-only".to_owned());
            }
        }
        Ok(Session { client, guard, table: Arc::clone(&self.table), timeout: self.timeout })
    }
}
