//! MySQL: its settings, and the way to a connection. Without TLS, the library dials by itself.

mod session;
mod tunnel;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use mysql_async::{Conn, Error, OptsBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{session::Session, tunnel::Tunnel};
use super::{
    table::{MYSQL, Table},
    writer::Writer,
};
use crate::{
    api::{Invalid, Name},
    net::{Dialer, Endpoint, Schemes},
    printable::causes,
    targets::{
        Availability, Connection, Kind, Message, Outgoing,
        kinds::Definition,
        settings::{Common, Format},
        sharing::Separation,
    },
};

const SCHEMES: Schemes = Schemes { plain: ("mysql", 3306), secure: ("mysqls", 3306) };

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    table: String,
    #[serde(default)]
    format: Format,
}

pub struct Mysql {
    endpoint: Endpoint,
    table: Arc<Table>,
    timeout: Duration,
}

impl Definition for Mysql {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::TrustedTenants;
    const STAND_IN_URL: &str = "mysql://user@stand-in.invalid/db";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(SCHEMES)?;
        endpoint.sole_path()?;
        let table = Arc::new(Table::new(&settings.table, settings.format, &MYSQL, tenant)?);
        Ok(Self { endpoint, table, timeout: common.timeout() })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "table", template: &settings.table })
    }
}

impl Mysql {
    async fn open(&self, dialer: &Dialer) -> Result<Conn, String> {
        let endpoint = &self.endpoint;
        let (user, password) = endpoint.credentials().unzip();
        let options = OptsBuilder::default()
            // Or the server could name a socket on our machine to go on with.
            .prefer_socket(false)
            .user(user)
            .pass(password)
            .db_name(Some(endpoint.path()).filter(|database| !database.is_empty()));
        let log_in = async |options: OptsBuilder| {
            Conn::new(options).await.map_err(|error| match error {
                Error::Io(error) => format!("cannot connect to {}: {}", endpoint.authority(), causes(&error)),
                other => format!("MySQL refused the connection: {}", session::describe(&other)),
            })
        };
        if endpoint.secure {
            let tunnel = Tunnel::listen()?;
            let options = options.socket(Some(tunnel.path.clone()));
            return Ok(futures_util::future::try_join(tunnel.serve(dialer, endpoint), log_in(options)).await?.1);
        }
        // Through the tunnel, the library would send the password as it is.
        if dialer.proxy_for(endpoint).is_some() {
            return Err(
                "MySQL goes through the egress proxy only with mysqls://; use that, or `egress_no_proxy`".to_owned()
            );
        }
        let addresses = Vec::from_iter(dialer.egress.resolve(endpoint).await?.iter().map(|address| address.ip()));
        log_in(options.ip_or_hostname(&endpoint.host).tcp_port(endpoint.port).resolved_ips(Some(addresses))).await
    }
}

#[async_trait]
impl Kind for Mysql {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        vec![("url", &self.endpoint)]
    }

    fn format(&self) -> Option<Format> {
        Some(self.table.format)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        super::encode(outgoing, self.table.format)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let session = Session::start(self.open(dialer).await?, Arc::clone(&self.table), self.timeout).await;
        let session = session.map_err(|error| format!("MySQL refused the session: {}", session::describe(&error)))?;
        Ok(Box::new(Writer(session)))
    }
}
