//! A provider's day: changing one setting, keys, the audit log, billing, and secrets from files.

mod audit;
mod config;
mod keys;
mod settings;
mod usage;
