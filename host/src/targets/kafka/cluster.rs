//! What one producer knows of the cluster: its brokers, who leads which partition, and the open connections.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use rskafka::{
    messenger::Messenger,
    protocol::{
        messages::{MetadataRequest, MetadataRequestTopic, MetadataResponseTopic, ProduceRequest, ProduceResponse},
        primitives::String_,
    },
};
use tokio::{
    io::BufStream,
    time::{Instant, timeout},
};

use super::Access;
use crate::net::{Dialer, Endpoint, Stream, StreamGuard};

const MAX_ANSWER_BYTES: usize = 16 << 20;
/// Leaves time for the other brokers when one of them never answers.
const PER_BOOTSTRAP: Duration = Duration::from_secs(5);
/// Partitions that are added to a topic are noticed within this time.
const METADATA_LIFE: Duration = Duration::from_secs(60);
const MAX_TOPICS: usize = 1024;

pub type BrokerId = i32;

/// Why a leader gave no answer.
pub enum Failure {
    /// It cannot be reached or does not answer, so its partitions take nothing now.
    Away(String),
    /// The connection broke under the request. Some brokers hang up on a request that is too large.
    Interrupted(String),
}

struct Broker {
    messenger: Messenger<BufStream<Stream>>,
    guard: StreamGuard,
}

impl Broker {
    async fn open(dialer: &Dialer, endpoint: &Endpoint, access: &Access) -> Result<Self, String> {
        let (stream, guard) = dialer.dial(endpoint, MAX_ANSWER_BYTES).await?;
        let mut messenger = Messenger::new(BufStream::new(stream), MAX_ANSWER_BYTES, "bucketsieve".into());
        let broker = endpoint.authority();
        messenger.sync_versions().await.map_err(|error| format!("{broker} does not answer as Kafka does: {error}"))?;
        if let Some(sasl) = access.sasl.clone() {
            messenger.do_sasl(sasl).await.map_err(|error| format!("{broker} refused the login: {error}"))?;
        }
        Ok(Self { messenger, guard })
    }
}

pub struct Cluster {
    dialer: Dialer,
    access: Arc<Access>,
    metadata_broker: Broker,
    addresses: HashMap<BrokerId, Endpoint>,
    /// The connections that are not in use at the moment.
    connections: HashMap<BrokerId, Broker>,
    /// The leader of each partition, or why the topic cannot be written.
    topics: HashMap<String, Result<Vec<BrokerId>, String>>,
    fetched: Instant,
}

impl Cluster {
    pub async fn join(dialer: Dialer, access: Arc<Access>) -> Result<Self, String> {
        let mut candidates: Vec<_> = access.bootstrap.iter().collect();
        fastrand::shuffle(&mut candidates);
        let mut failures = Vec::new();
        while let Some(endpoint) = candidates.pop() {
            let limit = if candidates.is_empty() { Duration::MAX } else { PER_BOOTSTRAP };
            match timeout(limit, Broker::open(&dialer, endpoint, &access)).await {
                Ok(Ok(metadata_broker)) => {
                    return Ok(Self {
                        dialer,
                        access,
                        metadata_broker,
                        addresses: Default::default(),
                        connections: Default::default(),
                        topics: Default::default(),
                        fetched: Instant::now(),
                    });
                }
                Ok(Err(reason)) => failures.push(reason),
                Err(_) => failures.push(format!("{} does not answer", endpoint.authority())),
            }
        }
        Err(failures.join("; "))
    }

