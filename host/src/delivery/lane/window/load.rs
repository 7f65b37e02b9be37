//! Counts what a window holds.

use crate::{delivery::lane::failures::Failures, storage::Entry};

/// How much is in memory.
#[derive(Default)]
pub struct Load {
    pub entries: usize,
    pub bytes: usize,
}

impl Load {
    pub fn add<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry>) {
        for entry in entries {
            self.entries += 1;
            self.bytes += entry.event.len();
        }
    }

    pub fn remove<'a>(&mut self, entries: impl IntoIterator<Item = &'a Entry>) {
        for entry in entries {
            self.entries -= 1;
            self.bytes -= entry.event.len();
        }
    }
}

/// Retries have room of their own, so that however slow they are, they cannot keep first attempts from being read.
#[derive(Default)]
pub struct Loads {
    pub fresh: Load,
    pub again: Load,
}

impl Loads {
    pub fn of(&mut self, failures: &Failures) -> &mut Load {
        if failures.is_fresh() { &mut self.fresh } else { &mut self.again }
    }
}
