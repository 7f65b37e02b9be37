//! Targets: where messages go. Each kind has one module, with a pure `encode` and a `send`.

mod amqp;
mod elasticsearch;
mod envelope;
mod http;
mod kafka;
mod link;
mod message;
mod mqtt;
mod nats;
mod quarantine;
mod redis;
mod secrets;
mod settings;
mod sharing;
mod signature;
mod sql;
mod tally;
mod template;
mod webhook;

use async_trait::async_trait;
use serde_json::{Map, Value};

use self::settings::{Common, Format, KindName};
pub use self::{
    link::Link,
    message::{Answer, Message, Operation, Outgoing},
    secrets::carry_over_secrets,
};
use crate::{
    event::Event,
    model::{Invalid, Name, merged},
    net::{Dialer, Egress, Endpoint},
};

/// What a kind of target does differently from the others.
#[async_trait]
trait Kind: Send + Sync {
    fn endpoint(&self) -> &Endpoint;

    /// Its own settings with their defaults filled in.
    fn settings(&self) -> Value;

    /// A queue or a webhook gets every event, as a database does in this format.
    fn format(&self) -> Format {
        Format::Access
    }

    /// How many messages one `send` takes, and how many sends run at once unless the user says otherwise.
    fn pace(&self) -> Pace {
        Pace { batch: 256, concurrency: 2 }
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
}

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    pub batch: usize,
    pub concurrency: usize,
}

/// A checked target. It holds secrets, so it has no `Debug`.
pub struct Target {
    pub name: Name,
    pub common: Common,
    kind: Box<dyn Kind>,
    given: Map<String, Value>,
    /// The tenant who uses it, if it is the operator's.
    lent_to: Option<Name>,
}

impl Target {
    pub fn parse(tenant: &Name, name: Name, given: Map<String, Value>) -> Result<Self, Invalid> {
        let (common, own) = Common::split(&given)?;
        let kind: Box<dyn Kind> = match common.kind {
            KindName::Webhook => Box::new(webhook::Webhook::new(own, &common)?),
            KindName::Amqp => Box::new(amqp::Amqp::new(own, &common, tenant)?),
            KindName::Redis => Box::new(redis::Redis::new(own, &common, tenant)?),
            KindName::Elasticsearch => Box::new(elasticsearch::Elasticsearch::new(own, &common, tenant)?),
            KindName::Nats => Box::new(nats::Nats::new(own, &common, tenant)?),
            KindName::Kafka => Box::new(kafka::Kafka::new(own, &common, tenant)?),
            KindName::Postgresql => Box::new(sql::Postgres::new(own, &common, tenant)?),
            KindName::Mysql => Box::new(sql::Mysql::new(own, &common, tenant)?),
            KindName::Mqtt => Box::new(mqtt::Mqtt::new(own, &common, tenant)?),
        };
        Ok(Self { name, common, kind, given, lent_to: None })
    }

    /// Refuses a kind that only a trusted tenant may use.
    pub fn check_trust(&self, egress: &Egress) -> Result<(), Invalid> {
        if self.common.kind.needs_trust() && *egress != Egress::Anywhere {
            let kind = self.common.kind.as_str();
            let message = format!("`{kind}` is only for trusted tenants; the operator can share such a target");
            return Err(Invalid::new("kind", message));
        }
        Ok(())
    }

    /// The settings as they were given, secrets included.
    pub fn given(&self) -> &Map<String, Value> {
        &self.given
    }

    /// The settings with their defaults filled in, secrets included.
    fn in_force(&self) -> Map<String, Value> {
        let shown = serde_json::json!({"kind": self.common.kind, "url_display": self.endpoint().origin()});
        merged([shown, self.kind.settings(), serde_json::json!(self.common)])
    }

    /// Whether the two differ at most in which defaults they spell out.
    pub fn is_like(&self, other: &Self) -> bool {
        self.in_force() == other.in_force()
    }

    /// The settings in force, without secrets.
    pub fn view(&self, region: &str) -> Value {
        let mut view = self.in_force();
        secrets::hide(&mut view);
        if self.lent_to.is_some() {
            view.retain(|field, _| sharing::SHOWN.contains(&field.as_str()));
        }
        view.insert("arn".to_owned(), self.arn(region).into());
        view.into()
    }

    pub fn arn(&self, region: &str) -> String {
        let id = self.common.arn_id.as_deref().unwrap_or(self.name.bare());
        format!("arn:minio:sqs:{region}:{id}:{}", self.common.kind.as_str())
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.kind.endpoint()
    }

    /// Whether it keeps one entry for each object.
    pub fn keeps_rows(&self) -> bool {
        self.kind.format().keeps_rows()
    }

    /// Whether such an event does anything here.
    pub fn is_changed_by(&self, event: &Event) -> bool {
        self.kind.format().operation(event.name()).is_some()
    }

    pub fn pace(&self) -> Pace {
        let pace = self.kind.pace();
        Pace { concurrency: self.common.concurrency.unwrap_or(pace.concurrency), ..pace }
    }

    /// The exact message that this target would get. An error means that it can never take it.
    pub fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let style = self.common.envelope;
        let mut message = match style.restyle(outgoing, self.common.kind, self.kind.format())? {
            Some(body) => {
                let mut attributes = outgoing.attributes.clone();
                attributes.content_type = attributes.content_type.or_else(|| style.content_type().map(str::to_owned));
                self.kind.encode(&Outgoing { emitted: Some(&body), attributes: &attributes, ..*outgoing })?
            }
            None => self.kind.encode(outgoing)?,
        };
        if let (Some(tenant), KindName::Webhook) = (&self.lent_to, self.common.kind) {
            message.headers.insert(sharing::TENANT_HEADER.to_owned(), tenant.to_string());
        }
        Ok(message)
    }
}

#[cfg(test)]
mod tests;