    /// Asks about those of `topics` that are not known to be in order. A broker that is set to create topics does so.
    pub async fn learn(&mut self, topics: BTreeSet<&str>) -> Result<(), String> {
        if self.fetched.elapsed() > METADATA_LIFE || self.topics.len() > MAX_TOPICS {
            self.topics = HashMap::new();
            self.fetched = Instant::now();
        }
        let unknown = topics.into_iter().filter(|topic| !matches!(self.topics.get(*topic), Some(Ok(_))));
        let unknown: Vec<_> = unknown.map(|topic| MetadataRequestTopic { name: String_(topic.to_owned()) }).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        self.metadata_broker.guard.renew();
        let request = MetadataRequest { topics: Some(unknown), allow_auto_topic_creation: None };
        let answer = timeout(self.access.silent.timeout, self.metadata_broker.messenger.request(&request)).await;
        let answer = answer.map_err(|_| "Kafka does not answer a question about the topic")?;
        let answer = answer.map_err(|error| format!("asking Kafka about the topic failed: {error}"))?;
        let address = |host: &str, port: i32| self.access.bootstrap[0].sibling(host, port.try_into().ok()?);
        let brokers = answer.brokers.iter();
        self.addresses = brokers.filter_map(|it| Some((it.node_id.0, address(&it.host.0, it.port.0)?))).collect();
        self.connections.retain(|id, _| self.addresses.contains_key(id));
        self.topics.extend(answer.topics.into_iter().map(|topic| (topic.name.0.clone(), leaders(topic))));
        Ok(())
    }

    /// The leader of each partition. There is at least one.
    pub fn leaders(&self, topic: &str) -> Result<&[BrokerId], String> {
        match self.topics.get(topic) {
            Some(known) => known.as_deref().map_err(Clone::clone),
            None => Err(format!("Kafka says nothing of the topic `{topic}`")),
        }
    }

    /// After an error, since a leader may have changed.
    pub fn forget(&mut self, topic: &str) {
        self.topics.remove(topic);
    }

    /// How long a broker may wait for its replicas.
    pub fn replication_wait(&self) -> Duration {
        self.access.timeout / 3
    }

    /// Sends each broker its request, all at once. One that hangs does not take the others' answers with it.
    pub async fn produce(
        &mut self,
        requests: Vec<(BrokerId, ProduceRequest)>,
    ) -> Vec<Result<ProduceResponse, Failure>> {
        let open: Vec<_> = requests.iter().map(|(id, _)| self.connections.remove(id)).collect();
        let calls = requests.iter().zip(open).map(|((id, request), open)| self.call_in_time(*id, open, request));
        let outcomes = futures_util::future::join_all(calls).await;
        let keep = |((id, _), outcome): (&(BrokerId, _), Result<_, Failure>)| {
            let (broker, response) = outcome?;
            self.connections.insert(*id, broker);
            Ok(response)
        };
        requests.iter().zip(outcomes).map(keep).collect()
    }

    async fn call_in_time(
        &self,
        id: BrokerId,
        open: Option<Broker>,
        request: &ProduceRequest,
    ) -> Result<(Broker, ProduceResponse), Failure> {
        let silent = &self.access.silent;
        let name = id.to_string();
        if silent.admits(&name) {
            if let Ok(outcome) = timeout(silent.timeout, self.call(id, open, request)).await {
                silent.release(&name);
                return outcome;
            }
            silent.timed_out(&name);
        }
        Err(Failure::Away(format!("the broker {id} does not answer")))
    }

    async fn call(
        &self,
        id: BrokerId,
        open: Option<Broker>,
        request: &ProduceRequest,
    ) -> Result<(Broker, ProduceResponse), Failure> {
        let broker = match (open, self.addresses.get(&id)) {
            (Some(broker), _) => broker,
            (None, Some(endpoint)) => {
                Broker::open(&self.dialer, endpoint, &self.access).await.map_err(Failure::Away)?
            }
            (None, None) => return Err(Failure::Away("the partition has no leader".to_owned())),
        };
        broker.guard.renew();
        let response = broker.messenger.request(request).await;
        let failed = |error| Failure::Interrupted(format!("the connection to the broker {id} failed: {error}"));
        Ok((broker, response.map_err(failed)?))
    }
}

fn leaders(mut topic: MetadataResponseTopic) -> Result<Vec<BrokerId>, String> {
    let name = &topic.name.0;
    if let Some(error) = topic.error {
        return Err(format!("Kafka refused the topic `{name}`: {error}"));
    }
    topic.partitions.sort_by_key(|partition| partition.partition_index.0);
    let in_a_row = (0..).zip(&topic.partitions).all(|(index, partition)| partition.partition_index.0 == index);
    if topic.partitions.is_empty() || !in_a_row {
        return Err(format!("the partitions of the topic `{name}` are not all known yet"));
    }
    Ok(topic.partitions.iter().map(|partition| partition.leader_id.0).collect())
}
