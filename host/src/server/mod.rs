//! Builds the parts, hands them to each other, and stops them in order.

pub mod backup;
mod config;
mod data_dir;
mod logging;
mod reload;

use std::{net::SocketAddr, num::NonZeroUsize, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::{
    net::TcpListener,
    signal::unix::{self, SignalKind, signal},
};
use tokio_util::sync::CancellationToken;

pub use self::config::{Config, LogFormat, Place, ServeArgs};
pub use self::logging::init as init_logging;
use self::{
    data_dir::{DATABASE, DataDir},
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
    store::sqlite::Sqlite,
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
        let database = data_dir.path(DATABASE);
        let (store, wakeups) = Sqlite::open(&database, config.min_free_bytes)
            .with_context(|| format!("cannot open {}", database.display()))?;
        let secrets = Secrets::read(&config, &data_dir)?;
        let (admin_token, admin_tokens) = (secrets.admin_tokens[0].clone(), secrets.admin_hashes().into());

        let sandbox =
            Sandbox::start(SandboxConfig { compiler: own_binary()?, cache_dir: Some(data_dir.path("compiled")) })?;
        let pipeline = Pipeline { sandbox: Arc::new(sandbox), store: Arc::new(store) };
        let (mut catalog, mut page) = (Catalog::new(config.default_limits), pipeline.store.documents(None).await?);
        // A page at a time, since the allocator would keep the room that all documents at once had taken.
        while let Some(&(last, _)) = page.last() {
            catalog.load(page, &secrets.keyring)?;
            page = pipeline.store.documents(Some(last)).await?;
        }
        let catalog = Arc::new(catalog);
        let control = Control::new(Arc::clone(&catalog), pipeline.clone(), secrets.keyring, &config.region);
        control.prepare().await?;
        let metrics = Arc::<Metrics>::default();
        let mut front = Front { tls, evictions: metrics.connections_evicted.clone(), ..Front::default() };
        front.max_connections = config.max_connections.map_or(front.max_connections, NonZeroUsize::get);
        let stopping = CancellationToken::new();
        let services = Arc::new(Services {
            ingest: Ingest::start(
                Arc::clone(&pipeline.store),
                Arc::clone(&catalog),
                Arc::clone(&metrics),
                config.region.clone(),
                stopping.clone(),
            ),
            delivery: Delivery::start(Arc::clone(&catalog), pipeline.clone(), Arc::clone(&metrics), wakeups).await?,
            region: config.region,
            domains: config.domains,
            stopping,
            admin_tokens,
            catalog,
            control,
            pipeline,
            metrics,
        });
        reload::apply(&services, config.declared).await?;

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
