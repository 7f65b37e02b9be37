//! One connection, on which statements go out in batches that share a round trip.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use foldhash::HashMap;
use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio_postgres::{Client, Error, Row, Statement, types::ToSql};
use tokio_util::sync::CancellationToken;

use super::session::Session;
use crate::{
    net::{StreamGuard, postgres::describe},
    storage::{Result, StorageError, cluster::Timeline, damage::DamageLog},
};

/// Beyond the server's own `statement_timeout`.
const DEADLINE: Duration = Duration::from_secs(16);

pub type Values = Vec<Box<dyn ToSql + Send + Sync>>;

/// The values of a statement's parameters.
macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$(Box::new($value) as Box<dyn tokio_postgres::types::ToSql + Send + Sync>),*] };
}
pub(super) use values;

/// The parameters of a statement for one row. Many rows travel as one array for each field.
pub trait RowParameters: Sized {
    fn columns(rows: Vec<Self>) -> Values;
}

impl RowParameters for i64 {
    fn columns(rows: Vec<Self>) -> Values {
        values![rows]
    }
}

/// Defines structs whose fields are a statement's parameters, in the order of `$1`, `$2` and so on.
macro_rules! row_parameters {
    ($($(#[$attribute:meta])* $visibility:vis struct $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)+ })+) => {
        $($(#[$attribute])*
        $visibility struct $name {
            $($(#[$doc])* pub $field: $type,)+
        }

        impl $crate::storage::postgres::connection::RowParameters for $name {
            fn columns(rows: Vec<Self>) -> $crate::storage::postgres::connection::Values {
                $(let mut $field = Vec::with_capacity(rows.len());)+
                for row in rows {
                    $($field.push(row.$field);)+
                }
                $crate::storage::postgres::connection::values![$($field),+]
            }
        })+
    };
}
pub(super) use row_parameters;

/// Statements that run in this order.
#[derive(Default)]
pub struct Batch(Vec<(&'static str, Option<Values>)>);

impl Batch {
    pub fn add(&mut self, sql: &'static str, values: Values) -> &mut Self {
        self.0.push((sql, Some(values)));
        self
    }

    /// A statement about any number of rows. For none it is not sent, and gives no rows.
    pub fn each<T: RowParameters>(&mut self, sql: &'static str, rows: impl IntoIterator<Item = T>) -> &mut Self {
        let rows = Vec::from_iter(rows);
        self.0.push((sql, (!rows.is_empty()).then(|| T::columns(rows))));
        self
    }
}

pub struct Connection {
    pub client: Client,
    pub closed: CancellationToken,
    pub session: Arc<Session>,
    pub(in crate::storage) timeline: Timeline,
    pub damage: Arc<DamageLog>,
    statements: Mutex<HashMap<&'static str, Statement>>,
    in_transaction: AtomicBool,
    /// Dropping it hangs up, whatever the server still owes us.
    _guard: StreamGuard,
}

impl From<Error> for StorageError {
    fn from(error: Error) -> Self {
        // These classes of SQLSTATE are a refused login, a missing right or table, and corrupt data.
        let is_permanent =
            error.code().is_some_and(|state| ["28", "42", "XX"].iter().any(|class| state.code().starts_with(class)));
        if is_permanent { Self::Permanent(describe(&error)) } else { Self::Transient(describe(&error)) }
    }
}

pub fn away() -> StorageError {
    StorageError::Transient("it cannot be reached".to_owned())
}

impl Connection {
    pub(in crate::storage) fn new(
        client: Client,
        guard: StreamGuard,
        closed: CancellationToken,
        session: Arc<Session>,
        timeline: Timeline,
        damage: Arc<DamageLog>,
    ) -> Self {
        Self {
            client,
            closed,
            session,
            timeline,
            damage,
            statements: Default::default(),
            in_transaction: Default::default(),
            _guard: guard,
        }
    }

    /// A connection that was left in a transaction is not reused. Closing it rolls the transaction back.
    pub fn is_reusable(&self) -> bool {
        !self.in_transaction.load(Relaxed) && !self.closed.is_cancelled() && !self.session.ended.is_cancelled()
    }

    /// A batch that starts a transaction. Its first statement gives no rows.
    pub fn begin(&self) -> Batch {
        self.in_transaction.store(true, Relaxed);
        Batch(vec![("BEGIN", Some(Vec::new()))])
    }

    /// It goes out alone, so that it follows only what is known to have succeeded.
    pub async fn commit(&self) -> Result<()> {
        self.bounded(self.client.batch_execute("COMMIT")).await?;
        self.in_transaction.store(false, Relaxed);
        Ok(())
    }

    pub async fn query(&self, sql: &'static str, values: Values) -> Result<Vec<Row>> {
        let [rows] = self.last(Batch::default().add(sql, values)).await?;
        Ok(rows)
    }

    pub async fn query_each<T: RowParameters>(&self, sql: &'static str, rows: Vec<T>) -> Result<Vec<Row>> {
        let [rows] = self.last(Batch::default().each(sql, rows)).await?;
        Ok(rows)
    }

    pub async fn run(&self, batch: &mut Batch) -> Result<()> {
        self.last::<0>(batch).await.map(drop)
    }

    /// Runs and empties the batch, and gives the rows of its last `N` statements.
    pub async fn last<const N: usize>(&self, batch: &mut Batch) -> Result<[Vec<Row>; N]> {
        let batch = std::mem::take(&mut batch.0);
        let all = async {
            // All statements are prepared before any is sent, or a prepared one would overtake one that is not.
            let mut prepared = Vec::with_capacity(batch.len());
            for (sql, values) in &batch {
                prepared.push(match values {
                    Some(values) => Some((self.prepare(sql).await?, values)),
                    None => None,
                });
            }
            try_join_all(prepared.into_iter().map(|statement| self.send(statement))).await
        };
        let mut results = self.bounded(all).await?;
        let mut last = results.split_off(results.len().saturating_sub(N)).into_iter();
        Ok(std::array::from_fn(|_| last.next().unwrap_or_default()))
    }

    async fn send(&self, statement: Option<(Statement, &Values)>) -> Result<Vec<Row>, Error> {
        let Some((statement, values)) = statement else { return Ok(Vec::new()) };
        let values = Vec::from_iter(values.iter().map(|value| &**value as &(dyn ToSql + Sync)));
        self.client.query(&statement, &values).await
    }

    async fn prepare(&self, sql: &'static str) -> Result<Statement, Error> {
        if let Some(statement) = self.statements.lock().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.client.prepare(sql).await?;
        self.statements.lock().insert(sql, statement.clone());
        Ok(statement)
    }

    async fn bounded<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Result<T> {
        match self.session.ended.run_until_cancelled(tokio::time::timeout(DEADLINE, work)).await {
            Some(Ok(result)) => Ok(result?),
            _ => {
                self.closed.cancel();
                Err(away())
            }
        }
    }
}
