//! The database's URL: its hosts, its login and its TLS.

use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::Host};

use crate::{
    api::{Invalid, Secret},
    net::{
        Endpoint, TlsSettings,
        postgres::{Encryption, SCHEMES},
    },
    printable::causes,
};

const FORM: &str = "postgres://USER:PASSWORD@HOST:PORT,HOST:PORT/DATABASE";

/// It holds a password, so it has no `Debug`.
#[derive(Clone)]
pub struct Address {
    pub(super) hosts: Vec<Endpoint>,
    pub(super) encryption: Encryption,
    pub(super) login: Config,
}

impl Address {
    /// Takes libpq's URLs. It reads the files that they name, and no error quotes the password.
    pub fn parse(url: &str) -> Result<Self, Invalid> {
        if !["postgres://", "postgresql://"].iter().any(|scheme| url.starts_with(scheme)) {
            return Err(Invalid::whole(format!("write it as {FORM}")));
        }
        // A password may hold a `?`.
        let (login, place) = url.split_at(url.find('@').unwrap_or(0));
        let (place, query) = place.split_once('?').unwrap_or((place, ""));
        let mut tls = TlsSettings::default();
        let mut mode = None;
        let mut others = Vec::new();
        for option in query.split('&').filter(|option| !option.is_empty()) {
            let (name, value) = option.split_once('=').unwrap_or((option, ""));
            let value = percent_decode_str(value).decode_utf8_lossy();
            let read = || std::fs::read_to_string(&*value).map_err(|e| Invalid::new(name, format!("{value}: {e}")));
            match name {
                "sslmode" => mode = Some(value.into_owned()),
                "sslrootcert" if value == "system" => mode = mode.or(Some("verify-full".to_owned())),
                "sslrootcert" => tls.ca = Some(read()?),
                "sslcert" => tls.cert = Some(read()?),
                "sslkey" => tls.key = Secret::new(Some(read()?)),
                _ => others.push(option),
            }
        }
        let encryption = Encryption::of(mode.as_deref(), &tls)?;
        let parsed = format!("{login}{place}?{}", others.join("&")).parse::<Config>();
        let login = parsed.map_err(|error| Invalid::whole(causes(&error)))?;
        if login.get_user().is_none() || login.get_hosts().is_empty() {
            return Err(Invalid::whole(format!("it needs a user and a host: {FORM}")));
        }
        let ports = login.get_ports();
        let endpoint = |(index, host): (usize, &Host)| {
            let Host::Tcp(host) = host else { return Err(Invalid::whole("give a host, not a socket's directory")) };
            let host = if host.contains(':') { format!("[{host}]") } else { host.clone() };
            let port = ports.get(index).or(ports.first()).unwrap_or(&SCHEMES.plain.1);
            Endpoint::negotiating(&format!("postgres://{host}:{port}"), SCHEMES, &tls)
        };
        let hosts = login.get_hosts().iter().enumerate().map(endpoint).collect::<Result<_, _>>()?;
        encryption.check(&login)?;
        Ok(Self { hosts, encryption, login })
    }
}

/// The hosts and the database.
impl std::fmt::Display for Address {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let hosts = Vec::from_iter(self.hosts.iter().map(Endpoint::authority)).join(",");
        write!(f, "{hosts}/{}", self.login.get_dbname().or(self.login.get_user()).unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_hosts_are_read_and_the_password_is_never_shown() {
        let address = Address::parse("postgresql://me:s?cret@a,b:5433,[::1]:1/events?sslmode=require").unwrap();
        assert_eq!(address.to_string(), "a:5432,b:5433,[::1]:1/events");
        assert_eq!(address.login.get_password(), Some(&b"s?cret"[..]));
        for (url, cause) in [
            ("mysql://me:s3cret@a/db", "postgres://USER"),
            ("postgres://a/db", "needs a user"),
            ("postgres://me:s3cret@a:port/db", "port"),
            ("postgres://me:s3cret@a/db?sslmode=maybe", "verify-full"),
            ("postgres://me:s3cret@a/db?sslrootcert=missing.pem", "missing.pem"),
            ("postgres://me:s3cret@a/db?colour=red", "colour"),
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains(cause) && !error.contains("s3cret"), "{error}");
        }
    }
}
