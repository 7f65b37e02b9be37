//! Decides what to read from the storage next, apart from the parked entries of one object.
//!
//! The scan goes through the backlog in accepted order. The other reads go out of turn, so each of them also asks
//! which of its objects have an earlier entry, and leaves those alone. Only one read is under way at a time.

use std::{ops::Range, time::Duration};

use foldhash::HashSet;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{
    Class, Tuning,
    backoff::LONGEST_PROBE_WAIT,
    window::{Admitted, Intake, Window},
};
use crate::{
    id::{ObjectId, Position},
    storage::{Appended, Entry},
};

const SCOUT_INTERVAL: Duration = Duration::from_secs(1);
/// One scout in this many takes the first entry of its stretch.
const SCOUTS_PER_FIRST: u8 = 8;
/// Reading backwards pauses for this many times as long as its last read took, up to [`LONGEST_TAIL_PAUSE`].
const TAIL_PAUSE_FACTOR: u32 = 20;
const LONGEST_TAIL_PAUSE: Duration = Duration::from_secs(2);
const SHORTEST_REVISIT_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The next stretch in accepted order.
    Scan,
    /// The end of the backlog, where new arrivals are.
    Newest,
    /// Further back from the end: through the new arrivals, and beyond them while the scan meets only trouble.
    Tail,
    /// The stretch in which failed objects were forgotten.
    Revisit,
    /// One entry from anywhere, to probe with.
    Scout,
    /// The entry that a consumer's receipt handle names, if the scan has not come to it.
    Lookup,
}

#[derive(Clone, Debug)]
pub struct Read {
    pub purpose: Purpose,
    pub positions: Range<Position>,
    pub limit: usize,
    /// Whether to find out which of the objects have an earlier entry.
    pub is_checked: bool,
}

impl Read {
    pub fn is_backwards(&self) -> bool {
        matches!(self.purpose, Purpose::Newest | Purpose::Tail)
    }
}

pub struct Found {
    /// In accepted order, whichever way they were read.
    pub entries: Vec<Entry>,
    /// Whether a limit cut the read short.
    pub more: bool,
    /// The objects with an entry before the first of `entries`, if the read was checked.
    pub blocked: Option<HashSet<ObjectId>>,
}

/// What the rest of the lane knows that bears on reading.
#[derive(Clone, Copy)]
pub struct Situation {
    /// Only probes are sent.
    pub is_probing: bool,
    /// The oldest entries keep failing.
    pub is_troubled: bool,
    /// Few objects wait, so forgotten ones could be remembered again.
    pub has_room_to_remember: bool,
}

/// A pass through the stretch in which objects were forgotten.
struct Pass {
    cursor: Position,
    started: Instant,
}

pub struct Reading {
    pub tuning: Tuning,
    /// When the read that is under way started.
    started: Option<Instant>,
    /// The first position that the scan has not seen.
    cursor: Position,
    /// Whether the storage may have entries from `cursor` on.
    unread: bool,
    /// The highest position that is known to have been used.
    highest: Position,
    /// The highest position that was read out of turn.
    overtaken: Position,
    wants_newest: bool,
    /// What lies beyond this position is new, and is read out of turn however much it is.
    new_after: Option<Position>,
    /// Reading backwards goes on below this position.
    tail: Option<Position>,
    next_tail: Instant,
    next_scout: Instant,
    /// The lowest position of an object that was forgotten, and that no pass is about to find.
    forgotten: Option<Position>,
    forgotten_objects: usize,
    /// When the oldest of them was accepted.
    oldest_forgotten: Timestamp,
    pass: Option<Pass>,
    next_pass: Option<Instant>,
    earliest_pass: Instant,
    wanted_lookup: Option<Position>,
    last_lookup: Option<Position>,
}

