//! The one command that stores a message, in each format.

use redis::Pipeline;

use crate::{
    api::Operation,
    targets::{Message, settings::Format},
};

/// Keys: the hash; each field's version; and when each removed field went. Arguments: field, version, and the value
/// unless it is a removal. Versions are hex of one length, so they compare as text; Lua's numbers are too short. A
/// removal is remembered for seven days, and each write forgets up to two older ones.
const MIRROR: &str = "
local newest = redis.call('HGET', KEYS[2], ARGV[1])
if newest and newest > ARGV[2] then return 0 end
local now = tonumber(redis.call('TIME')[1])
if ARGV[3] then
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
  redis.call('ZREM', KEYS[3], ARGV[1])
else
  redis.call('HDEL', KEYS[1], ARGV[1])
  redis.call('ZADD', KEYS[3], now, ARGV[1])
end
redis.call('HSET', KEYS[2], ARGV[1], ARGV[2])
for _, field in ipairs(redis.call('ZRANGEBYSCORE', KEYS[3], 0, now - 604800, 'LIMIT', 0, 2)) do
  redis.call('HDEL', KEYS[2], field)
  redis.call('ZREM', KEYS[3], field)
end
return 1";

#[derive(Clone)]
pub struct Layout {
    pub key: String,
    pub format: Format,
    pub max_len: Option<u64>,
}

impl Layout {
    pub fn add(&self, message: &Message, pipeline: &mut Pipeline) {
        let key = &self.key;
        let body = &message.body[..];
        match (message.version, message.operation, self.format) {
            (Some(version), operation, _) => {
                let keys = [key.clone(), format!("{key}:versions"), format!("{key}:removed")];
                pipeline
                    .cmd("EVAL")
                    .arg(MIRROR)
                    .arg(keys.len())
                    .arg(&keys)
                    .arg(&message.key)
                    .arg(format!("{version:016x}"));
                pipeline.arg((operation == Operation::Set).then_some(body))
            }
            (_, Operation::Set, _) => pipeline.cmd("HSET").arg(key).arg(&message.key).arg(body),
            (_, Operation::Delete, _) => pipeline.cmd("HDEL").arg(key).arg(&message.key),
            (_, Operation::Send, Format::Stream) => {
                pipeline.cmd("XADD").arg(key).arg(self.max_len.map(|max_len| ("MAXLEN", "~", max_len))).arg("*");
                pipeline.arg(("id", message.id.to_string(), "key", &message.key, "body", body))
            }
            (_, Operation::Send, _) => pipeline.cmd("RPUSH").arg(key).arg(body),
        };
    }
}
