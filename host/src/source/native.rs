//! Our own short format, for stores and scripts that have none.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::{
    Decoded, Defaults,
    draft::{Draft, sequencer_at},
    values,
};
use crate::{
    api::{Invalid, KeyEncoding, from_json},
    event::{Event, MAX_RECORD_BYTES, json, key, names, tags::Tag},
    input::{text, time},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Native {
    event: String,
    bucket: String,
    key: Option<String>,
    #[serde(default)]
    size: Value,
    etag: Option<String>,
    content_type: Option<String>,
    metadata: Option<BTreeMap<String, String>>,
    tags: Option<BTreeMap<String, String>>,
    version_id: Option<String>,
    time: Option<Value>,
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

pub fn decode(document: &[u8], encoding: Option<KeyEncoding>, defaults: &Defaults<'_>) -> Result<Decoded, Invalid> {
    let text = text::as_str(document.trim_ascii())?;
    if text.len() > MAX_RECORD_BYTES {
        return Err(Invalid::whole(format!("the event has {} bytes; the limit is {MAX_RECORD_BYTES}", text.len())));
    }
    let quick = text.starts_with('{').then(|| serde_json::from_str(text).ok()).flatten();
    let native = quick.map_or_else(|| explain(text), Ok)?;
    let stamped = native.time.is_none() || native.sequencer.is_none();
    let event = native.into_event(encoding, defaults).map_err(|mut error| {
        match &*error.field {
            "s3.bucket.name" => error.field = "bucket".to_owned(),
            "s3.object.key" => error.field = "key".to_owned(),
            _ => {}
        }
        error
    })?;
    Ok(Decoded::Event { event, stamped })
}

/// Reads the event the slow way, in which an error names the field and the nearest right name.
fn explain(text: &str) -> Result<Native, Invalid> {
    if !json::within_depth(text.as_bytes()) {
        return Err(json::too_deep());
    }
    if text.starts_with('[') {
        return Err(Invalid::whole("expected a JSON object"));
    }
    let value: Value = serde_json::from_str(text).map_err(|error| Invalid::whole(format!("not JSON: {error}")))?;
    if value.get("Records").is_some() {
        return Err(Invalid::new("Records", "this is an S3 event, which a source of the kind `minio` takes"));
    }
    from_json(value)
}

impl Native {
    fn into_event(self, encoding: Option<KeyEncoding>, defaults: &Defaults<'_>) -> Result<Event, Invalid> {
        let name = names::for_event(&self.event).map_err(|error| error.under("event"))?;
        let key = self.key.unwrap_or_default();
        if key.is_empty() && !names::is_about_bucket(name) {
            return Err(Invalid::new("key", "this field is required"));
        }
        let time = self.time.map(|time| time::parse(&values::time_text(&time))).transpose();
        let time = time.map_err(|cause| Invalid::new("time", cause))?.unwrap_or_else(defaults.stamp);
        let sequencer = self.sequencer.unwrap_or_else(|| sequencer_at(time));
        let port = match self.port {
            Some(Port::Text(port)) => port,
            Some(Port::Number(port)) => port.to_string(),
            None => String::new(),
        };
        let mut draft = Draft {
            source: "minio:s3",
            region: defaults.region,
            time,
            name,
            principal: self.principal.as_deref().unwrap_or_default(),
            parameters: self.request_parameters.unwrap_or_default(),
            request_id: &sequencer,
            bucket: &self.bucket,
            key: &if encoding == Some(KeyEncoding::Form) { key::decode(&key) } else { key.as_str().into() },
            size: values::size(&self.size).map_err(|cause| Invalid::new("size", cause))?,
            etag: self.etag.as_deref(),
            content_type: self.content_type.as_deref(),
            tags: self.tags.into_iter().flatten().map(|(key, val)| Tag { key, val }).collect(),
            version_id: self.version_id.as_deref(),
            sequencer: Some(&sequencer),
            host: self.host.as_deref().unwrap_or_default(),
            port: &port,
            user_agent: self.user_agent.as_deref().unwrap_or_default(),
            ..Draft::default()
        };
        let metadata = self.metadata.into_iter().flatten();
        draft.metadata.extend(metadata.map(|(name, value)| (names::spell_metadata(&name), value.into())));
        // MinIO says nothing of the content of an object that is gone.
        if names::is_removal(name) {
            draft = Draft {
                size: None,
                etag: None,
                content_type: None,
                metadata: Default::default(),
                tags: Vec::new(),
                ..draft
            };
        }
        draft.into_event()
    }
}
