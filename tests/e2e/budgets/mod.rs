//! No tenant can starve another, and none can keep the operator from stopping it.

mod access;
#[cfg(target_os = "linux")]
mod greedy;
mod redaction;
mod resources;
