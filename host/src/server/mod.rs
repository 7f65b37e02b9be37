//! Builds the parts, hands them to each other, and stops them in order.

pub mod backup;
mod cluster;
mod config;
mod data_dir;
mod logging;
pub mod migrate;
mod reload;

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::{
    net::TcpListener,
    signal::unix::{self, SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

pub use self::config::{Config, Database, LogFormat, Place, ServeArgs};
pub use self::logging::init as init_logging;
use self::{
    data_dir::{DATABASE, DataDir, MIGRATED},
    reload::Secrets,
};
use crate::{
    catalog::Catalog,
    control::Control,
    delivery::Delivery,
    http::{self, Certificate, Front, Services},
    ingest::Ingest,
    metrics::Metrics,
    pipeline::Pipeline,
    sandbox::{Sandbox, SandboxConfig},
    store::{Store, StoreError, Wakeups, postgres::Postgres, sqlite::Sqlite},
};

/// For open requests, and then again for sends in flight. Together they stay within Docker's 10 s.
const GRACE: Duration = Duration::from_secs(4);

pub struct Server {
    pub address: SocketAddr,
    pub admin_token: String,
    listener: TcpListener,
    services: Arc<Services>,
    front: Front,
    data_dir: Arc<DataDir>,
}

impl Server {
    /// No target is contacted before it has something to take, so it starts with all of them down.
    pub async fn start(config: Config) -> Result<Self> {
        raise_file_limit();
        // Caught, so that a file that reaches its size limit is a failed write and not the end of the process.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        let data_dir = DataDir::lock(&config.data_dir)?;
        let tls = config
            .tls
            .clone()
            .map(|(cert, key)| Certificate::acceptor(cert, key))
            .transpose()
            .map_err(|error| anyhow!(error))?;
        let listener =
            TcpListener::bind(&config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
        let secrets = Secrets::read(&config, &data_dir)?;
        let (store, wakeups) = open_store(&config, &data_dir).await?;
        let (admin_token, admin_tokens) = (secrets.admin_tokens[0].clone(), secrets.admin_hashes().into());

        let sandbox =
            Sandbox::start(SandboxConfig { compiler: own_binary()?, cache_dir: Some(data_dir.path("compiled")) })?;
        let pipeline = Pipeline { sandbox: Arc::new(sandbox), store };
        let catalog = Arc::new(Catalog::read(&*pipeline.store, config.default_limits, &secrets.keyring).await??);
        let control = Control::new(Arc::clone(&catalog), pipeline.clone(), secrets.keyring, &config.region);
        control.prepare().await?;
        control.warn_of_lossy_sources();
        let metrics = Arc::<Metrics>::default();
        let mut front = Front { tls, evictions: metrics.connections_evicted.clone(), ..Front::default() };
        front.max_connections = config.max_connections.map_or(front.max_connections, NonZeroUsize::get);
        let stopping = CancellationToken::new();
        let services = Arc::new(Services {
            ingest: Ingest::start(
                Arc::clone(&pipeline.store),
                Arc::clone(&catalog),
                Arc::clone(&control.follower),
                Arc::clone(&metrics),
                config.region.clone(),
                stopping.clone(),
            ),
            delivery: Delivery::start(
                Arc::clone(&catalog),
                Arc::clone(&control.follower),
                pipeline.clone(),
                Arc::clone(&metrics),
                wakeups,
            )
            .await?,
            region: config.region,
            domains: config.domains,
            stopping,
            admin_tokens,
            catalog,
            control,
            pipeline,
            metrics,
        });
        tokio::spawn(cluster::keep_up(Arc::clone(&services)));
        if let Err(error) = reload::apply(&services, config.declared).await {
            // It has its share of the lanes already.
            services.pipeline.store.close().await;
            return Err(error);
        }

        let address = listener.local_addr()?;
        tracing::info!(%address, data_dir = %config.data_dir.display(), version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, admin_token, listener, services, front, data_dir: Arc::new(data_dir) })
    }

    /// Applies what `read` gives at each of the `hangups`. A mistake in it is logged, and the server goes on.
    pub fn reload_on(&self, mut hangups: unix::Signal, read: impl Fn() -> Result<Config> + Send + 'static) {
        let (services, data_dir) = (Arc::clone(&self.services), Arc::clone(&self.data_dir));
        tokio::spawn(async move {
            while hangups.recv().await.is_some() {
                let config = read();
                match async { reload::reload(&services, &data_dir, config?).await }.await {
                    Ok(()) => tracing::info!("reloaded"),
                    Err(error) => tracing::error!(error = format!("{error:#}"), "cannot reload"),
                }
            }
        });
    }

    pub async fn run(self, stop: impl Future<Output = ()>) {
        let stop = async {
            stop.await;
            tracing::info!("stopping");
            self.services.stopping.cancel();
        };
        http::serve(self.listener, self.front, http::site(Arc::clone(&self.services)), stop, GRACE).await;
        self.services.delivery.stop(GRACE).await;
        self.services.pipeline.store.close().await;
        tracing::info!("stopped");
    }
}

async fn open_store(config: &Config, data_dir: &DataDir) -> Result<(Arc<dyn Store>, Wakeups)> {
    let (file, marker) = (data_dir.path(DATABASE), data_dir.path(MIGRATED));
    let Some(address) = &config.database else {
        ensure!(
            !marker.exists(),
            "this data has moved to PostgreSQL; give --database, or delete {} to go back to it as it was then",
            marker.display()
        );
        let (store, wakeups) =
            Sqlite::open(&file, config.min_free_bytes).with_context(|| format!("cannot open {}", file.display()))?;
        return Ok((Arc::new(store), wakeups));
    };
    if file.exists() && !marker.exists() {
        tracing::warn!(file = %file.display(), "with a database this file is not used; `migrate` moves its data");
    }
    let (store, wakeups) =
        Postgres::open(address.clone(), data_dir.identity()).await.map_err(|error| unusable(address, &error))?;
    Ok((Arc::new(store), wakeups))
}

fn unusable(database: impl std::fmt::Display, StoreError(cause): &StoreError) -> anyhow::Error {
    anyhow!("cannot use the database {database}: {cause}")
}

/// Ends at SIGTERM or SIGINT. They are caught from this call on, not from the first poll.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

/// On Linux this stays the running binary even after an upgrade has replaced its file.
pub fn own_binary() -> Result<PathBuf> {
    let running = PathBuf::from("/proc/self/exe");
    if running.exists() { Ok(running) } else { std::env::current_exe().context("cannot find the bucketsieve binary") }
}

/// The usual 1,024 descriptors would be a few dozen busy targets.
fn raise_file_limit() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }) {
        tracing::debug!(%error, "cannot raise the limit on open files");
    }
}
