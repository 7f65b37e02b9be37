//! `check`: finds damaged rows and documents that do not load. It works on the data itself, not through the API.

use anyhow::{Context, Result, ensure};

use super::{Config, data_dir::DataDir, database_file, secrets};
use crate::{
    api::{AuditRecord, Name},
    catalog::{Broken, Catalog, Keyring},
    storage::{Change, Damage, Storage, postgres::Postgres, sqlite::Sqlite},
};

#[derive(Default)]
pub struct Findings {
    pub damage: Vec<Damage>,
    pub broken: Vec<BrokenDocument>,
    /// How many targets and sources could not be tried, since their secret key was not given.
    pub unchecked: usize,
}

pub struct BrokenDocument {
    /// `None` for the operator.
    pub tenant: Option<Name>,
    pub broken: Broken,
    /// Whether this check has deleted it.
    pub deleted: bool,
}

/// With `repair`, damaged rows are set aside, and the broken documents that no route can reach are deleted.
pub async fn check(config: &Config, repair: bool) -> Result<Findings> {
    let keyring = secrets::existing_keyring(config)?;
    if let Some(address) = &config.database {
        let storage = Postgres::open_existing(address.clone())
            .await
            .map_err(|error| super::unusable_database(address, &error))?;
        return examine_and_close(&storage, config, keyring, repair).await;
    }
    let file = database_file::existing(&config.data_dir)?;
    let dir =
        DataDir::lock(&config.data_dir).context("stop the server first, or run `backup`, which checks its copy")?;
    database_file::check_before_opening(&dir)?;
    let (storage, _) = Sqlite::open(&file, 0).with_context(|| format!("cannot open {}", file.display()))?;
    examine_and_close(&storage, config, keyring, repair).await
}

async fn examine_and_close(storage: &dyn Storage, config: &Config, keyring: Keyring, repair: bool) -> Result<Findings> {
    let findings = examine(storage, config, &keyring, repair).await;
    storage.close().await;
    findings
}

async fn examine(storage: &dyn Storage, config: &Config, keyring: &Keyring, repair: bool) -> Result<Findings> {
    let damage = storage.check(repair).await.context("cannot check the database")?;
    let mut findings = Findings { damage, ..Findings::default() };
    let catalog = match Catalog::survey(storage, config.policy(), keyring).await {
        Ok(catalog) => catalog,
        // Broken pages can keep the documents from being read, and the damage that was found must still be shown.
        Err(error) if !findings.damage.is_empty() => {
            let what = format!("the settings, which cannot be read ({})", error.cause());
            findings.damage.push(Damage { tenant: None, what, repaired: false });
            return Ok(findings);
        }
        Err(error) => return Err(error).context("cannot read the settings"),
    };
    ensure!(
        !catalog.tenants(None, 1).is_empty(),
        "the database holds no tenant: it was emptied, or no server has used it"
    );
    for (owner, broken) in catalog.all_broken() {
        if broken.lacks_key {
            findings.unchecked += 1;
            continue;
        }
        let deleted = repair && broken.is_out_of_reach();
        if deleted {
            let resource = format!("{}/{}", broken.kind, broken.name);
            let audit_record = AuditRecord {
                actor: "check".to_owned(),
                action: "delete".to_owned(),
                resource,
                ..AuditRecord::default()
            };
            storage.change(owner.id, vec![broken.delete(), Change::Audit(audit_record)]).await?;
        }
        let tenant = (!owner.is_operator()).then(|| owner.name.clone());
        findings.broken.push(BrokenDocument { tenant, broken, deleted });
    }
    Ok(findings)
}
