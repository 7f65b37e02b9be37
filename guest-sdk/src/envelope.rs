//! Edits to an event.

use serde::Serialize;

use crate::{
    Json, Result, Verdict,
    event::{METADATA_PREFIX, bare_metadata, same_metadata},
    key,
};

const METADATA: &[&str] = &["s3", "object", "userMetadata"];

/// An event being edited. Fields keep their order, and new ones go last.
///
/// Paths start at the record. The host rebuilds the envelope's `EventName` and `Key` from the
/// record, which must keep `eventName`, `s3.bucket.name` and `s3.object.key`.
///
/// ```
/// use bucketsieve_sdk::{Event, NoParams, Result, Verdict};
/// # use bucketsieve_sdk::testing::{EventBuilder, Filter};
///
/// fn archive(event: &Event, _: &NoParams) -> Result<Verdict> {
///     let mut envelope = event.edit();
///     envelope.set_bucket("archive");
///     envelope.set_key(&format!("{}/{}", event.bucket(), event.key()));
///     envelope.set_metadata("reviewed", "no");
///     envelope.remove_metadata("owner");
///     envelope.set(&["origin", "zone"], &3)?;
///     envelope.remove(&["source", "host"]);
///     Ok(envelope.rewrite())
/// }
///
/// let input = EventBuilder::new("photos", "a b.jpg").metadata("Owner", "ann");
/// let outcome = Filter::new(archive, "{}")?.run(input);
/// let event = outcome.event();
/// assert_eq!((&*event.bucket(), &*event.key()), ("archive", "photos/a b.jpg"));
/// assert_eq!(event.metadata("reviewed").unwrap(), "no");
/// assert_eq!(event.metadata("owner"), None);
/// assert_eq!(event.get(&["origin", "zone"])?, Some(3));
/// assert_eq!(event.get::<String>(&["source", "host"])?, None);
/// # Ok::<(), bucketsieve_sdk::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Envelope<'a> {
    root: Json<'a>,
    original_len: usize,
}

impl<'a> Envelope<'a> {
    pub(crate) fn new(json: &'a str) -> Self {
        Self { root: Json::raw(json), original_len: json.len() }
    }

    /// Sets the bucket's name. Its `arn` stays as it is.
    pub fn set_bucket(&mut self, name: &str) {
        *self.entry(&["s3", "bucket", "name"]) = name.into();
    }

    /// Sets the object's key from its plain form.
    pub fn set_key(&mut self, plain: &str) {
        *self.entry(&["s3", "object", "key"]) = key::encode(plain).as_str().into();
    }

    /// Sets a metadata value. The name matches as in [`Event::metadata`](crate::Event::metadata);
    /// a new one gets the prefix `X-Amz-Meta-`.
    pub fn set_metadata(&mut self, name: &str, value: &str) {
        let metadata = self.entry(METADATA);
        let mut found = false;
        for (it, old) in metadata.members_mut().into_iter().flatten() {
            if same_metadata(it, name) {
                (*old, found) = (value.into(), true);
            }
        }
        if !found {
            *metadata.entry(&[METADATA_PREFIX, bare_metadata(name)].concat()) = value.into();
        }
    }

    /// Removes a metadata value, if it is there.
    pub fn remove_metadata(&mut self, name: &str) {
        self.remove_members(METADATA, |it| same_metadata(it, name));
    }

    /// Sets any field, and makes the objects that lead to it.
    pub fn set(&mut self, path: &[&str], value: &(impl Serialize + ?Sized)) -> Result<()> {
        let value = Json::new(value)?;
        *self.entry(path) = value;
        Ok(())
    }

    /// Removes any field, if it is there.
    pub fn remove(&mut self, path: &[&str]) {
        if let Some((name, parent)) = path.split_last() {
            self.remove_members(parent, |it| it == *name);
        }
    }

    /// The record, to walk or change freely. See [`Json`] for an example.
    pub fn record(&mut self) -> &mut Json<'a> {
        let records = self.root.entry("Records");
        if records.items_mut().is_none_or(|items| items.is_empty()) {
            *records = Json::raw("[{}]");
        }
        &mut records.items_mut().expect("it was just made an array")[0]
    }

    /// The verdict that passes the edited event on.
    pub fn rewrite(self) -> Verdict {
        Verdict::Rewrite(self.text())
    }

    pub(crate) fn text(&self) -> String {
        // Some slack, so that a few longer values need no second allocation.
        let mut text = String::with_capacity(self.original_len + 256);
        self.root.write(&mut text);
        text
    }

    fn entry(&mut self, path: &[&str]) -> &mut Json<'a> {
        path.iter().fold(self.record(), |at, name| at.entry(name))
    }

    fn remove_members(&mut self, parent: &[&str], unwanted: impl Fn(&str) -> bool) {
        let exists = parent.iter().try_fold(self.record(), |at, name| at.get_mut(name)).is_some();
        // Through `entry`, so that shadowed copies of the parents go too.
        if exists && let Some(members) = self.entry(parent).members_mut() {
            members.retain(|(name, _)| !unwanted(name));
        }
    }
}
