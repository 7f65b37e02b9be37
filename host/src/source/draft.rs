//! Writes the record that MinIO would have written, field for field and in its order, for a format that has none.

use std::{borrow::Cow, collections::BTreeMap, fmt::Write, ops::Range};

use jiff::Timestamp;

use crate::{
    api::Invalid,
    event::{Event, Facts, credentials, json, key, tags::Tag},
};

/// By the names that MinIO gives them.
pub type Metadata<'a> = BTreeMap<String, Cow<'a, str>>;

#[derive(Default)]
pub struct Draft<'a> {
    pub source: &'a str,
    pub region: &'a str,
    pub time: Timestamp,
    pub name: &'a str,
    pub principal: &'a str,
    pub parameters: BTreeMap<String, String>,
    pub request_id: &'a str,
    pub bucket: &'a str,
    /// The key is not encoded.
    pub key: &'a str,
    pub size: Option<u64>,
    pub etag: Option<&'a str>,
    pub content_type: Option<&'a str>,
    pub metadata: Metadata<'a>,
    pub tags: Vec<Tag>,
    pub version_id: Option<&'a str>,
    pub sequencer: Option<&'a str>,
    pub host: &'a str,
    pub port: &'a str,
    pub user_agent: &'a str,
    /// Further members of the record, as JSON that starts with a comma.
    pub more: &'a str,
}

/// The sequencer that MinIO would give an event at this time.
pub fn sequencer_at(time: Timestamp) -> String {
    hex::encode_upper(u64::try_from(time.as_nanosecond()).unwrap_or(u64::MAX).to_be_bytes())
}

pub fn push_metadata(out: &mut String, metadata: &Metadata<'_>) {
    push_object(out, metadata.iter().map(|(name, value)| (&**name, &**value)));
}

fn push_object<'a>(out: &mut String, members: impl IntoIterator<Item = (&'a str, &'a str)>) {
    out.push('{');
    for (index, (name, value)) in members.into_iter().enumerate() {
        push(out, if index == 0 { "" } else { "," }, name);
        push(out, ":", value);
    }
    out.push('}');
}

/// Appends `json` as it is, and then `text` as a JSON string.
pub fn push(out: &mut String, json: &str, text: &str) {
    out.push_str(json);
    json::push_text(out, text);
}

pub fn push_if_any(out: &mut String, json: &str, text: Option<&str>) {
    if let Some(text) = text {
        push(out, json, text);
    }
}

impl Draft<'_> {
    pub fn into_event(mut self) -> Result<Event, Invalid> {
        self.size = self.size.filter(|&size| size > 0);
        self.metadata.extend(self.content_type.map(|value| ("content-type".to_owned(), value.into())));
        let mut time = String::with_capacity(24);
        let _ = write!(time, "{:.3}", self.time);
        let facts = Facts {
            name: self.name.to_owned(),
            bucket: self.bucket,
            key: Some(self.key),
            time: time.clone(),
            size: self.size,
            source: self.source,
            sequencer: self.sequencer,
            content_type: self.content_type.map(str::to_owned),
        };
        // An estimate, since the spare room would be held for as long as the event is.
        let texts = 3 * self.principal.len() + 2 * (self.key.len() + self.bucket.len()) + self.user_agent.len();
        let length = 720 + texts + 56 * self.metadata.len() + self.more.len();
        Event::assemble(facts, length, |out| self.write(out, &time))
    }

    fn write(&self, out: &mut String, time: &str) -> Option<Range<usize>> {
        out.extend([r#"{"eventVersion":"2.0","eventSource":""#, self.source]);
        push(out, r#"","awsRegion":"#, self.region);
        out.extend([r#","eventTime":""#, time, r#"","eventName":""#, self.name]);
        push(out, r#"","userIdentity":{"principalId":"#, self.principal);
        self.write_parameters(out);
        push(out, r#","responseElements":{"x-amz-request-id":"#, self.request_id);
        push(out, r#"},"s3":{"s3SchemaVersion":"1.0","configurationId":"Config","bucket":{"name":"#, self.bucket);
        push(out, r#","ownerIdentity":{"principalId":"#, self.principal);
        push(out, r#"},"arn":"#, &["arn:aws:s3:::", self.bucket].concat());
        out.push_str(r#"},"object":{"key":"#);
        key::push_encoded_json(out, self.key);
        if let Some(size) = self.size {
            out.push_str(r#","size":"#);
            json::push_number(out, size);
        }
        push_if_any(out, r#","eTag":"#, self.etag.map(|etag| etag.trim_matches('"')));
        push_if_any(out, r#","contentType":"#, self.content_type);
        let metadata = (!self.metadata.is_empty()).then(|| {
            out.push_str(r#","userMetadata":"#);
            let start = out.len();
            push_metadata(out, &self.metadata);
            start..out.len()
        });
        if !self.tags.is_empty() {
            let _ = write!(out, r#","tags":{}"#, serde_json::json!(self.tags));
        }
        push_if_any(out, r#","versionId":"#, self.version_id);
        push_if_any(out, r#","sequencer":"#, self.sequencer);
        push(out, r#"}},"source":{"host":"#, self.host);
        push(out, r#","port":"#, self.port);
        push(out, r#","userAgent":"#, self.user_agent);
        out.extend(["}", self.more, "}"]);
        metadata
    }

    fn write_parameters(&self, out: &mut String) {
        if self.parameters.is_empty() {
            push(out, r#"},"requestParameters":{"principalId":"#, self.principal);
            push(out, r#","region":"#, self.region);
            push(out, r#","sourceIPAddress":"#, self.host);
            return out.push('}');
        }
        let mut all =
            BTreeMap::from([("principalId", self.principal), ("region", self.region), ("sourceIPAddress", self.host)]);
        let given = self.parameters.iter().filter(|(name, _)| !credentials::is_name(name));
        all.extend(given.map(|(name, value)| (&**name, &**value)));
        out.push_str(r#"},"requestParameters":"#);
        push_object(out, all);
    }
}