impl Reading {
    pub fn new(tuning: Tuning, now: Instant) -> Self {
        Self {
            tuning,
            started: None,
            cursor: 0,
            unread: true,
            highest: 0,
            overtaken: 0,
            wants_newest: false,
            new_after: None,
            tail: None,
            next_tail: now,
            next_scout: now,
            forgotten: None,
            forgotten_objects: 0,
            oldest_forgotten: Timestamp::MAX,
            pass: None,
            next_pass: None,
            earliest_pass: now,
            wanted_lookup: None,
            last_lookup: None,
        }
    }

    pub fn cursor(&self) -> Position {
        self.cursor
    }

    pub fn highest(&self) -> Position {
        self.highest
    }

    pub fn forgotten_objects(&self) -> usize {
        self.forgotten_objects
    }

    pub fn is_busy(&self) -> bool {
        self.started.is_some()
    }

    /// Whether the scan has seen everything that the lane has been told of.
    pub fn is_at_end(&self) -> bool {
        !self.unread && self.started.is_none()
    }

    /// Whether every entry before the cursor belongs to an object in the window.
    pub fn remembers_all(&self) -> bool {
        self.forgotten.is_none() && self.pass.is_none()
    }

    /// Whether a receipt that is stored with this position has been read.
    pub fn has_read_receipt(&self, position: Position) -> bool {
        position < self.cursor || self.is_at_end() || self.last_lookup == Some(position)
    }

    /// Asks for one entry, since the scan stops when the window is full. Only the first of several requests counts.
    pub fn want_lookup(&mut self, position: Position) {
        self.wanted_lookup.get_or_insert(position);
    }

    /// Whether reading backwards has nothing more to bring.
    pub fn is_tail_read(&self) -> bool {
        self.tail.is_none()
    }

    pub fn note_highest(&mut self, last: Position) {
        self.highest = self.highest.max(last);
    }

    /// Asks for the last page of the backlog, and then for all else that lies beyond `new_after`.
    pub fn want_newest(&mut self, new_after: Option<Position>) {
        self.wants_newest = self.tuning.overtakes;
        self.new_after = new_after;
    }

    fn has_new_arrivals_below(&self, position: Position) -> bool {
        self.new_after.is_some_and(|after| position > after + 1)
    }

    /// The position below which the lane has reason to read backwards.
    fn wanted_tail(&self, situation: Situation) -> Option<Position> {
        self.tail.filter(|below| situation.is_troubled || self.has_new_arrivals_below(*below))
    }

    /// Takes a commit's entries as they are, if they come right after the last that the scan has seen and none of
    /// them can have been settled. Otherwise the scan reads them.
    pub fn take_appended(&mut self, appended: Appended, is_trusted: bool, window: &mut Window) {
        if is_trusted
            && appended.after + 1 == self.cursor
            && self.cursor > self.overtaken
            && self.remembers_all()
            && let Some(last) = appended.entries.last()
        {
            self.cursor = last.position + 1;
            window.admit(appended.entries, &Intake { blocked: None, is_express: false, forgotten_before: None });
        }
        self.unread = appended.last >= self.cursor;
    }

    /// The window has dropped objects that were never tried, from `position` on. The scan finds them again.
    pub fn rewind(&mut self, position: Position) {
        // The window may keep later entries, as after a read out of turn.
        self.overtaken = self.overtaken.max(self.cursor.saturating_sub(1));
        self.cursor = self.cursor.min(position);
        self.unread = true;
        // A pass ends at the cursor.
        self.pass.take_if(|pass| pass.cursor >= self.cursor);
        self.forgotten.take_if(|lowest| *lowest >= self.cursor);
        if self.remembers_all() {
            self.forgotten_objects = 0;
        }
    }

    /// The window has dropped a failed object whose head is at `position`.
    pub fn forget(&mut self, position: Position, accepted_at: Timestamp) {
        if position < self.cursor {
            self.forgotten = Some(self.forgotten.map_or(position, |lowest| lowest.min(position)));
            self.forgotten_objects += 1;
            self.oldest_forgotten = self.oldest_forgotten.min(accepted_at);
        }
    }

