//! What comes from AWS: S3 records, an EventBridge event or a test event; each bare, in a message of SNS, or in the
//! answer of SQS.

use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    Contents, Decoded, Defaults, check_count,
    eventbridge::{self, Detail, Head},
    record::{self, Dialect, Vendor},
    values::{self, Text},
};
use crate::{
    api::{Invalid, KeyEncoding},
    input::text,
    printable::printable,
};

/// The fields of all those formats, so that one pass tells them apart.
#[derive(Deserialize)]
struct Document<'a> {
    #[serde(rename = "Records", borrow)]
    records: Option<Vec<&'a RawValue>>,
    #[serde(rename = "Event")]
    event: Option<Text<'a>>,
    #[serde(rename = "Type")]
    notice: Option<Text<'a>>,
    #[serde(rename = "Message")]
    message: Option<String>,
    #[serde(rename = "Messages")]
    messages: Option<Vec<Queued>>,
    #[serde(rename = "detail-type")]
    detail_type: Option<Text<'a>>,
    id: Option<Text<'a>>,
    source: Option<Text<'a>>,
    account: Option<Text<'a>>,
    time: Option<&'a RawValue>,
    region: Option<Text<'a>>,
    detail: Option<Detail<'a>>,
}

#[derive(Deserialize)]
struct Queued {
    #[serde(rename = "Body")]
    body: String,
}

/// What a document lies in. Each can hold only what follows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Within {
    Nothing,
    Sqs,
    Sns,
}

struct Reader<'a> {
    encoding: Option<KeyEncoding>,
    defaults: &'a Defaults<'a>,
    contents: &'a mut Contents,
}

pub fn decode(
    body: &Bytes,
    encoding: Option<KeyEncoding>,
    defaults: &Defaults<'_>,
    contents: &mut Contents,
) -> Result<(), Invalid> {
    Reader { encoding, defaults, contents }.read(text::as_str(body)?, &|| body.clone(), Within::Nothing)
}

impl Reader<'_> {
    fn read(&mut self, text: &str, bytes: &dyn Fn() -> Bytes, within: Within) -> Result<(), Invalid> {
        let dialect = Dialect { vendor: Vendor::Aws, encoding: self.encoding.unwrap_or(KeyEncoding::Form) };
        if record::read_bare(text, dialect, self.contents) {
            return Ok(());
        }
        match values::parse(text)? {
            Document { notice: Some(notice), message: Some(message), .. } if within < Within::Sns => {
                match &*notice {
                    "Notification" => self.read_inner(&message, Within::Sns),
                    "SubscriptionConfirmation" | "UnsubscribeConfirmation" => {}
                    other => return Err(Invalid::new("Type", format!("SNS has no `{}`", printable(other, 80)))),
                }
                self.contents.notices.push(bytes());
            }
            Document { records: Some(records), .. } => record::read_all(&records, dialect, self.contents)?,
            Document { event: Some(event), .. } if event.eq_ignore_ascii_case("s3:TestEvent") => {}
            Document { detail_type: Some(detail_type), detail, id, source, account, time, region, .. } => {
                let head = Head { detail_type, id, source, account, time, region };
                let event = eventbridge::read(&head, detail.unwrap_or_default(), self.encoding, self.defaults);
                self.contents.records.push(Decoded::of(text.as_bytes(), event, time.is_none()));
            }
            Document { messages: Some(messages), .. } if within < Within::Sqs => {
                for Queued { body } in messages {
                    self.read_inner(&body, Within::Sqs);
                    check_count(self.contents.records.len())?;
                }
            }
            _ => {
                return Err(Invalid::whole(
                    "expected `Records`, a message of SNS, an EventBridge event or a test event",
                ));
            }
        }
        Ok(())
    }

    /// A broken message inside a sound wrapping becomes an invalid record, since sending it again would not help.
    fn read_inner(&mut self, text: &str, within: Within) {
        if let Err(reason) = self.read(text, &|| Bytes::copy_from_slice(text.as_bytes()), within) {
            let field = if within == Within::Sns { "Message" } else { "Body" };
            self.contents.records.push(Decoded::invalid(text.as_bytes(), reason.under(field)));
        }
    }
}
