//! Reading a whole table, a few rows at a time.

use tokio_postgres::{Client, Row};

use crate::storage::Result;

/// How many rows to fetch at once, by their largest size.
pub const SMALL_ROWS: usize = 1000;
pub const EVENT_ROWS: usize = 64;
pub const BLOB_ROWS: usize = 4;

/// A cursor, which needs a transaction. It does not see what that transaction changes afterwards.
pub struct Scan<'a> {
    client: &'a Client,
    fetch: String,
}

impl<'a> Scan<'a> {
    /// Only one can be open at a time.
    pub async fn open(client: &'a Client, select: &str, rows_at_once: usize) -> Result<Self> {
        client.batch_execute(&format!("CLOSE ALL; DECLARE scan NO SCROLL CURSOR FOR {select}")).await?;
        Ok(Self { client, fetch: format!("FETCH {rows_at_once} FROM scan") })
    }

    pub async fn next(&self) -> Result<Option<Vec<Row>>> {
        Ok(Some(self.client.query(&self.fetch, &[]).await?).filter(|rows| !rows.is_empty()))
    }
}
