//! Where an `sqs` source polls, and as whom.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Endpoint, HTTP, TlsSettings};
use crate::model::{Invalid, from_json, is_region, merged};

const SECRETS: [&str; 2] = ["secret_key", "session_token"];
const MAX_SETTINGS_BYTES: usize = 64 << 10;

/// It holds secrets, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueSettings {
    pub queue_url: String,
    region: Option<String>,
    pub access_key: String,
    pub secret_key: String,
    pub session_token: Option<String>,
    /// Trusted in place of the system's authorities.
    ca: Option<String>,
}

pub struct Queue {
    pub settings: QueueSettings,
    pub endpoint: Endpoint,
    pub region: String,
}

impl Queue {
    pub const FIELDS: [&str; 6] = ["queue_url", "region", "access_key", "secret_key", "session_token", "ca"];

    /// Secrets that `given` leaves out are those of the `saved` queue, but never for another server or access key.
    pub fn parse(mut given: Map<String, Value>, saved: Option<&Self>) -> Result<Self, Invalid> {
        let kept = merged([json!(saved.map(|saved| &saved.settings))]);
        let is_kept = |field: &&str| !given.contains_key(*field) && kept.get(*field).is_some_and(Value::is_string);
        let carried: Vec<_> = SECRETS.into_iter().filter(is_kept).collect();
        given.extend(carried.iter().map(|field| ((*field).to_owned(), kept[*field].clone())));
        let queue = Self::new(from_json(given.into())?)?;
        let identity = |queue: &Self| (queue.endpoint.origin(), queue.settings.access_key.clone());
        match carried.first().filter(|_| saved.is_some_and(|saved| identity(saved) != identity(&queue))) {
            Some(field) => {
                Err(Invalid::new(*field, "the server or `access_key` has changed, so give this secret again"))
            }
            None => Ok(queue),
        }
    }

    pub fn new(mut settings: QueueSettings) -> Result<Self, Invalid> {
        if json!(settings).to_string().len() > MAX_SETTINGS_BYTES {
            return Err(Invalid::whole(format!("a queue's settings take at most {MAX_SETTINGS_BYTES} bytes")));
        }
        let QueueSettings { queue_url, access_key, secret_key, session_token, region, .. } = &mut settings;
        for (field, text) in [
            ("queue_url", Some(queue_url)),
            ("region", region.as_mut()),
            ("access_key", Some(access_key)),
            ("secret_key", Some(secret_key)),
            ("session_token", session_token.as_mut()),
        ] {
            let Some(text) = text else { continue };
            // One that was read from a file ends in a line break.
            *text = text.trim().to_owned();
            if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(Invalid::new(field, "must be ASCII without spaces"));
            }
        }
        let wrong_url = |message: &str| Invalid::new("queue_url", message);
        if settings.queue_url.starts_with("arn:") {
            return Err(wrong_url("this is the queue's ARN; give https://sqs.REGION.amazonaws.com/ACCOUNT/NAME"));
        }
        let tls = TlsSettings { ca: settings.ca.clone(), ..TlsSettings::default() };
        let endpoint = Endpoint::new(&settings.queue_url, HTTP, &tls).map_err(|error| match &*error.field {
            "url" => wrong_url(&error.message),
            _ => Invalid::new("ca", error.message),
        })?;
        if endpoint.credentials().is_some() || endpoint.url.query().is_some() || endpoint.path().is_empty() {
            return Err(wrong_url("must end in /ACCOUNT/NAME, and hold no password or query"));
        }
        let region = settings.region.as_deref().or_else(|| endpoint.host.split('.').find(|label| is_region(label)));
        let region = region.ok_or_else(|| Invalid::new("region", "is required, since `queue_url` names none"))?;
        Ok(Self { region: region.to_owned(), endpoint, settings })
    }

    /// With a list of the secrets that are set in place of them.
    pub fn view(&self) -> Value {
        let mut view = merged([json!(self.settings)]);
        let set: Vec<_> =
            SECRETS.into_iter().filter(|field| view.shift_remove(*field).is_some_and(|v| v.is_string())).collect();
        merged([view.into(), json!({"secrets": set})]).into()
    }
}
