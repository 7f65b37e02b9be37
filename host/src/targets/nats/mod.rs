//! NATS: publishes to a subject, and waits for the server's `PONG` or for JetStream's acknowledgements.
//!
//! The protocol is spoken here because async-nats's `flush` only empties its own buffer, and it does not say which
//! publish a permissions error is about.

mod ack;
mod login;
mod publisher;
mod wire;

use std::sync::Arc;

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::{
    login::Login,
    publisher::{JetStream, Publisher},
    wire::Wire,
};
use super::{
    Availability, Connection, Kind, Message, Outgoing,
    hosts::Hosts,
    kinds::Definition,
    quarantine::Quarantine,
    settings::Common,
    sharing::Separation,
    template::{self, Template},
};
use crate::{
    api::{Invalid, List, Name, Secret},
    net::{Dialer, Endpoint, Schemes},
};

const SCHEMES: Schemes = Schemes { plain: ("nats", 4222), secure: ("tls", 4222) };
/// Well within the server's default limit on a protocol line.
const MAX_SUBJECT_BYTES: usize = 1024;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    subject: String,
    #[serde(default)]
    jetstream: bool,
    #[serde(default)]
    tls_first: bool,
    #[serde(default)]
    auth_token: Secret<Option<String>>,
    /// The text of a `.creds` file.
    #[serde(default)]
    credentials: Secret<Option<String>>,
    #[serde(default)]
    nkey_seed: Secret<Option<String>>,
    /// Where JetStream's acknowledgements come, in place of `_INBOX`.
    inbox_prefix: Option<String>,
    /// Further servers, each as `HOST:PORT`.
    #[serde(default)]
    hosts: List,
}

pub struct Nats {
    jetstream: bool,
    tls_first: bool,
    hosts: Hosts,
    inbox_prefix: String,
    login: Login,
    subject: Template,
    /// The subjects for which no acknowledgement came.
    silent: Arc<Quarantine>,
}

impl Definition for Nats {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::TrustedTenants;
    const STAND_IN_URL: &str = "nats://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(SCHEMES)?;
        endpoint.no_path("subject")?;
        if settings.tls_first && !endpoint.secure {
            return Err(Invalid::new("tls_first", "has no effect unless `url` starts with tls://"));
        }
        let subject = Template::parse("subject", &settings.subject, tenant)?;
        check_subject("subject", &subject.sample())?;
        if settings.inbox_prefix.is_some() && !settings.jetstream {
            return Err(Invalid::new("inbox_prefix", "has no effect without `jetstream`"));
        }
        let inbox_prefix =
            template::fixed("inbox_prefix", settings.inbox_prefix.as_deref().unwrap_or("_INBOX"), tenant)?;
        check_subject("inbox_prefix", &inbox_prefix)?;
        let login = Login::new(settings, &endpoint)?;
        let silent = Arc::new(Quarantine::new(common.timeout() / 2));
        let hosts = Hosts::new(endpoint, &settings.hosts, common)?;
        let Settings { jetstream, tls_first, .. } = *settings;
        Ok(Self { jetstream, tls_first, hosts, inbox_prefix, login, subject, silent })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "subject", template: &settings.subject })
    }
}

fn check_subject(field: &str, subject: &str) -> Result<(), Invalid> {
    let unfit = |token: &str| matches!(token, "" | "*" | ">") || token.contains(|c: char| c <= ' ' || c.is_control());
    if subject.split('.').any(unfit) || subject.len() > MAX_SUBJECT_BYTES {
        let message =
            format!("must be words between dots, without white space or wildcards, in {MAX_SUBJECT_BYTES} bytes");
        return Err(Invalid::new(field, message));
    }
    Ok(())
}

#[async_trait]
impl Kind for Nats {
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.hosts.named()
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        // `$` begins the subjects of the server's own interfaces.
        let subject = self.subject.render_within(outgoing, |c| !"*>$".contains(c));
        let tokens: Vec<_> = subject.split('.').map(|token| if token.is_empty() { "_" } else { token }).collect();
        let subject = tokens.join(".");
        if subject.len() > MAX_SUBJECT_BYTES {
            return Err(format!("the subject has {} bytes; the limit is {MAX_SUBJECT_BYTES}", subject.len()));
        }
        let mut message = Message { routing_key: Some(subject), ..outgoing.message() };
        // They are orders to the server, such as to empty a stream.
        if let Some(name) = message.headers.keys().find(|name| name.starts_with("nats-")) {
            return Err(format!("the header `{name}` is reserved by NATS"));
        }
        let content_type = message.unusual_content_type().map(|value| ("Content-Type".to_owned(), value.to_owned()));
        message.headers.extend(content_type);
        Ok(message)
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        Ok(Box::new(self.hosts.connect(|endpoint| self.open(dialer, endpoint)).await?))
    }
}

impl Nats {
    async fn open(&self, dialer: &Dialer, endpoint: &Endpoint) -> Result<Publisher, String> {
        let wire = Wire::open(dialer, endpoint, self.tls_first).await?;
        let hello = self.login.hello(&wire.server)?;
        let jetstream = || JetStream::new(&self.inbox_prefix, self.subject.destinations(), Arc::clone(&self.silent));
        Publisher::start(wire, &hello, self.jetstream.then(jetstream)).await
    }
}
