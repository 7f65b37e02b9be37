//! What `builtin:jq` and `builtin:js` share: the meaning of a result, the clock and the random seed.

#[cfg(target_arch = "wasm32")]
mod wasi;

use bucketsieve_sdk::{Result, Verdict};
use serde::Deserialize;

#[cfg(not(target_arch = "wasm32"))]
pub use native::{now, seed};
#[cfg(target_arch = "wasm32")]
pub use wasi::{now, seed};

/// What a result other than `null`, `false` or `true` is.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The payload.
    #[default]
    Emit,
    /// A changed envelope.
    Rewrite,
}

impl Mode {
    /// The verdict for a result, given as compact JSON.
    pub fn verdict(self, json: String) -> Result<Verdict> {
        match (json.as_str(), self) {
            ("null" | "false", _) => Ok(Verdict::Drop),
            ("true", _) => Ok(Verdict::Keep),
            (_, Self::Emit) => Ok(Verdict::Emit(json.into())),
            (text, Self::Rewrite) if text.starts_with('{') => Ok(Verdict::Rewrite(json)),
            (_, Self::Rewrite) => Err("in rewrite mode the result must be the envelope, true, false or null".into()),
        }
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
}
