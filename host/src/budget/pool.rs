//! A quantity that tenants share, such as bytes of memory or connections.
//!
//! Each tenant can have an eighth of the pool. A quarter of the pool is lent, in turn, to tenants that want more. So five
//! tenants that take all they can still leave a whole share for the next one.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::id::TenantId;

#[derive(Clone)]
pub struct Pool(Arc<Mutex<State>>);

/// A part of a [`Pool`]. Dropping it gives the part back.
pub struct Permit {
    pool: Pool,
    tenant: TenantId,
    amount: usize,
}

struct State {
    share: usize,
    /// What tenants hold within their shares, and the bound on that.
    in_shares: usize,
    max_in_shares: usize,
    /// What tenants hold beyond their shares, and the bound on that.
    lent: usize,
    max_lent: usize,
    held: HashMap<TenantId, usize>,
    waiters: HashMap<TenantId, VecDeque<Waiter>>,
    /// The tenants that have waiters. The one that was served last comes last.
    queue: VecDeque<TenantId>,
}

struct Waiter {
    amount: usize,
    grant: oneshot::Sender<Permit>,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        let share = (capacity / 8).max(1);
        Self(Arc::new(Mutex::new(State {
            share,
            in_shares: 0,
            max_in_shares: 6 * share,
            lent: 0,
            max_lent: 2 * share,
            held: HashMap::default(),
            waiters: HashMap::default(),
            queue: VecDeque::new(),
        })))
    }

    /// Waits for room. An `amount` above the most that one tenant can have is cut down to that.
    pub async fn take(&self, tenant: TenantId, amount: usize) -> Permit {
        let granted = {
            let mut state = self.0.lock();
            let amount = amount.min(state.most());
            if state.may_take_now(tenant, amount) {
                return self.permit(&mut state, tenant, amount);
            }
            let (grant, granted) = oneshot::channel();
            if !state.waiters.contains_key(&tenant) {
                state.queue.push_back(tenant);
            }
            state.waiters.entry(tenant).or_default().push_back(Waiter { amount, grant });
            granted
        };
        // The receiver is dropped first, so that a waiter that has gone holds up none of those behind it.
        let mut waiting = (granted, ServeOnDrop(self));
        self.serve();
        (&mut waiting.0).await.expect("a waiter leaves the queue only with its permit")
    }

    /// Counts what the tenant already uses, whether there is room or not.
    pub fn charge(&self, tenant: TenantId, amount: usize) -> Permit {
        self.permit(&mut self.0.lock(), tenant, amount)
    }

    pub fn has_room(&self, tenant: TenantId) -> bool {
        self.0.lock().fits(tenant, 1)
    }

    /// Whether something that the tenant holds but does not use would let a waiter go on.
    pub fn is_wanted_back(&self, tenant: TenantId) -> bool {
        let state = self.0.lock();
        let held = state.held(tenant);
        let is_wanted_by = |waiting: &TenantId| {
            let is_borrower = state.held(*waiting) >= state.share;
            *waiting == tenant || held > state.share || !is_borrower
        };
        state.queue.iter().any(is_wanted_by)
    }

    fn permit(&self, state: &mut State, tenant: TenantId, amount: usize) -> Permit {
        state.hold(tenant, state.held(tenant) + amount);
        Permit { pool: self.clone(), tenant, amount }
    }

    /// Gives permits to the waiters that now have room, to one tenant after the other.
    fn serve(&self) {
        let mut grants = Vec::new();
        let mut state = self.0.lock();
        while let Some((tenant, waiter)) = state.next_waiter() {
            grants.push((waiter.grant, self.permit(&mut state, tenant, waiter.amount)));
        }
        // A permit whose waiter has gone is dropped, which takes the lock.
        drop(state);
        grants.into_iter().for_each(|(grant, permit)| drop(grant.send(permit)));
    }
}

struct ServeOnDrop<'a>(&'a Pool);

impl Drop for ServeOnDrop<'_> {
    fn drop(&mut self) {
        self.0.serve();
    }
}

impl State {
    fn most(&self) -> usize {
        self.share + self.max_lent
    }

    fn held(&self, tenant: TenantId) -> usize {
        self.held.get(&tenant).copied().unwrap_or(0)
    }

    fn hold(&mut self, tenant: TenantId, after: usize) {
        let before = if after == 0 { self.held.remove(&tenant) } else { self.held.insert(tenant, after) }.unwrap_or(0);
        self.in_shares = self.in_shares - before.min(self.share) + after.min(self.share);
        self.lent = self.lent - before.saturating_sub(self.share) + after.saturating_sub(self.share);
    }

    fn needs_loan(&self, tenant: TenantId, amount: usize) -> bool {
        amount > 0 && self.held(tenant) + amount > self.share
    }

    /// The shares shrink as the pool fills: no tenant gets more than what was free.
    fn fits(&self, tenant: TenantId, amount: usize) -> bool {
        let held = self.held(tenant);
        let in_share = (held + amount).min(self.share);
        let loan = (held + amount).saturating_sub(held.max(self.share));
        let fits_share = held >= self.share || in_share <= self.max_in_shares.saturating_sub(self.in_shares);
        fits_share && (loan == 0 || self.lent + loan <= self.max_lent)
    }

