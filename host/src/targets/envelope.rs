//! The shapes that an event can be delivered in, besides the one that today's MinIO gives it.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Outgoing, aws_envelope, settings::Format};
use crate::{
    api::Operation,
    digest::Digest,
    event::{Event, json},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum EnvelopeStyle {
    #[default]
    Minio,
    #[serde(rename = "minio-2017")]
    Minio2017,
    Aws,
    Cloudevents,
}

impl EnvelopeStyle {
    /// The body in this style, unless the kind's own applies: what a filter emits is never wrapped.
    pub(super) fn restyle(self, outgoing: &Outgoing<'_>, format: Option<Format>) -> Result<Option<Bytes>, String> {
        let operation = format.and_then(|format| format.operation(outgoing.original.name()));
        if outgoing.emitted.is_some() || operation == Some(Operation::Delete) {
            return Ok(None);
        }
        match self {
            Self::Minio => Ok(None),
            // Entries have never had the field that was renamed.
            Self::Minio2017 if format.is_some_and(|format| format != Format::Stream) => Ok(None),
            Self::Minio2017 => Ok(Some(minio_2017(outgoing.current))),
            Self::Aws => aws_envelope::body(outgoing).map(Some),
            Self::Cloudevents => Ok(Some(cloud_event(outgoing.current))),
        }
    }

    pub(super) fn content_type(self) -> Option<&'static str> {
        (self == Self::Cloudevents).then_some("application/cloudevents+json")
    }
}

fn minio_2017(event: &Event) -> Bytes {
    let name = json::to_string(&event.name());
    let key = json::to_string(&event.path());
    let head = format!(r#"{{"EventType":{name},"Key":{key},"Records":["#);
    [head.as_bytes(), event.record(), b"]}"].concat().into()
}

/// CloudEvents 1.0 in structured mode, with the record as its data.
fn cloud_event(event: &Event) -> Bytes {
    const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let name = event.name();
    let mut head = json!({
        "specversion": "1.0",
        // Not the delivery id, which a dry run could not show and a replay would change.
        "id": Digest::of(event.record()).short(),
        "source": format!("arn:aws:s3:::{}", utf8_percent_encode(event.bucket(), IN_URI)),
        "type": format!("com.amazonaws.s3.{}", name.strip_prefix("s3:").unwrap_or(name)),
        "datacontenttype": "application/json",
    });
    // An attribute may be neither empty nor hold a control character.
    if !event.key().is_empty() && !event.key().contains(char::is_control) {
        head["subject"] = event.key().into();
    }
    if let Some(time) = event.time() {
        head["time"] = time.to_string().into();
    }
    let head = head.to_string();
    [&head.as_bytes()[..head.len() - 1], br#","data":"#, event.record(), b"}"].concat().into()
}
