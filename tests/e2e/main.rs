//! The end-to-end tests. Those behind the feature `servers` need what `scripts/test` provides.
#![allow(clippy::unwrap_used, reason = "a test fails at the first surprise")]

mod access;
mod admission;
mod api;
mod backlog;
mod backup;
mod broken;
mod budgets;
mod check;
mod checker;
mod claims;
mod cli;
mod contract;
mod crash;
mod damage;
mod delivery;
mod dry_run;
mod egress;
mod envelopes;
mod erase;
mod filter_command;
mod filters;
mod generated;
mod health;
mod hostile_postgres;
mod import;
mod ingest;
mod input;
mod lanes;
mod layers;
mod ledger;
mod listen;
mod manual;
mod notifications;
mod oauth2;
mod operating;
mod operator_filters;
mod queue;
mod rule_tests;
mod rules;
mod sandbox;
mod scripting;
mod search;
mod secrets;
mod serve;
mod shared;
mod sinks;
mod socket;
mod trace;
mod webhook;
mod webhook_batches;

#[cfg(feature = "servers")]
mod with_servers;
