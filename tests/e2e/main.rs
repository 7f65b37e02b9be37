//! The end-to-end tests. Those behind the feature `servers` need what `scripts/test` provides.
#![allow(clippy::unwrap_used, reason = "a test fails at the first surprise")]

mod admission;
mod api;
mod backlog;
mod backup;
mod checker;
mod cli;
mod contract;
mod crash;
mod delivery;
mod dry_run;
mod envelopes;
mod filter_command;
mod filters;
mod generated;
mod ingest;
mod rules;
mod sandbox;
mod serve;
mod sinks;
mod trace;
mod webhook;

#[cfg(feature = "servers")]
mod with_servers;
