//! The events that stand for what a listing of a bucket shows.

use jiff::{SignedDuration, Timestamp};

use super::draft::Draft;
use crate::{
    api::{Invalid, SourceKind},
    event::{Event, names, sequencer},
};

const EVENT_SOURCE: &str = "bucketsieve:sync";
/// A store may number a change this long before a listing shows it.
const SETTLING: SignedDuration = SignedDuration::from_secs(60);

/// An object as a store lists it.
#[derive(Clone, Debug, Default)]
pub struct ListedObject {
    pub key: String,
    pub modified: Timestamp,
    pub size: u64,
    pub etag: Option<String>,
    pub version_id: Option<String>,
    /// Headers, such as `content-type` and the user's own. Only MinIO lists them.
    pub metadata: Vec<(String, String)>,
}

/// The state of a bucket at one time.
#[derive(Clone)]
pub struct Snapshot {
    pub kind: SourceKind,
    pub region: String,
    pub bucket: String,
    /// By the store's clock.
    pub at: Timestamp,
}

impl Snapshot {
    pub fn creation(&self, object: &ListedObject) -> Result<Event, Invalid> {
        // A listing cuts the time to milliseconds. At the end of that millisecond, this is no older than the object's own event.
        let written = object.modified.checked_add(SignedDuration::from_nanos(999_999)).unwrap_or(object.modified);
        let header = |wanted: &str| object.metadata.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        let own = object.metadata.iter().filter(|(name, _)| names::own_metadata(name).is_some());
        Draft {
            time: object.modified,
            size: Some(object.size),
            etag: object.etag.as_deref(),
            version_id: object.version_id.as_deref(),
            content_type: header("content-type").map(|(_, value)| &**value),
            metadata: own.map(|(name, value)| (names::spell_metadata(name), value.into())).collect(),
            sequencer: Some(&self.sequencer(written)),
            ..self.draft("s3:ObjectCreated:Put", &object.key)
        }
        .into_event()
    }

    pub fn removal(&self, key: &str) -> Result<Event, Invalid> {
        Draft { sequencer: Some(&self.sequencer(Timestamp::UNIX_EPOCH)), ..self.draft(names::DELETE, key) }.into_event()
    }

    fn draft<'a>(&'a self, name: &'a str, key: &'a str) -> Draft<'a> {
        let Self { region, bucket, at, .. } = self;
        Draft { source: EVENT_SOURCE, region, time: *at, name, bucket, key, ..Draft::default() }
    }

    /// In a mirror, this sequencer wins over the events that the listing surely reflects, and loses to all later ones.
    fn sequencer(&self, at_least: Timestamp) -> String {
        let settled = self.at.checked_sub(SETTLING).unwrap_or(self.at).max(at_least);
        let number = match self.kind {
            SourceKind::Aws | SourceKind::Sqs => sequencer::of_aws_at(settled),
            _ => u64::try_from(settled.as_nanosecond()).ok(),
        };
        format!("{:016X}", number.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_listing_ranks_between_the_events_before_it_and_after_it() {
        let at = |second: i64| Timestamp::from_second(1_800_000_000 + second).unwrap();
        let of_minio = |time: Timestamp| u64::try_from(time.as_nanosecond()).unwrap() + 500;
        let of_aws = |time: Timestamp| sequencer::of_aws_at(time).unwrap() + 500;
        for (kind, live) in [(SourceKind::Minio, of_minio as fn(_) -> _), (SourceKind::Sqs, of_aws)] {
            let snapshot = Snapshot { kind, region: String::new(), bucket: "b".to_owned(), at: at(0) };
            let object = ListedObject { key: "k".to_owned(), modified: at(-3600), ..ListedObject::default() };
            for event in [snapshot.creation(&object), snapshot.removal("k")] {
                assert!((live(at(-100))..live(at(-5))).contains(&event.unwrap().sequence().unwrap()), "{kind}");
            }
        }
    }
}
