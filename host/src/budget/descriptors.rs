//! How the limit on open files is divided.

use rustix::process::{Resource, getrlimit};

/// The limit on the process's open files. An eighth of it is kept for the database, files and compilers.
#[derive(Clone, Copy, Debug)]
pub struct Descriptors(pub usize);

impl Descriptors {
    /// Below this, a few dozen busy targets wait for each other's connections.
    pub const ENOUGH: usize = 8192;

    pub fn of_process() -> Self {
        const UNLIMITED: u64 = 1 << 30;
        Self(getrlimit(Resource::Nofile).current.unwrap_or(UNLIMITED).min(UNLIMITED) as usize)
    }

    /// For the connections of clients.
    pub fn incoming(self) -> usize {
        self.0 / 8 * 3
    }

    /// For the connections to targets and queues.
    pub fn outgoing(self) -> usize {
        self.0 / 8 * 3
    }

    /// Each loaded module keeps a file open.
    pub fn modules(self) -> usize {
        self.0 / 8
    }
}
