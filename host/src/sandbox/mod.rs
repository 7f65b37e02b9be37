//! Runs tenants' WebAssembly. This is the only module that uses wasmtime.
//!
//! A module is admitted and compiled in a child process, then set up once for each tenant and params. Before every
//! event an instance is reset to the snapshot taken after `configure`, so each event meets a pristine filter.

mod abi;
mod admit;
mod artifacts;
pub mod builtin;
mod cache;
mod call;
mod compile;
mod compilers;
mod engine;
mod image;
mod instance;
mod loaded;
mod logs;
mod modules;
mod report;
mod result;
mod script;
mod stdio;
#[cfg(feature = "test-support")]
pub mod test_support;
mod wasi;

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use tokio_util::sync::CancellationToken;

use self::{
    artifacts::Artifacts,
    instance::{Configured, Instance, Snapshot},
    loaded::Loaded,
};
pub use self::{
    artifacts::ArtifactsConfig,
    compile::{COMPILE_COMMAND, compile_stdin},
    modules::{LoadError, Module, Modules, Owner, Purpose},
    report::{Fault, HostFault, Report, Verdict},
    result::Mode,
    script::{check_kind, is_script},
};
use crate::{
    api::{JsonText, Limits, SecretValues},
    budget::{Abandoned, Budgets},
    digest::Digest,
    event::Event,
    id::TenantId,
    redactor::Redactor,
};

pub struct SandboxConfig {
    /// A `bucketsieve` binary, which is run to compile.
    pub compiler: PathBuf,
    /// Where compiled modules outlast a restart.
    pub artifacts: Option<ArtifactsConfig>,
    pub budgets: Arc<Budgets>,
}

pub struct Sandbox {
    pub modules: Modules,
    pub budgets: Arc<Budgets>,
    loaded: Arc<Loaded>,
    clock_ended: CancellationToken,
}

/// A module with the params and limits that it runs under.
#[derive(Clone)]
pub struct Filter {
    tenant: TenantId,
    module: Module,
    params: Bytes,
    limits: Limits,
    /// Filters with equal keys may use each other's snapshots. The key includes the tenant.
    key: Digest,
    /// Blanks out the secrets that are among the params.
    redactor: Option<Arc<Redactor>>,
}

impl Filter {
    pub fn new(tenant: TenantId, module: Module, params: Bytes, limits: &Limits) -> Self {
        let Limits { memory_bytes, fuel, configure_fuel, output_bytes, log_bytes, .. } = *limits;
        let bounds = [memory_bytes, fuel, configure_fuel, output_bytes, log_bytes].map(u64::to_le_bytes);
        let key = Digest::of_parts(&[&tenant.0.to_le_bytes(), &module.digest().0, &params, bounds.as_flattened()]);
        Self { tenant, module, params, limits: *limits, key, redactor: None }
    }

    /// The module gets `secrets` as `params.secrets`. The secrets are blanked out of its logs and failures.
    pub fn with_secrets(
        tenant: TenantId,
        module: Module,
        params: &JsonText,
        secrets: SecretValues,
        limits: &Limits,
    ) -> Self {
        let mut params = params.to_value();
        if let Some(fields) = params.as_object_mut() {
            fields.insert("secrets".to_owned(), serde_json::json!(secrets));
        }
        let redactor = Some(Arc::new(Redactor::new(secrets.into_values())));
        Self { redactor, ..Self::new(tenant, module, params.to_string().into(), limits) }
    }

    /// `None` if the filter has no secrets.
    pub fn redactor(&self) -> Option<&Arc<Redactor>> {
        self.redactor.as_ref()
    }

    /// The report without this filter's secrets in its logs and its failure.
    pub fn blanked(&self, mut report: Report) -> Report {
        let Some(redactor) = &self.redactor else { return report };
        let failure = report.verdict.as_mut().err().map(|fault| &mut fault.message);
        for text in report.logs.iter_mut().map(|line| &mut line.message).chain(failure) {
            *text = redactor.blank(text);
        }
        report
    }
}

impl Sandbox {
    pub fn start(config: SandboxConfig) -> Result<Self, HostFault> {
        let SandboxConfig { compiler, artifacts, budgets } = config;
        let engine = engine::new(|_| {})?;
        let clock_ended = CancellationToken::new();
        engine::start_clock(&engine, clock_ended.clone().drop_guard())?;
        let artifacts = artifacts.map(|config| Artifacts::open(config, &engine)).transpose();
        let artifacts =
            artifacts.map_err(|error| HostFault::from_cause("open its cache of compiled modules", error))?;
        let loaded = Arc::new(Loaded::new(&engine, artifacts, budgets.memory.budget, budgets.descriptors)?);
        let modules = Modules::new(Arc::clone(&loaded), Arc::clone(&budgets), compiler);
        Ok(Self { modules, budgets, loaded, clock_ended })
    }

    /// For a command that has the machine to itself, and keeps no compiled code.
    pub fn offline(compiler: PathBuf) -> Result<Self, HostFault> {
        let budgets = Budgets::of_machine().map_err(|error| HostFault::from_cause("start a thread", error))?;
        Self::start(SandboxConfig { compiler, artifacts: None, budgets: Arc::new(budgets) })
    }

