//! Decides which job starts next.
//!
//! A running job cannot be paused, and one filter call can take seconds. So a tenant whose jobs have been taking long
//! waits in a queue of its own, which has few slots. All other tenants share the quick queue, where a job that turns out
//! to be long stops counting against the slots.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::{Slots, turns::Turns};
use crate::id::TenantId;

/// A turn that takes more than this is long.
pub const LONG: Duration = Duration::from_millis(4);
/// A tenant is slow while its long turns take more than one part in this many of a core.
const SLOW_SHARE: u32 = 10;
/// The long turns that a tenant may have in a row before it is slow. That is enough to set up a few filters.
const LONG_TURNS_ALLOWED: Duration = Duration::from_millis(100);
/// A tenant's long turns are forgotten after this at the latest.
const FORGOTTEN_WITHIN: Duration = Duration::from_secs(60);

/// A job that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Turn {
    pub tenant: TenantId,
    pub started: Instant,
    is_slow: bool,
}

pub struct Queues<J> {
    slots: Slots,
    quick: Turns<J>,
    slow: Turns<J>,
    running: Vec<Turn>,
    /// When each tenant's long turns will be forgotten.
    forgotten_at: HashMap<TenantId, Instant>,
}

impl<J> Queues<J> {
    pub fn new(slots: Slots) -> Self {
        Self {
            slots,
            quick: Turns::new(slots.per_tenant),
            slow: Turns::new(slots.per_tenant),
            running: Vec::new(),
            forgotten_at: HashMap::default(),
        }
    }

    pub fn has_waiting(&self) -> bool {
        self.quick.has_waiting() || self.slow.has_waiting()
    }

    /// Whether a job may be able to start once a running one has become long.
    pub fn waits_for_time(&self) -> bool {
        self.quick.has_waiting()
    }

    pub fn push(&mut self, tenant: TenantId, job: J) {
        self.quick.push(tenant, job);
    }

    pub fn next(&mut self, now: Instant) -> Option<(Turn, J)> {
        let (turn, job) = self.next_quick(now).or_else(|| self.next_slow(now))?;
        self.running.push(turn);
        Some((turn, job))
    }

    /// `spent` is CPU time, so that a busy machine makes no tenant slow.
    pub fn done(&mut self, turn: Turn, spent: Duration, rest: Option<J>, now: Instant) {
        if let Some(place) = self.running.iter().position(|running| *running == turn) {
            self.running.swap_remove(place);
        }
        let queue = if turn.is_slow { &mut self.slow } else { &mut self.quick };
        queue.done(turn.tenant, spent, None);
        // The operator's work is that of the shared sources, which every tenant waits for.
        if spent > LONG && turn.tenant != TenantId::OPERATOR {
            self.forgotten_at.retain(|_, at| *at > now);
            let at = self.forgotten_at.entry(turn.tenant).or_insert(now);
            *at = (*at + spent * SLOW_SHARE).min(now + FORGOTTEN_WITHIN);
        }
        if let Some(job) = rest {
            self.push(turn.tenant, job);
        }
    }

    fn is_slow(&self, tenant: TenantId, now: Instant) -> bool {
        self.forgotten_at.get(&tenant).is_some_and(|at| *at > now + LONG_TURNS_ALLOWED * SLOW_SHARE)
    }

    fn young_turns(&self, now: Instant) -> usize {
        self.running.iter().filter(|turn| !turn.is_slow && now - turn.started <= LONG).count()
    }

    fn next_quick(&mut self, now: Instant) -> Option<(Turn, J)> {
        if self.young_turns(now) >= self.slots.quick {
            return None;
        }
        loop {
            let (tenant, job) = self.quick.next()?;
            if !self.is_slow(tenant, now) {
                return Some((Turn { tenant, started: now, is_slow: false }, job));
            }
            self.quick.done(tenant, Duration::ZERO, None);
            self.slow.push(tenant, job);
        }
    }

    /// Quick turns that have become long take up slow slots too, but never the last one.
    fn next_slow(&mut self, now: Instant) -> Option<(Turn, J)> {
        let long_turns = self.running.len() - self.young_turns(now);
        if long_turns >= self.slots.slow && self.running.iter().any(|turn| turn.is_slow) {
            return None;
        }
        let (tenant, job) = self.slow.next()?;
        Some((Turn { tenant, started: now, is_slow: true }, job))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLOTS: Slots = Slots { quick: 3, slow: 2, per_tenant: 1 };
    const QUIET: TenantId = TenantId(9);
    const SECOND: Duration = Duration::from_secs(1);

    fn start_all(queues: &mut Queues<()>, now: Instant) -> Vec<Turn> {
        std::iter::from_fn(|| queues.next(now)).map(|(turn, ())| turn).collect()
    }

    #[test]
    fn turns_that_become_long_make_room_for_a_quiet_tenant() {
        let now = Instant::now();
        let mut queues = Queues::new(SLOTS);
        (1..=3).for_each(|tenant| queues.push(TenantId(tenant), ()));
        assert_eq!(start_all(&mut queues, now).len(), 3);
        queues.push(QUIET, ());
        assert!(queues.next(now).is_none() && queues.waits_for_time());
        assert_eq!(queues.next(now + 2 * LONG).unwrap().0.tenant, QUIET);
    }

    #[test]
    fn slow_tenants_share_the_slow_slots_and_leave_the_quick_ones() {
        let mut now = Instant::now();
        let mut queues = Queues::new(SLOTS);
        for tenant in (1..=5).map(TenantId) {
            queues.push(tenant, ());
            let (turn, ()) = queues.next(now).unwrap();
            queues.done(turn, SECOND, None, now);
        }
        (1..=5).for_each(|tenant| queues.push(TenantId(tenant), ()));

        let mut turns_of = [0; 5];
        for _ in 0..25 {
            let turns = start_all(&mut queues, now);
            assert_eq!(turns.len(), SLOTS.slow);
            queues.push(QUIET, ());
            let (quiet, ()) = queues.next(now).unwrap();
            queues.done(quiet, Duration::from_micros(50), None, now);
            now += SECOND;
            for turn in turns {
                turns_of[turn.tenant.0 as usize - 1] += 1;
                queues.done(turn, SECOND, Some(()), now);
            }
        }
        assert!(turns_of.iter().all(|turns| (9..=11).contains(turns)), "{turns_of:?}");
    }

    #[test]
    fn a_slow_tenant_is_forgiven_and_an_occasional_long_turn_is_not_slow() {
        let now = Instant::now();
        let mut queues = Queues::new(SLOTS);
        for (tenant, spent) in [(QUIET, 10 * LONG), (TenantId(1), SECOND)] {
            queues.push(tenant, ());
            let (turn, ()) = queues.next(now).unwrap();
            queues.done(turn, spent, None, now);
        }
        assert!(!queues.is_slow(QUIET, now) && queues.is_slow(TenantId(1), now));
        assert!(!queues.is_slow(TenantId(1), now + SECOND * SLOW_SHARE));
    }
}
