//! The sandbox without its child process and its threads, for property tests, fuzzers and benchmarks.

use bytes::Bytes;
use wasmtime::{Config, Linker};

use super::{Runner, abi, call::Call, compile, engine, instance::Live, modules, wasi};
use crate::{digest::Digest, id::TenantId};

pub use super::{Fault, Filter, HostFault, LoadError, Module, Report, Verdict};
pub use crate::{
    api::{FaultKind, FilterVerdict, Limits, LogLine},
    event::{Attributes, Event},
};

pub struct TestSandbox {
    linker: Linker<Call>,
    runner: Runner,
}

/// Every import that a guest may use: its module, its name, and its type with `i` for i32 and `I` for i64.
pub fn imports() -> impl Iterator<Item = (&'static str, &'static str, &'static str)> {
    let ours = abi::FUNCTIONS.into_iter().map(|(name, signature)| (abi::MODULE, name, signature));
    ours.chain(wasi::signatures().map(|(name, signature)| (wasi::MODULE, name, signature)))
}

impl TestSandbox {
    /// The production engine, after `adjust`. It has no wall deadline.
    pub fn new(adjust: impl FnOnce(&mut Config)) -> Result<Self, HostFault> {
        Ok(Self { linker: modules::linker(&engine::new(adjust)?)?, runner: Runner::new() })
    }

    /// Admits and compiles in this process.
    pub fn load(&self, wasm: &[u8]) -> Result<Module, LoadError> {
        let artifact = compile::compile(self.linker.engine(), wasm).map_err(LoadError::Refused)?;
        Ok(modules::link(&self.linker, Digest::of(wasm), &artifact)?)
    }

    pub fn filter(module: Module, params: impl Into<Bytes>, limits: &Limits) -> Filter {
        Filter::new(TenantId(0), module, params.into(), limits)
    }

    /// As in production: on a cached instance, which is reset afterwards.
    pub fn run(&self, filter: &Filter, event: &Event) -> Result<Report, HostFault> {
        self.runner.run(filter, event)
    }

    /// On an instance that is made and configured for this event alone.
    pub fn run_fresh(&self, filter: &Filter, event: &Event) -> Result<Report, HostFault> {
        Live::configure(filter)?.map_or_else(|failed| Ok(*failed), |mut live| live.run(event))
    }

    /// Drops the cached instances.
    pub fn forget(&mut self) {
        self.runner = Runner::new();
    }
}