    /// Forgotten objects that were accepted no later than `cutoff` must be found to be given up.
    pub fn revisit_for_expiry(&mut self, cutoff: Timestamp, now: Instant) {
        if self.oldest_forgotten <= cutoff {
            self.revisit_by(self.earliest_pass.max(now) + LONGEST_PROBE_WAIT);
        }
    }

    /// Something suggests that the forgotten objects are worth another try by `at`.
    pub fn revisit_by(&mut self, at: Instant) {
        if self.forgotten.is_some() {
            self.next_pass = Some(self.next_pass.map_or(at, |planned| planned.min(at)));
        }
    }

    /// When there may be something to read although nothing has happened.
    pub fn alarms(&self, situation: Situation) -> [Option<Instant>; 3] {
        [
            self.next_pass.map(|at| at.max(self.earliest_pass)),
            self.scout_range(situation).map(|_| self.next_scout),
            self.wanted_tail(situation).map(|_| self.next_tail),
        ]
    }

    pub fn next(&mut self, window: &mut Window, situation: Situation, now: Instant) -> Option<Read> {
        if self.started.is_some() {
            return None;
        }
        let read = self
            .newest(window, situation)
            .or_else(|| self.tail(window, situation, now))
            // Before the scout, which needs the same room and could otherwise keep a pass from ever ending.
            .or_else(|| self.revisit(window, situation, now))
            .or_else(|| self.scout(window, situation, now))
            .or_else(|| self.scan(window))
            .or_else(|| self.lookup())?;
        self.started = Some(now);
        window.keep_finished();
        Some(read)
    }

    fn scan(&mut self, window: &Window) -> Option<Read> {
        if !self.unread || !window.has_room_to_scan() {
            return None;
        }
        self.unread = false;
        let is_checked = !self.remembers_all();
        Some(Read {
            purpose: Purpose::Scan,
            positions: self.cursor..Position::MAX,
            limit: self.tuning.page,
            is_checked,
        })
    }

    fn lookup(&self) -> Option<Read> {
        let position = self.wanted_lookup?;
        let positions = position..position.saturating_add(1);
        Some(Read { purpose: Purpose::Lookup, positions, limit: 1, is_checked: true })
    }

    fn newest(&mut self, window: &mut Window, situation: Situation) -> Option<Read> {
        if !std::mem::take(&mut self.wants_newest) {
            return None;
        }
        window.trim_express(self.cursor);
        window.trim_fresh(self.cursor);
        let limit = if situation.is_probing { self.tuning.page.div_ceil(16) } else { self.tuning.page };
        Some(Read { purpose: Purpose::Newest, positions: self.cursor..Position::MAX, limit, is_checked: true })
    }

    fn tail(&mut self, window: &Window, situation: Situation, now: Instant) -> Option<Read> {
        let limit = if situation.is_probing { self.tuning.page.div_ceil(16) } else { self.tuning.page };
        let has_room = window.has_spare_room() && window.ready(Class::Express) < limit.div_ceil(2);
        let is_time = has_room && self.next_tail <= now;
        let below = self.wanted_tail(situation).filter(|below| *below > self.cursor && is_time)?;
        Some(Read { purpose: Purpose::Tail, positions: self.cursor..below, limit, is_checked: true })
    }

    fn revisit(&mut self, window: &Window, situation: Situation, now: Instant) -> Option<Read> {
        if situation.has_room_to_remember {
            self.revisit_by(now);
        }
        if self.pass.is_none() && self.next_pass.is_some_and(|at| at.max(self.earliest_pass) <= now) {
            self.next_pass = None;
            self.oldest_forgotten = Timestamp::MAX;
            self.pass = self.forgotten.take().map(|cursor| Pass { cursor, started: now });
        }
        let has_room = window.has_room_to_retry();
        let positions = self.pass.as_ref().filter(|_| has_room)?.cursor..self.cursor;
        Some(Read { purpose: Purpose::Revisit, positions, limit: self.tuning.page, is_checked: true })
    }

