//! Stored rows that no longer hold what was written.

use std::{
    collections::{HashMap, HashSet},
    fmt,
};

use parking_lot::Mutex;

use crate::id::TenantId;

/// Beyond this many, a row that is met twice may be counted twice.
const MAX_REMEMBERED: usize = 65_536;

/// One finding of [`Storage::check`](super::Storage::check).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Damage {
    /// The name of the tenant, if the row is known to be a tenant's.
    pub tenant: Option<String>,
    /// Such as "the rule `images`".
    pub what: String,
    /// Whether this check has set it aside.
    pub repaired: bool,
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(tenant) = &self.tenant {
            write!(out, "tenant {tenant}: ")?;
        }
        write!(out, "{}: {}", if self.repaired { "set aside" } else { "damaged" }, self.what)
    }
}

/// A row that has a checksum. A repair goes in this order, since it restores rows of the outbox from their segments.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Row {
    /// By the last event before it.
    Log(i64),
    /// By its number.
    Intake(i64),
    Outbox {
        target: String,
        last: i64,
    },
    Segment(i64),
    /// By the first position that it has a note on.
    Outcomes(i64),
    DeadLetter(i64),
    Blob(String),
    Document {
        kind: String,
        name: String,
    },
}

/// A damaged row that a check has found.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub tenant: TenantId,
    pub row: Row,
}

impl Finding {
    /// `names` has those of the tenants that exist.
    pub fn shown(&self, names: &HashMap<TenantId, String>, repaired: bool) -> Damage {
        let tenant = names.get(&self.tenant).filter(|_| self.tenant != TenantId::OPERATOR).cloned();
        Damage { tenant, what: self.row.to_string(), repaired }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = |position: &i64| super::format::record::event_at(*position);
        match self {
            Self::Log(id) => write!(out, "a commit of recent events, lost after event {id}"),
            Self::Intake(number) => write!(out, "a commit of recent events, number {number} of the intake"),
            Self::Segment(id) => write!(out, "the events stored with event {id}"),
            Self::Outbox { target, last } => write!(out, "the backlog of `{target}` up to event {}", event(last)),
            Self::Outcomes(first) => write!(out, "the traces stored with that of event {}", event(first)),
            Self::DeadLetter(id) => write!(out, "dead letter {id}"),
            Self::Blob(key) => write!(out, "the stored {}", key.replacen('/', " ", 1)),
            Self::Document { kind, name } => write!(out, "the {kind} `{name}`"),
        }
    }
}

/// The damaged rows that this process has met. Each is logged and counted once.
#[derive(Default)]
pub struct DamageLog(Mutex<Rows>);

#[derive(Default)]
struct Rows {
    remembered: HashSet<(TenantId, Row)>,
    count: u64,
}

impl DamageLog {
    pub fn note(&self, tenant: TenantId, row: Row) {
        let mut rows = self.0.lock();
        if rows.remembered.len() == MAX_REMEMBERED {
            rows.remembered.clear();
        }
        if rows.remembered.insert((tenant, row.clone())) {
            rows.count += 1;
            tracing::error!(tenant_id = tenant.0, %row, "stored data is damaged; see `bucketsieve check`");
        }
    }

    pub fn count(&self) -> u64 {
        self.0.lock().count
    }
}
