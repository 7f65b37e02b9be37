//! MySQL, from a DSN of Go's driver: `user:password@tcp(host:port)/database?option=value`.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use url::Url;

use super::{address, reader::Reader};
use crate::printable::printable;

const SHAPE: &str = "`dsn_string` must be USER:PASSWORD@tcp(HOST:PORT)/DATABASE";

pub fn convert(from: &mut Reader) -> Result<Value> {
    let mut tls = Value::Null;
    let url = if from.has("dsn_string") || !from.has("host") {
        of_dsn(&from.require("dsn_string")?, from, &mut tls)?.into()
    } else {
        let host = address::host_and_port(&from.require("host")?, from.take("port").as_deref());
        let mut url = address::of_host("mysql", "host", &host)?;
        url.set_path(&address::encode(&from.require("database")?));
        address::with_login(url, from)?
    };
    Ok(json!({"url": url, "table": from.name("table")?, "format": from.format()?, "tls": tls}))
}

/// Nothing in a DSN is escaped, and a password may hold anything, so it is split from the right.
fn of_dsn(dsn: &str, from: &mut Reader, tls: &mut Value) -> Result<Url> {
    let (server, rest) = dsn.rsplit_once('/').context(SHAPE)?;
    let (login, place) = server.rsplit_once('@').unwrap_or(("", server));
    let host = match place.strip_suffix(')').and_then(|place| place.split_once('(')).unwrap_or((place, "")) {
        ("" | "tcp", "") => "127.0.0.1",
        ("" | "tcp" | "tcp4" | "tcp6", host) => host,
        ("unix", _) => bail!("bucketsieve does not connect to a Unix socket; give a host"),
        _ => bail!(SHAPE),
    };
    let (database, options) = rest.split_once('?').unwrap_or((rest, ""));
    let mut url = address::of_host(scheme(options, from, tls)?, "dsn_string", host).ok().context(SHAPE)?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let [user, password] = [user, password].map(|text| (!text.is_empty()).then(|| text.to_owned()));
    address::log_in(&mut url, user, password)?;
    url.set_path(database);
    Ok(url)
}

fn scheme(options: &str, from: &mut Reader, tls: &mut Value) -> Result<&'static str> {
    let mut scheme = "mysql";
    for (name, value) in url::form_urlencoded::parse(options.as_bytes()) {
        match (&*name, &*value.to_ascii_lowercase()) {
            ("tls", "false" | "0") => scheme = "mysql",
            ("tls", "true" | "1") => scheme = "mysqls",
            // `preferred` too, since to fall back on plain text would send the password in the clear.
            ("tls", mode @ ("skip-verify" | "preferred")) => {
                *tls = from.unverified(&format!("tls={mode}"), Value::Null);
                scheme = "mysqls";
            }
            ("tls", _) => bail!("`tls` in `dsn_string` must be true, false, skip-verify or preferred"),
            _ => from.note(format!("`{}` in `dsn_string` is not carried over", printable(&name, 80))),
        }
    }
    Ok(scheme)
}