    /// Completes, with the reason, if the thread that times filters ends.
    pub async fn failure(&self) -> String {
        self.clock_ended.cancelled().await;
        "the thread that times filters has ended".to_owned()
    }

    /// Applies `work` to each item on the filter threads, in the tenant's share. Dropping the future stops the work.
    pub async fn map<T: Send + 'static, R: Send + 'static>(
        &self,
        tenant: TenantId,
        items: Vec<T>,
        mut work: impl FnMut(&Runner<'_>, T) -> R + Send + 'static,
    ) -> Result<Vec<R>, HostFault> {
        let loaded = Arc::clone(&self.loaded);
        let run = move |abandoned: &Abandoned, item: T| work(&Runner { loaded: &loaded, abandoned }, item);
        Ok(self.budgets.filters.map(tenant, items, run).await?)
    }

    /// Admits a module's bytes. A script's top level is run once, since nothing else would find its errors.
    pub async fn admit(
        &self,
        bytes: &[u8],
        digest: Digest,
        tenant: TenantId,
        limits: &Limits,
    ) -> Result<Module, LoadError> {
        let module = self.modules.admit(bytes, digest, tenant, limits).await?;
        if module.is_script() {
            let filter = Filter::new(tenant, module.clone(), Bytes::from_static(b"{}"), limits);
            let refusal = |fault| format!("this is a script and not WebAssembly, and it fails {fault}");
            self.configure(tenant, filter).await?.map_err(|fault| LoadError::Refused(refusal(fault)))?;
        }
        Ok(module)
    }

    /// Runs the filter's set-up, so that bad params are found before any event is.
    pub async fn configure(&self, tenant: TenantId, filter: Filter) -> Result<Result<(), Fault>, HostFault> {
        // The snapshot is not kept, since a rule that is saved may never get an event.
        self.set_up(tenant, filter, false).await
    }

    /// Like [`Self::configure`]. With `keep` the snapshot is cached, so that the filter's first event finds it ready.
    pub async fn set_up(&self, tenant: TenantId, filter: Filter, keep: bool) -> Result<Result<(), Fault>, HostFault> {
        let configure = move |runner: &Runner<'_>, filter: Filter| {
            if runner.loaded.snapshot(&filter).is_some() {
                return Ok(Ok(()));
            }
            Ok(match runner.configure(&filter)? {
                Ok(mut instance) if keep => {
                    runner.cache_snapshot(&filter, &mut instance);
                    Ok(())
                }
                Ok(_) => Ok(()),
                Err(failed) => failed.verdict.map(drop),
            })
        };
        self.map(tenant, vec![filter], configure).await?.pop().unwrap_or(Ok(Ok(())))
    }
}

/// Runs filters on the calling thread. [`Sandbox::map`] lends it out on threads whose stacks are deep enough.
pub struct Runner<'a> {
    loaded: &'a Loaded,
    abandoned: &'a Abandoned,
}

impl Runner<'_> {
    pub fn run(&self, filter: &Filter, event: &Event) -> Result<Report, HostFault> {
        // A chain of short calls would otherwise go on, since only a call that meets a tick is interrupted.
        if self.abandoned.is_set() {
            return Err(HostFault("nobody waits for the filter any more".to_owned()));
        }
        let (snapshot, mut instance) = match self.loaded.snapshot(filter) {
            Some(snapshot) => {
                let instance = self.reset_to(&snapshot, filter)?;
                (snapshot, instance)
            }
            None => match self.configure(filter)? {
                Err(failed) => return Ok(*failed),
                Ok(mut instance) => {
                    let snapshot = self.cache_snapshot(filter, &mut instance);
                    // The new instance replaces an idle one, or a thousand set-ups would leave a thousand instances.
                    drop(self.loaded.take_instance(&snapshot));
                    (snapshot, instance)
                }
            },
        };
        let report = instance.run(filter, event, self.abandoned)?;
        if instance.fits(&snapshot) {
            self.loaded.put_instance(filter, &snapshot, instance);
        }
        Ok(filter.blanked(report))
    }

    fn reset_to(&self, snapshot: &Snapshot, filter: &Filter) -> Result<Instance, HostFault> {
        let blank = || Instance::blank(filter, &filter.module.code(self.loaded, filter.tenant)?, snapshot);
        let mut instance = self.loaded.take_instance(snapshot).map_or_else(blank, Ok)?;
        instance.reset(snapshot)?;
        Ok(instance)
    }

    /// Runs the filter's set-up in a new instance. The report of a failure has the filter's secrets blanked out.
    fn configure(&self, filter: &Filter) -> Configured<Instance> {
        let code = filter.module.code(self.loaded, filter.tenant)?;
        Ok(Instance::configure(filter, &code, self.abandoned)?.map_err(|failed| Box::new(filter.blanked(*failed))))
    }

    fn cache_snapshot(&self, filter: &Filter, configured: &mut Instance) -> Arc<Snapshot> {
        let snapshot = Arc::new(configured.snapshot(filter.tenant));
        self.loaded.put_snapshot(filter, Arc::clone(&snapshot));
        snapshot
    }
}
