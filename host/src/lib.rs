//! Routes object-store events through tenants' sandboxed WebAssembly filters.
//!
//! The product is the `bucketsieve` binary, and [`main`] is all that this library offers. `docs/architecture.md` in the
//! repository explains how the modules fit together.

mod api;
mod aws;
mod budget;
mod catalog;
mod cli;
mod clock;
mod control;
mod delivery;
mod digest;
mod event;
#[cfg(feature = "test-support")]
#[doc(hidden)]
pub mod fuzz_support;
mod health;
mod http;
mod id;
mod ingest;
mod input;
mod inspect;
mod metrics;
mod net;
mod pipeline;
mod printable;
mod redactor;
mod rule;
mod sandbox;
mod server;
mod source;
mod storage;
mod stores;
mod targets;

pub use cli::main;
#[cfg(feature = "test-support")]
#[doc(hidden)]
pub use ingest::test_support as ingest_test_support;
#[cfg(feature = "test-support")]
#[doc(hidden)]
pub use sandbox::test_support;
