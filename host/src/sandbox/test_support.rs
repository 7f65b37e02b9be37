//! The sandbox without its child process and its threads, for property tests, fuzzers and benchmarks.

use std::sync::Arc;

use bytes::Bytes;
use wasmtime::{Config, Engine};

pub use super::{Fault, Filter, HostFault, LoadError, Module, Report, Verdict};
use super::{
    Runner, abi, builtin, call, compile, engine,
    instance::Instance,
    loaded::{Code, Loaded},
    script, wasi,
};
pub use crate::{
    api::{FaultKind, FilterVerdict, Limits, LogLine},
    event::{Attributes, Event},
};
use crate::{
    budget::{Abandoned, Descriptors, MemoryBudget},
    digest::Digest,
    id::TenantId,
};

pub struct TestSandbox {
    engine: Engine,
    loaded: Loaded,
}

/// Every import that a guest may use: its module, its name, and its type with `i` for i32 and `I` for i64.
pub fn imports() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let ours = abi::FUNCTIONS.into_iter().map(|(name, signature)| (abi::MODULE, name, signature));
    ours.chain(wasi::signatures().map(|(name, signature)| (wasi::MODULE, name, signature)))
}

impl TestSandbox {
    /// The production engine, after `adjust`. It has no deadline.
    pub fn new(adjust: impl FnOnce(&mut Config)) -> Result<Self, HostFault> {
        let engine = engine::new(adjust)?;
        let loaded = Loaded::new(&engine, None, MemoryBudget(2 << 30), Descriptors::of_process())?;
        Ok(Self { engine, loaded })
    }

    /// A built-in filter, compiled in this process.
    pub fn builtin(&self, name: &str) -> Result<Module, LoadError> {
        let found = builtin::MODULES.iter().find(|(known, _)| *known == name);
        let (_, wasm) = found.ok_or_else(|| LoadError::Refused(format!("there is no built-in filter `{name}`")))?;
        Ok(Module::holding(self.loaded.as_builtin(name, self.compile(wasm)?)))
    }

    /// A script module. `builtin:js` must have been loaded before.
    pub fn script(&self, text: &str) -> Result<Module, LoadError> {
        let artifact =
            script::artifact_of(text.as_bytes()).ok_or_else(|| LoadError::Refused("it is no script".to_owned()))?;
        Ok(Module::holding(Arc::new(self.loaded.link(Digest::of(text.as_bytes()), &artifact)?)))
    }

    /// Admits and compiles in this process.
    pub fn load(&self, wasm: &[u8]) -> Result<Module, LoadError> {
        self.compile(wasm).map(|code| Module::holding(Arc::new(code)))
    }

    fn compile(&self, wasm: &[u8]) -> Result<Code, LoadError> {
        let artifact = compile::compile(&self.engine, wasm).map_err(LoadError::Refused)?;
        Ok(self.loaded.link(Digest::of(wasm), &artifact)?)
    }

    pub fn filter(module: Module, params: impl Into<Bytes>, limits: &Limits) -> Filter {
        Filter::new(TenantId(0), module, params.into(), limits)
    }

    /// As in production: on a cached instance, which is reset first.
    pub fn run(&self, filter: &Filter, event: &Event) -> Result<Report, HostFault> {
        Runner { loaded: &self.loaded, abandoned: &Abandoned::default() }.run(filter, event)
    }

    /// Whether the filter's next event will meet an instance that has run before.
    pub fn has_instance(&self, filter: &Filter) -> bool {
        let Some(snapshot) = self.loaded.snapshot(filter) else { return false };
        let idle = self.loaded.take_instance(&snapshot);
        idle.map(|instance| self.loaded.put_instance(filter, &snapshot, instance)).is_some()
    }

    /// The size of the filter's memory after its set-up.
    pub fn snapshot_bytes(&self, filter: &Filter) -> Option<u64> {
        self.loaded.snapshot(filter).map(|snapshot| snapshot.memory.bytes() as u64)
    }

    /// Whether the filter's next event needs no set-up.
    pub fn has_snapshot(&self, filter: &Filter) -> bool {
        self.loaded.snapshot(filter).is_some()
    }

    /// How many bytes of guests' memories host calls have read or written on this thread.
    pub fn opened_bytes() -> u64 {
        call::OPENED_BYTES.get()
    }

    /// On an instance that is made and configured for this event alone.
    pub fn run_fresh(&self, filter: &Filter, event: &Event) -> Result<Report, HostFault> {
        let abandoned = &Abandoned::default();
        let code = filter.module.code(&self.loaded, filter.tenant)?;
        Instance::configure(filter, &code, abandoned)?
            .map_or_else(|failed| Ok(*failed), |mut instance| instance.run(filter, event, abandoned))
    }

    /// Drops the cached snapshots and instances.
    pub fn forget(&mut self) {
        self.loaded.forget_filters();
    }
}
