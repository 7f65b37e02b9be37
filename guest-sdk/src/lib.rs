//! Write bucketsieve filters in Rust.
//!
//! A filter is a function from an [`Event`] and the rule's params to a [`Verdict`]:
//!
//! ```
//! use bucketsieve_sdk::{Event, Result, Verdict};
//!
//! #[derive(serde::Deserialize)]
//! struct Params {
//!     min_size: u64,
//! }
//!
//! fn large(event: &Event, params: &Params) -> Result<Verdict> {
//!     Ok(Verdict::keep_if(event.size().unwrap_or(0) >= params.min_size))
//! }
//!
//! bucketsieve_sdk::export!(large);
//!
//! // In a test:
//! use bucketsieve_sdk::testing::{EventBuilder, Filter};
//!
//! let filter = Filter::new(large, r#"{"min_size":10}"#)?;
//! let outcome = filter.run(EventBuilder::new("photos", "cat.jpg").size(9));
//! assert_eq!(outcome.verdict, Ok(Verdict::Drop));
//! # Ok::<(), String>(())
//! ```
//!
//! Build it as a `cdylib` for `wasm32-unknown-unknown`, with `-C link-arg=-zstack-size=32768`.
//! The host restores the module's memory after each event, so nothing carries over between events.

#[cfg(target_arch = "wasm32")]
mod abi;
mod envelope;
mod event;
#[doc(hidden)]
pub mod export;
mod fields;
mod json;
pub mod key;
pub mod log;
pub mod message;
mod params;
#[cfg(not(target_arch = "wasm32"))]
mod recorder;
mod scan;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
mod verdict;

#[cfg(target_arch = "wasm32")]
use abi as host;
#[cfg(not(target_arch = "wasm32"))]
use recorder as host;

pub use envelope::Envelope;
pub use event::Event;
pub use json::Json;
pub use params::NoParams;
pub use serde_json::{self, json};
pub use verdict::Verdict;

/// Any error. Its text becomes the filter's failure message.
///
/// ```
/// let error: bucketsieve_sdk::Error = "no such route".into();
/// assert_eq!(error.to_string(), "no such route");
/// ```
pub type Error = Box<dyn std::error::Error>;

/// What a filter and its `configure` hook return.
///
/// ```
/// use bucketsieve_sdk::{Event, NoParams, Result, Verdict};
///
/// fn wide(event: &Event, _: &NoParams) -> Result<Verdict> {
///     let width: u32 = event.metadata("width").ok_or("no width")?.parse()?;
///     Ok(Verdict::keep_if(width > 1000))
/// }
/// # assert!(wide(&Event::new("{}"), &NoParams {}).is_err());
/// ```
pub type Result<T, E = Error> = std::result::Result<T, E>;
