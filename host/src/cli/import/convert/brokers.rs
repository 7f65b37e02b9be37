//! The message brokers: AMQP, Kafka, MQTT and NATS.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    address,
    reader::{Reader, file},
};

pub fn amqp(from: &mut Reader) -> Result<Value> {
    // bucketsieve always asks for confirms, so the setting needs no note.
    from.take("publisher_confirms");
    let routing_key = from.has("routing_key").then(|| from.name("routing_key")).transpose()?;
    let mut target = json!({
        "url": address::without_options("url", from)?.as_str(),
        "exchange": from.take("exchange"),
        "exchange_type": from.take("exchange_type"),
        "routing_key": routing_key,
        "delivery_mode": from.number("delivery_mode")?,
    });
    // All are spelled out, since our default for `mandatory` is not MinIO's.
    for key in ["durable", "internal", "auto_deleted", "no_wait", "mandatory"] {
        target[key] = from.switch(key)?.into();
    }
    Ok(target)
}

pub fn kafka(from: &mut Reader) -> Result<Value> {
    let brokers = from.require("brokers")?;
    let brokers: Vec<_> = brokers.split(',').map(str::trim).filter(|broker| !broker.is_empty()).collect();
    let mut target = json!({"brokers": brokers, "topic": from.name("topic")?});
    if from.switch("tls")? {
        target["secure"] = true.into();
        target["tls"] = from.tls(&[("cert", "client_tls_cert"), ("key", "client_tls_key")])?;
        from.skip_verify(&mut target["tls"])?;
    }
    if from.switch("sasl")? {
        let mechanism = match from.take("sasl_mechanism").map(|name| name.to_ascii_lowercase()).as_deref() {
            None | Some("plain") => "plain",
            Some("sha256") => "scram-sha-256",
            Some("sha512") => "scram-sha-512",
            Some(_) => bail!("`sasl_mechanism` must be `plain`, `sha256` or `sha512`"),
        };
        let password = from.take("sasl_password").unwrap_or_default();
        target["sasl"] =
            json!({"mechanism": mechanism, "username": from.require("sasl_username")?, "password": password});
    }
    target["compression"] = from.take("compression_codec").map(|codec| codec.to_ascii_lowercase()).into();
    Ok(target)
}

pub fn mqtt(from: &mut Reader) -> Result<Value> {
    let broker = address::without_options("broker", from)?;
    let scheme = match broker.scheme() {
        "tcp" | "mqtt" => "mqtt",
        "ssl" | "tls" | "tcps" | "mqtts" => "mqtts",
        "ws" | "wss" => bail!("bucketsieve does not speak MQTT over WebSockets; use the broker's TCP port"),
        _ => bail!("`broker` must start with tcp://, ssl://, tls:// or tcps://"),
    };
    let url = address::parse("broker", &format!("{scheme}://{}", broker.authority()))?;
    let qos = from.number("qos")?;
    if qos == 0 {
        from.note("`qos` 0 becomes 1, since only what the broker confirms counts as delivered");
    }
    Ok(json!({"url": address::with_login(url, from)?, "topic": from.name("topic")?, "qos": qos.max(1)}))
}

pub fn nats(from: &mut Reader) -> Result<Value> {
    ensure!(!from.switch("streaming")?, "bucketsieve does not deliver to NATS Streaming; JetStream has replaced it");
    let mut tls = from.tls(&[("ca", "cert_authority"), ("cert", "client_cert"), ("key", "client_key")])?;
    let tls_first = from.switch("tls_handshake_first")?;
    // To the NATS client, any of these asks for TLS.
    let is_secure = from.switch("tls")? || tls_first || !tls.is_null();
    if is_secure {
        from.skip_verify(&mut tls)?;
    }
    let url = address::of_host(if is_secure { "tls" } else { "nats" }, "address", &from.require("address")?)?;
    Ok(json!({
        "url": address::with_login(url, from)?,
        "subject": from.name("subject")?,
        "jetstream": from.switch("jetstream")?,
        "auth_token": from.take("token"),
        "credentials": from.take("user_credentials").map(|path| file("user_credentials", &path)).transpose()?,
        "nkey_seed": from.take("nkey_seed").map(nkey_seed).transpose()?,
        "tls_first": tls_first.then_some(true),
        "tls": tls,
    }))
}

/// The seed in the file that `value` names. A seed in the name's place must not be quoted as a missing file.
fn nkey_seed(value: String) -> Result<String> {
    let is_seed = |text: &str| text.starts_with("SU") && text.chars().all(|c| c.is_ascii_alphanumeric());
    if is_seed(&value) {
        return Ok(value);
    }
    let text = file("nkey_seed", &value)?;
    let seed = text.lines().map(str::trim).find(|line| is_seed(line));
    seed.map(str::to_owned).context("the file that `nkey_seed` names holds no user's seed")
}
