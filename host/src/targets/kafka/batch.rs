//! The messages that go to one partition together, and their form on the wire.

use jiff::Timestamp;
use rskafka::protocol::{
    messages::ProduceRequestPartitionData,
    primitives::{Int32, Records},
    record::{
        ControlBatchOrRecords, Record, RecordBatch, RecordBatchCompression, RecordBatchTimestampType, RecordHeader,
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::targets::{Answer, Message};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

/// The choice of Sarama, MinIO's client: FNV-1a as a signed number, and the remainder without its sign. Java's
/// clients hash differently.
pub fn partition_of(key: &str, partitions: usize) -> usize {
    let hash = key.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    hash.cast_signed().unsigned_abs() as usize % partitions
}

pub struct Batch<'a> {
    pub topic: &'a str,
    pub partition: i32,
    /// Indexes into the messages of the send.
    pub members: Vec<usize>,
}

impl Batch<'_> {
    /// The answer when this partition takes nothing now.
    pub fn unavailable(&self, reason: String) -> Answer {
        Answer::Unavailable { destination: format!("{}/{}", self.topic, self.partition), reason }
    }

    pub fn halves(mut self) -> [Self; 2] {
        let second = Self { members: self.members.split_off(self.members.len() / 2), ..self };
        [self, second]
    }

    pub fn encode(&self, messages: &[Message], compression: Compression) -> ProduceRequestPartitionData {
        let records: Vec<_> =
            (0..).zip(&self.members).map(|(offset, index)| record(&messages[*index], offset)).collect();
        let now = Timestamp::now().as_millisecond();
        let batch = RecordBatch {
            base_offset: 0,
            partition_leader_epoch: -1,
            last_offset_delta: records.len() as i32 - 1,
            first_timestamp: now,
            max_timestamp: now,
            producer_id: -1,
            producer_epoch: -1,
            base_sequence: -1,
            records: ControlBatchOrRecords::Records(records),
            compression: match compression {
                Compression::None => RecordBatchCompression::NoCompression,
                Compression::Gzip => RecordBatchCompression::Gzip,
                Compression::Snappy => RecordBatchCompression::Snappy,
                Compression::Lz4 => RecordBatchCompression::Lz4,
                Compression::Zstd => RecordBatchCompression::Zstd,
            },
            is_transactional: false,
            timestamp_type: RecordBatchTimestampType::CreateTime,
        };
        ProduceRequestPartitionData { index: Int32(self.partition), records: Records(vec![batch]) }
    }
}

fn record(message: &Message, offset_delta: i32) -> Record {
    let headers = [("bucketsieve-id".to_owned(), message.id.to_string())].into_iter().chain(message.headers.clone());
    Record {
        timestamp_delta: 0,
        offset_delta,
        key: Some(message.key.clone().into()),
        value: Some(message.body.to_vec()),
        headers: headers.map(|(key, value)| RecordHeader { key, value: value.into() }).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_negative_hash_loses_its_sign_and_not_its_top_bit() {
        // FNV-1a's published values for these are 0xe40c292c and 0xbf9cf968.
        assert_eq!(partition_of("a", 1000), (0x1_0000_0000 - 0xe40c_292c) % 1000);
        assert_eq!(partition_of("foobar", 7), (0x1_0000_0000 - 0xbf9c_f968) % 7);
    }
}
