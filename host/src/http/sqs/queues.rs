//! The actions on whole queues.

use std::{
    collections::{BTreeMap, hash_map::Entry},
    time::Duration,
};

use axum::response::Response;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::Instant;

use super::{
    Call, Nothing, Result,
    address::queue_name,
    error::{Code, SqsError},
    required, within,
};
use crate::{
    delivery::queue::{self, Reply},
    http::Problem,
    printable::printable,
    targets::{MAX_MESSAGE_BYTES, Target},
};

const MAX_LISTED: u64 = 1000;
/// SQS takes one purge of a queue in this time.
const PURGE_INTERVAL: Duration = Duration::from_secs(60);
/// The longest that SQS can state. Without `max_age_seconds`, a message is kept for longer.
const LONGEST_RETENTION_SECONDS: u64 = 1_209_600;

/// SQS knows these, and leaves them out for a standard queue that does not use them.
const UNUSED_ATTRIBUTES: [&str; 9] = [
    "ContentBasedDeduplication",
    "DeduplicationScope",
    "FifoQueue",
    "FifoThroughputLimit",
    "KmsDataKeyReusePeriodSeconds",
    "KmsMasterKeyId",
    "Policy",
    "RedriveAllowPolicy",
    "RedrivePolicy",
];

#[derive(Deserialize)]
pub struct UrlRequest {
    #[serde(rename = "QueueName")]
    name: Option<String>,
    #[serde(rename = "QueueOwnerAWSAccountId")]
    owner: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ListRequest {
    queue_name_prefix: Option<String>,
    max_results: Option<i64>,
    /// The name of the last queue of the page before.
    next_token: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct ListAnswer {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    queue_urls: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct AttributesRequest {
    attribute_names: Option<Vec<String>>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct AttributesAnswer {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    attributes: BTreeMap<&'static str, String>,
}

impl Call<'_> {
    pub(super) fn queue_url(&self, request: UrlRequest) -> Result<Response> {
        let queue = self.queue_named(request.owner.as_deref(), &required("QueueName", request.name)?)?;
        Ok(self.answer(&json!({"QueueUrl": self.origin.queue_url(&self.tenant, &queue.name)})))
    }

    pub(super) fn list(&self, request: ListRequest) -> Result<Response> {
        let page_size = request.max_results.map(|count| within("MaxResults", count, 1..=MAX_LISTED)).transpose()?;
        let prefix = request.queue_name_prefix.unwrap_or_default();
        let queues = self.tenant.all_targets().filter(|target| target.is_queue());
        let mut queues = BTreeMap::from_iter(queues.map(|queue| (queue_name(&queue.name), &queue.name)));
        queues.retain(|name, _| name.starts_with(&prefix) && Some(name) > request.next_token.as_ref());
        let page = Vec::from_iter(queues.iter().take(page_size.unwrap_or(MAX_LISTED) as usize));
        // As in SQS, only a caller that has asked for pages gets a token.
        let has_more = page_size.is_some() && page.len() < queues.len();
        Ok(self.answer(&ListAnswer {
            queue_urls: page.iter().map(|(_, target)| self.origin.queue_url(&self.tenant, target)).collect(),
            next_token: page.last().filter(|_| has_more).map(|(name, _)| (*name).clone()),
        }))
    }

    pub(super) async fn attributes(&self, queue: &Target, request: AttributesRequest) -> Result<Response> {
        const VISIBLE: &str = "ApproximateNumberOfMessages";
        const IN_FLIGHT: &str = "ApproximateNumberOfMessagesNotVisible";
        let names = request.attribute_names.unwrap_or_default();
        let is_wanted = |name: &str| names.iter().any(|wanted| wanted == "All" || wanted == name);
        let has_counts = is_wanted(VISIBLE) || is_wanted(IN_FLIGHT);
        let (visible, in_flight) = if has_counts { self.count_messages(queue).await? } else { (0, 0) };
        let saved_at = self.tenant.saved_target(&queue.name).map_or(0, |saved| saved.saved_at.as_second());
        let mut attributes = BTreeMap::from([
            (VISIBLE, visible.to_string()),
            (IN_FLIGHT, in_flight.to_string()),
            ("ApproximateNumberOfMessagesDelayed", "0".to_owned()),
            ("CreatedTimestamp", saved_at.to_string()),
            ("DelaySeconds", "0".to_owned()),
            ("LastModifiedTimestamp", saved_at.to_string()),
            ("MaximumMessageSize", MAX_MESSAGE_BYTES.to_string()),
            ("MessageRetentionPeriod", queue.common.max_age_seconds.unwrap_or(LONGEST_RETENTION_SECONDS).to_string()),
            // A bucket's notification configuration takes this one.
            ("QueueArn", queue.arn(&self.app.region)),
            ("ReceiveMessageWaitTimeSeconds", "0".to_owned()),
            ("SqsManagedSseEnabled", "false".to_owned()),
            ("VisibilityTimeout", queue.visibility_timeout().unwrap_or_default().as_secs().to_string()),
        ]);
        let is_known = |name: &str| name == "All" || attributes.contains_key(name) || UNUSED_ATTRIBUTES.contains(&name);
        if let Some(name) = names.iter().find(|name| !is_known(name)) {
            let message = format!("a queue has no attribute `{}`", printable(name, 80));
            return Err(SqsError::new(Code::InvalidAttributeName, message));
        }
        attributes.retain(|name, _| is_wanted(name));
        Ok(self.answer(&AttributesAnswer { attributes }))
    }

    /// How many messages wait, and how many more are in flight.
    async fn count_messages(&self, queue: &Target) -> Result<(u64, u64)> {
        let lane = self.lane(queue);
        let entries = self.app.storage.backlog(lane.clone()).await?.entries;
        if entries == 0 {
            return Ok((0, 0));
        }
        let reply = self.app.delivery.call(&lane, queue::Call::CountInFlight).await?;
        let in_flight = if let Reply::InFlight(count) = reply { count } else { 0 };
        Ok((entries.saturating_sub(in_flight), in_flight))
    }

    pub(super) async fn purge(&self, queue: &Target) -> Result<Response> {
        let Self { app, tenant, caller, .. } = self;
        let purged = &tenant.quotas.purged_queues;
        purged.lock().retain(|_, at| at.elapsed() < PURGE_INTERVAL);
        // It is recorded first, so that only one of several concurrent purges goes ahead.
        match purged.lock().entry(queue.name.clone()) {
            Entry::Vacant(place) => _ = place.insert(Instant::now()),
            Entry::Occupied(_) => {
                let message = "the queue has been purged within the last 60 seconds";
                return Err(SqsError::new(Code::PurgeQueueInProgress, message));
            }
        }
        let purge = async {
            let audited = caller.control(app).audit(tenant, "purge", format!("target/{}", queue.name), None).await;
            audited.map_err(Problem::from)?;
            app.delivery.purge(tenant, &queue.name).await?;
            Ok(self.answer(&Nothing {}))
        };
        purge.await.inspect_err(|_| _ = purged.lock().remove(&queue.name))
    }
}
