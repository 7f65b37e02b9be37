//! The servers of a Redis Cluster, or of a primary with Sentinels.

use redis::FromRedisValue;

use crate::{eventually, outside::Own};

pub struct Node {
    pub own: Own,
    /// As it stands in a URL.
    pub login: String,
}

impl Node {
    /// `flavour` is `valkey` or `redis`.
    pub async fn start(kind: &str, flavour: &str, variables: &[(&str, &str)]) -> Self {
        let own = Own::start(kind, &[variables, &[("REDIS_FLAVOUR", flavour)]].concat()).await;
        Self { own, login: ":secret@".to_owned() }
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.own.address.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}{}", self.login, self.host())
    }

    /// `command` is words between spaces.
    pub async fn ask<T: FromRedisValue>(&self, command: &str) -> T {
        let config = redis::AsyncConnectionConfig::new().set_response_timeout(None).set_connection_timeout(None);
        let client = redis::Client::open(self.url()).unwrap();
        let mut connection = client.get_multiplexed_async_connection_with_config(&config).await.unwrap();
        let answer = redis::Cmd::new().arg(Vec::from_iter(command.split(' '))).query_async(&mut connection).await;
        answer.unwrap_or_else(|error| panic!("{command}: {error}"))
    }

    pub async fn run(&self, command: &str) {
        self.ask(command).await
    }

    pub async fn id(&self) -> String {
        self.ask("CLUSTER MYID").await
    }

    /// Waits until this replica has all that the primary has now.
    pub async fn catch_up_with(&self, primary: &Self) {
        let offset = |info: &str| -> u64 {
            info.split_once("master_repl_offset:").unwrap().1.lines().next().unwrap().parse().unwrap()
        };
        let wanted = offset(&primary.ask::<String>("INFO replication").await);
        eventually("the replica", async || {
            let info: String = self.ask("INFO replication").await;
            (info.contains("master_link_status:up") && offset(&info) >= wanted).then_some(())
        })
        .await;
    }
}

/// Each of the first three has a third of the slots.
pub async fn cluster<const N: usize>(flavour: &str) -> [Node; N] {
    let nodes = futures_util::future::join_all((0..N).map(|_| Node::start("cluster", flavour, &[]))).await;
    for (node, slots) in nodes.iter().zip(["0 5460", "5461 10922", "10923 16383"]) {
        node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}")).await;
    }
    for (index, node) in nodes.iter().enumerate() {
        node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1)).await;
    }
    for (index, node) in nodes.iter().enumerate() {
        for port in nodes[..index].iter().map(|other| other.own.address.port) {
            node.run(&format!("CLUSTER MEET 127.0.0.1 {port} {}", port + 1)).await;
        }
    }
    for node in &nodes {
        eventually("the cluster", async || {
            let known: String = node.ask("CLUSTER NODES").await;
            let knows_all = known.lines().count() == N && !known.contains("handshake");
            (knows_all && node.ask::<String>("CLUSTER INFO").await.contains("cluster_state:ok")).then_some(())
        })
        .await;
    }
    nodes.try_into().ok().unwrap()
}
