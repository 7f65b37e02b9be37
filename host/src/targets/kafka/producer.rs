//! Sorts a send into batches, gives each leader one request, and reads the answer partition by partition.

use std::{collections::BTreeMap, ops::Range};

use async_trait::async_trait;
use rskafka::protocol::{
    error::Error as Code,
    messages::{ProduceRequest, ProduceRequestTopicData, ProduceResponse},
    primitives::{Int16, Int32, NullableString, String_},
};

use super::{
    batch::{Batch, Compression, partition_of},
    cluster::{BrokerId, Cluster, Failure},
};
use crate::targets::{Answer, Connection, Message, send_answers::SendAnswers};

/// Event Hubs hangs up on a larger request. A message that is larger by itself goes alone.
const MAX_REQUEST_BYTES: usize = 1_000_000;

/// What is sent at one time: for each leader its batches, by topic, and at most one for a partition.
type Round<'a> = BTreeMap<BrokerId, Vec<Batch<'a>>>;

pub struct Producer {
    cluster: Cluster,
    compression: Compression,
}

impl Producer {
    pub fn new(cluster: Cluster, compression: Compression) -> Self {
        Self { cluster, compression }
    }

    fn plan<'a>(&self, messages: &'a [Message], part: Range<usize>, send_answers: &mut SendAnswers) -> Round<'a> {
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (index, message) in part.clone().zip(&messages[part]) {
            match self.cluster.leaders(message.destination()) {
                Ok(leaders) => {
                    let partition = partition_of(&message.key, leaders.len());
                    members
                        .entry((leaders[partition], message.destination(), partition as i32))
                        .or_default()
                        .push(index);
                }
                Err(reason) => send_answers.note(index, message.unavailable(reason)),
            }
        }
        let mut round = Round::new();
        for ((leader, topic, partition), members) in members {
            round.entry(leader).or_default().push(Batch { topic, partition, members });
        }
        round
    }

    fn request(&self, batches: &[Batch<'_>], messages: &[Message]) -> ProduceRequest {
        const ALL_IN_SYNC: Int16 = Int16(-1);
        let topics = batches.chunk_by(|a, b| a.topic == b.topic).map(|batches| ProduceRequestTopicData {
            name: String_(batches[0].topic.to_owned()),
            partition_data: batches.iter().map(|batch| batch.encode(messages, self.compression)).collect(),
        });
        ProduceRequest {
            transactional_id: NullableString(None),
            acks: ALL_IN_SYNC,
            timeout_ms: Int32(self.cluster.replication_wait().as_millis() as i32),
            topic_data: topics.collect(),
        }
    }
}

#[async_trait]
impl Connection for Producer {
    /// A connection to a broker that has ended is made anew.
    fn is_closed(&mut self) -> bool {
        false
    }

    async fn send(&mut self, messages: &[Message]) -> Result<Vec<Answer>, Answer> {
        self.cluster.learn(messages.iter().map(Message::destination).collect()).await.map_err(Answer::Down)?;
        let mut send_answers = SendAnswers::new(messages.len());
        let mut outcome = Ok(());
        let parts = parts(messages).into_iter().rev();
        let mut rounds = Vec::from_iter(parts.map(|part| self.plan(messages, part, &mut send_answers)));
        while let Some(round) = rounds.pop() {
            let requests = round.iter().map(|(leader, batches)| (*leader, self.request(batches, messages))).collect();
            let responses = self.cluster.produce(requests).await;
            let mut halves = [Round::new(), Round::new()];
            for ((leader, batches), response) in round.into_iter().zip(responses) {
                for batch in batches {
                    match response.as_ref().map(|response| judge(&batch, response)) {
                        Ok(Answer::Done) => send_answers.note_all(batch.members, &Answer::Done),
                        // Kafka refuses a batch as a whole, so it is halved until the culprit is alone.
                        Ok(Answer::Rejected(_)) if batch.members.len() > 1 => {
                            for (round, half) in halves.iter_mut().zip(batch.halves()) {
                                round.entry(leader).or_default().push(half);
                            }
                        }
                        Ok(answer) => {
                            self.cluster.forget(batch.topic);
                            send_answers.note_all(batch.members, &answer);
                        }
                        Err(Failure::Away(reason)) => {
                            self.cluster.forget(batch.topic);
                            let answer = batch.unavailable(reason.clone());
                            send_answers.note_all(batch.members, &answer);
                        }
                        Err(Failure::Interrupted(reason)) => {
                            self.cluster.forget(batch.topic);
                            outcome = Err(Answer::Retry(reason.clone()));
                        }
                    }
                }
            }
            rounds.extend(halves.into_iter().rev().filter(|round| !round.is_empty()));
        }
        send_answers.finish(outcome)
    }
}

