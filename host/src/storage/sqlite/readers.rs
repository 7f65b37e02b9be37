//! A small pool of read-only connections. In WAL mode they never wait for the writer.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{
    db::{Context, Db},
    schema,
};
use crate::storage::{Result, StorageError};

const CONNECTIONS: u32 = 4;

pub struct Readers {
    pool: Arc<Pool>,
    slots: Arc<Semaphore>,
    /// Whether queries run on the caller's thread.
    #[cfg(test)]
    pub is_inline: bool,
}

struct Pool {
    path: PathBuf,
    context: Arc<Context>,
    idle: Mutex<Vec<Db>>,
}

impl Pool {
    fn connect(&self) -> rusqlite::Result<Db> {
        Ok(Db::new(schema::open_for_reading(&self.path)?, Arc::clone(&self.context)))
    }
}

impl Readers {
    pub fn new(path: &Path, context: &Arc<Context>) -> Self {
        Self {
            pool: Arc::new(Pool { path: path.to_owned(), context: Arc::clone(context), idle: Mutex::default() }),
            slots: Arc::new(Semaphore::new(CONNECTIONS as usize)),
            #[cfg(test)]
            is_inline: false,
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Db) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let slot = Arc::clone(&self.slots)
            .acquire_owned()
            .await
            .map_err(|_| StorageError::Transient("it is closed".to_owned()))?;
        let pool = Arc::clone(&self.pool);
        let read = move || {
            let idle = pool.idle.lock().pop();
            let db = idle.map_or_else(|| pool.connect(), Ok)?;
            let result = query(&db)?;
            pool.idle.lock().push(db);
            drop(slot);
            Ok(result)
        };
        #[cfg(test)]
        if self.is_inline {
            let result = read();
            tokio::task::yield_now().await;
            return result;
        }
        tokio::task::spawn_blocking(read).await?
    }

    pub async fn close(&self) {
        let _all = self.slots.acquire_many(CONNECTIONS).await;
        self.slots.close();
        self.pool.idle.lock().clear();
    }
}
