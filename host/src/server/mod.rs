//! Builds the parts, hands them to each other, and stops them in order.

pub mod backup;
mod config;
mod data_dir;
mod logging;

use std::{net::SocketAddr, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

pub use self::config::{Config, LogFormat, Place, ServeArgs};
use self::data_dir::{ADMIN_TOKEN, DATABASE, DataDir, SECRET_KEYS};
pub use self::logging::init as init_logging;
use crate::{
    catalog::{Catalog, Keyring, Token},
    control::Control,
    delivery::Delivery,
    http::{self, Services},
    ingest::Ingest,
    model::Digest,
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
    _data_dir: DataDir,
}

impl Server {
    /// No target is contacted before it has something to take, so it starts with all of them down.
    pub async fn start(config: Config) -> Result<Self> {
        raise_file_limit();
        // Caught, so that a file that reaches its size limit is a failed write and not the end of the process.
        drop(signal(SignalKind::from_raw(Signal::XFSZ.as_raw()))?);
        let data_dir = DataDir::lock(&config.data_dir)?;
        let listener =
            TcpListener::bind(&config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
        let database = data_dir.path(DATABASE);
        let (store, wakeups) = Sqlite::open(&database, config.min_free_bytes)
            .with_context(|| format!("cannot open {}", database.display()))?;
        let admin_token = data_dir.secret(ADMIN_TOKEN, config.admin_token, || Token::generate("bsa").0)?;
        let secret_keys = data_dir.secret(SECRET_KEYS, config.secret_keys, Keyring::generate)?;
        let keyring = Keyring::parse(&secret_keys).map_err(|error| anyhow!("BUCKETSIEVE_SECRET_KEYS: {error}"))?;

        let sandbox =
            Sandbox::start(SandboxConfig { compiler: own_binary()?, cache_dir: Some(data_dir.path("compiled")) })?;
        let pipeline = Pipeline { sandbox: Arc::new(sandbox), store: Arc::new(store) };
        let catalog = Arc::new(Catalog::load(pipeline.store.documents().await?, &keyring)?);
        let control = Control::new(Arc::clone(&catalog), pipeline.clone(), keyring, config.region.clone());
        control.ensure_default_tenant().await?;
        let services = Arc::new(Services {
            admin_token: Digest::of(admin_token.as_bytes()),
            ingest: Ingest::new(Arc::clone(&pipeline.store), config.region.clone()),
            delivery: Delivery::start(Arc::clone(&catalog), pipeline.clone(), wakeups).await?,
            region: config.region,
            catalog,
            control,
            pipeline,
        });

        let address = listener.local_addr()?;
        tracing::info!(%address, data_dir = %config.data_dir.display(), version = env!("CARGO_PKG_VERSION"), "listening");
        Ok(Self { address, admin_token, listener, services, _data_dir: data_dir })
    }

    pub async fn run(self, stop: impl Future<Output = ()>) {
        let stop = async {
            stop.await;
            tracing::info!("stopping");
        };
        http::serve(self.listener, http::router(Arc::clone(&self.services)), stop, GRACE).await;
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
