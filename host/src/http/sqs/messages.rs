//! The actions on messages: receiving them, deleting them and changing their visibility.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use axum::response::Response;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use super::{
    Action, Call, Nothing, Result,
    error::{Code, SqsError},
    receipt::Handles,
    required, within,
};
use crate::{
    delivery::queue::{self, Change, Content, ReceiptHandle, Receive, Received, Refusal, Reply},
    digest::ShortId,
    storage::LaneKey,
    targets::{MAX_VISIBILITY_SECONDS, MESSAGES_PER_RECEIVE, Target},
};

const MAX_WAIT_SECONDS: u64 = 20;
const MAX_BATCH_ENTRIES: usize = 10;
/// Writing an answer is about this many times cheaper than parsing as many bytes.
const CHEAPER_THAN_PARSING: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ReceiveRequest {
    max_number_of_messages: Option<i64>,
    visibility_timeout: Option<i64>,
    wait_time_seconds: Option<i64>,
    /// The older name of `message_system_attribute_names`.
    attribute_names: Option<Vec<String>>,
    message_system_attribute_names: Option<Vec<String>>,
    message_attribute_names: Option<Vec<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ReceiveAnswer {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    messages: Vec<Message>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Message {
    message_id: ShortId,
    receipt_handle: String,
    #[serde(rename = "MD5OfBody")]
    md5_of_body: String,
    body: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<&'static str, String>,
    #[serde(rename = "MD5OfMessageAttributes", skip_serializing_if = "Option::is_none")]
    md5_of_message_attributes: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    message_attributes: BTreeMap<String, AttributeValue>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct AttributeValue {
    string_value: String,
    data_type: &'static str,
}

/// A whole request, or an entry of a batch.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ChangeRequest {
    id: Option<String>,
    receipt_handle: Option<String>,
    visibility_timeout: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct BatchRequest {
    entries: Option<Vec<ChangeRequest>>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "PascalCase")]
struct BatchAnswer<'a> {
    successful: Vec<Success<'a>>,
    failed: Vec<Failure<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Success<'a> {
    id: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Failure<'a> {
    id: &'a str,
    sender_fault: bool,
    code: String,
    message: String,
}

impl ReceiveRequest {
    fn check(&self) -> Result<Receive> {
        let max_messages = self.max_number_of_messages.unwrap_or(1);
        let wait = within("WaitTimeSeconds", self.wait_time_seconds.unwrap_or(0), 0..=MAX_WAIT_SECONDS)?;
        Ok(Receive {
            max_messages: within("MaxNumberOfMessages", max_messages, 1..=MESSAGES_PER_RECEIVE as u64)? as usize,
            wait: Duration::from_secs(wait),
            visibility_timeout: self.visibility_timeout.map(visibility_timeout).transpose()?,
        })
    }

    fn wants_system_attribute(&self, name: &str) -> bool {
        let mut names = self.attribute_names.iter().chain(&self.message_system_attribute_names).flatten();
        names.any(|wanted| wanted == "All" || wanted == name)
    }

    fn wants_attribute(&self, name: &str) -> bool {
        let matches = |wanted: &String| match wanted.strip_suffix(".*").or_else(|| wanted.strip_suffix('*')) {
            Some(prefix) => name.starts_with(prefix),
            None => wanted == "All" || wanted == name,
        };
        self.message_attribute_names.iter().flatten().any(matches)
    }

    fn show(&self, received: Received, handles: Handles, sender: &str) -> Message {
        let Content { id, body, mut attributes } = received.content;
        attributes.retain(|name, _| self.wants_attribute(name));
        let system_attributes: [(&str, &dyn ToString); 4] = [
            ("SenderId", &sender),
            ("SentTimestamp", &received.sent_at),
            ("ApproximateReceiveCount", &received.receipts),
            ("ApproximateFirstReceiveTimestamp", &received.first_received_at),
        ];
        let wanted = system_attributes.into_iter().filter(|(name, _)| self.wants_system_attribute(name));
        let as_string = |(name, string_value)| (name, AttributeValue { string_value, data_type: "String" });
        Message {
            message_id: id,
            receipt_handle: handles.write(received.handle),
            md5_of_body: hex::encode(Md5::digest(&body)),
            body,
            attributes: wanted.map(|(name, value)| (name, value.to_string())).collect(),
            md5_of_message_attributes: (!attributes.is_empty()).then(|| md5_of_attributes(&attributes)),
            message_attributes: attributes.into_iter().map(as_string).collect(),
        }
    }
}

/// In order of name, each attribute gives its name, its type, a byte that means text, and its value.
fn md5_of_attributes(attributes: &BTreeMap<String, String>) -> String {
    let with_length = |text: &str| [&(text.len() as u32).to_be_bytes(), text.as_bytes()].concat();
    let encode =
        |(name, value): (&String, &String)| [with_length(name), with_length("String"), vec![1], with_length(value)];
    hex::encode(Md5::digest(Vec::from_iter(attributes.iter().flat_map(encode).flatten())))
}

fn visibility_timeout(seconds: i64) -> Result<Duration> {
    within("VisibilityTimeout", seconds, 0..=MAX_VISIBILITY_SECONDS).map(Duration::from_secs)
}

impl ChangeRequest {
    fn check(&self, action: Action, handles: Handles) -> Result<(ReceiptHandle, Change)> {
        let handle = required("ReceiptHandle", self.receipt_handle.as_deref())?;
        let change = match action {
            Action::DeleteMessage | Action::DeleteMessageBatch => Change::Delete,
            _ => Change::Hide(visibility_timeout(required("VisibilityTimeout", self.visibility_timeout)?)?),
        };
        Ok((handles.read(handle)?, change))
    }
}

/// The id of each entry, if the batch as a whole is valid.
fn ids_of(entries: &[ChangeRequest]) -> Result<Vec<&str>> {
    match entries.len() {
        0 => return Err(SqsError::new(Code::EmptyBatchRequest, "the batch has no entries")),
        1..=MAX_BATCH_ENTRIES => {}
        count => {
            let message = format!("the batch has {count} entries, and may have {MAX_BATCH_ENTRIES}");
            return Err(SqsError::new(Code::TooManyEntriesInBatchRequest, message));
        }
    }
    let ids = Vec::from_iter(entries.iter().map(|entry| entry.id.as_deref().unwrap_or_default()));
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    if !ids.iter().all(|id| (1..=80).contains(&id.len()) && id.chars().all(is_allowed)) {
        return Err(SqsError::new(Code::InvalidBatchEntryId, "each Id must be 1 to 80 letters, digits, `-` or `_`"));
    }
    if BTreeSet::from_iter(&ids).len() < ids.len() {
        return Err(SqsError::new(Code::BatchEntryIdsNotDistinct, "two entries of the batch have the same Id"));
    }
    Ok(ids)
}

impl From<Refusal> for SqsError {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::NotInFlight => Self::new(
                Code::MessageNotInflight,
                "the message has been deleted, its visibility timeout is over, or it has been received again",
            ),
            Refusal::TooLong => Self::invalid(format!(
                "with this VisibilityTimeout the message would be hidden for over {MAX_VISIBILITY_SECONDS} seconds in all"
            )),
        }
    }
}

