//! A few connections, opened when they are first needed.

use std::ops::Deref;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    Node,
    connection::{Connection, away},
};
use crate::storage::Result;

pub struct Pool {
    idle: Mutex<Vec<Connection>>,
    slots: Semaphore,
}

pub struct PooledConnection<'a> {
    connection: Option<Connection>,
    pool: &'a Pool,
    _slot: SemaphorePermit<'a>,
}

impl Pool {
    pub fn of(size: usize) -> Self {
        Self { idle: Mutex::default(), slots: Semaphore::new(size) }
    }

    pub async fn get(&self, node: &Node) -> Result<PooledConnection<'_>> {
        let slot = self.slots.acquire().await.map_err(|_| away())?;
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(Connection::is_reusable);
        let connection = match idle {
            Some(connection) => connection,
            None => Box::pin(node.connect()).await?,
        };
        Ok(PooledConnection { connection: Some(connection), pool: self, _slot: slot })
    }

    pub fn close(&self) {
        self.slots.close();
        self.idle.lock().clear();
    }
}

impl Deref for PooledConnection<'_> {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        self.connection.as_ref().expect("it is taken only when it is dropped")
    }
}

impl Drop for PooledConnection<'_> {
    fn drop(&mut self) {
        self.pool.idle.lock().extend(self.connection.take().filter(Connection::is_reusable));
    }
}
