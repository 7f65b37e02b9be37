//! What `builtin:jaq` and `builtin:js` share: their params, the clock and the random seed.
//!
//! Both emit their result as JSON, and the host reads it by the param `mode`.

#[cfg(target_arch = "wasm32")]
mod wasi;

use std::collections::BTreeMap;

use bucketsieve_sdk::serde_json::Value;
#[cfg(not(target_arch = "wasm32"))]
pub use native::{now, read_input, seed};
#[cfg(target_arch = "wasm32")]
pub use wasi::{now, read_input, seed};

/// A rule's params. What the engine and the host do not take out is the program's own.
#[derive(serde::Deserialize)]
pub struct Params(BTreeMap<String, Value>);

impl Params {
    /// Takes out the param that holds the program's text.
    pub fn take_source(&mut self, name: &str) -> Result<String, String> {
        match self.0.remove(name) {
            Some(Value::String(source)) => Ok(source),
            Some(_) => Err(format!("params.{name}: must be a string")),
            None => Err(format!("params: missing field `{name}`")),
        }
    }

    /// The program's own params, as JSON.
    pub fn into_json(mut self) -> String {
        self.0.remove("mode");
        Value::from_iter(self.0).to_string()
    }
}

/// Native tests have no host to ask, so they use the system's clock and entropy.
#[cfg(not(target_arch = "wasm32"))]
mod native {
    use std::{
        hash::{BuildHasher, RandomState},
        time::{Duration, UNIX_EPOCH},
    };

    pub fn now() -> Duration {
        UNIX_EPOCH.elapsed().unwrap_or_default()
    }

    pub fn seed() -> u64 {
        RandomState::new().hash_one(())
    }

    pub fn read_input() -> Vec<u8> {
        Vec::new()
    }
}
