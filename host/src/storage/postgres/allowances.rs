//! How much a node may add to the intake, where no backlog limit is checked.
//!
//! A tenant gets an allowance only while its backlogs have room for one on every node. Closer to a limit its events take
//! the lock on its row and are checked exactly. The same goes for all tenants while flushing falls behind.

use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::connection::{Connection, values};
use crate::{id::TenantId, storage::Result};

/// A backlog limit can be passed by one of these for each node, and by one more that waited already.
pub const TENANT_BYTES: usize = 512 << 10;
/// These two bound the intake as a whole, and so the memory of a flush.
const NODE_BYTES: usize = 8 << 20;
const MAX_WAITING_BYTES: i64 = 16 << 20;
/// A limit that is lowered takes effect within this time.
const LIFETIME: Duration = Duration::from_secs(1);
/// Adding up a full intake takes milliseconds.
const SHORTEST_LIFETIME: Duration = Duration::from_millis(100);

/// The order makes it read the index, which is much smaller than a table that has yet to be vacuumed.
const WAITING: &str = "SELECT coalesce(sum(bytes), 0)::bigint FROM (SELECT bytes FROM intake ORDER BY tenant) i";

const WITH_ROOM: &str = "
    SELECT tenant FROM tenants t,
    LATERAL (SELECT coalesce(max(bytes), 0) AS deepest, coalesce(sum(bytes), 0) AS total FROM lanes WHERE tenant = t.tenant) l,
    LATERAL (SELECT coalesce(sum(bytes), 0) AS waiting FROM intake WHERE tenant = t.tenant) i
    WHERE tenant = ANY ($1) AND waiting <= $2::bigint
      AND least(max_backlog_bytes - deepest, max_total_backlog_bytes - total) - waiting >= $2::bigint * $3::bigint";

/// Bytes for each of some tenants.
pub type Needs = HashMap<TenantId, usize>;

#[derive(Default)]
pub struct Allowances {
    since: Option<Instant>,
    of_node: usize,
    of_tenants: Needs,
}

impl Allowances {
    /// Asks the database about the tenants whose allowances do not cover `needs`.
    pub async fn renew(&mut self, db: &Connection, needs: &Needs, nodes: usize) -> Result<()> {
        let lifetime = if needs.values().sum::<usize>() > self.of_node { SHORTEST_LIFETIME } else { LIFETIME };
        if self.since.is_none_or(|since| since.elapsed() >= lifetime) {
            let since = Some(Instant::now());
            let waiting: i64 = db.query(WAITING, values![]).await?.first().map_or(0, |row| row.get(0));
            let of_node = if waiting <= MAX_WAITING_BYTES { NODE_BYTES } else { 0 };
            *self = Self { since, of_node, of_tenants: Needs::default() };
        }
        let short = needs.iter().filter(|(tenant, bytes)| !self.covers(**tenant, **bytes));
        let short = Vec::from_iter(short.map(|(tenant, _)| tenant.0));
        if self.of_node > 0 && !short.is_empty() {
            let rows = db.query(WITH_ROOM, values![short, TENANT_BYTES as i64, nodes.max(1) as i64]).await?;
            self.of_tenants.extend(rows.iter().map(|row| (TenantId(row.get(0)), TENANT_BYTES)));
        }
        Ok(())
    }

    /// Spends all of `needs`, or nothing. It says which.
    pub fn spend(&mut self, needs: &Needs) -> bool {
        let total: usize = needs.values().sum();
        if total > self.of_node || !needs.iter().all(|(tenant, bytes)| self.covers(*tenant, *bytes)) {
            return false;
        }
        self.of_node -= total;
        for (tenant, bytes) in needs {
            self.of_tenants.entry(*tenant).and_modify(|left| *left -= bytes);
        }
        true
    }

    fn covers(&self, tenant: TenantId, bytes: usize) -> bool {
        self.of_tenants.get(&tenant).is_some_and(|left| *left >= bytes)
    }
}
