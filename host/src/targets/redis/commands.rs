//! The commands that store a message in each format, and that read entries.

use redis::Pipeline;

use crate::{
    api::{Invalid, Operation},
    targets::{
        Message,
        entries::{PAGE_ENTRIES, Scan},
        old_versions::{self, Removal},
        settings::Format,
    },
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

/// Keys: the hash. Arguments: a field, a version id, and [`old_versions::PATHS`] as JSON.
const IS_OTHER_VERSION: &str = "
local is_json, entry = pcall(cjson.decode, redis.call('HGET', KEYS[1], ARGV[1]))
for _, path in ipairs(is_json and cjson.decode(ARGV[3]) or {}) do
  local value = entry
  for _, name in ipairs(path) do
    value = type(value) == 'table' and value[name == '0' and 1 or name]
  end
  if type(value) == 'string' and value ~= '' then return value ~= ARGV[2] and 1 or 0 end
end
return 0";

/// Keys: the hash. Arguments: a cursor, a prefix and a count. A plain `HSCAN` would also send the values.
const FIELDS: &str = "
local found, fields = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', ARGV[3]), {}
for at = 1, #found[2], 2 do
  if string.sub(found[2][at], 1, #ARGV[2]) == ARGV[2] then fields[#fields + 1] = found[2][at] end
end
return {found[1], fields}";

/// A start for other keys that a cluster keeps in the slot of `key`. A cluster hashes only the text between a key's first
/// braces, if there is any.
pub fn in_same_slot(key: &str) -> Result<String, Invalid> {
    let tag = key.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
    match tag {
        Some((tag, _)) if !tag.is_empty() => Ok(key.to_owned()),
        _ if key.contains('}') => {
            Err(Invalid::new("key", "in a cluster, a mirror's key can have `}` only after a hash tag"))
        }
        _ => Ok(format!("{{{key}}}")),
    }
}

pub struct Layout {
    pub key: String,
    /// The start of the further keys of a mirror.
    pub side_key: String,
    pub format: Format,
    pub max_len: Option<u64>,
}

impl Layout {
    pub fn ask_fields(&self, Scan { prefix, cursor, .. }: &Scan, pipeline: &mut Pipeline) {
        pipeline.cmd("EVAL").arg(FIELDS).arg((1, &self.key, cursor.as_deref().unwrap_or("0"), prefix, PAGE_ENTRIES));
    }

    pub fn ask_version(&self, Removal { key, version_id }: &Removal<'_>, pipeline: &mut Pipeline) {
        let paths = serde_json::json!(old_versions::PATHS).to_string();
        pipeline.cmd("EVAL").arg(IS_OTHER_VERSION).arg((1, &self.key, key, version_id, paths));
    }

    pub fn add(&self, message: &Message, pipeline: &mut Pipeline) {
        let key = &self.key;
        let body = &message.body[..];
        match (message.version, message.operation, self.format) {
            (Some(version), operation, _) => {
                let keys = [key.clone(), format!("{}:versions", self.side_key), format!("{}:removed", self.side_key)];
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
