//! Content hashes and the ids derived from them.

use std::{
    fmt,
    io::{self, Read},
};

use ring::digest::{Context, SHA256};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A SHA-256 hash, written in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Digest(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub [u8; 32],
);

/// The first half of a [`Digest`], for ids that are stored with every delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline, description = "An id of 32 hex digits.")]
pub struct ShortId(
    #[serde(with = "hex")]
    #[schemars(with = "String")]
    pub [u8; 16],
);

impl Digest {
    pub fn of(bytes: &[u8]) -> Self {
        let mut context = Context::new(&SHA256);
        context.update(bytes);
        Self::finish(context)
    }

    /// Hashes each part with its length, so that moving a boundary changes the result.
    pub fn of_parts(parts: &[&[u8]]) -> Self {
        let mut context = Context::new(&SHA256);
        for part in parts {
            context.update(&(part.len() as u64).to_le_bytes());
            context.update(part);
        }
        Self::finish(context)
    }

    /// Hashes all that is left to read, without holding it in memory.
    pub fn of_reader(mut from: impl Read) -> io::Result<Self> {
        let mut context = Context::new(&SHA256);
        let mut buffer = vec![0; 1 << 16];
        while let read @ 1.. = from.read(&mut buffer)? {
            context.update(&buffer[..read]);
        }
        Ok(Self::finish(context))
    }

    fn finish(context: Context) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(context.finish().as_ref());
        Self(bytes)
    }

    pub fn short(&self) -> ShortId {
        ShortId(std::array::from_fn(|i| self.0[i]))
    }

    pub fn to_u64(self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|i| self.0[i]))
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Display for ShortId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = [0; 32];
        hex::encode_to_slice(self.0, &mut text).map_err(|_| fmt::Error)?;
        f.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}
