//! Watches that new events do not wait behind the backlog.
//!
//! A lane that keeps up sends everything in accepted order. When an arrival is still unsent after a second, it and all
//! later arrivals so far become one generation, which goes by the express.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

use super::{Class, Lane};
use crate::{id::Position, storage::Appended};

const PATIENCE: Duration = Duration::from_secs(1);
/// For this long, an arrival stays new although later ones have come.
const NEW_FOR: Duration = Duration::from_secs(5);
/// What the express keeps prepared when a new generation comes, in batches.
const EXPRESS_BATCHES: usize = 2;

/// Numbers the groups of arrivals that were made urgent together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Generation(u64);

/// The earliest arrivals that are not known to have been sent.
#[derive(Clone, Copy)]
struct Watched {
    since: Instant,
    extent: Extent,
}

#[derive(Clone, Copy)]
enum Extent {
    /// All that the lane found at its start, of which only the end can be new.
    Backlog,
    /// The entries beyond the position `after`, up to and with `last`.
    Commits { after: Position, last: Position },
}

/// Where a generation begins.
#[derive(Clone, Copy)]
struct Start {
    since: Instant,
    after: Position,
}

#[derive(Default)]
pub struct Arrivals {
    watched: Option<Watched>,
    generation: Generation,
    /// The latest generation has what lies beyond this position.
    mark: Position,
    /// The generations that are still new, oldest first. There is at most one a second.
    starts: VecDeque<Start>,
    checked_at: Option<Instant>,
    /// Whether the latest generation has yet to get a turn at being prepared.
    pub wants_turn: bool,
}

impl Arrivals {
    fn start_generation(&mut self, watched: Watched, now: Instant) {
        self.generation.0 += 1;
        self.starts.retain(|start| now - start.since < NEW_FOR);
        self.mark = match watched.extent {
            Extent::Backlog => 0,
            Extent::Commits { after, .. } => {
                self.starts.push_back(Start { since: watched.since, after });
                after
            }
        };
    }

    /// Leaves what lies before `position` out of the latest generation. A larger one would fill the express, and keep
    /// the lane from reading on backwards.
    pub fn limit_to(&mut self, position: Position) {
        self.mark = self.mark.max(position.saturating_sub(1));
    }
}

impl Lane {
    /// What a lane finds at its start may have been accepted a moment ago.
    pub(super) fn watch_backlog(&mut self, now: Instant) {
        self.arrivals.watched = Some(Watched { since: now, extent: Extent::Backlog });
    }

    pub(super) fn watch(&mut self, appended: &Appended, now: Instant) {
        // Another node's commit does not say where it begins.
        let after = if appended.after > 0 {
            appended.after
        } else {
            self.reading.highest().min(appended.last.saturating_sub(1))
        };
        if self.arrivals.watched.is_none_or(|watched| matches!(watched.extent, Extent::Backlog)) {
            let since = self.arrivals.watched.map_or(now, |watched| watched.since);
            self.arrivals.watched = Some(Watched { since, extent: Extent::Commits { after, last: appended.last } });
        }
        self.reading.note_highest(appended.last);
    }

    /// In trouble there is no point in waiting to see whether the lane keeps up.
    pub(super) fn next_arrival_check(&self) -> Option<Instant> {
        let since = self.arrivals.watched?.since;
        let earliest = self.arrivals.checked_at.map_or(since, |at| at + PATIENCE);
        Some(if self.is_troubled() { earliest } else { since + PATIENCE })
    }

    pub(super) fn check_arrivals(&mut self, now: Instant) {
        if self.next_arrival_check().is_none_or(|at| at > now) {
            return;
        }
        let Some(watched) = self.arrivals.watched.take() else { return };
        self.arrivals.checked_at = Some(now);
        let is_all_read = self.reading.is_at_end() && self.inbox.is_empty();
        let unread = (!is_all_read).then_some(self.reading.cursor());
        let untried = [self.window.oldest_untried(), self.outbound.oldest_untried(), unread];
        let Some(oldest) = untried.into_iter().flatten().min() else {
            return;
        };
        if let Extent::Commits { last, .. } = watched.extent
            && oldest > last
            && !self.is_troubled()
        {
            let extent = Extent::Commits { after: last, last: self.reading.highest() };
            self.arrivals.watched = Some(Watched { since: now, extent });
            return;
        }
        self.arrivals.start_generation(watched, now);
        if is_all_read {
            self.promote(now);
        } else {
            self.reading.want_newest(self.arrivals.starts.front().map(|start| start.after));
        }
    }

    /// Makes the latest generation urgent, wherever its messages are.
    pub(super) fn promote(&mut self, now: Instant) {
        if !self.tuning.overtakes {
            return;
        }
        self.window.promote(self.arrivals.mark, self.arrivals.generation);
        let room = EXPRESS_BATCHES * self.prepare_batch(Class::Express);
        let surplus = self.outbound.promote(|id| self.window.get(id)?.urgent, room);
        surplus.into_iter().for_each(|id| self.window.put_back(id));
        self.window.sort_express();
        self.arrivals.wants_turn = true;
        self.gate.probe_soon(now);
    }
}
