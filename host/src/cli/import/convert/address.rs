//! Puts URLs together from the parts that MinIO keeps apart.

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::utf8_percent_encode;
use url::Url;

use super::reader::Reader;
use crate::net::ALL_BUT_UNRESERVED;

pub fn encode(text: &str) -> String {
    utf8_percent_encode(text, ALL_BUT_UNRESERVED).to_string()
}

/// The value of the setting `key`, which is a whole URL.
pub fn parse(key: &str, text: &str) -> Result<Url> {
    let url = Url::parse(text).map_err(|error| anyhow!("`{key}` is not a URL ({error})"))?;
    ensure!(url.has_host(), "`{key}` is not a URL with a scheme and a host");
    Ok(url)
}

/// The value of the setting `key`, which is `HOST` or `HOST:PORT`.
pub fn of_host(scheme: &str, key: &str, host: &str) -> Result<Url> {
    let url = Url::parse(&format!("{scheme}://{}", host.trim())).ok();
    url.filter(|url| url.has_host() && !host.contains(['/', '?', '#', '@', ',']))
        .with_context(|| format!("`{key}` must be HOST:PORT"))
}

/// Joins a host, which may be a bare IPv6 address, and a port.
pub fn host_and_port(host: &str, port: Option<&str>) -> String {
    let host = if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.to_owned() };
    port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"))
}

pub fn log_in(url: &mut Url, user: Option<String>, password: Option<String>) -> Result<()> {
    // Encoded here, since `Url` would let a `%` through as it is.
    let user = user.map_or(Ok(()), |user| url.set_username(&encode(&user)));
    let password = password.map_or(Ok(()), |password| url.set_password(Some(&encode(&password))));
    user.and(password).map_err(|()| anyhow!("its address has no host"))
}

/// Moves `username` and `password` into the URL.
pub fn with_login(mut url: Url, from: &mut Reader) -> Result<String> {
    log_in(&mut url, from.take("username"), from.take("password"))?;
    Ok(url.into())
}

/// A URL whose options were for MinIO's client library.
pub fn without_options(key: &str, from: &mut Reader) -> Result<Url> {
    let mut url = parse(key, &from.require(key)?)?;
    if url.query().is_some_and(|query| !query.is_empty()) {
        from.note(format!("the options after `?` in `{key}` are not carried over"));
    }
    url.set_query(None);
    Ok(url)
}
