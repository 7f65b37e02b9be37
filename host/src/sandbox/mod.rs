//! Runs tenants' WebAssembly. This is the only module that uses wasmtime.
//!
//! A module is admitted and compiled in a child process, then instantiated once for each tenant and params. After
//! every event the instance is reset to the snapshot taken after `configure`, so each event meets a pristine filter.

mod abi;
mod admit;
mod artifacts;
pub mod builtin;
mod cache;
mod call;
mod compile;
mod engine;
mod image;
mod instance;
mod logs;
mod modules;
mod report;
mod scheduler;
#[cfg(feature = "test-support")]
pub mod test_support;
mod wasi;

use std::{path::PathBuf, sync::Arc};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::{
    cache::Cache,
    instance::{Configured, Instance},
    scheduler::Scheduler,
};
use crate::{api::Limits, digest::Digest, event::Event, id::TenantId};

pub use self::{
    compile::{COMPILE_COMMAND, compile_stdin},
    modules::{LoadError, Module, Modules, Purpose},
    report::{Fault, HostFault, Report, Verdict},
};

/// Each instance also reserves 4 GiB of address space.
const MAX_IDLE_INSTANCES: usize = 2048;
const MAX_IDLE_BYTES: usize = 512 << 20;

pub struct SandboxConfig {
    /// A `bucketsieve` binary, which is run to compile.
    pub compiler: PathBuf,
    /// Where compiled modules outlast a restart. Nobody else may write there.
    pub cache_dir: Option<PathBuf>,
}

pub struct Sandbox {
    pub modules: Modules,
    runner: Runner,
    scheduler: Scheduler,
    thread_ended: CancellationToken,
}

/// A module with the params and limits that it runs under.
#[derive(Clone)]
pub struct Filter {
    tenant: TenantId,
    module: Module,
    params: Bytes,
    limits: Limits,
    /// Filters with equal keys may use each other's instances. It includes the tenant.
    key: Digest,
}

impl Filter {
    pub fn new(tenant: TenantId, module: Module, params: Bytes, limits: &Limits) -> Self {
        let Limits { memory_bytes, fuel, configure_fuel, output_bytes, log_bytes, .. } = *limits;
        let bounds = [memory_bytes, fuel, configure_fuel, output_bytes, log_bytes].map(u64::to_le_bytes);
        let key = Digest::of_parts(&[&tenant.0.to_le_bytes(), &module.digest().0, &params, bounds.as_flattened()]);
        Self { tenant, module, params, limits: *limits, key }
    }
}

impl Sandbox {
    pub fn start(config: SandboxConfig) -> Result<Self, HostFault> {
        let engine = engine::new(|_| {})?;
        let thread_ended = CancellationToken::new();
        engine::start_clock(&engine, thread_ended.clone().drop_guard())?;
        let modules = Modules::new(engine, config)?;
        Ok(Self { modules, runner: Runner::new(), scheduler: Scheduler::start(&thread_ended)?, thread_ended })
    }

    /// Completes, with the reason, if a thread that runs or times filters ends.
    pub async fn failure(&self) -> String {
        self.thread_ended.cancelled().await;
        "a thread that runs or times filters has ended".to_owned()
    }

    /// Applies `work` to each item on the filter threads, where tenants take turns by the time that they have used.
    pub async fn map<T: Send + 'static, R: Send + 'static>(
        &self,
        tenant: TenantId,
        items: Vec<T>,
        work: impl Fn(&Runner, T) -> R + Send + 'static,
    ) -> Result<Vec<R>, HostFault> {
        let runner = self.runner.clone();
        self.scheduler.map(tenant, items, move |item| work(&runner, item)).await
    }

    /// Runs the filter's set-up, so that bad params are found before any event is.
    pub async fn configure(&self, tenant: TenantId, filter: Filter) -> Result<Result<(), Fault>, HostFault> {
        // The instance is not kept, since a rule that is saved may never get an event.
        self.set_up(tenant, filter, false).await
    }

    /// The same. With `keep`, for a filter that is about to run, its first event finds the instance ready.
    pub async fn set_up(&self, tenant: TenantId, filter: Filter, keep: bool) -> Result<Result<(), Fault>, HostFault> {
        let configure = move |runner: &Runner, filter: Filter| {
            if runner.idle.lock().get(&filter.key).is_some() {
                return Ok(Ok(()));
            }
            Ok(match Instance::configure(&filter)? {
                Ok(instance) if keep => {
                    runner.put(&filter, instance);
                    Ok(())
                }
                Ok(_) => Ok(()),
                Err(report) => report.verdict.map(drop),
            })
        };
        self.map(tenant, vec![filter], configure).await?.pop().unwrap_or(Ok(Ok(())))
    }
}

/// Runs filters on the calling thread. [`Sandbox::map`] lends it out on threads whose stacks are deep enough.
#[derive(Clone)]
pub struct Runner {
    idle: Arc<Mutex<Cache<Instance>>>,
}

impl Runner {
    fn new() -> Self {
        Self { idle: Arc::new(Mutex::new(Cache::new(MAX_IDLE_INSTANCES, MAX_IDLE_BYTES))) }
    }

    pub fn run(&self, filter: &Filter, event: &Event) -> Result<Report, HostFault> {
        let mut instance = match self.take(filter)? {
            Ok(instance) => instance,
            Err(failed) => return Ok(*failed),
        };
        let report = instance.run(event)?;
        // If no reset is possible, the next event configures a new instance.
        if let Ok(pristine) = instance.reset(filter) {
            self.put(filter, pristine);
        }
        Ok(report)
    }

    fn take(&self, filter: &Filter) -> Configured<Instance> {
        let idle = self.idle.lock().take(&filter.key);
        idle.map_or_else(|| Instance::configure(filter), |instance| Ok(Ok(instance)))
    }

    fn put(&self, filter: &Filter, instance: Instance) {
        let bytes = instance.resident_bytes();
        // Bound to a name, so that they are unmapped after the lock is released.
        let _evicted = self.idle.lock().put(filter.key, filter.tenant, instance, bytes);
    }
}
