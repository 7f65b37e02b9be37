//! Structured logs on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

use super::LogFormat;

pub fn init(format: LogFormat, level: Level) {
    // Only our own events: client libraries log frames and credentials, and their errors reach us anyway.
    let logs = tracing_subscriber::registry().with(Targets::new().with_target("bucketsieve", level));
    // A log that cannot be written, as on a full disk, must not panic the thread that logs.
    let lines = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    match format {
        LogFormat::Json => logs.with(lines.json().flatten_event(true)).init(),
        LogFormat::Text => logs.with(lines.with_ansi(stderr().is_terminal())).init(),
    }
}
