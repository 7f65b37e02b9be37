//! PostgreSQL, from a connection string in either of libpq's forms, and the separate fields of older releases.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::{
    address,
    reader::{Reader, file},
};

type Options = BTreeMap<String, String>;

/// Options that may be named in a note. Any other might be the second half of a password that lacks its quotes.
const TUNING: [&str; 8] = [
    "application_name",
    "binary_parameters",
    "client_encoding",
    "connect_timeout",
    "fallback_application_name",
    "sslsni",
    "statement_timeout",
    "timezone",
];

pub fn convert(from: &mut Reader) -> Result<Value> {
    let mut options = options(from)?;
    let mut hosts = hosts(&mut options)?;
    let mut url =
        address::of_host("postgres", "host", &hosts.remove(0)).ok().context("its host or port is not valid")?;
    let user = options.remove("user");
    // PostgreSQL's own default for the database is the user's name.
    let database = options.remove("dbname").or_else(|| user.clone());
    url.set_path(&address::encode(&database.unwrap_or_default()));
    address::log_in(&mut url, user, options.remove("password"))?;

    let mode = match options.remove("sslmode").as_deref() {
        // Unlike libpq, MinIO's driver requires TLS by default. Like libpq, it verifies if it is given a CA.
        None | Some("require") if options.contains_key("sslrootcert") => "verify-ca",
        None | Some("require") => "require",
        Some("allow" | "prefer") => "prefer",
        Some("disable") => "disable",
        Some("verify-ca") => "verify-ca",
        Some("verify-full") => "verify-full",
        Some(_) => bail!("`sslmode` must be disable, prefer, require, verify-ca or verify-full"),
    };
    url.set_query(Some(&format!("sslmode={mode}")));
    url.query_pairs_mut().extend_pairs(options.remove_entry("channel_binding"));
    let mut tls = Value::Null;
    for (field, option) in [("ca", "sslrootcert"), ("cert", "sslcert"), ("key", "sslkey")] {
        if let Some(path) = options.remove(option).filter(|_| mode != "disable") {
            tls[field] = file(option, &path)?.into();
        }
    }
    for option in options.keys().map(|option| option.to_ascii_lowercase()) {
        ensure!(
            !matches!(&*option, "search_path" | "options"),
            "without `{option}` in `connection_string` another table might be written; set it on the role, and remove it"
        );
        let what = if TUNING.contains(&&*option) { format!("`{option}`") } else { "an unknown option".to_owned() };
        from.note(format!("{what} in `connection_string` is not carried over"));
    }
    let hosts = (!hosts.is_empty()).then_some(hosts);
    Ok(json!({"url": url.as_str(), "hosts": hosts, "table": from.name("table")?, "format": from.format()?, "tls": tls}))
}

/// At least one. A list of hosts has one port for all, or one for each.
fn hosts(options: &mut Options) -> Result<Vec<String>> {
    let hosts = options.remove("host").unwrap_or_else(|| "localhost".to_owned());
    let ports = options.remove("port").unwrap_or_default();
    let place = |(host, port): (&str, &str)| {
        ensure!(!host.starts_with(['/', '@']), "bucketsieve does not connect to a Unix socket; give a host");
        Ok(address::host_and_port(host.trim(), Some(port.trim()).filter(|port| !port.is_empty())))
    };
    hosts.split(',').zip(ports.split(',').cycle()).map(place).collect()
}

fn options(from: &mut Reader) -> Result<Options> {
    let text = if from.has("host") { from.take("connection_string") } else { Some(from.require("connection_string")?) };
    let text = text.as_deref().unwrap_or_default().trim();
    let is_url = ["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme));
    let mut options = if is_url { of_url(text)? } else { of_pairs(text)? };
    options.retain(|_, value| !value.is_empty());
    let fields =
        [("host", "host"), ("port", "port"), ("username", "user"), ("password", "password"), ("database", "dbname")];
    for (key, option) in fields {
        let Some(value) = from.take(key) else { continue };
        // Which of the two wins has changed between releases.
        let agrees = options.insert(option.to_owned(), value.clone()).is_none_or(|before| before == value);
        ensure!(agrees, "`{key}` and `connection_string` disagree; remove one of them");
    }
    Ok(options)
}

fn of_url(text: &str) -> Result<Options> {
    let url = url::Url::parse(text).map_err(|error| anyhow!("`connection_string` is not a URL ({error})"))?;
    let port = url.port().map(|port| port.to_string());
    let parts = [
        ("host", url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
        ("port", port.as_deref().unwrap_or_default()),
        ("user", url.username()),
        ("password", url.password().unwrap_or_default()),
        ("dbname", url.path().trim_start_matches('/')),
    ];
    let parts = parts.map(|(name, part)| (name.to_owned(), percent_decode_str(part).decode_utf8_lossy().into_owned()));
    Ok(parts.into_iter().chain(url.query_pairs().into_owned()).collect())
}

/// `key=value` pairs. A value may be in single quotes, and a backslash escapes the next character.
fn of_pairs(mut rest: &str) -> Result<Options> {
    let mut options = Options::new();
    while !rest.is_empty() {
        let pair = rest.split_once('=').map(|(name, after)| (name.trim_end(), after.trim_start()));
        let (name, after) =
            pair.filter(|(name, _)| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')).context(
                "`connection_string` must be a postgres:// URL or KEY=VALUE pairs, with a value's spaces in quotes",
            )?;
        let is_quoted = after.starts_with('\'');
        let mut value = String::new();
        let mut chars = after[usize::from(is_quoted)..].chars();
        loop {
            match chars.next() {
                Some('\\') => value.extend(chars.next()),
                Some('\'') if is_quoted => break,
                None if is_quoted => bail!("a quote in `connection_string` is not closed"),
                Some(c) if is_quoted || !c.is_whitespace() => value.push(c),
                _ => break,
            }
        }
        options.insert(name.to_owned(), value);
        rest = chars.as_str().trim_start();
    }
    Ok(options)
}
