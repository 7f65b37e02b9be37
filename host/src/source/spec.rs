//! A source's settings, as far as they bear on what it posts.

use serde::{Deserialize, Serialize};

use crate::model::{Invalid, List, is_region};

const MAX_TOPICS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceKind {
    Minio,
    Native,
    Ceph,
    Aws,
    Sqs,
    Seaweedfs,
}

impl SourceKind {
    /// Whether the store drops an event that it could not post. SeaweedFS has settings for retries, but its poison
    /// queue takes the failure before they apply.
    pub fn sends_only_once(self) -> bool {
        self == Self::Seaweedfs
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum KeyEncoding {
    Form,
    Raw,
}

/// What ingest does with an event whose target has a full backlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OnFull {
    /// Answer 503, so that the store keeps the event.
    #[default]
    Refuse,
    /// Accept it, skip that target and count the gap.
    Shed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceSpec {
    pub kind: SourceKind,
    pub key_encoding: Option<KeyEncoding>,
    #[serde(default)]
    pub on_full: OnFull,
    /// The SNS topics whose messages are taken.
    #[serde(default, skip_serializing_if = "<[String]>::is_empty")]
    pub topic_arn: List,
    /// The directory of a SeaweedFS filer that holds the buckets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buckets_path: Option<String>,
}

impl SourceSpec {
    pub fn of_kind(kind: SourceKind) -> Self {
        Self { kind, key_encoding: None, on_full: OnFull::default(), topic_arn: List::default(), buckets_path: None }
    }

    pub fn check(&self) -> Result<(), Invalid> {
        if !self.topic_arn.is_empty() && !matches!(self.kind, SourceKind::Aws | SourceKind::Sqs) {
            return Err(Invalid::new("topic_arn", "is only for the kinds `aws` and `sqs`"));
        }
        if self.topic_arn.len() > MAX_TOPICS || !self.topic_arn.iter().all(|arn| is_topic(arn)) {
            let message = format!("takes up to {MAX_TOPICS} topics, each as arn:aws:sns:REGION:ACCOUNT:NAME");
            return Err(Invalid::new("topic_arn", message));
        }
        match &self.buckets_path {
            Some(_) if self.kind != SourceKind::Seaweedfs => {
                Err(Invalid::new("buckets_path", "is only for the kind `seaweedfs`"))
            }
            Some(path) if !path.starts_with('/') || path.len() > 1024 || path.contains(char::is_control) => {
                Err(Invalid::new("buckets_path", "must be an absolute path such as /buckets"))
            }
            _ => Ok(()),
        }
    }
}

fn is_topic(arn: &str) -> bool {
    let is_word = |text: &str| {
        (1..=256).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    matches!(arn.split(':').collect::<Vec<_>>()[..], ["arn", partition, "sns", region, account, name]
        if is_region(region) && [partition, account, name].into_iter().all(is_word))
}
