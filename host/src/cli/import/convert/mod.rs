//! From the settings of one of MinIO's targets to ours. An error is the reason why it cannot be carried over.

mod address;
mod brokers;
mod mysql;
mod postgresql;
mod reader;

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};
use url::Url;

use self::reader::Reader;
use super::{
    found::Given,
    kinds::{Kind, TargetId},
};
use crate::{api::fields_of, cli::setup::SOURCE_TOKEN_PREFIX};

/// The keys that say where a target's server is.
const ADDRESSES: [&str; 9] =
    ["url", "endpoint", "address", "broker", "brokers", "nsqd_address", "connection_string", "dsn_string", "host"];

pub struct Converted {
    /// What `target put` takes, secrets included.
    pub settings: Map<String, Value>,
    /// What will differ from MinIO.
    pub notes: Vec<String>,
}

/// `None` for the blank, disabled target that MinIO keeps of each kind. `server` is our own URL.
pub fn convert(target: &TargetId, given: Given, server: &str) -> Result<Option<Converted>> {
    let is_blank = given.unknown.is_empty() && !ADDRESSES.iter().any(|key| given.values.contains_key(key));
    let mut from = Reader::new(target.kind, given);
    let enabled = from.switch("enable")?;
    if is_blank && !enabled {
        return Ok(None);
    }
    let own = match target.kind {
        Kind::Amqp => brokers::amqp(&mut from),
        Kind::Elasticsearch => elasticsearch(&mut from),
        Kind::Kafka => brokers::kafka(&mut from),
        Kind::Mqtt => brokers::mqtt(&mut from),
        Kind::Mysql => mysql::convert(&mut from),
        Kind::Nats => brokers::nats(&mut from),
        Kind::Nsq => bail!("bucketsieve does not deliver to NSQ"),
        Kind::Postgresql => postgresql::convert(&mut from),
        Kind::Redis => redis(&mut from),
        Kind::Webhook => webhook(&mut from, server),
    }?;
    let mut settings = fields_of(&json!({"kind": target.kind.name(), "arn_id": target.id, "enabled": enabled}));
    settings.extend(fields_of(&own));
    settings.retain(|_, value| !value.is_null());
    Ok(Some(Converted { settings, notes: from.finish()? }))
}

fn webhook(from: &mut Reader, server: &str) -> Result<Value> {
    let endpoint = from.require("endpoint")?;
    let url = address::parse("endpoint", &endpoint)?;
    let token = from.take("auth_token");
    ensure!(
        !leads_here(&url, token.as_deref(), server),
        "it is the webhook that feeds bucketsieve, so events would go round in a circle"
    );
    if token.as_ref().is_some_and(|token| token.split_whitespace().count() > 2) {
        from.note("MinIO does not send an `auth_token` of more than two words, and bucketsieve does");
    }
    let files = [("cert", "client_cert"), ("key", "client_key")];
    let tls = if url.scheme() == "https" { from.tls(&files)? } else { Value::Null };
    Ok(json!({"url": endpoint, "auth_token": token, "tls": tls}))
}

/// MinIO may know us by another address, and others may have the same path, so the token counts too.
fn leads_here(url: &Url, token: Option<&str>, server: &str) -> bool {
    let Some((_, after)) = url.path().split_once("/v1/ingest") else { return false };
    let mut words = token.into_iter().flat_map(str::split_whitespace).chain(after.strip_prefix('/'));
    words.any(|word| word.starts_with(SOURCE_TOKEN_PREFIX))
        || Url::parse(server).is_ok_and(|server| server.origin() == url.origin())
}

fn redis(from: &mut Reader) -> Result<Value> {
    let url = address::of_host("redis", "address", &from.require("address")?)?;
    // MinIO does not log in without a password, and here a lone word before the `@` would be taken for one.
    let url = if from.has("password") { address::with_login(url, from)? } else { url.into() };
    Ok(json!({"url": url, "key": from.name("key")?, "format": from.format()?}))
}

fn elasticsearch(from: &mut Reader) -> Result<Value> {
    let url = address::without_options("url", from)?;
    Ok(json!({"url": address::with_login(url, from)?, "index": from.name("index")?, "format": from.format()?}))
}
