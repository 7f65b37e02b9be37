//! MySQL: its settings, and the way to a connection. The library dials by itself.

mod session;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use mysql_async::{ClientIdentity, Conn, Error, OptsBuilder, SslOpts};

use self::session::Session;
use super::{
    super::{Availability, kinds::Definition, sharing::Separation},
    Settings,
    table::{MYSQL, Table},
    writer::Writer,
};
use crate::{
    api::{Invalid, Name},
    net::{Dialer, Endpoint, Roots, Schemes, TlsSettings},
    printable::causes,
    targets::{
        Connection, Kind, Message, Outgoing,
        settings::{Common, Format},
    },
};

const SCHEMES: Schemes = Schemes { plain: ("mysql", 3306), secure: ("mysqls", 3306) };

pub struct Mysql {
    format: Format,
    endpoint: Endpoint,
    tls: TlsSettings,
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
        let table = Arc::new(Table::new(settings, &MYSQL, tenant)?);
        Ok(Self { format: settings.format, endpoint, tls: common.tls.clone(), table, timeout: common.timeout() })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "table", template: &settings.table })
    }
}

impl Mysql {
    async fn encryption(&self) -> Result<SslOpts, String> {
        let authorities = match &self.tls.ca {
            Some(pem) => vec![pem.clone().into_bytes().into()],
            None => {
                let system =
                    tokio::task::spawn_blocking(Roots::certificates).await.map_err(|error| error.to_string())?;
                system.iter().map(|certificate| certificate.to_vec().into()).collect()
            }
        };
        let identity = self.tls.cert.clone().zip(self.tls.key.expose().clone());
        let identity =
            identity.map(|(cert, key)| ClientIdentity::new(cert.into_bytes().into(), key.into_bytes().into()));
        Ok(SslOpts::default()
            .with_disable_built_in_roots(true)
            .with_root_certs(authorities)
            .with_client_identity(identity))
    }
}

#[async_trait]
impl Kind for Mysql {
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
        let endpoint = &self.endpoint;
        let addresses = dialer.egress.resolve(endpoint).await?;
        let (user, password) = endpoint.credentials().unzip();
        let options = OptsBuilder::default()
            .ip_or_hostname(&endpoint.host)
            .tcp_port(endpoint.port)
            .resolved_ips(Some(addresses.iter().map(|address| address.ip()).collect::<Vec<_>>()))
            // Or the server could name a socket on our machine to go on with.
            .prefer_socket(false)
            .user(user)
            .pass(password)
            .db_name(Some(endpoint.path()).filter(|database| !database.is_empty()))
            .ssl_opts(if endpoint.secure { Some(self.encryption().await?) } else { None });
        let connection = Conn::new(options).await.map_err(|error| match error {
            Error::Io(error) => format!("cannot connect to {}: {}", endpoint.authority(), causes(&error)),
            other => format!("MySQL refused the connection: {}", session::describe(&other)),
        })?;
        let session = Session::start(connection, Arc::clone(&self.table), self.timeout).await;
        Ok(Box::new(Writer(
            session.map_err(|error| format!("MySQL refused the session: {}", session::describe(&error)))?,
        )))
    }
}
