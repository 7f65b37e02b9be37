//! A message of SNS: what is signed in it, and where it may send us.

use bytes::Bytes;
use serde::Deserialize;
use url::Url;

use super::SnsError;
use crate::{aws::is_region, printable::printable};

/// The domains of most regions, of China's regions and of the European Sovereign Cloud.
const DOMAINS: [&str; 3] = ["amazonaws.com", "amazonaws.com.cn", "amazonaws.eu"];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Notice {
    #[serde(rename = "Type")]
    kind: String,
    message: String,
    message_id: Option<String>,
    subject: Option<String>,
    timestamp: Option<String>,
    token: Option<String>,
    #[serde(default)]
    topic_arn: String,
    #[serde(rename = "SubscribeURL")]
    subscribe_url: Option<String>,
    #[serde(default)]
    pub(super) signature_version: String,
    #[serde(default)]
    pub(super) signature: String,
    #[serde(rename = "SigningCertURL")]
    signing_cert_url: Option<String>,
}

impl Notice {
    /// Refuses a body with several messages. SNS sends one at a time, and each may cost a fetch.
    pub fn only(notices: &[Bytes]) -> Result<Option<Self>, SnsError> {
        match notices {
            [] => Ok(None),
            [json] => serde_json::from_slice(json)
                .map(Some)
                .map_err(|error| SnsError::Refused(printable(&format!("this is no message of SNS: {error}"), 300))),
            _ => Err(SnsError::Refused("send messages of SNS one at a time".to_owned())),
        }
    }

    pub fn asks_to_confirm(&self) -> bool {
        self.kind == "SubscriptionConfirmation"
    }

    pub fn check_topic(&self, pinned: &[String]) -> Result<(), SnsError> {
        check_topic(&self.topic_arn, pinned)
    }

    pub(super) fn signed_text(&self) -> String {
        let is_notification = self.kind == "Notification";
        let fields = [
            ("Message", Some(&self.message)),
            ("MessageId", self.message_id.as_ref()),
            ("Subject", self.subject.as_ref().filter(|_| is_notification)),
            ("SubscribeURL", self.subscribe_url.as_ref().filter(|_| !is_notification)),
            ("Timestamp", self.timestamp.as_ref()),
            ("Token", self.token.as_ref().filter(|_| !is_notification)),
            ("TopicArn", Some(&self.topic_arn)),
            ("Type", Some(&self.kind)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some(format!("{name}\n{}\n", value?))).collect()
    }

    pub(super) fn certificate_url(&self) -> Result<Url, SnsError> {
        let url = self.signing_cert_url.as_deref().and_then(of_sns);
        url.filter(|url| url.path().ends_with(".pem") && url.query().is_none()).ok_or_else(|| foreign("SigningCertURL"))
    }

    pub(super) fn confirmation_url(&self) -> Result<Url, SnsError> {
        self.subscribe_url.as_deref().and_then(of_sns).ok_or_else(|| foreign("SubscribeURL"))
    }
}

/// A signature shows that SNS sent a message, but anybody can have a topic.
pub fn check_topic(topic: &str, pinned: &[String]) -> Result<(), SnsError> {
    if pinned.iter().any(|arn| arn == topic) {
        return Ok(());
    }
    let topic = printable(topic, 400);
    Err(SnsError::Refused(format!("the topic `{topic}` is not in the source's `topic_arn`; add it if it is yours")))
}

fn foreign(field: &str) -> SnsError {
    SnsError::Refused(format!("`{field}` is not one of SNS's own, under https://sns.REGION.amazonaws.com/"))
}

/// The region's shape matters: `sns.s3-eu-west-1.amazonaws.com` is a bucket called `sns`.
fn of_sns(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok().filter(|_| text.len() <= 2048)?;
    let host = url.domain()?.strip_prefix("sns.")?;
    let (region, _) = host.split_once('.').filter(|(_, domain)| DOMAINS.contains(domain))?;
    let is_bare = url.port().is_none() && url.username().is_empty() && url.password().is_none();
    (url.scheme() == "https" && is_region(region) && is_bare).then_some(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_hosts_of_sns_pass() {
        for host in [
            "sns.eu-north-1.amazonaws.com",
            "SNS.us-gov-west-1.amazonaws.com:443",
            "sns.cn-north-1.amazonaws.com.cn",
            "sns.eusc-de-east-1.amazonaws.eu",
        ] {
            assert!(of_sns(&format!("https://{host}/a.pem")).is_some(), "{host}");
        }
        for url in [
            "http://sns.eu-north-1.amazonaws.com/",
            "https://sns.eu-north-1.amazonaws.com:8443/",
            "https://sns.eu-north-1.amazonaws.com.example.org/",
            "https://sns.eu-north-1.amazonaws.com@example.org/",
            "https://example.org\\@sns.eu-north-1.amazonaws.com/",
            "https://me@sns.eu-north-1.amazonaws.com/",
            "https://example.org/sns.eu-north-1.amazonaws.com/",
            "https://sns.s3.amazonaws.com/",
            "https://sns.s3-eu-west-1.amazonaws.com/",
            "https://sns.s3-website-us-east-1.amazonaws.com/",
            "https://sns.s3.eu-west-1.amazonaws.com/",
            "https://my.sns.eu-north-1.amazonaws.com/",
            "https://sns.s3.eusc-de-east-1.amazonaws.eu/",
            "https://127.0.0.1/",
        ] {
            assert_eq!(of_sns(url), None, "{url}");
        }
    }
}
