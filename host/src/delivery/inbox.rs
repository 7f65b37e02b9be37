//! What commits have added to a lane and the lane has yet to look at. It is only a short cut: all of it is on disk.

use std::collections::VecDeque;

use crate::storage::Appended;

const MAX_COMMITS: usize = 256;

#[derive(Default)]
pub struct Inbox {
    commits: VecDeque<Appended>,
    bytes: usize,
}

fn bytes(appended: &Appended) -> usize {
    appended.entries.iter().map(|entry| entry.event.len()).sum()
}

impl Inbox {
    /// A full inbox drops all its entries. It keeps only this commit without its entries, which makes the lane read from disk.
    pub fn push(&mut self, mut appended: Appended, max_bytes: usize) {
        if appended.entries.is_empty() || self.commits.len() == MAX_COMMITS || self.bytes + bytes(&appended) > max_bytes
        {
            *self = Self::default();
            appended.entries = Vec::new();
        }
        self.bytes += bytes(&appended);
        self.commits.push_back(appended);
    }

    /// Drops all entries as [`Self::push`] does, if they take more than `max_bytes`.
    pub fn limit_to(&mut self, max_bytes: usize) {
        if self.bytes > max_bytes
            && let Some(last) = self.commits.pop_back()
        {
            self.push(last, max_bytes);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.commits.is_empty()
    }

    pub fn pop(&mut self) -> Option<Appended> {
        self.commits.pop_front().inspect(|appended| self.bytes -= bytes(appended))
    }
}
