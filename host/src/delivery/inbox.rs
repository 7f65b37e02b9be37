//! What commits have added to a lane and the lane has yet to look at. It is only a short cut: all of it is on disk.

use std::collections::VecDeque;

use crate::storage::Fed;

const MAX_COMMITS: usize = 256;
const MAX_BYTES: usize = 2 << 20;

#[derive(Default)]
pub struct Inbox {
    commits: VecDeque<Fed>,
    bytes: usize,
}

fn bytes(fed: &Fed) -> usize {
    fed.entries.iter().map(|entry| entry.event.len()).sum()
}

impl Inbox {
    /// When it is full, all that it has gives way to a note that there is something to read.
    pub fn push(&mut self, mut fed: Fed) {
        if fed.entries.is_empty() || self.commits.len() == MAX_COMMITS || self.bytes + bytes(&fed) > MAX_BYTES {
            (*self, fed.entries) = (Self::default(), Vec::new());
        }
        self.bytes += bytes(&fed);
        self.commits.push_back(fed);
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    pub fn pop(&mut self) -> Option<Fed> {
        self.commits.pop_front().inspect(|fed| self.bytes -= bytes(fed))
    }
}
