//! Finding the host that takes writes, and opening connections to it.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::{FutureExt, StreamExt, stream::FuturesUnordered};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_postgres::{AsyncMessage, Client, Row};
use tokio_util::sync::CancellationToken;

use super::{Address, connection::Connection, session::Session};
use crate::{
    net::{
        Dialer, Endpoint,
        postgres::{self, Failure},
    },
    storage::{Result, StorageError, cluster::Timeline, damage::DamageLog},
};

const RETRY: Duration = Duration::from_millis(500);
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

const READ_ONLY: &str = "SELECT current_setting('transaction_read_only') = 'on'";
const TIMELINE: &str = "SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)";
const SYSTEM: &str = "SELECT system_identifier FROM pg_control_system()";

pub struct Primary {
    pub address: Address,
    /// The damage that any connection has met.
    pub damage: Arc<DamageLog>,
    dialer: Dialer,
    /// The index of the host that was last found to take writes.
    found: AtomicUsize,
    /// The highest timeline that was seen of each system.
    timelines: Mutex<BTreeMap<i64, u32>>,
}

impl Primary {
    pub fn at(address: Address) -> Self {
        let dialer = Dialer::unguarded();
        Self { address, damage: Arc::default(), dialer, found: 0.into(), timelines: Mutex::default() }
    }

    /// Asks every host, since an old primary that has come back claims to take writes too. The payloads of
    /// notifications go to `heard`. The error says what is wrong with each host. It is permanent if one of them
    /// has refused our settings.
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
                Err(error) => drop(troubles.insert(index, error)),
            }
        }
        let newest = found.into_iter().max_by_key(|(_, connection)| connection.timeline.number);
        let Some((index, connection)) = newest else {
            let causes = Vec::from_iter(troubles.values().map(StorageError::cause)).join("; ");
            let is_refused = troubles.values().any(|trouble| matches!(trouble, StorageError::Permanent(_)));
            return Err(if is_refused { StorageError::Permanent(causes) } else { StorageError::Transient(causes) });
        };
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
        let opened = opened.unwrap_or_else(|_| Err(Failure::Away("it does not answer".to_owned())));
        opened.map_err(|failure| match failure {
            Failure::Away(trouble) => StorageError::Transient(format!("{}: {trouble}", host.authority())),
            Failure::Refused(trouble) => StorageError::Permanent(format!("{}: {trouble}", host.authority())),
        })
    }

    async fn open(
        &self,
        host: &Endpoint,
        session: &Arc<Session>,
        heard: Option<mpsc::Sender<String>>,
    ) -> Result<Connection, Failure> {
        let (stream, guard) = postgres::dial(&self.dialer, host, self.address.encryption, usize::MAX).await?;
        let mut login = self.address.login.clone();
        login.application_name(Session::application_name(session.id));
        let (client, mut driver) = postgres::log_in(login, stream).await?;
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

        let timeline = self.prepare(&client, session).await?;
        Ok(Connection::new(client, guard, closed, Arc::clone(session), timeline, Arc::clone(&self.damage)))
    }

    /// Applies our settings, and checks that the server is the current primary.
    async fn prepare(&self, client: &Client, session: &Session) -> Result<Timeline, Failure> {
        let (settings, read_only, number, system) = tokio::join!(
            biased;
            client.batch_execute(SETTINGS),
            client.query_typed_one(READ_ONLY, &[]),
            ask_if_allowed(client, TIMELINE),
            ask_if_allowed(client, SYSTEM),
        );
        settings?;
        if read_only?.get(0) {
            return Err(Failure::Away("it is a standby, or read-only".to_owned()));
        }
        let Some(number) = number?.and_then(|row| u32::from_str_radix(row.get(0), 16).ok()) else {
            // A failover ends the session, so this too changes whenever the history may have.
            return Ok(Timeline { system: session.id, number: 0 });
        };
        let system = system?.map_or(0, |row| row.get(0));
        let mut timelines = self.timelines.lock();
        let highest = timelines.entry(system).or_default();
        if *highest > number {
            return Err(Failure::Away("it was the primary before another was promoted".to_owned()));
        }
        *highest = number;
        Ok(Timeline { system, number })
    }

    /// Ends once a host takes writes, or has refused our settings.
    pub async fn wait(&self) {
        let session = Arc::new(Session::new());
        let mut said = String::new();
        while let Err(StorageError::Transient(error)) = self.find(&session, None).await {
            if error != said {
                tracing::warn!(error, "waiting for the database");
                said = error;
            }
            tokio::time::sleep(RETRY).await;
        }
    }
}

/// `None` if the server refuses the question, as Aurora does those about the WAL.
async fn ask_if_allowed(client: &Client, sql: &str) -> Result<Option<Row>, Failure> {
    match client.query_typed_one(sql, &[]).await.map_err(Failure::from) {
        Err(Failure::Refused(_)) => Ok(None),
        answer => answer.map(Some),
    }
}
