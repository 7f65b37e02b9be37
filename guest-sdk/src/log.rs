//! Lines for dry runs and traces. The host keeps `log_bytes` of them for each event.
//!
//! ```
//! use bucketsieve_sdk::{Event, NoParams, Result, Verdict, log};
//! # use bucketsieve_sdk::testing::{EventBuilder, Filter};
//!
//! fn noisy(event: &Event, _: &NoParams) -> Result<Verdict> {
//!     log::info(format_args!("saw {}", event.key()));
//!     Ok(Verdict::Keep)
//! }
//!
//! let outcome = Filter::new(noisy, "{}")?.run(EventBuilder::new("photos", "a.jpg"));
//! assert_eq!(outcome.logs, [(log::Level::Info, "saw a.jpg".into())]);
//! # Ok::<(), String>(())
//! ```

use std::fmt::Display;

use crate::host;

/// How much a line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Detail for the filter's author.
    Debug = 0,
    /// What the filter did.
    Info = 1,
    /// Something odd that the filter coped with.
    Warn = 2,
    /// A fault. If the filter then traps, the last such line is added to the reason.
    Error = 3,
}

/// Logs a line at a level chosen at run time.
pub fn write(level: Level, line: impl Display) {
    host::log(level, &line.to_string());
}

/// Logs at [`Level::Debug`].
pub fn debug(line: impl Display) {
    write(Level::Debug, line);
}

/// Logs at [`Level::Info`].
pub fn info(line: impl Display) {
    write(Level::Info, line);
}

/// Logs at [`Level::Warn`].
pub fn warn(line: impl Display) {
    write(Level::Warn, line);
}

/// Logs at [`Level::Error`].
pub fn error(line: impl Display) {
    write(Level::Error, line);
}
