//! A connection, with what all connections to the file share.

use std::{ops::Deref, sync::Arc};

use rusqlite::Connection;

use crate::{model::Clock, store::damage::Met};

#[derive(Default)]
pub struct Context {
    pub clock: Clock,
    pub damage: Met,
}

pub struct Db {
    connection: Connection,
    pub context: Arc<Context>,
}

impl Db {
    pub fn new(connection: Connection, context: Arc<Context>) -> Self {
        Self { connection, context }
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