impl Call<'_> {
    pub(super) fn lane(&self, queue: &Target) -> LaneKey {
        LaneKey { tenant: self.tenant.id, target: queue.name.clone() }
    }

    pub(super) async fn receive(&self, queue: &Target, request: ReceiveRequest) -> Result<Response> {
        let receive = request.check()?;
        let _poll = self.tenant.admit_poll()?;
        self.account.wait_for_readers().await?;
        let lane = self.lane(queue);
        // A server that stops ends its polls as if their time were over.
        let reply = self.app.stopping.run_until_cancelled(self.app.delivery.call(&lane, queue::Call::Receive(receive)));
        let received = match reply.await.transpose()? {
            Some(Reply::Messages(received)) => received,
            Some(Reply::TooManyInFlight) => {
                let message = "the queue has as many messages in flight as the server's memory allows; delete some";
                return Err(SqsError::new(Code::OverLimit, message));
            }
            _ => Vec::new(),
        };
        let bytes: usize = received.iter().map(|message| message.content.body.len()).sum();
        let dialect = self.dialect.clone();
        let sender = self.tenant.name.clone();
        let write = move || {
            let handles = Handles::of(&lane);
            let messages = received.into_iter().map(|message| request.show(message, handles, &sender)).collect();
            // Escapes, ids and checksums come on top.
            dialect.answer(Action::ReceiveMessage, &ReceiveAnswer { messages }, bytes + bytes / 2)
        };
        Ok(self.account.work(bytes / CHEAPER_THAN_PARSING, write).await)
    }

    pub(super) async fn change(&self, queue: &Target, request: ChangeRequest) -> Result<Response> {
        self.make_changes(queue, &[request]).await?.remove(0)?;
        Ok(self.answer(&Nothing {}))
    }

    pub(super) async fn change_batch(&self, queue: &Target, request: BatchRequest) -> Result<Response> {
        let entries = request.entries.unwrap_or_default();
        let mut answer = BatchAnswer::default();
        for (id, outcome) in ids_of(&entries)?.into_iter().zip(self.make_changes(queue, &entries).await?) {
            match outcome {
                Ok(()) => answer.successful.push(Success { id }),
                Err(SqsError { code, message }) => {
                    answer.failed.push(Failure { id, sender_fault: true, code: code.in_query(), message });
                }
            }
        }
        Ok(self.answer(&answer))
    }

    /// One outcome for each request.
    async fn make_changes(&self, queue: &Target, requests: &[ChangeRequest]) -> Result<Vec<Result<()>>> {
        let lane = self.lane(queue);
        let handles = Handles::of(&lane);
        let checked = Vec::from_iter(requests.iter().map(|request| request.check(self.action, handles)));
        let changes = Vec::from_iter(checked.iter().flatten().copied());
        let mut outcomes = Vec::new().into_iter();
        if !changes.is_empty()
            && let Reply::Changed(made) = self.app.delivery.call(&lane, queue::Call::Change(changes)).await?
        {
            outcomes = made.into_iter();
        }
        let mut next = |_| Ok(outcomes.next().unwrap_or(Err(Refusal::NotInFlight))?);
        Ok(checked.into_iter().map(|change| change.and_then(&mut next)).collect())
    }
}
