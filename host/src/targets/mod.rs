//! Targets: where messages go. Each kind has one module, with a pure `encode` and a `send`.

mod amqp;
mod aws_envelope;
mod elasticsearch;
mod entries;
mod envelope;
mod hosts;
mod http;
mod kafka;
mod kinds;
mod link;
mod message;
mod mqtt;
mod nats;
mod old_versions;
mod own_messages;
mod quarantine;
mod queue;
mod redis;
mod secrets;
mod send_answers;
mod settings;
mod sharing;
mod sql;
mod template;
mod webhook;

use std::{sync::LazyLock, time::Duration};

use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::VariantArray;

pub use self::{
    entries::{EntryPage, Scan},
    kinds::Availability,
    link::Link,
    message::{Answer, Message, Outgoing},
    queue::{MAX_MESSAGE_BYTES, MAX_VISIBILITY_SECONDS, MESSAGES_PER_RECEIVE},
    secrets::{carry_over_secrets, patched},
    settings::Common,
};
use self::{
    kinds::{Definition, Profile},
    old_versions::{Findings, Removal},
    settings::{Format, Own},
    sharing::Separation,
};
use crate::{
    api::{Invalid, Name, TargetView, display_as_in_json, fields_of, take_secrets},
    event::Event,
    net::{Dialer, Egress, Endpoint},
};

kinds::kinds! {
    Webhook => webhook::Webhook,
    Amqp => amqp::Amqp,
    Redis => redis::Redis,
    Elasticsearch => elasticsearch::Elasticsearch,
    Nats => nats::Nats,
    Kafka => kafka::Kafka,
    Postgresql => sql::Postgres,
    Mysql => sql::Mysql,
    Mqtt => mqtt::Mqtt,
    Queue => queue::Queue,
}

display_as_in_json!(KindName);

/// How a target of one kind encodes and connects.
#[async_trait]
trait Kind: Send + Sync {
    /// Every server that its settings name, with the setting that does. The first is the main one.
    fn endpoints(&self) -> Vec<(&'static str, &Endpoint)>;

    /// How a database keeps events. A queue or a webhook has none, and gets every event.
    fn format(&self) -> Option<Format> {
        None
    }

    /// How many messages one `send` takes, and how many sends run at once unless the user says otherwise.
    fn pace(&self) -> Pace {
        Pace::default()
    }

    /// How long a received message stays hidden, if consumers come for the messages.
    fn visibility_timeout(&self) -> Option<Duration> {
        None
    }

    /// An error means that this message can never be sent here.
    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String>;

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String>;
}

#[async_trait]
trait Connection: Send {
    fn is_closed(&mut self) -> bool;

    /// Says that no other message waits behind this connection's, so it need not give up early on a slow destination.
    fn be_patient(&mut self) {}

    /// One answer for each message, given only after the server's confirmation. An error ends the connection, and is
    /// the answer for all of the messages. A connection that breaks without a reason is [`Answer::Retry`], since a
    /// message may have caused that. If the server is gone, the next attempt to connect shows it.
    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer>;

