//! The server's own code on a scratch database, without its listener and without delivery.
//!
//! No target is dialled, since nothing delivers. No host name is resolved, since the tenant is trusted.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{
    api::{ApplyRequest, DryRunReport, DryRunRequest, Invalid, Limits, List, Name, SHARED},
    catalog::{Keyring, Tenant},
    cli::{
        apply,
        rule_file::{Module, RuleFile, Sections, Use},
    },
    control::{ControlError, Precondition, SavedSecrets},
    inspect::{Input, Inspector, dry_run::DryRun},
    pipeline::DraftModules,
    printable::printable,
    sandbox::{Sandbox, is_script},
    server::{self, Core, OpenDatabase},
    storage::Storage,
};

/// What a server would have besides the rule file. A file of cases gives it.
#[derive(Default)]
pub struct Fixture {
    pub tenant: Option<Name>,
    pub region: String,
    pub limits: Map<String, Value>,
    pub filters: Vec<Value>,
    /// Targets and modules that are kept elsewhere, and the directory of the file that names them.
    pub stand_ins: (Sections, PathBuf),
}

pub struct Offline {
    inspector: Inspector,
    storage: Arc<dyn Storage>,
    tenant: Arc<Tenant>,
    region: String,
    _scratch: TempDir,
}

impl Offline {
    pub async fn start(mut file: RuleFile, fixture: Fixture, tenant: &Name) -> Result<Self> {
        let Fixture { tenant: named, region, mut limits, mut filters, stand_ins: (stand_ins, dir) } = fixture;
        let name = named.as_ref().unwrap_or(tenant);
        file.extend(RuleFile::new(stand_ins, &dir, Use::Testing).context("the cases' stand-ins")?);
        for filters in file.rules.values_mut().filter_map(|rule| rule.get_mut("filters")?.as_array_mut()) {
            filters.iter_mut().try_for_each(|filter| find_module(filter, &file.modules))?;
        }
        filters.iter_mut().try_for_each(|filter| find_module(filter, &file.modules))?;

        let scratch = tempfile::tempdir().context("cannot make a scratch directory")?;
        let database = OpenDatabase::sqlite(&scratch.path().join("offline.db"), 0)?;
        let sandbox = Sandbox::offline(server::own_binary()?)?;
        let keyring = Keyring::parse(&Keyring::generate()).map_err(|error| anyhow!(error))?;
        let Core { catalog, control, inspector, .. } =
            Core::build(&database, &Arc::new(sandbox), Arc::default(), keyring, &region).await?;
        control.prepare().await?;

        let any = &Precondition::default();
        let operator = &catalog.operator();
        for (label, module) in &file.modules {
            let field = format!("modules.{}", printable(label, 80));
            let Module::Bytes(bytes) = module else {
                bail!("{field}: offline this must be a .wasm or .js file, not a hash")
            };
            if let Some(bare) = label.strip_prefix(SHARED) {
                control
                    .put_module(operator, &bare.parse()?, bytes.clone().into(), is_script(bytes), any)
                    .await
                    .context(field)?;
            }
        }
        for (label, target) in &mut file.targets {
            if let Some(bare) = label.strip_prefix(SHARED) {
                target["tenants"] = json!([name]);
                let saved = control.put_target(operator, &bare.parse()?, target.take(), any).await;
                saved.map_err(|error| error.under(format_args!("targets.{label}")))?;
            }
        }
        file.modules.retain(|label, _| !label.starts_with(SHARED));
        file.targets.retain(|label, _| !label.starts_with(SHARED));
        limits.insert("dry_runs_per_second".to_owned(), Limits::HIGHEST.dry_runs_per_second.into());
        limits.insert("uploads_per_minute".to_owned(), Limits::HIGHEST.uploads_per_minute.into());
        control.put_tenant(name, json!({"trusted": true, "limits": limits, "filters": filters}), any).await?;
        let tenant = || catalog.tenant(name).context("the scratch tenant is missing");

        // Only their names matter. A wrong one is reported with its rule.
        let sources = file.rules.values().flat_map(|rule| List::deserialize(&rule["source"]).unwrap_or_default().0);
        for source in sources.filter_map(|source| Name::reference(&source).ok()).collect::<BTreeSet<_>>() {
            let owner = if source.is_shared() { Arc::clone(operator) } else { tenant()? };
            control.put_source(&owner, &source.bare().parse()?, json!({"kind": "native"}), any).await?;
        }
        let send = async |RuleFile { targets, modules, rules, .. }: &RuleFile, check: bool| {
            let wanted = ApplyRequest {
                targets: Some(targets.clone().into()),
                modules: Some(modules.iter().map(|(label, module)| (label.clone(), module.to_json())).collect()),
                rules: Some(rules.clone().into()),
                check,
                prune: false,
            };
            let mut applied = control.apply(&tenant()?, wanted, SavedSecrets::Usable).await;
            if let Err(ControlError::Invalid(Invalid { message, .. })) = &mut applied
                && message.contains(SHARED)
            {
                message.push_str("; what the operator shares needs a stand-in in the file of cases");
            }
            Ok(applied?)
        };
        file.submit(send).await?.warnings.iter().for_each(apply::warn);
        Ok(Self { tenant: tenant()?, inspector, storage: database.storage, region, _scratch: scratch })
    }

    pub async fn run(&self, DryRunRequest { given, options }: DryRunRequest) -> Result<DryRunReport> {
        let has_kind = given.body.is_none() || options.source_kind.is_some();
        ensure!(has_kind, "offline a source has no kind, so give the source kind too");
        let input = Input { given, recent: None, source_kind: options.source_kind, source: None };
        let mut cases = input.cases(&self.inspector, &self.tenant, &self.region).await?;
        cases.iter_mut().flatten().for_each(|case| case.source = options.source.as_deref().cloned());
        let run = DryRun {
            inspector: &self.inspector,
            tenant: Arc::clone(&self.tenant),
            modules: &DraftModules::new(),
            saved: None,
            only: options.rules_shown()?,
            explain: options.explain.unwrap_or(false),
            secrets: SavedSecrets::Usable,
        };
        Ok(run.run(cases).await?.0)
    }

    /// How many targets, modules and rules it has.
    pub fn counts(&self) -> [usize; 3] {
        [self.tenant.targets.len(), self.tenant.modules.len(), self.tenant.rules.len()]
    }

    pub async fn close(self) {
        self.storage.close().await;
    }
}

/// A stand-in serves for every version of a shared module. One's own version must not be taken for another.
fn find_module(filter: &mut Value, modules: &BTreeMap<String, Module>) -> Result<()> {
    let Some((label, (name, _))) = filter["module"].as_str().and_then(|it| Some((it, it.split_once('@')?))) else {
        return Ok(());
    };
    if name.starts_with(SHARED) {
        filter["module"] = name.into();
    } else if !modules.contains_key(label) {
        bail!("a rule uses `{}`; offline that version needs its own entry in `modules`", printable(label, 80));
    }
    Ok(())
}
