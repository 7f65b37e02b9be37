//! A connection to one Redis server, and the ways to find the server that holds the target's key.

use std::time::Duration;

use redis::{
    AsyncConnectionConfig, Cmd, Pipeline, RedisConnectionInfo, Value,
    aio::{ConnectionLike, MultiplexedConnection},
};

use crate::net::{Dialer, Endpoint, StreamGuard};

const MAX_ANSWER_BYTES: usize = 2 << 20;

pub struct Node {
    connection: MultiplexedConnection,
    guard: StreamGuard,
    pub endpoint: Endpoint,
}

impl Node {
    /// The endpoint may be one that a server has named. It passes the egress guard like any other.
    pub async fn open(dialer: &Dialer, endpoint: &Endpoint, login: &RedisConnectionInfo) -> Result<Self, String> {
        let (stream, guard) = dialer.dial(endpoint, MAX_ANSWER_BYTES).await?;
        // The link's deadline covers the whole send.
        let config = AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let opened = MultiplexedConnection::new_with_config(login, stream, config).await;
        let (connection, driver) = opened.map_err(|error| format!("Redis refused the connection: {error}"))?;
        tokio::spawn(driver);
        Ok(Self { connection, guard, endpoint: endpoint.clone() })
    }

    /// Without a login, opening alone would not notice a server that hangs.
    pub async fn open_and_ping(
        dialer: &Dialer,
        endpoint: &Endpoint,
        login: &RedisConnectionInfo,
    ) -> Result<Self, String> {
        let mut node = Self::open(dialer, endpoint, login).await?;
        node.ask(&redis::cmd("PING")).await?;
        Ok(node)
    }

    /// The primary that the Sentinel at `sentinel` knows as `name`.
    pub async fn open_primary(
        dialer: &Dialer,
        sentinel: &Endpoint,
        name: &str,
        login: &RedisConnectionInfo,
    ) -> Result<Self, String> {
        let question = redis::cmd("SENTINEL").arg("get-master-addr-by-name").arg(name).clone();
        let ask = async |login: &RedisConnectionInfo| Self::open(dialer, sentinel, login).await?.ask(&question).await;
        // A Sentinel without a password refuses a login.
        let mut reply = ask(&RedisConnectionInfo::default().set_skip_set_lib_name()).await?;
        if matches!(&reply, Value::ServerError(error) if error.code() == "NOAUTH") {
            reply = ask(&login.clone().set_db(0)).await?;
        }
        let reply =
            reply.extract_error().map_err(|error| format!("the server does not answer as a Sentinel: {error}"))?;
        let address: Option<(String, u16)> = redis::from_redis_value(reply).unwrap_or_default();
        let (host, port) = address.ok_or_else(|| format!("the Sentinel knows no primary `{name}`"))?;
        let primary = sentinel.sibling(&host, port).ok_or("the Sentinel names an address that is not valid")?;

        let mut node = Self::open(dialer, &primary, login).await?;
        // A Sentinel that is cut off may be out of date. A user who may not ask this gets an error, and goes on.
        match node.ask(&redis::cmd("ROLE")).await? {
            Value::Array(role) if role.first() != Some(&Value::BulkString(b"master".into())) => {
                Err(format!("the Sentinel names {}, which is not a primary", primary.authority()))
            }
            _ => Ok(node),
        }
    }

    pub fn is_closed(&self) -> bool {
        self.guard.is_closed()
    }

    /// An error that the server answers is a reply like any other.
    pub async fn run(&mut self, pipeline: &Pipeline) -> Result<Vec<Value>, String> {
        self.guard.renew();
        let replies = self.connection.req_packed_commands(pipeline, 0, pipeline.len()).await;
        replies.map_err(|error| format!("the connection to Redis failed: {error}"))
    }

    async fn ask(&mut self, command: &Cmd) -> Result<Value, String> {
        Ok(self.run(Pipeline::new().add_command(command.clone())).await?.pop().unwrap_or_default())
    }
}

/// A cluster's answer that another node has the key.
#[derive(Debug, PartialEq, Eq)]
pub struct Redirect {
    /// Empty if it is that of the node that has answered.
    host: String,
    port: u16,
    /// Whether the key's slot is still on its way there. That node then takes a command only after `ASKING`.
    pub is_moving: bool,
}

impl Redirect {
    pub fn in_reply(reply: &Value) -> Option<Self> {
        let Value::ServerError(error) = reply else { return None };
        let is_moving = match error.code() {
            "MOVED" => false,
            "ASK" => true,
            _ => return None,
        };
        let (_slot, address) = error.details()?.split_once(' ')?;
        let (host, port) = address.rsplit_once(':')?;
        Some(Self { host: host.trim_matches(['[', ']']).to_owned(), port: port.parse().ok()?, is_moving })
    }

    pub async fn follow(
        &self,
        from: &Endpoint,
        dialer: &Dialer,
        login: &RedisConnectionInfo,
        timeout: Duration,
    ) -> Result<Node, String> {
        let host = if self.host.is_empty() { &from.host } else { &self.host };
        let endpoint = from.sibling(host, self.port).ok_or("the cluster names an address that is not valid")?;
        let opened = tokio::time::timeout(timeout, Node::open_and_ping(dialer, &endpoint, login)).await;
        let opened = opened.unwrap_or_else(|_| Err("it does not answer".to_owned()));
        opened.map_err(|trouble| format!("the cluster has the key at {}: {trouble}", endpoint.authority()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_a_redirect_is_read() {
        let read =
            |reply: &str| Redirect::in_reply(&redis::parse_redis_value(format!("{reply}\r\n").as_bytes()).unwrap());
        let to = |host: &str, is_moving| Some(Redirect { host: host.to_owned(), port: 7001, is_moving });
        assert_eq!(read("-MOVED 1 db.example.com:7001"), to("db.example.com", false));
        assert_eq!(read("-ASK 1 ::1:7001"), to("::1", true));
        assert_eq!(read("-MOVED 1 :7001"), to("", false));
        assert_eq!([read("-MOVED 1 nowhere"), read("-ERR 1 a:7001"), read(":1")], [None, None, None]);
    }
}
