//! The messages that are about no stored event: a test, and an alert's notice.

use bytes::Bytes;
use serde_json::json;

use super::{Message, Outgoing, Target};
use crate::{
    digest::ShortId,
    event::{Attributes, Event, names},
};

const TEST_BUCKET: &str = "bucketsieve-test";

impl Target {
    /// A test event, or where objects have entries, the removal of one that has none.
    pub fn test_message(&self, id: ShortId) -> Result<Message, String> {
        let name = if self.keeps_rows() { names::DELETE } else { "s3:TestEvent" };
        // Programs that read from SQS skip a test event only in the shape that S3 gives it.
        let of_s3 = || json!({"Service": "Amazon S3", "Event": name, "Time": now(), "Bucket": TEST_BUCKET});
        let body = self.is_queue().then(|| of_s3().to_string().into());
        self.own_message(id, name, [TEST_BUCKET, "test"], body.as_ref())
    }

    /// An alert's notice as it is. Where objects have entries, it replaces the entry `bucketsieve-alerts/KEY`.
    pub fn notice(&self, id: ShortId, key: &str, notice: &Bytes) -> Result<Message, String> {
        self.own_message(id, "s3:ObjectCreated:Put", ["bucketsieve-alerts", key], Some(notice))
    }

    /// An event that no store has sent, or `emitted` in its place.
    fn own_message(
        &self,
        id: ShortId,
        name: &str,
        [bucket, key]: [&str; 2],
        emitted: Option<&Bytes>,
    ) -> Result<Message, String> {
        let s3 = json!({"bucket": {"name": bucket}, "object": {"key": key}});
        let record = json!({"eventTime": now(), "eventName": name, "s3": s3});
        let event = Event::from_record(&record.to_string()).map_err(|error| error.to_string())?;
        self.encode(&Outgoing { id, original: &event, current: &event, emitted, attributes: &Attributes::default() })
    }
}

fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}