    fn may_take_now(&self, tenant: TenantId, amount: usize) -> bool {
        let is_next = self.queue.is_empty() || !(self.needs_loan(tenant, amount) || self.waiters.contains_key(&tenant));
        is_next && self.fits(tenant, amount)
    }

    fn next_waiter(&mut self) -> Option<(TenantId, Waiter)> {
        self.forget_departed();
        // Loans go in order, or a large one would never find room among small ones.
        let mut is_loan_awaited = false;
        let place = self.queue.iter().position(|tenant| {
            let amount = self.waiters[tenant][0].amount;
            let needs_loan = self.needs_loan(*tenant, amount);
            let may_go = self.fits(*tenant, amount) && !(needs_loan && is_loan_awaited);
            // A tenant that waits for its own loan to end must not keep others from what is left.
            is_loan_awaited |= needs_loan && self.held(*tenant) + amount <= self.most();
            may_go
        })?;
        let tenant = self.queue.remove(place)?;
        self.queue.push_back(tenant);
        Some((tenant, self.waiters.get_mut(&tenant)?.pop_front()?))
    }

    fn forget_departed(&mut self) {
        self.waiters.retain(|_, waiters| {
            while waiters.pop_front_if(|waiter| waiter.grant.is_closed()).is_some() {}
            !waiters.is_empty()
        });
        self.queue.retain(|tenant| self.waiters.contains_key(tenant));
    }
}

impl Permit {
    /// Corrects an estimate, whether there is room or not.
    pub fn resize(&mut self, amount: usize) {
        let mut state = self.pool.0.lock();
        let held = state.held(self.tenant) - self.amount + amount;
        state.hold(self.tenant, held);
        let may_serve = amount < self.amount && !state.queue.is_empty();
        self.amount = amount;
        drop(state);
        if may_serve {
            self.pool.serve();
        }
    }

    /// Takes more if there is room now. A tenant that has all that it can have may always go on.
    pub fn try_grow(&mut self, more: usize) -> bool {
        let mut state = self.pool.0.lock();
        let held = state.held(self.tenant);
        let has_room = state.fits(self.tenant, more.min(state.most().saturating_sub(held)));
        if has_room {
            state.hold(self.tenant, held + more);
            self.amount += more;
        }
        has_room
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::FutureExt;

    use super::*;

    const QUIET: TenantId = TenantId(99);

    fn take_all(pool: &Pool, tenant: i64) -> Vec<Permit> {
        std::iter::from_fn(|| pool.take(TenantId(tenant), 1).now_or_never()).collect()
    }

    #[test]
    fn five_greedy_tenants_leave_a_whole_share() {
        let pool = Pool::new(80);
        let held: Vec<_> = (1..=5).map(|tenant| take_all(&pool, tenant)).collect();
        assert_eq!(held.iter().map(Vec::len).collect::<Vec<_>>(), [30, 10, 10, 10, 10]);
        assert!(pool.take(QUIET, 10).now_or_never().is_some());
    }

    #[test]
    fn further_greedy_tenants_get_less_and_less_and_never_more_than_there_is() {
        let pool = Pool::new(800);
        let held: Vec<_> = (1..=9).map(|tenant| take_all(&pool, tenant)).collect();
        assert!(held.iter().map(Vec::len).sum::<usize>() < 800);
        assert!(pool.take(QUIET, 2).now_or_never().is_some());
    }

    #[test]
    fn what_is_charged_beyond_the_pool_holds_up_only_its_tenant() {
        let pool = Pool::new(80);
        let _unread_answers: Vec<_> = (1..=5).map(|tenant| pool.charge(TenantId(tenant), 1000)).collect();
        assert!(!pool.has_room(TenantId(1)));
        assert!(pool.take(QUIET, 10).now_or_never().is_some());
    }

    #[test]
    fn a_large_loan_is_not_overtaken_and_a_waiter_that_goes_frees_those_behind_it() {
        let pool = Pool::new(80);
        let small = pool.charge(TenantId(1), 11);
        let mut large = Box::pin(pool.take(TenantId(2), 1000));
        let mut later = pin!(pool.take(TenantId(3), 11));
        assert!(large.as_mut().now_or_never().is_none() && later.as_mut().now_or_never().is_none());
        assert!(pool.is_wanted_back(TenantId(1)));
        drop(small);
        let large = large.now_or_never().unwrap();
        assert_eq!(large.amount, 30);

        let mut departing = Box::pin(pool.take(TenantId(2), 30));
        let mut behind = pin!(pool.take(TenantId(2), 0));
        assert!(departing.as_mut().now_or_never().is_none() && behind.as_mut().now_or_never().is_none());
        drop(departing);
        assert!(behind.now_or_never().is_some());
        drop(large);
        drop(later.now_or_never().unwrap());
        assert!(pool.0.lock().held.is_empty());
    }
}
