//! Where an `sqs` source polls, and as whom.

use std::sync::LazyLock;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::{
    api::{Invalid, QueueSettings, QueueView, SecretPath, fields_of, from_json, take_secrets},
    aws::is_region,
    net::{Endpoint, HTTP, TlsSettings},
};

const MAX_SETTINGS_BYTES: usize = 64 << 10;

static SECRETS: LazyLock<Vec<SecretPath>> = LazyLock::new(SecretPath::all_in::<QueueSettings>);

pub struct Queue {
    pub settings: QueueSettings,
    pub endpoint: Endpoint,
    pub region: String,
    /// The settings as they were given, secrets included.
    given: Map<String, Value>,
}

impl Queue {
    /// Secrets that `given` leaves out are those of the `saved` queue, but never for another server or access key.
    /// If `is_strict`, they follow only to the same `queue_url` and `ca`.
    pub fn parse(mut given: Map<String, Value>, saved: Option<&Self>, is_strict: bool) -> Result<Self, Invalid> {
        let Some(saved) = saved else { return Self::new(given) };
        let carried: Vec<_> = SECRETS.iter().filter(|path| path.carry_over(&mut given, &saved.given)).collect();
        let queue = Self::new(given)?;
        let identity = |queue: &Self| (queue.endpoint.origin(), queue.settings.access_key.clone());
        let address = |queue: &Self| (queue.settings.queue_url.clone(), queue.settings.ca.clone());
        let changed = if identity(saved) != identity(&queue) {
            Some("the server or `access_key`")
        } else {
            (is_strict && address(saved) != address(&queue)).then_some("`queue_url` or `ca`")
        };
        match carried.first().zip(changed) {
            Some((field, changed)) => {
                Err(Invalid::new(field.as_str(), format!("{changed} has changed, so give this secret again")))
            }
            None => Ok(queue),
        }
    }

    pub fn new(given: Map<String, Value>) -> Result<Self, Invalid> {
        let mut settings: QueueSettings = from_json(given.clone().into())?;
        if json!(given).to_string().len() > MAX_SETTINGS_BYTES {
            return Err(Invalid::whole(format!("a queue's settings take at most {MAX_SETTINGS_BYTES} bytes")));
        }
        let QueueSettings { queue_url, access_key, secret_key, session_token, region, .. } = &mut settings;
        for (field, text) in [
            ("queue_url", Some(queue_url)),
            ("region", region.as_mut()),
            ("access_key", Some(access_key)),
            ("secret_key", Some(secret_key.expose_mut())),
            ("session_token", session_token.expose_mut().as_mut()),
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
        Ok(Self { region: region.to_owned(), endpoint, settings, given })
    }

    /// The settings as they were given, secrets included.
    pub fn given(&self) -> &Map<String, Value> {
        &self.given
    }

    pub fn view(&self, saved_at: Option<Timestamp>) -> QueueView {
        let secrets = take_secrets(&mut fields_of(&self.settings), &SECRETS);
        let QueueSettings { queue_url, region, access_key, ca, .. } = self.settings.clone();
        QueueView { queue_url, region, access_key, ca, secrets, saved_at }
    }
}