/// Runs of messages that each fit one request, even if they do not compress.
fn parts(messages: &[Message]) -> Vec<Range<usize>> {
    /// Room for a record's lengths and id, and for the heads of a batch and a request of its own.
    const PER_MESSAGE: usize = 300;
    const PER_HEADER: usize = 10;
    let mut parts: Vec<Range<usize>> = Vec::new();
    let mut total = 0;
    for (index, message) in messages.iter().enumerate() {
        let bytes = message.bytes() + message.destination().len() + PER_HEADER * message.headers.len() + PER_MESSAGE;
        total += bytes;
        match parts.last_mut().filter(|_| total <= MAX_REQUEST_BYTES) {
            Some(part) => part.end += 1,
            None => {
                total = bytes;
                parts.push(index..index + 1);
            }
        }
    }
    parts
}

fn judge(batch: &Batch<'_>, response: &ProduceResponse) -> Answer {
    let Batch { topic, partition, .. } = batch;
    let topics = response.responses.iter().filter(|answer| answer.name.0 == *topic);
    let Some(answer) = topics.flat_map(|it| &it.partition_responses).find(|it| it.index.0 == *partition) else {
        return batch.unavailable("the broker's answer left the partition out".to_owned());
    };
    answer.error.map_or(Answer::Done, |code| refused(batch, code))
}

fn refused(batch: &Batch<'_>, code: Code) -> Answer {
    let Batch { topic, partition, .. } = batch;
    let reason = format!("Kafka refused a write to partition {partition} of `{topic}`: {code}");
    match code {
        Code::MessageTooLarge | Code::RecordListTooLarge | Code::InvalidRecord => Answer::Rejected(reason),
        // Kafka says this both of damage on the way and of a record that it cannot accept.
        Code::CorruptMessage => Answer::Retry(reason),
        Code::ThrottlingQuotaExceeded => Answer::Busy(reason, None),
        Code::TopicAuthorizationFailed | Code::InvalidTopicException => {
            Answer::Unavailable { destination: (*topic).to_owned(), reason }
        }
        Code::ClusterAuthorizationFailed
        | Code::SaslAuthenticationFailed
        | Code::IllegalSaslState
        | Code::InvalidRequiredAcks
        | Code::UnsupportedVersion => Answer::Down(reason),
        // The partition has moved, or lacks a leader, replicas or its disk.
        _ => batch.unavailable(reason),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_error_code_has_its_scope() {
        let batch = Batch { topic: "t", partition: 3, members: vec![0] };
        for (scope, codes) in [
            ("rejected", &[10, 18, 87][..]),
            ("retry", &[2]),
            ("busy", &[89]),
            ("destination t", &[17, 29]),
            ("destination t/3", &[-1, 3, 5, 6, 7, 19, 20, 56, 9999]),
            ("down", &[21, 31, 34, 35, 58]),
        ] {
            for code in codes {
                assert_eq!(refused(&batch, Code::new(*code).unwrap()).scope(), scope, "{code}");
            }
        }
    }
}
