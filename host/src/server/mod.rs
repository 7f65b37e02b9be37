//! Builds the parts, hands them to each other, and stops them in order.

pub mod backup;
pub mod check;
mod cluster;
mod config;
mod data_dir;
mod database_file;
mod logging;
pub mod migrate;
mod parts;
mod process;
mod references;
mod reload;
mod secrets;
mod tasks;
#[cfg(test)]
mod tests;

use std::{net::SocketAddr, num::NonZeroUsize, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::Signal;
use tokio::{
    net::TcpListener,
    signal::unix::{self, SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

pub use self::{
    config::{Config, DataArgs, LogFormat, ServeArgs},
    logging::init as init_logging,
    parts::{Core, OpenDatabase},
    process::{own_binary, stop_signal},
};
use self::{
    data_dir::{COMPILED, DataDir},
    secrets::Secrets,
    tasks::CoreTasks,
};
use crate::{
    budget::Budgets,
    delivery::{Delivery, DeliveryParts},
    health::{Health, HealthParts},
    http::{self, Certificate, Services, SocketConfig},
    ingest::{Ingest, IngestParts, RemovedBucket},
    metrics::Metrics,
    sandbox::{ArtifactsConfig, Sandbox, SandboxConfig},
    storage::{Staging, StorageError, postgres::Postgres, steps},
    stores::{Stores, StoresParts},
};

/// For open requests, and then again for sends in flight. Together they stay within Docker's 10 s.
const GRACE: Duration = Duration::from_secs(4);
/// After a core task has ended: for sends in flight, and then again for the storage to close.
const FAILURE_GRACE: Duration = Duration::from_secs(1);

pub struct Server {
    pub address: SocketAddr,
    pub admin_token: String,
    socket: TcpListener,
    services: Arc<Services>,
    sandbox: Arc<Sandbox>,
    socket_config: SocketConfig,
    data_dir: Arc<DataDir>,
    tasks: CoreTasks,
}

impl Server {
    /// No target is contacted before there is something to send it, so the server starts even if every target is down.
    pub async fn start(config: Config) -> Result<Self> {
        let descriptors = process::raise_file_limit();
        // Caught, so that a file that reaches its size limit is a failed write and not the end of the process.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        let data_dir = DataDir::lock(&config.data_dir)?;
        let tls = config
            .tls
            .clone()
            .map(|(cert, key)| Certificate::acceptor(cert, key))
            .transpose()
            .map_err(|error| anyhow!(error))?;
        let socket =
            TcpListener::bind(&config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
        warn_of_ignored_proxies(&config);
        let secrets = Secrets::read(&config, &data_dir)?;
        let database = OpenDatabase::open(&config, &data_dir).await?;
        let admin_token = secrets.admin_tokens[0].clone();
        let admin_tokens = secrets.admin_hashes().into();

        let budgets = Arc::new(Budgets::start(config.memory_budget, descriptors).context("cannot start a thread")?);
        let artifacts = ArtifactsConfig { dir: data_dir.path(COMPILED), min_free_bytes: config.min_free_bytes };
        let sandbox = Sandbox::start(SandboxConfig {
            compiler: own_binary()?,
            artifacts: Some(artifacts),
            budgets: Arc::clone(&budgets),
        })?;
        let sandbox = Arc::new(sandbox);
        let Core { catalog, sync, pipeline, control, inspector } =
            Core::build(&database, &sandbox, config.policy(), secrets.keyring, &config.region).await?;
        let OpenDatabase { storage, cluster, feed, wakeups } = database;
        let is_on_sqlite = config.database.is_none();
        if is_on_sqlite {
            database_file::check_contents(&data_dir, !catalog.tenants(None, 1).is_empty())?;
        }
        control.prepare().await?;
        if is_on_sqlite {
            database_file::mark_initialized(&data_dir);
        }
        control.warn_of_lossy_sources();
        finish_interrupted_posts(&*storage, is_on_sqlite).await;
        let metrics = Arc::<Metrics>::default();
        let mut socket_config =
            SocketConfig { tls, evictions: metrics.connections_evicted.clone(), ..SocketConfig::default() };
        socket_config.max_connections = config
            .max_connections
            .map_or(SocketConfig::DEFAULT_CONNECTIONS.min(descriptors.incoming()), NonZeroUsize::get);
        let stopping = CancellationToken::new();
        let remover = control.clone();
        let ingest = Ingest::new(
            IngestParts {
                outbox: storage.clone(),
                history: storage.clone(),
                catalog: Arc::clone(&catalog),
                sync: Arc::clone(&sync),
                budgets: Arc::clone(&budgets),
                metrics: Arc::clone(&metrics),
                region: config.region.clone(),
            },
            move |RemovedBucket { tenant, source, bucket, at }| remover.bucket_removed(tenant, &source, bucket, at),
        );
        let delivery = Delivery::start(DeliveryParts {
            catalog: Arc::clone(&catalog),
            sync: Arc::clone(&sync),
            outbox: storage.clone(),
            history: storage.clone(),
            statistics: storage.clone(),
            erasure: storage.clone(),
            cluster: Arc::clone(&cluster),
            pipeline: pipeline.clone(),
            metrics: Arc::clone(&metrics),
            wakeups,
        })
        .await?;
        let stores = Stores::new(StoresParts {
            catalog: Arc::clone(&catalog),
            sync: Arc::clone(&sync),
            cluster: Arc::clone(&cluster),
            delivery: Arc::clone(&delivery),
            pipeline: pipeline.clone(),
            job_store: storage.clone(),
            backfills: storage.clone(),
            outbox: storage.clone(),
            history: storage.clone(),
            metrics: Arc::clone(&metrics),
            stopping: stopping.clone(),
        });
        let health = Health::new(HealthParts {
            catalog: Arc::clone(&catalog),
            sync: Arc::clone(&sync),
            delivery: Arc::clone(&delivery),
            pipeline,
            statistics: storage.clone(),
            job_store: storage.clone(),
            cluster: Arc::clone(&cluster),
            metrics: Arc::clone(&metrics),
        });
        let services = Arc::new(Services {
            ingest: Arc::new(ingest),
            delivery,
            health: Arc::new(health),
            stores: Arc::new(stores),
            frame_ancestors: config.frame_ancestors,
            region: config.region,
            domains: config.domains,
            has_tls: socket_config.tls.is_some(),
            stopping,
            admin_tokens,
            catalog,
            control,
            inspector,
            sync,
            storage,
            cluster,
            budgets,
            metrics,
        });
        let mut tasks = CoreTasks::default();
        tasks.spawn("polls queues", Arc::clone(&services.ingest).keep_up(services.stopping.clone()));
        tasks.spawn("finishes interrupted POSTs", Arc::clone(&services.ingest).keep_finishing());
        tasks.spawn(
            "frees retired revisions and modules",
            Arc::clone(&services.delivery).keep_reclaiming(services.storage.clone()),
        );
        tasks.spawn("stores filter time and statistics", keep_counting(Arc::clone(&services)));
        tasks.spawn("looks after connected stores", Arc::clone(&services.stores).keep_up());
        tasks.spawn("sends alerts", Arc::clone(&services.health).keep_alerting());
        if let Some(feed) = feed {
            let keep_up = cluster::keep_up(feed, Arc::clone(&services.sync), Arc::clone(&services.catalog));
            tasks.spawn("keeps up with the other nodes", keep_up);
        }
        if let Err(error) = reload::apply(&services, config.declared).await {
            // This node has taken its share of the lanes already, and closing the storage gives them up.
            services.storage.close().await;
            return Err(error);
        }

        let address = socket.local_addr()?;
        tracing::info!(%address, data_dir = %config.data_dir.display(), version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, admin_token, socket, services, sandbox, socket_config, data_dir: Arc::new(data_dir), tasks })
    }

    /// Applies what `read` gives at each of the `hangups`. A mistake in it is logged, and the server goes on.
    pub fn reload_on(&mut self, mut hangups: unix::Signal, read: impl Fn() -> Result<Config> + Send + 'static) {
        let services = Arc::clone(&self.services);
        let data_dir = Arc::clone(&self.data_dir);
        self.tasks.spawn("reloads the settings", async move {
            while hangups.recv().await.is_some() {
                let config = read();
                match async { reload::reload(&services, &data_dir, config?).await }.await {
                    Ok(()) => tracing::info!("reloaded"),
                    Err(error) => tracing::error!(error = format!("{error:#}"), "cannot reload"),
                }
            }
        });
    }

    /// Serves until `stop` ends. Fails if a part that the server cannot work without ends first, so that the process
    /// exits and its supervisor starts a sound one.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { socket, socket_config, services, sandbox, mut tasks, data_dir: _locked, .. } = self;
        let mut failure = None;
        let stop = async {
            failure = tokio::select! {
                () = stop => None,
                cause = tasks.failure() => Some(cause),
                cause = services.storage.failure() => Some(cause),
                cause = services.delivery.failure() => Some(cause),
                cause = sandbox.failure() => Some(cause),
                cause = services.budgets.failure() => Some(cause),
            };
            match &failure {
                Some(cause) => tracing::error!(cause, "a core task has ended, so the server exits"),
                None => tracing::info!("stopping"),
            }
            services.stopping.cancel();
        };
        http::serve(socket, socket_config, http::site(Arc::clone(&services)), stop, GRACE).await;
        if let Some(cause) = failure {
            // The storage may be what has failed, so nothing waits long for it. What was acknowledged is on disk.
            services.delivery.stop(FAILURE_GRACE).await;
            let _ = tokio::time::timeout(FAILURE_GRACE, services.storage.close()).await;
            bail!("the server cannot go on: {cause}");
        }
        tokio::join!(services.delivery.stop(GRACE), services.health.stop_alerting(GRACE));
        let _ = tokio::time::timeout(FAILURE_GRACE, store_counts(&services)).await;
        services.storage.close().await;
        tracing::info!("stopped");
        Ok(())
    }
}

/// Waits for PostgreSQL, because a node and its database often start at the same time.
pub async fn wait_for_database(config: &Config) {
    if let Some(address) = &config.database {
        Postgres::wait_for(address.clone()).await;
    }
}

/// Runs before any new event is accepted, so that no event overtakes those POSTs. In a cluster, other nodes may still be
/// staging their own POSTs, so only the abandoned ones are finished.
async fn finish_interrupted_posts(storage: &dyn Staging, is_only_node: bool) {
    let abandoned = if is_only_node { Duration::ZERO } else { steps::ABANDONED };
    if let Err(error) = steps::finish_left_over(storage, abandoned, Duration::ZERO).await {
        tracing::warn!(%error, "cannot finish an interrupted POST yet");
    }
}

async fn keep_counting(services: Arc<Services>) {
    /// A crash leaves at most this long uncounted.
    const INTERVAL: Duration = Duration::from_secs(5);
    loop {
        tokio::time::sleep(INTERVAL).await;
        store_counts(&services).await;
    }
}

async fn store_counts(services: &Services) {
    services.bill_filter_time().await;
    services.health.store_rule_activity(None).await;
}

fn unusable_database(database: impl std::fmt::Display, error: &StorageError) -> anyhow::Error {
    anyhow!("cannot use the database {database}: {}", error.cause())
}

/// Other programs obey these variables, so an operator may count on them.
fn warn_of_ignored_proxies(config: &Config) {
    let names = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let set = Vec::from_iter(names.into_iter().filter(is_set));
    if config.egress_proxy.is_none() && !set.is_empty() {
        tracing::warn!(variables = set.join(", "), "proxy variables are ignored; set `egress_proxy` to use a proxy");
    }
}
