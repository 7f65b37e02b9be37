//! The settings that every kind of target has.

use std::{sync::LazyLock, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{KindName, envelope::EnvelopeStyle};
use crate::{
    api::{Invalid, Operation, Secret, from_json, from_json_beside, schema},
    event::names,
    net::{Endpoint, Schemes, TlsSettings},
};

/// How a database keeps events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "TargetFormat")]
pub enum Format {
    /// One entry for each object.
    #[default]
    Namespace,
    /// One entry for each event.
    Access,
    /// One entry for each object that exists, whatever the order in which its events come.
    Mirror,
    /// A Redis stream.
    Stream,
}

impl Format {
    pub fn keeps_rows(self) -> bool {
        matches!(self, Self::Namespace | Self::Mirror)
    }

    /// Whether an event of this name removes an entry only if that is of the version that the event names.
    pub(super) fn heeds_version(self, event: &str) -> bool {
        match self {
            Self::Mirror => event == names::DELETE || event == names::EXPIRY,
            // MinIO's own removals do what they do in MinIO.
            Self::Namespace => event == names::EXPIRY,
            Self::Access | Self::Stream => false,
        }
    }

    /// What an event of this name does to the database, if anything.
    pub fn operation(self, event: &str) -> Option<Operation> {
        match self {
            Self::Access | Self::Stream => Some(Operation::Send),
            Self::Namespace if names::removes_from_namespace(event) => Some(Operation::Delete),
            Self::Namespace => Some(Operation::Set),
            Self::Mirror if event.starts_with("s3:ObjectCreated:") => Some(Operation::Set),
            Self::Mirror => (names::is_removal(event) && event != names::NO_OP).then_some(Operation::Delete),
        }
    }
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Common {
    pub kind: KindName,
    /// The server, with the user and password if it needs them.
    // It is optional here, so that a misspelt `url` is reported as misspelt and not as missing.
    #[serde(default)]
    pub(super) url: Secret<Option<String>>,
    #[serde(default = "default_enabled")]
    pub enabled: bool,
    /// By default it is `aws` for a `queue`, and `minio` for other kinds.
    #[serde(default)]
    pub(super) envelope: EnvelopeStyle,
    /// What the ARN calls the target. By default that is its name.
    pub arn_id: Option<String>,
    #[serde(default)]
    pub(super) tls: TlsSettings,
    #[serde(default = "default_timeout_seconds")]
    timeout_seconds: u64,
    /// How many sends run at once. The default depends on the kind.
    pub concurrency: Option<usize>,
    /// Messages a second.
    pub rate_limit: Option<serde_json::Number>,
    #[serde(default = "default_max_attempts")]
    pub max_attempts: u32,
    pub max_age_seconds: Option<u64>,
}

static FIELDS: LazyLock<Vec<String>> = LazyLock::new(schema::field_names::<Common>);

fn default_enabled() -> bool {
    true
}

fn default_timeout_seconds() -> u64 {
    30
}

fn default_max_attempts() -> u32 {
    20
}

/// The settings that are left for the kind to read.
pub struct Own(Map<String, Value>);

impl Own {
    pub fn read<T: DeserializeOwned>(self) -> Result<T, Invalid> {
        from_json_beside(self.0.into(), &FIELDS)
    }
}

impl Common {
    /// A `null` is the same as no value.
    pub fn split(given: &Map<String, Value>) -> Result<(Self, Own), Invalid> {
        let given = given.clone().into_iter().filter(|(_, value)| !value.is_null());
        let (mut common, own): (Map<_, _>, Map<_, _>) = given.partition(|(name, _)| FIELDS.contains(name));
        if common.get("kind").is_some_and(|kind| kind == "queue") {
            // Programs that read from SQS expect S3's own events.
            common.entry("envelope").or_insert("aws".into());
        }
        let common: Self = from_json(common.into())?;
        within("timeout_seconds", Some(common.timeout_seconds), 600)?;
        within("concurrency", common.concurrency.map(|count| count as u64), 256)?;
        within("max_attempts", Some(common.max_attempts.into()), 1_000_000)?;
        within("max_age_seconds", common.max_age_seconds, u32::MAX.into())?;
        if common.rate().is_some_and(|rate| !(0.001..=1e9).contains(&rate)) {
            return Err(Invalid::new("rate_limit", "must be from 0.001 to a billion messages a second"));
        }
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        if common.arn_id.as_ref().is_some_and(|id| !(1..=63).contains(&id.len()) || !id.chars().all(allowed)) {
            return Err(Invalid::new("arn_id", "must be 1 to 63 letters, digits, `-`, `_` or `.`"));
        }
        Ok((common, Own(own)))
    }

    pub(super) fn endpoint(&self, schemes: Schemes) -> Result<Endpoint, Invalid> {
        Endpoint::new(self.required_url()?, schemes, &self.tls)
    }

    pub(super) fn required_url(&self) -> Result<&str, Invalid> {
        self.url.expose().as_deref().ok_or_else(|| Invalid::new("url", "this field is required"))
    }

    pub fn rate(&self) -> Option<f64> {
        self.rate_limit.as_ref()?.as_f64()
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds)
    }
}

fn within(field: &str, value: Option<u64>, max: u64) -> Result<(), Invalid> {
    match value {
        Some(value) if !(1..=max).contains(&value) => Err(Invalid::new(field, format!("must be from 1 to {max}"))),
        _ => Ok(()),
    }
}
