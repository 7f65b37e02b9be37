//! Finding the host that takes writes, and opening sessions on it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::sync::mpsc;
use tokio_postgres::AsyncMessage;
use tokio_util::sync::CancellationToken;

use super::{Address, connection::Connection, session::Session};
use crate::{
    net::{Dialer, Endpoint, postgres},
    storage::{Result, StorageError, damage::DamageLog},
};

const PER_HOST: Duration = Duration::from_secs(4);
/// Once one host takes writes, the others get this long to answer.
const FOR_A_RIVAL: Duration = Duration::from_millis(500);

/// A frozen node loses its locks by the first timeout, which the others wait out. The tables are queues whose
/// statistics are always out of date, so the planner is left no choice but the indexes.
const SETTINGS: &str = "
    SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '8s'; SET statement_timeout = '15s';
    SET default_transaction_isolation = 'read committed'; SET client_min_messages = error;
    SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET plan_cache_mode = force_generic_plan; SET jit = off; SET max_parallel_workers_per_gather = 0;
    SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off";

const TIMELINE: &str = "
    SELECT CASE WHEN current_setting('transaction_read_only') = 'off' THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END";

pub struct Primary {
    pub address: Address,
    /// What any of its sessions has met.
    pub damage: Arc<DamageLog>,
    dialer: Dialer,
    /// The index of its host.
    found: AtomicUsize,
    /// The highest that was seen. Each promotion starts a higher one.
    timeline: AtomicU32,
}

impl Primary {
    pub fn at(address: Address) -> Self {
        let dialer = Dialer::unguarded();
        Self { address, damage: Arc::default(), dialer, found: 0.into(), timeline: 0.into() }
    }

    /// Asks every host, since an old primary that has come back claims to take writes too. The payloads of
    /// notifications go to `heard`. The error says what is wrong with each host.
    pub async fn find(&self, session: &Arc<Session>, heard: Option<mpsc::Sender<String>>) -> Result<Connection> {
        let ask = |index: usize| self.open_in_time(index, session, heard.clone()).map(move |opened| (index, opened));
        let mut answers = FuturesUnordered::from_iter((0..self.address.hosts.len()).map(ask));
        let mut found = Vec::new();
        let mut troubles = BTreeMap::new();
        let mut timeout = Duration::MAX;
        while let Ok(Some((index, opened))) = tokio::time::timeout(timeout, answers.next()).await {
            match opened {
                Ok(connection) => {
                    found.push((index, connection));
                    timeout = FOR_A_RIVAL;
                }
                Err(error) => drop(troubles.insert(index, error.cause().to_owned())),
            }
        }
        let newest = found.into_iter().max_by_key(|(_, connection)| connection.timeline);
        let (index, connection) =
            newest.ok_or_else(|| StorageError::Transient(Vec::from_iter(troubles.into_values()).join("; ")))?;
        self.found.store(index, Relaxed);
        Ok(connection)
    }

    /// To the host that was last found.
    pub async fn connect(&self, session: &Arc<Session>) -> Result<Connection> {
        self.open_in_time(self.found.load(Relaxed), session, None).await
    }

    async fn open_in_time(
        &self,
        index: usize,
        session: &Arc<Session>,
        heard: Option<mpsc::Sender<String>>,
    ) -> Result<Connection> {
        let host = &self.address.hosts[index];
        let opened = tokio::time::timeout(PER_HOST, self.open(host, session, heard)).await;
        let opened = opened.unwrap_or_else(|_| Err("it does not answer".to_owned()));
        opened.map_err(|trouble| StorageError::Transient(format!("{}: {trouble}", host.authority())))
    }

    async fn open(
        &self,
        host: &Endpoint,
        session: &Arc<Session>,
        heard: Option<mpsc::Sender<String>>,
    ) -> Result<Connection, String> {
        let (stream, guard) = postgres::dial(&self.dialer, host, self.address.encryption, usize::MAX).await?;
        let mut login = self.address.login.clone();
        login.application_name(Session::session_name(session.id));
        let (client, mut driver) = postgres::log_in(login, stream).await.map_err(|e| postgres::describe(&e))?;
        let closed = CancellationToken::new();
        let closing = closed.clone().drop_guard();
        tokio::spawn(async move {
            let _closing = closing;
            while let Some(Ok(message)) = std::future::poll_fn(|context| driver.poll_message(context)).await {
                if let (AsyncMessage::Notification(notification), Some(heard)) = (message, &heard) {
                    let _ = heard.try_send(notification.payload().to_owned());
                }
            }
        });

        let both =
            futures_util::future::try_join(client.batch_execute(SETTINGS), client.query_typed_one(TIMELINE, &[]));
        let ((), row) = both.await.map_err(|error| postgres::describe(&error))?;
        let timeline = row.get::<_, Option<&str>>(0).and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let timeline = timeline.ok_or("it is a standby, or read-only")?;
        if self.timeline.fetch_max(timeline, Relaxed) > timeline {
            return Err("it was the primary before another was promoted".to_owned());
        }
        Ok(Connection::new(client, guard, closed, Arc::clone(session), timeline, Arc::clone(&self.damage)))
    }
}