    /// The stretch of the storage that the window does not cover, if the lane has reason to look there.
    fn scout_range(&self, situation: Situation) -> Option<Range<Position>> {
        let unscanned = (situation.is_probing && self.unread && self.tuning.overtakes).then_some(self.cursor);
        let start = self.forgotten.or(unscanned)?;
        let end = if unscanned.is_some() { self.cursor.max(self.highest + 1) } else { self.cursor };
        Some(start..end).filter(|range| !range.is_empty())
    }

    fn scout(&mut self, window: &Window, situation: Situation, now: Instant) -> Option<Read> {
        let range = self.scout_range(situation).filter(|_| self.next_scout <= now)?;
        self.next_scout = now + SCOUT_INTERVAL;
        // Probes take scouted entries far more slowly than they could be read.
        if !window.has_spare_room() || !window.has_room_to_retry() || window.ready(Class::Express) >= self.tuning.page {
            return None;
        }
        // An entry is found from the gap before it. The first has no such gap, so it gets a share of its own.
        let is_first = fastrand::u8(..SCOUTS_PER_FIRST) == 0;
        let positions = if is_first { range } else { fastrand::u64(range.clone())..range.end };
        Some(Read { purpose: Purpose::Scout, positions, limit: 1, is_checked: true })
    }

    /// Returns the objects that the storage knows to have failed, which now rest.
    pub fn found(&mut self, read: &Read, mut found: Found, window: &mut Window, now: Instant) -> Vec<ObjectId> {
        // Whoever still needs a lookup asks again.
        self.wanted_lookup = None;
        if read.purpose == Purpose::Lookup {
            // A made-up handle must not bring a message into the window before its turn.
            found.entries.retain(|entry| entry.receipt.is_some());
        }
        let took = self.started.take().map_or(Duration::ZERO, |started| now - started);
        let first = found.entries.first().map(|entry| entry.position);
        let last = found.entries.last().map(|entry| entry.position);
        self.highest = self.highest.max(last.unwrap_or(0));
        let is_behind_cursor = last.is_some_and(|last| last < self.cursor);
        let forgotten_before = match read.purpose {
            Purpose::Revisit => self.pass.as_ref().map(|pass| pass.started),
            Purpose::Scout if is_behind_cursor => Some(now),
            _ => None,
        };
        let is_express = read.purpose != Purpose::Scan;
        let Admitted { new_objects, resting } =
            window.admit(found.entries, &Intake { blocked: found.blocked, is_express, forgotten_before });
        if forgotten_before.is_some() {
            self.forgotten_objects = self.forgotten_objects.saturating_sub(new_objects);
        }
        match read.purpose {
            Purpose::Scan => {
                self.cursor = last.map_or(self.cursor, |last| last + 1);
                self.unread |= found.more;
            }
            Purpose::Revisit => self.advance_pass(last.filter(|_| found.more), now),
            Purpose::Newest | Purpose::Tail => {
                // A page of objects that were all known is no reason to go through the stretch below it again.
                let has_news = new_objects > 1 || first.is_some_and(|first| self.has_new_arrivals_below(first));
                if read.purpose == Purpose::Tail || has_news || self.tail.is_none() {
                    self.tail = first.filter(|_| found.more);
                }
                window.sort_express();
                self.next_tail = now + (took * TAIL_PAUSE_FACTOR).min(LONGEST_TAIL_PAUSE);
            }
            Purpose::Lookup => self.last_lookup = Some(read.positions.start),
            Purpose::Scout => {}
        }
        self.tail = self.tail.filter(|below| *below > self.cursor);
        if is_express {
            self.overtaken = self.overtaken.max(last.unwrap_or(0));
        }
        resting
    }

    fn advance_pass(&mut self, stopped_at: Option<Position>, now: Instant) {
        match (&mut self.pass, stopped_at) {
            (Some(pass), Some(position)) => pass.cursor = position + 1,
            _ => {
                self.pass = None;
                self.earliest_pass = now + SHORTEST_REVISIT_PAUSE;
                if self.forgotten.is_none() {
                    self.forgotten_objects = 0;
                }
            }
        }
    }
}
