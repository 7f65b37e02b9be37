//! The server's own process: its signals, its binary and its limit on open files.

use std::path::PathBuf;

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::budget::Descriptors;

/// Ends at SIGTERM or SIGINT. They are caught from this call on, not from the first poll.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// On Linux this stays the running binary even after an upgrade has replaced its file.
pub fn own_binary() -> Result<PathBuf> {
    let running = PathBuf::from("/proc/self/exe");
    if running.exists() { Ok(running) } else { std::env::current_exe().context("cannot find the bucketsieve binary") }
}

/// The usual 1,024 descriptors would be a few dozen busy targets.
pub fn raise_file_limit() -> Descriptors {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
    let descriptors = Descriptors::of_process();
    if descriptors.0 < Descriptors::ENOUGH {
        tracing::warn!(
            limit = descriptors.0,
            recommended = Descriptors::ENOUGH,
            "the limit on open files is low, so targets will wait for each other's connections; raise the hard limit"
        );
    }
    descriptors
}
