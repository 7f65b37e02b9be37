//! The typed view of an event.

use std::{borrow::Cow, cell::OnceCell};

use serde::Deserialize;

use crate::{
    Envelope, Result,
    fields::{self, Fields},
    key,
    scan::{self, Scanner},
};

/// One bucket event: a view of the envelope `{"EventName","Key","Records":[record]}`.
///
/// The first accessor scans the text once. A field is decoded when it is asked for, and borrows from
/// the text unless it has escapes. A field of the wrong JSON type counts as absent.
///
/// ```
/// use bucketsieve_sdk::Event;
///
/// let event = Event::new(r#"{"Records":[{"s3":{"object":{"key":"red+flower.jpg"}}}]}"#);
/// assert_eq!(event.key(), "red flower.jpg");
/// assert_eq!(event.size(), None);
/// ```
#[derive(Clone, Debug)]
pub struct Event<'a> {
    json: &'a str,
    fields: OnceCell<Fields<'a>>,
}

impl<'a> Event<'a> {
    /// Views an envelope. The text is not validated.
    pub fn new(json: &'a str) -> Self {
        Self { json, fields: OnceCell::new() }
    }

    /// The event's name, in MinIO's spelling.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").to_string();
    /// assert_eq!(Event::new(&json).name(), "s3:ObjectCreated:Put");
    /// ```
    pub fn name(&self) -> Cow<'a, str> {
        scan::string(self.fields().name).unwrap_or_default()
    }

    /// The bucket's name.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").to_string();
    /// assert_eq!(Event::new(&json).bucket(), "photos");
    /// ```
    pub fn bucket(&self) -> Cow<'a, str> {
        scan::string(self.fields().s3.bucket).unwrap_or_default()
    }

    /// The object's plain key, with the form encoding undone.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "2026/red flower.jpg").to_string();
    /// assert_eq!(Event::new(&json).key(), "2026/red flower.jpg");
    /// ```
    pub fn key(&self) -> Cow<'a, str> {
        match scan::string(self.fields().s3.object.key).unwrap_or_default() {
            Cow::Borrowed(encoded) => key::decode(encoded),
            Cow::Owned(encoded) => Cow::Owned(key::decode(&encoded).into_owned()),
        }
    }

    /// The size in bytes. Removals have none, and MinIO leaves out a size of 0.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").size(5).to_string();
    /// assert_eq!(Event::new(&json).size(), Some(5));
    /// ```
    pub fn size(&self) -> Option<u64> {
        self.fields().s3.object.size.parse().ok()
    }

    /// The object's content type.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").content_type("image/jpeg").to_string();
    /// assert_eq!(Event::new(&json).content_type().unwrap(), "image/jpeg");
    /// ```
    pub fn content_type(&self) -> Option<Cow<'a, str>> {
        scan::string(self.fields().s3.object.content_type)
    }

    /// The object's ETag.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").etag("9b2c").to_string();
    /// assert_eq!(Event::new(&json).etag().unwrap(), "9b2c");
    /// ```
    pub fn etag(&self) -> Option<Cow<'a, str>> {
        scan::string(self.fields().s3.object.etag)
    }

    /// The object's version, in a versioned bucket.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").version_id("v7").to_string();
    /// assert_eq!(Event::new(&json).version_id().unwrap(), "v7");
    /// ```
    pub fn version_id(&self) -> Option<Cow<'a, str>> {
        scan::string(self.fields().s3.object.version_id)
    }

    /// The store's token that orders the events of one key.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").sequencer("0A1F").to_string();
    /// assert_eq!(Event::new(&json).sequencer().unwrap(), "0A1F");
    /// ```
    pub fn sequencer(&self) -> Option<Cow<'a, str>> {
        scan::string(self.fields().s3.object.sequencer)
    }

    /// When it happened, in RFC 3339.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").time("2026-03-01T08:00:00.000Z").to_string();
    /// assert_eq!(Event::new(&json).time().unwrap(), "2026-03-01T08:00:00.000Z");
    /// ```
    pub fn time(&self) -> Option<Cow<'a, str>> {
        scan::string(self.fields().time)
    }

    /// One metadata value. The name matches in any ASCII case, with or without `X-Amz-Meta-`.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").metadata("Color", "red").to_string();
    /// assert_eq!(Event::new(&json).metadata("color").unwrap(), "red");
    /// ```
    pub fn metadata(&self, name: &str) -> Option<Cow<'a, str>> {
        let named = self.raw_metadata().filter(|(it, _)| same_metadata(it, name));
        scan::string(named.last()?.1)
    }

    /// All metadata, in order and with the names as the store wrote them.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").metadata("Color", "red").to_string();
    /// let all: Vec<_> = Event::new(&json).all_metadata().collect();
    /// assert_eq!(all, [("X-Amz-Meta-Color".into(), "red".into())]);
    /// ```
    pub fn all_metadata(&self) -> impl Iterator<Item = (Cow<'a, str>, Cow<'a, str>)> + use<'a> {
        self.raw_metadata().filter_map(|(name, value)| Some((name, scan::string(value)?)))
    }

    /// Any other field, by its path in the record. An empty path gives the whole record.
    /// It is an error if the field is there but is not a `T`.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").set(&["source", "port"], "80").to_string();
    /// let port: Option<String> = Event::new(&json).get(&["source", "port"])?;
    /// assert_eq!(port.unwrap(), "80");
    /// # Ok::<(), bucketsieve_sdk::Error>(())
    /// ```
    pub fn get<T: Deserialize<'a>>(&self, path: &[&str]) -> Result<Option<T>> {
        match fields::at(self.json, path) {
            "" => Ok(None),
            value => serde_json::from_str(value).map_err(|error| format!("{}: {error}", path.join(".")).into()),
        }
    }

    /// The whole envelope as text.
    ///
    /// ```
    /// # use bucketsieve_sdk::{Event, testing::EventBuilder};
    /// let json = EventBuilder::new("photos", "a.jpg").to_string();
    /// assert_eq!(Event::new(&json).json(), json);
    /// ```
    pub fn json(&self) -> &'a str {
        self.json
    }

    /// A copy to change. See [`Envelope`] for an example.
    pub fn edit(&self) -> Envelope<'a> {
        Envelope::new(self.json)
    }

    fn raw_metadata(&self) -> impl Iterator<Item = (Cow<'a, str>, &'a str)> + use<'a> {
        let mut scanner = Scanner::new(self.fields().s3.object.metadata);
        let is_object = scanner.enter(b'{');
        std::iter::from_fn(move || Some((is_object.then(|| scanner.member())??, scanner.value())))
    }

    fn fields(&self) -> &Fields<'a> {
        self.fields.get_or_init(|| fields::find(self.json))
    }
}

pub(crate) const METADATA_PREFIX: &str = "X-Amz-Meta-";

pub(crate) fn bare_metadata(name: &str) -> &str {
    match name.split_at_checked(METADATA_PREFIX.len()) {
        Some((prefix, bare)) if prefix.eq_ignore_ascii_case(METADATA_PREFIX) => bare,
        _ => name,
    }
}

pub(crate) fn same_metadata(one: &str, other: &str) -> bool {
    bare_metadata(one).eq_ignore_ascii_case(bare_metadata(other))
}
