//! Chooses between one node and a cluster, and builds the parts that depend on that choice.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};

use super::{
    Config,
    data_dir::{DATABASE, DataDir, MIGRATED},
    database_file,
};
use crate::{
    catalog::{Catalog, CatalogSync, ClusterSync, Keyring, LocalSync, Policy, SharedKeyring},
    control::{Control, ControlParts},
    inspect::Inspector,
    pipeline::Pipeline,
    sandbox::Sandbox,
    storage::{ChangeFeed, Cluster, SingleNode, Storage, Wakeups, postgres::Postgres, sqlite::Sqlite},
};

pub struct OpenDatabase {
    pub storage: Arc<dyn Storage>,
    pub cluster: Arc<dyn Cluster>,
    /// Only a database that several nodes share has one.
    pub feed: Option<Arc<dyn ChangeFeed>>,
    pub wakeups: Wakeups,
}

impl OpenDatabase {
    pub(super) async fn open(config: &Config, data_dir: &DataDir) -> Result<Self> {
        let file = data_dir.path(DATABASE);
        let marker = data_dir.path(MIGRATED);
        let Some(address) = &config.database else {
            ensure!(
                !marker.exists(),
                "this data has moved to PostgreSQL; give --database, or delete {} to go back to it as it was then",
                marker.display()
            );
            database_file::check_before_opening(data_dir)?;
            return Self::sqlite(&file, config.min_free_bytes);
        };
        if file.exists() && !marker.exists() {
            tracing::warn!(file = %file.display(), "with a database this file is not used; `migrate` moves its data");
        }
        let opened = Postgres::open(address.clone(), data_dir.identity()).await;
        let (postgres, wakeups) = opened.map_err(|error| super::unusable_database(address, &error))?;
        let postgres = Arc::new(postgres);
        Ok(Self { storage: postgres.clone(), cluster: postgres.clone(), feed: Some(postgres), wakeups })
    }

    pub fn sqlite(file: &Path, min_free_bytes: u64) -> Result<Self> {
        let opened = Sqlite::open(file, min_free_bytes);
        let (sqlite, wakeups) = opened.with_context(|| format!("cannot open {}", file.display()))?;
        let sqlite = Arc::new(sqlite);
        Ok(Self { storage: sqlite.clone(), cluster: Arc::new(SingleNode(sqlite)), feed: None, wakeups })
    }
}

/// The parts that a server and an offline dry run both have.
pub struct Core {
    pub catalog: Arc<Catalog>,
    pub sync: Arc<dyn CatalogSync>,
    pub pipeline: Pipeline,
    pub control: Control,
    pub inspector: Inspector,
}

impl Core {
    pub async fn build(
        database: &OpenDatabase,
        sandbox: &Arc<Sandbox>,
        policy: Arc<Policy>,
        keyring: Keyring,
        region: &str,
    ) -> Result<Self> {
        let storage = &database.storage;
        // The feed goes on from a version that is no newer than the catalog.
        let feed = match &database.feed {
            Some(feed) => Some((Arc::clone(feed), feed.catalog_since(None).await?.0)),
            None => None,
        };
        let catalog = Arc::new(Catalog::read(&**storage, policy, &keyring).await??);
        let keyring = SharedKeyring::new(Arc::new(keyring).into());
        let sync: Arc<dyn CatalogSync> = match feed {
            Some((feed, version)) => ClusterSync::new(
                Arc::clone(&catalog),
                version,
                storage.clone(),
                feed,
                Arc::clone(&keyring),
                Arc::clone(&sandbox.budgets),
            ),
            None => Arc::new(LocalSync(Arc::clone(&catalog))),
        };
        let pipeline = Pipeline::new(Arc::clone(sandbox), storage.clone());
        let control = Control::new(ControlParts {
            catalog: Arc::clone(&catalog),
            sync: Arc::clone(&sync),
            storage: storage.clone(),
            space: storage.clone(),
            cluster: Arc::clone(&database.cluster),
            sandbox: Arc::clone(sandbox),
            pipeline: pipeline.clone(),
            keyring,
            region: region.into(),
        });
        let inspector = Inspector::new(
            pipeline.clone(),
            Arc::clone(sandbox),
            storage.clone(),
            Arc::clone(&catalog),
            Arc::clone(&sync),
        );
        Ok(Self { catalog, sync, pipeline, control, inspector })
    }
}
