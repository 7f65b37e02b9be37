//! A small pool of read-only connections. In WAL mode they never wait for the writer.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use super::schema;
use crate::store::{Result, StoreError};

const CONNECTIONS: u32 = 4;

pub struct Readers {
    pool: Arc<Pool>,
    slots: Arc<Semaphore>,
}

struct Pool {
    path: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Readers {
    pub fn new(path: &Path) -> Self {
        let pool = Arc::new(Pool { path: path.to_owned(), idle: Mutex::default() });
        Self { pool, slots: Arc::new(Semaphore::new(CONNECTIONS as usize)) }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::clone(&self.slots).acquire_owned().await.map_err(|_| StoreError("it is closed".to_owned()))?;
        let pool = Arc::clone(&self.pool);
        let read = move || {
            let idle = pool.idle.lock().pop();
            let db = idle.map_or_else(|| schema::open_for_reading(&pool.path), Ok)?;
            let result = query(&db)?;
            pool.idle.lock().push(db);
            drop(slot);
            Ok(result)
        };
        tokio::task::spawn_blocking(read).await.map_err(|error| StoreError(error.to_string()))?
    }

    pub async fn close(&self) {
        let _all = self.slots.acquire_many(CONNECTIONS).await;
        self.slots.close();
        self.pool.idle.lock().clear();
    }
}
