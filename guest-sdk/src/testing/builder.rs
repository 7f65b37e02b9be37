//! Events for tests.

use std::fmt;

use serde::Serialize;

use crate::{Envelope, Event, Json};

const BLANK: &str = concat!(
    r#"{"eventVersion":"2.0","eventSource":"minio:s3","awsRegion":"","#,
    r#""eventTime":"2026-01-01T00:00:00.000Z","eventName":"s3:ObjectCreated:Put","#,
    r#""userIdentity":{"principalId":"tester"},"s3":{"s3SchemaVersion":"1.0"},"#,
    r#""source":{"host":"192.0.2.1","port":"","userAgent":"bucketsieve-sdk"}}"#,
);

/// Builds an envelope, which `to_string` gives as JSON.
///
/// ```
/// use bucketsieve_sdk::{Event, testing::EventBuilder};
///
/// let json = EventBuilder::new("photos", "red flower.jpg")
///     .name("s3:ObjectCreated:Copy")
///     .size(2048)
///     .metadata("Color", "red")
///     .set(&["userIdentity", "principalId"], "ann")
///     .to_string();
/// assert!(json.starts_with(r#"{"EventName":"s3:ObjectCreated:Copy","Key":"photos/red flower.jpg""#));
/// assert_eq!(Event::new(&json).size(), Some(2048));
/// ```
#[derive(Clone, Debug)]
pub struct EventBuilder(Envelope<'static>);

impl EventBuilder {
    /// An `s3:ObjectCreated:Put` of this plain key, at a fixed time and without a size.
    pub fn new(bucket: &str, key: &str) -> Self {
        let mut envelope = Envelope::new("{}");
        *envelope.record() = Json::raw(BLANK);
        envelope.set_bucket(bucket);
        envelope.set_key(key);
        Self(envelope)
    }

    /// Sets the event's name, such as `s3:ObjectRemoved:Delete`.
    pub fn name(self, name: &str) -> Self {
        self.set(&["eventName"], name)
    }

    /// Sets the event's time, in RFC 3339.
    pub fn time(self, time: &str) -> Self {
        self.set(&["eventTime"], time)
    }

    /// Sets the object's size.
    pub fn size(self, bytes: u64) -> Self {
        self.set(&["s3", "object", "size"], bytes)
    }

    /// Sets the object's content type.
    pub fn content_type(self, content_type: &str) -> Self {
        self.set(&["s3", "object", "contentType"], content_type)
    }

    /// Sets the object's ETag.
    pub fn etag(self, etag: &str) -> Self {
        self.set(&["s3", "object", "eTag"], etag)
    }

    /// Sets the object's version.
    pub fn version_id(self, id: &str) -> Self {
        self.set(&["s3", "object", "versionId"], id)
    }

    /// Sets the sequencer.
    pub fn sequencer(self, sequencer: &str) -> Self {
        self.set(&["s3", "object", "sequencer"], sequencer)
    }

    /// Sets a metadata value, under `X-Amz-Meta-`.
    pub fn metadata(mut self, name: &str, value: &str) -> Self {
        self.0.set_metadata(name, value);
        self
    }

    /// Sets any field of the record. Panics if the value does not serialize.
    pub fn set(mut self, path: &[&str], value: impl Serialize) -> Self {
        self.0.set(path, &value).expect("the value does not serialize");
        self
    }
}

impl fmt::Display for EventBuilder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut envelope = self.0.clone();
        let text = envelope.text();
        let event = Event::new(&text);
        let name = Json::from(&*event.name());
        let key = Json::from(&*format!("{}/{}", event.bucket(), event.key()));
        let record = envelope.record();
        write!(f, r#"{{"EventName":{name},"Key":{key},"Records":[{record}]}}"#)
    }
}
