//! A topic in a mock cluster of its own, read with kcat.

use bucketsieve_tests::outside::{MockKafka, programs};
use serde_json::{Value, json};

use super::Sink;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub partition: usize,
    pub offset: usize,
    /// As `name=value,name=value`.
    pub headers: String,
    pub key: String,
    pub value: Vec<u8>,
}

pub struct Topic {
    pub cluster: MockKafka,
    seen: Vec<Record>,
}

impl Topic {
    pub const NAME: &str = "events";

    pub async fn new(brokers: usize) -> Self {
        Self { cluster: MockKafka::start(brokers).await, seen: Vec::new() }
    }

    async fn kcat(&self, topic: &str, arguments: &[&str]) -> Vec<u8> {
        let mut kcat = tokio::process::Command::new(programs("servers").join("kcat"));
        kcat.args(["-b", &self.cluster.brokers[0], "-t", topic, "-m", "60"]).args(arguments);
        let output = kcat.kill_on_drop(true).output().await.unwrap();
        assert!(output.status.success(), "kcat: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Any topic of the cluster, in order within each partition.
    pub async fn read(&self, topic: &str) -> Vec<Record> {
        // A consumer does not make the topic, and fails without it.
        self.kcat(topic, &["-L"]).await;
        let options = ["-C", "-e", "-q", "-X", "fetch.wait.max.ms=10", "-X", "check.crcs=true"];
        let output = self.kcat(topic, &[&options[..], &["-f", "%p %o %K %S %h\n%k%s"]].concat()).await;
        let mut rest = &output[..];
        let mut records = Vec::new();
        while let Some(end) = rest.iter().position(|byte| *byte == b'\n') {
            let head: Vec<_> = str::from_utf8(rest.split_off(..=end).unwrap()).unwrap().splitn(5, ' ').collect();
            let [partition, offset, key, value] = [0, 1, 2, 3].map(|at| head[at].parse().unwrap());
            let [key, value] = [key, value].map(|length| rest.split_off(..length).unwrap().to_vec());
            let headers = head[4].trim_end().to_owned();
            let key = String::from_utf8(key).unwrap();
            records.push(Record { partition, offset, headers, key, value });
        }
        records
    }

    /// The settings of a target that leads here through another port.
    pub fn target_at(&self, port: u16) -> Value {
        json!({"kind": "kafka", "url": format!("kafka://127.0.0.1:{port}"), "topic": Self::NAME})
    }
}

impl Sink for Topic {
    fn target(&self) -> Value {
        self.target_at(self.cluster.address.port)
    }

    /// Partitions have no order among them, so what is new comes behind what was read before.
    async fn bodies(&mut self) -> Vec<Vec<u8>> {
        let mut new = self.read(Self::NAME).await;
        new.retain(|record| {
            !self.seen.iter().any(|old| (old.partition, old.offset) == (record.partition, record.offset))
        });
        self.seen.extend(new);
        self.seen.iter().map(|record| record.value.clone()).collect()
    }
}
