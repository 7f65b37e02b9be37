//! Routes object-store events through tenants' sandboxed WebAssembly filters.
//!
//! The product is the `bucketsieve` binary, and [`main`] is all that this library offers. `docs/architecture.md` in the
//! repository explains how the modules fit together.

mod catalog;
mod cli;
mod control;
mod delivery;
mod event;
mod http;
mod ingest;
mod inspect;
mod metrics;
mod model;
mod net;
mod pipeline;
mod rule;
mod sandbox;
mod server;
mod source;
mod store;
mod target;

pub use cli::main;
#[cfg(feature = "lab")]
#[doc(hidden)]
pub use ingest::lab as ingest_lab;
#[cfg(feature = "lab")]
#[doc(hidden)]
pub use sandbox::lab;
