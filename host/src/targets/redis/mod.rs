//! Redis and Valkey: a hash with one field for each object, or a list or stream with one item for each event.

mod commands;

use async_trait::async_trait;
use bytes::Bytes;
use redis::{
    AsyncConnectionConfig, RedisConnectionInfo,
    aio::{ConnectionLike, MultiplexedConnection},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::commands::Layout;
use super::{
    Answer, Availability, Connection, EntryPage, Kind, Message, Outgoing, Scan,
    kinds::Definition,
    old_versions::{Findings, Removal},
    settings::{Common, Format},
    sharing::Separation,
    template,
};
use crate::{
    api::{Invalid, Name},
    event::{Event, json},
    net::{Dialer, Endpoint, Schemes, StreamGuard},
};

const SCHEMES: Schemes = Schemes { plain: ("redis", 6379), secure: ("rediss", 6379) };
const MAX_ANSWER_BYTES: usize = 2 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    key: String,
    #[serde(default)]
    format: Format,
    /// About how many entries a stream keeps.
    max_len: Option<std::num::NonZeroU64>,
}

pub struct Redis {
    endpoint: Endpoint,
    login: RedisConnectionInfo,
    layout: Layout,
}

impl Definition for Redis {
    type Settings = Settings;

    const AVAILABLE_TO: Availability = Availability::EveryTenant;
    const STAND_IN_URL: &str = "redis://stand-in.invalid";

    fn new(settings: &Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid> {
        let endpoint = common.endpoint(SCHEMES)?;
        let database: u16 = match &*endpoint.sole_path()? {
            "" => 0,
            number => number.parse().map_err(|_| Invalid::new("url", "its path must be a database's number"))?,
        };
        let mut login = RedisConnectionInfo::default().set_db(database.into()).set_skip_set_lib_name();
        match endpoint.credentials() {
            Some((user, password)) if user.is_empty() => login = login.set_password(password),
            // As in redis-cli, a single word before the `@` is the password.
            Some((word, _)) if endpoint.url.password().is_none() => login = login.set_password(word),
            Some((user, password)) => login = login.set_username(user).set_password(password),
            None => {}
        }
        if settings.max_len.is_some() && settings.format != Format::Stream {
            return Err(Invalid::new("max_len", "is only for the format `stream`"));
        }
        let key = template::fixed("key", &settings.key, tenant)?;
        let layout = Layout { key, format: settings.format, max_len: settings.max_len.map(u64::from) };
        Ok(Self { endpoint, login, layout })
    }

    fn separation(settings: &Settings) -> Result<Separation<'_>, Invalid> {
        Ok(Separation::Template { field: "key", template: &settings.key })
    }
}

