//! Runs a send's commands on the server that holds the target's key, and says what its replies mean.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use redis::{Pipeline, Value};
use tokio::time::Instant;

use super::{
    Servers, Topology,
    node::{Node, Redirect},
};
use crate::{
    net::Dialer,
    targets::{
        Answer, Connection, EntryPage, Message, Scan,
        old_versions::{Findings, Removal},
    },
};

/// A primary that has been replaced accepts writes until it learns of that, and then loses them. So the Sentinels are asked
/// again this often.
const SENTINEL_INTERVAL: Duration = Duration::from_secs(1);
/// During a resharding, a send may go to the old node, the new one, and back.
const MAX_REDIRECTS: usize = 5;

pub struct Writer {
    servers: Arc<Servers>,
    dialer: Dialer,
    /// A target has one key, so one node at a time is enough. `None` after a redirect has led nowhere.
    node: Option<Node>,
    opened: Instant,
}

impl Writer {
    pub async fn open(servers: Arc<Servers>, dialer: Dialer) -> Result<Self, String> {
        let Servers { hosts, topology, login, .. } = &*servers;
        let node = match topology {
            Topology::Single => Node::open(&dialer, hosts.main(), login).await?,
            Topology::Cluster => hosts.connect(|seed| Node::open_and_ping(&dialer, seed, login)).await?,
            Topology::Sentinel(name) => hosts.connect(|host| Node::open_primary(&dialer, host, name, login)).await?,
        };
        Ok(Self { servers, dialer, node: Some(node), opened: Instant::now() })
    }

    /// One reply for each command. A command that a cluster redirects has not run, so it runs where it is sent to.
    async fn run(&mut self, pipeline: Pipeline) -> Result<Vec<Value>, Answer> {
        let mut node = self.node.take().ok_or_else(|| Answer::Retry("the connection to Redis has ended".to_owned()))?;
        let mut replies = node.run(&pipeline).await.map_err(Answer::Retry)?;
        let Servers { hosts, topology, login, .. } = &*self.servers;
        for _ in 0..if *topology == Topology::Cluster { MAX_REDIRECTS } else { 0 } {
            let Some(redirect) = replies.iter().find_map(Redirect::in_reply) else { break };
            let from = node.endpoint.clone();
            drop(node);
            node = match redirect.follow(&from, &self.dialer, login, hosts.timeout).await {
                Ok(next) => next,
                Err(reason) => {
                    // The seed may be out of date.
                    hosts.move_on();
                    return Err(Answer::Down(reason));
                }
            };
            let mut redirected = Vec::from_iter(
                pipeline.cmd_iter().zip(&mut replies).filter(|(_, reply)| Redirect::in_reply(reply).is_some()),
            );
            let mut again = Pipeline::new();
            for (command, _) in &redirected {
                if redirect.is_moving {
                    again.cmd("ASKING");
                }
                again.add_command(redis::Cmd::clone(command));
            }
            let step = if redirect.is_moving { 2 } else { 1 };
            let answered = node.run(&again).await.map_err(Answer::Retry)?.into_iter().skip(step - 1).step_by(step);
            redirected.iter_mut().zip(answered).for_each(|((_, reply), new)| **reply = new);
        }
        if replies.iter().any(|reply| matches!(reply, Value::ServerError(error) if error.code() == "CLUSTERDOWN")) {
            hosts.move_on();
        }
        self.node = Some(node);
        Ok(replies)
    }
}

#[async_trait]
impl Connection for Writer {
    fn is_closed(&mut self) -> bool {
        let is_due =
            matches!(self.servers.topology, Topology::Sentinel(_)) && self.opened.elapsed() > SENTINEL_INTERVAL;
        is_due || self.node.as_ref().is_none_or(Node::is_closed)
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        let mut pipeline = Pipeline::with_capacity(messages.len());
        for message in messages {
            self.servers.layout.add(message, &mut pipeline);
        }
        Ok(self.run(pipeline).await?.iter().map(|reply| judge(reply, &self.servers.layout.key)).collect())
    }

    async fn find_other_versions(&mut self, removals: &[Removal<'_>]) -> Result<Findings, Answer> {
        let mut pipeline = Pipeline::with_capacity(removals.len());
        for removal in removals {
            self.servers.layout.ask_version(removal, &mut pipeline);
        }
        let replies = self.run(pipeline).await?;
        let finding = |reply: &Value| match reply {
            Value::Int(is_other) => Ok(*is_other == 1),
            Value::ServerError(error) if error.code() == "NOPERM" => Ok(false),
            Value::ServerError(_) => Err(judge(reply, &self.servers.layout.key)),
            _ => Ok(false),
        };
        Ok(replies.iter().map(finding).collect())
    }

    async fn read_entries(&mut self, scan: &Scan) -> Result<EntryPage, Answer> {
        let mut pipeline = Pipeline::new();
        self.servers.layout.ask_fields(scan, &mut pipeline);
        let reply = self.run(pipeline).await?.pop().unwrap_or_default();
        let read = reply.extract_error().map_err(|error| error.to_string());
        let read = read.and_then(|reply| redis::from_redis_value(reply).map_err(|error| error.to_string()));
        let (cursor, fields): (String, Vec<Vec<u8>>) =
            read.map_err(|error| Answer::Down(format!("Redis did not list `{}`: {error}", self.servers.layout.key)))?;
        let keys = fields.into_iter().filter_map(|field| String::from_utf8(field).ok()).collect();
        Ok(EntryPage { keys, unidentified: 0, cursor: (cursor != "0").then_some(cursor) })
    }
}

/// A target has one key, so a wrong type or a missing right stops every write, as a read-only replica does.
fn judge(reply: &Value, key: &str) -> Answer {
    match reply {
        Value::Int(_) | Value::BulkString(_) => Answer::Done,
        Value::ServerError(error) => {
            let code = error.code();
            let details = error.details().unwrap_or_default();
            let reason = format!("Redis refused a write to `{key}`: {code} {details}");
            match code {
                "OOM" | "BUSY" | "TRYAGAIN" => Answer::Busy(reason, None),
                "MOVED" | "ASK" | "CROSSSLOT" => Answer::Down(format!("{reason}; a Redis Cluster needs `cluster`")),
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
