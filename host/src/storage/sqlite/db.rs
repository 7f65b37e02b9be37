//! A connection, with what all connections to the file share.

use std::{
    collections::{HashMap, HashSet},
    ops::Deref,
    sync::{Arc, atomic::AtomicI64},
    time::Instant,
};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio_util::sync::CancellationToken;

use crate::{
    clock::Clock,
    id::TenantId,
    storage::damage::{DamageLog, Row},
};

#[derive(Default)]
pub struct Context {
    pub clock: Clock,
    pub damage: DamageLog,
    /// Segments whose pages SQLite cannot follow. They are never touched again, since that fails a whole transaction.
    pub unreadable_segments: Mutex<HashSet<i64>>,
    /// Until when each of these tenants has its journal kept for a replay.
    pub kept_journals: Mutex<HashMap<TenantId, Instant>>,
    pub last_parts_id: AtomicI64,
    /// The parts that are written for a change. Each token is cancelled when its change is committed or given up.
    pub staged_parts: Mutex<HashMap<i64, CancellationToken>>,
}

pub struct Db {
    connection: Connection,
    pub context: Arc<Context>,
}

impl Db {
    pub fn new(connection: Connection, context: Arc<Context>) -> Self {
        Self { connection, context }
    }

    pub fn record_damage(&self, tenant: TenantId, row: Row) {
        self.context.damage.note(tenant, row);
    }

    /// The wall clock, in milliseconds.
    pub fn now(&self) -> i64 {
        self.context.clock.now().as_millisecond()
    }
}

impl Deref for Db {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}
