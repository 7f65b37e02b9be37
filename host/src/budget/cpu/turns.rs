//! Orders the tenants that wait by the time that they have used.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use foldhash::HashMap;

use crate::id::TenantId;

struct Account<J> {
    used: Duration,
    running: usize,
    jobs: VecDeque<J>,
}

/// Whose turn it is.
pub struct Turns<J> {
    accounts: HashMap<TenantId, Account<J>>,
    /// The tenants that have a job and may start it, by time used.
    waiting: BTreeSet<(Duration, TenantId)>,
    /// The time used by the last tenant served. A newcomer starts here, so that idling earns no credit.
    clock: Duration,
    max_running: usize,
}

impl<J> Turns<J> {
    pub fn new(max_running: usize) -> Self {
        Self { accounts: HashMap::default(), waiting: BTreeSet::new(), clock: Duration::ZERO, max_running }
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    pub fn push(&mut self, tenant: TenantId, job: J) {
        self.update(tenant, |account| account.jobs.push_back(job));
    }

    pub fn next(&mut self) -> Option<(TenantId, J)> {
        let (used, tenant) = *self.waiting.first()?;
        self.clock = self.clock.max(used);
        let job = self.update(tenant, |account| {
            account.running += 1;
            account.jobs.pop_front()
        });
        Some((tenant, job?))
    }

    pub fn done(&mut self, tenant: TenantId, spent: Duration, rest: Option<J>) {
        self.update(tenant, |account| {
            account.running -= 1;
            account.used += spent;
            account.jobs.extend(rest);
        });
        // An idle account is kept for its debt, but only while the map has room without growing.
        if self.accounts.len() > 1024 && self.accounts.len() == self.accounts.capacity() {
            self.accounts.retain(|_, account| account.running > 0 || !account.jobs.is_empty());
        }
    }

    fn update<R>(&mut self, tenant: TenantId, change: impl FnOnce(&mut Account<J>) -> R) -> R {
        let new = || Account { used: Duration::ZERO, running: 0, jobs: VecDeque::new() };
        let account = self.accounts.entry(tenant).or_insert_with(new);
        self.waiting.remove(&(account.used, tenant));
        if account.running == 0 && account.jobs.is_empty() {
            account.used = account.used.max(self.clock);
        }
        let result = change(account);
        if !account.jobs.is_empty() && account.running < self.max_running {
            self.waiting.insert((account.used, tenant));
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAVY: TenantId = TenantId(1);
    const LIGHT: TenantId = TenantId(2);

    #[test]
    fn tenants_get_equal_time_not_equal_turns() {
        let mut turns = Turns::new(1);
        turns.push(HEAVY, Duration::from_millis(10));
        turns.push(LIGHT, Duration::from_millis(1));
        let mut light_turns = 0;
        for _ in 0..110 {
            let (tenant, cost) = turns.next().unwrap();
            light_turns += usize::from(tenant == LIGHT);
            turns.done(tenant, cost, Some(cost));
        }
        assert_eq!(light_turns, 100);
    }

    #[test]
    fn one_tenant_leaves_a_thread_free() {
        let mut turns = Turns::new(2);
        (0..5).for_each(|job| turns.push(HEAVY, job));
        assert_eq!([turns.next(), turns.next(), turns.next()], [Some((HEAVY, 0)), Some((HEAVY, 1)), None]);
        turns.push(LIGHT, 9);
        assert_eq!(turns.next(), Some((LIGHT, 9)));
    }
}