    /// Says for each removal whether its entry is of another version. Only a target that keeps an entry for each object is
    /// asked.
    async fn find_other_versions(&mut self, removals: &[Removal<'_>]) -> Result<Findings, Answer> {
        Ok(vec![Ok(false); removals.len()])
    }

    /// One page of the entries of a target that keeps one for each object. A missing table or index has no entries.
    async fn read_entries(&mut self, _: &Scan) -> Result<EntryPage, Answer> {
        Ok(EntryPage::default())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub batch: usize,
    pub concurrency: usize,
    /// How long a message may wait for others to fill its batch.
    pub max_wait: Duration,
}

impl Default for Pace {
    fn default() -> Self {
        Self { batch: 256, concurrency: 2, max_wait: Duration::ZERO }
    }
}

/// A checked target. It holds secrets, so it has no `Debug`.
pub struct Target {
    pub name: Name,
    pub common: Common,
    settings: KindSettings,
    kind: Box<dyn Kind>,
    given: Map<String, Value>,
    /// The tenant who uses it, if it is the operator's.
    shared_with: Option<Name>,
}

impl Target {
    pub fn parse(tenant: &Name, name: Name, given: Map<String, Value>) -> Result<Self, Invalid> {
        let (common, own) = Common::split(&given)?;
        let settings = KindSettings::read(common.kind, own)?;
        let kind = settings.build(&common, tenant)?;
        Ok(Self { name, common, settings, kind, given, shared_with: None })
    }

    /// Refuses a kind that only a trusted tenant may use.
    pub fn check_trust(&self, egress: &Egress) -> Result<(), Invalid> {
        if self.common.kind.profile().available_to == Availability::TrustedTenants && *egress != Egress::Anywhere {
            let kind = self.common.kind;
            let message = format!("`{kind}` is only for trusted tenants; the operator can share such a target");
            return Err(Invalid::new("kind", message));
        }
        Ok(())
    }

    /// The settings as they were given, secrets included.
    pub fn given(&self) -> &Map<String, Value> {
        &self.given
    }

    /// Whether the two differ at most in which defaults they spell out.
    pub fn is_like(&self, other: &Self) -> bool {
        self.common == other.common && self.settings == other.settings
    }

    /// The settings with their defaults filled in, and without secrets.
    pub fn view(&self, region: &str) -> TargetView {
        let mut settings = fields_of(&self.settings);
        settings.extend(fields_of(&self.common));
        let secrets = take_secrets(&mut settings, &self.common.kind.profile().secrets);
        // The view has these as fields of its own.
        settings.retain(|field, _| !matches!(field.as_str(), "kind" | "enabled"));
        let is_own = self.shared_with.is_none();
        if !is_own {
            settings.retain(|field, _| sharing::SHOWN.contains(&field.as_str()));
        }
        TargetView {
            name: (&self.name).into(),
            kind: self.common.kind.to_string(),
            url_display: self.origin().filter(|_| is_own),
            enabled: self.common.enabled,
            settings,
            header_names: self.settings.header_names().filter(|_| is_own),
            secrets: is_own.then_some(secrets),
            arn: self.arn(region),
            queue_url: None,
            tenants: None,
            saved_at: None,
        }
    }

    pub fn arn(&self, region: &str) -> String {
        let id = self.common.arn_id.as_deref().unwrap_or(self.name.bare());
        format!("arn:minio:sqs:{region}:{id}:{}", self.common.kind)
    }

    /// The main server. A queue has none.
    fn endpoint(&self) -> Option<&Endpoint> {
        Some(self.endpoints().first()?.1)
    }

    /// The scheme, host and port of the main server.
    pub fn origin(&self) -> Option<String> {
        self.endpoint().map(Endpoint::origin)
    }

    /// How long a received message stays hidden, if it is a queue.
    pub fn visibility_timeout(&self) -> Option<Duration> {
        self.kind.visibility_timeout()
    }

    pub fn is_queue(&self) -> bool {
        self.visibility_timeout().is_some()
    }

    /// Every server that its settings name, with the setting that does.
    pub fn endpoints(&self) -> Vec<(&'static str, &Endpoint)> {
        self.kind.endpoints()
    }

    /// Whether the order in which it gets an object's events decides what its entry holds.
    pub fn is_namespace(&self) -> bool {
        self.kind.format() == Some(Format::Namespace)
    }

    /// Whether it keeps one entry for each object.
    pub fn keeps_rows(&self) -> bool {
        self.kind.format().is_some_and(Format::keeps_rows)
    }

    /// Whether such an event does anything here.
    pub fn is_changed_by(&self, event: &Event) -> bool {
        self.kind.format().is_none_or(|format| format.operation(event.name()).is_some())
    }

    /// Whether its routing key, subject or topic has the placeholder `{route}`.
    pub fn uses_route(&self) -> bool {
        let mut templates =
            ["routing_key", "subject", "topic"].into_iter().filter_map(|field| self.given.get(field)?.as_str());
        templates.any(|template| template.contains("{route}"))
    }

    pub fn pace(&self) -> Pace {
        let pace = self.kind.pace();
        Pace { concurrency: self.common.concurrency.unwrap_or(pace.concurrency), ..pace }
    }

    /// The exact message that this target would get. An error means that it can never take it.
    pub fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let style = self.common.envelope;
        let mut message = match style.restyle(outgoing, self.kind.format())? {
            Some(body) => {
                let mut attributes = outgoing.attributes.clone();
                attributes.content_type = attributes.content_type.or_else(|| style.content_type().map(str::to_owned));
                self.kind.encode(&Outgoing { emitted: Some(&body), attributes: &attributes, ..*outgoing })?
            }
            None => self.kind.encode(outgoing)?,
        };
        if let Some(tenant) = &self.shared_with
            && matches!(self.settings.separation(), Ok(Separation::Header))
        {
            message.headers.insert(sharing::TENANT_HEADER.to_owned(), tenant.to_string());
        }
        Ok(message)
    }
}

#[cfg(test)]
mod tests;
