//! Tells the operator how far a migration has come, since the server answers nothing meanwhile.

use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(2);

/// The progress through one table.
pub struct MigrationLog<'a> {
    table: &'a str,
    rows: i64,
    done: i64,
    next_line: Instant,
}

impl<'a> MigrationLog<'a> {
    pub fn of(table: &'a str, rows: i64) -> Self {
        Self { table, rows, done: 0, next_line: Instant::now() }
    }

    /// The first call writes a line, so every table that has rows is named.
    pub fn advance(&mut self, rows: usize) {
        self.done += rows as i64;
        if self.next_line <= Instant::now() {
            self.next_line = Instant::now() + INTERVAL;
            tracing::info!(table = self.table, done = self.done, rows = self.rows, "migrating a table");
        }
    }
}
