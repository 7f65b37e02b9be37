//! Our own short format, for stores and scripts that have none: one object, an array or JSON Lines.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value, json, value::RawValue};

use super::{Decoded, Defaults, KeyEncoding, check_count};
use crate::{
    event::{Event, MAX_RECORD_BYTES, json::to_string, key, names},
    model::{Invalid, from_json},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Native {
    event: String,
    bucket: String,
    key: Option<String>,
    #[serde(default, deserialize_with = "size")]
    size: Option<u64>,
    etag: Option<String>,
    content_type: Option<String>,
    metadata: Option<BTreeMap<String, String>>,
    version_id: Option<String>,
    time: Option<Timestamp>,
    sequencer: Option<String>,
    principal: Option<String>,
    request_parameters: Option<BTreeMap<String, String>>,
    host: Option<String>,
    port: Option<Port>,
    user_agent: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a port, as a string or a number")]
enum Port {
    Text(String),
    Number(u16),
}

/// Scripts often have a size as text, or as a float that is whole.
fn size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    const EXACT_FLOATS: std::ops::Range<f64> = 0.0..(1_u64 << 53) as f64;
    let read = |value: Value| {
        let whole = value.as_f64().filter(|float| float.fract() == 0.0 && EXACT_FLOATS.contains(float));
        let size = value.as_u64().or(whole.map(|float| float as u64)).or_else(|| value.as_str()?.trim().parse().ok());
        size.ok_or_else(|| D::Error::custom(format_args!("{value} is not a whole number of bytes")))
    };
    Option::deserialize(deserializer)?.map(read).transpose()
}

pub fn decode(body: &[u8], encoding: KeyEncoding, defaults: &Defaults<'_>) -> Result<Vec<Decoded>, Invalid> {
    let items = split(body)?;
    check_count(items.len())?;
    let decode = |item| decode_one(item, encoding, defaults).unwrap_or_else(|reason| Decoded::invalid(item, reason));
    Ok(items.into_iter().map(decode).collect())
}

/// The text of each event. In JSON Lines a broken line costs only itself.
fn split(body: &[u8]) -> Result<Vec<&[u8]>, Invalid> {
    let not_json = |error: serde_json::Error| Invalid::whole(format!("the body is not JSON: {error}"));
    let values: Result<Vec<&RawValue>, _> = if body.trim_ascii_start().starts_with(b"[") {
        Ok(serde_json::from_slice(body).map_err(not_json)?)
    } else {
        serde_json::Deserializer::from_slice(body).into_iter().collect()
    };
    values.map(|values| values.into_iter().map(|value| value.get().as_bytes()).collect()).or_else(|error| {
        let lines: Vec<_> = body.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty()).collect();
        let is_object = |line: &&[u8]| serde_json::from_slice::<Map<String, Value>>(line).is_ok();
        if lines.iter().any(is_object) { Ok(lines) } else { Err(not_json(error)) }
    })
}

fn decode_one(item: &[u8], encoding: KeyEncoding, defaults: &Defaults<'_>) -> Result<Decoded, Invalid> {
    if item.len() > MAX_RECORD_BYTES {
        return Err(Invalid::whole(format!("the event has {} bytes; the limit is {MAX_RECORD_BYTES}", item.len())));
    }
    let value: Value = serde_json::from_slice(item).map_err(|error| Invalid::whole(format!("not JSON: {error}")))?;
    if value.get("Records").is_some() {
        return Err(Invalid::new("Records", "this is an S3 event, which a source of the kind `minio` takes"));
    }
    let native: Native = from_json(value)?;
    let stamped = native.time.is_none() || native.sequencer.is_none();
    let event = Event::from_record(&to_string(&native.into_record(encoding, defaults)?)).map_err(|mut error| {
        match &*error.field {
            "s3.bucket.name" => error.field = "bucket".to_owned(),
            "s3.object.key" => error.field = "key".to_owned(),
            _ => {}
        }
        error
    })?;
    Ok(Decoded::Event { event, stamped })
}

impl Native {
    /// The record that MinIO would have written, field for field and in its order.
    fn into_record(self, encoding: KeyEncoding, defaults: &Defaults<'_>) -> Result<Value, Invalid> {
        let name = names::for_event(&self.event).map_err(|error| error.under("event"))?;
        let key = self.key.unwrap_or_default();
        if key.is_empty() && !names::is_about_bucket(name) {
            return Err(Invalid::new("key", "this field is required"));
        }
        let time = self.time.unwrap_or_else(defaults.stamp);
        let sequencer = self.sequencer.unwrap_or_else(|| format!("{:016X}", time.as_nanosecond().max(0)));
        let (principal, host) = (self.principal.unwrap_or_default(), self.host.unwrap_or_default());

        let mut parameters = self.request_parameters.unwrap_or_default();
        for (name, value) in [("principalId", &*principal), ("region", defaults.region), ("sourceIPAddress", &host)] {
            parameters.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }

        let mut object = Map::new();
        let mut put = |name: &str, value: Option<Value>| object.extend(value.map(|value| (name.to_owned(), value)));
        let plain = if encoding == KeyEncoding::Form { key::decode(&key) } else { key.as_str().into() };
        put("key", Some(key::encode(&plain).into()));
        if !names::is_removal(name) {
            let metadata = user_metadata(self.metadata.unwrap_or_default(), self.content_type.as_deref());
            put("size", self.size.filter(|&size| size > 0).map(Value::from));
            put("eTag", self.etag.map(|etag| etag.trim_matches('"').into()));
            put("contentType", self.content_type.map(Value::from));
            put("userMetadata", (!metadata.is_empty()).then(|| json!(metadata)));
        }
        put("versionId", self.version_id.map(Value::from));
        put("sequencer", Some(sequencer.as_str().into()));

        let port = match self.port {
            Some(Port::Text(port)) => port,
            Some(Port::Number(port)) => port.to_string(),
            None => String::new(),
        };
        Ok(json!({
            "eventVersion": "2.0",
            "eventSource": "minio:s3",
            "awsRegion": defaults.region,
            "eventTime": format!("{time:.3}"),
            "eventName": name,
            "userIdentity": {"principalId": principal},
            "requestParameters": parameters,
            "responseElements": {"x-amz-request-id": sequencer},
            "s3": {
                "s3SchemaVersion": "1.0",
                "configurationId": "Config",
                "bucket": {
                    "name": self.bucket,
                    "ownerIdentity": {"principalId": principal},
                    "arn": format!("arn:aws:s3:::{}", self.bucket),
                },
                "object": object,
            },
            "source": {"host": host, "port": port, "userAgent": self.user_agent.unwrap_or_default()},
        }))
    }
}

fn user_metadata(given: BTreeMap<String, String>, content_type: Option<&str>) -> BTreeMap<String, String> {
    let given = given.into_iter().map(|(name, value)| (metadata_name(&name), value));
    given.chain(content_type.map(|value| ("content-type".to_owned(), value.to_owned()))).collect()
}

/// MinIO keeps standard headers in lower case, and writes the user's own as `X-Amz-Meta-Like-This`.
fn metadata_name(name: &str) -> String {
    const STANDARD: [&str; 6] =
        ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"];
    let lower = name.to_lowercase();
    if STANDARD.contains(&&*lower) || (lower.starts_with("x-amz-") && !lower.starts_with("x-amz-meta-")) {
        return lower;
    }
    let mut spelled = String::from("X-Amz-Meta-");
    for c in names::metadata(name).chars() {
        spelled.push(if spelled.ends_with('-') { c.to_ascii_uppercase() } else { c });
    }
    spelled
}