fn access_item(event: &Event) -> Bytes {
    let time = json::to_string(&event.time_text());
    [br#"[{"Event":["#, event.record(), br#"],"EventTime":"#, time.as_bytes(), b"}]"].concat().into()
}

#[async_trait]
impl Kind for Redis {
    fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    fn format(&self) -> Option<Format> {
        Some(self.layout.format)
    }

    fn encode(&self, outgoing: &Outgoing<'_>) -> Result<Message, String> {
        let format = self.layout.format;
        match format {
            Format::Namespace | Format::Mirror => outgoing.row(format, Event::wrapper),
            Format::Access => outgoing.row(format, access_item),
            Format::Stream => outgoing.row(format, |event| event.envelope().clone()),
        }
    }

    async fn connect(&self, dialer: &Dialer) -> Result<Box<dyn Connection>, String> {
        let (stream, guard) = dialer.dial(&self.endpoint, MAX_ANSWER_BYTES).await?;
        // The link's deadline covers the whole send.
        let config = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let opened = MultiplexedConnection::new_with_config(&self.login, stream, config).await;
        let (connection, driver) = opened.map_err(|error| format!("Redis refused the connection: {error}"))?;
        tokio::spawn(driver);
        Ok(Box::new(Writer { connection, guard, layout: self.layout.clone() }))
    }
}

struct Writer {
    connection: MultiplexedConnection,
    guard: StreamGuard,
    layout: Layout,
}

#[async_trait]
impl Connection for Writer {
    fn is_closed(&mut self) -> bool {
        self.guard.is_closed()
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        let mut pipeline = redis::Pipeline::with_capacity(messages.len());
        for message in messages {
            self.layout.add(message, &mut pipeline);
        }
        Ok(self.run(&pipeline).await?.iter().map(|reply| judge(reply, &self.layout.key)).collect())
    }

    async fn find_other_versions(&mut self, removals: &[Removal<'_>]) -> Result<Findings, Answer> {
        let mut pipeline = redis::Pipeline::with_capacity(removals.len());
        for removal in removals {
            self.layout.ask_version(removal, &mut pipeline);
        }
        let replies = self.run(&pipeline).await?;
        let finding = |reply: &redis::Value| match reply {
            redis::Value::Int(is_other) => Ok(*is_other == 1),
            redis::Value::ServerError(error) if error.code() == "NOPERM" => Ok(false),
            redis::Value::ServerError(_) => Err(judge(reply, &self.layout.key)),
            _ => Ok(false),
        };
        Ok(replies.iter().map(finding).collect())
    }

    async fn read_entries(&mut self, scan: &Scan) -> Result<EntryPage, Answer> {
        let mut pipeline = redis::Pipeline::new();
        self.layout.ask_fields(scan, &mut pipeline);
        let reply = self.run(&pipeline).await?.pop().unwrap_or_default();
        let read = reply.extract_error().map_err(|error| error.to_string());
        let read = read.and_then(|reply| redis::from_redis_value(reply).map_err(|error| error.to_string()));
        let (cursor, fields): (String, Vec<Vec<u8>>) =
            read.map_err(|error| Answer::Down(format!("Redis did not list `{}`: {error}", self.layout.key)))?;
        let keys = fields.into_iter().filter_map(|field| String::from_utf8(field).ok()).collect();
        Ok(EntryPage { keys, unidentified: 0, cursor: (cursor != "0").then_some(cursor) })
    }
}

impl Writer {
    async fn run(&mut self, pipeline: &redis::Pipeline) -> Result<Vec<redis::Value>, Answer> {
        self.guard.renew();
        let replies = self.connection.req_packed_commands(pipeline, 0, pipeline.len()).await;
        replies.map_err(|error| Answer::Retry(format!("the connection to Redis failed: {error}")))
    }
}

/// A target has one key, so a wrong type or a missing right stops every write, as a read-only replica does.
fn judge(reply: &redis::Value, key: &str) -> Answer {
    match reply {
        redis::Value::Int(_) | redis::Value::BulkString(_) => Answer::Done,
        redis::Value::ServerError(error) => {
            let code = error.code();
            let details = error.details().unwrap_or_default();
            let reason = format!("Redis refused a write to `{key}`: {code} {details}");
            match code {
                "OOM" | "BUSY" | "TRYAGAIN" => Answer::Busy(reason, None),
                // Before Redis 7, an error inside a script loses its code.
                "ERR" if details.contains("OOM command not allowed") => Answer::Busy(reason, None),
                // A value is over `proto-max-bulk-len`.
                "ERR" if details.starts_with("Protocol error") => Answer::Retry(reason),
                _ => Answer::Down(reason),
            }
        }
        _ => Answer::Down("the server's reply is not one that Redis gives".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reply_has_its_scope() {
        for (reply, scope) in [
            (":1", "done"),
            ("-OOM command not allowed when used memory > 'maxmemory'.", "busy"),
            ("-ERR Error running script (call to f_1): @user_script:6: -OOM command not allowed", "busy"),
            ("-BUSY Redis is busy running a script.", "busy"),
            ("-TRYAGAIN Multiple keys request during rehashing of slot", "busy"),
            ("-ERR Protocol error: invalid bulk length", "retry"),
            ("-WRONGTYPE Operation against a key holding the wrong kind of value", "down"),
            ("-READONLY You can't write against a read only replica.", "down"),
            ("+OK", "down"),
        ] {
            let value = redis::parse_redis_value(format!("{reply}\r\n").as_bytes()).unwrap();
            assert_eq!(judge(&value, "k").scope(), scope, "{reply}");
        }
    }
}
