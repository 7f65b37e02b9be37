//! The code and the idle instances that are in memory, within their parts of the memory budget.
//!
//! Code counts once, however many instances share it. Only these caches and the running filters keep code loaded, so an
//! instance goes when its code does.

use std::{fs::File, io::Read, sync::Arc};

use parking_lot::Mutex;
use wasmtime::{Engine, InstancePre, Linker};

use super::{Filter, HostFault, abi, admit, artifacts::Artifacts, cache::Cache, call::Call, instance::Instance, wasi};
use crate::{
    budget::{Descriptors, MemoryBudget},
    digest::Digest,
    id::TenantId,
};

/// Each instance also reserves 4 GiB of address space.
const MAX_INSTANCES: usize = 4096;

/// A module's code, ready to instantiate.
pub struct Code {
    pub digest: Digest,
    pub pre: InstancePre<Call>,
    /// The names under which the mutable globals are exported.
    pub globals: Vec<String>,
    /// The size that the module's memory starts with.
    pub initial_memory: u64,
    pub table_elements: u64,
    bytes: usize,
}

pub struct Loaded {
    linker: Linker<Call>,
    pub artifacts: Option<Artifacts>,
    caches: Mutex<Caches>,
}

struct Caches {
    code: Cache<Arc<Code>>,
    instances: Cache<Instance>,
}

impl Loaded {
    pub fn new(
        engine: &Engine,
        artifacts: Option<Artifacts>,
        memory: MemoryBudget,
        descriptors: Descriptors,
    ) -> Result<Self, HostFault> {
        let mut linker = Linker::new(engine);
        let linked = abi::link(&mut linker).and_then(|()| wasi::link(&mut linker));
        linked.map_err(|error| HostFault::from_cause("define its imports", error))?;
        let caches = Caches {
            code: Cache::new(descriptors.modules().min(MAX_INSTANCES), memory.code()),
            instances: Cache::new(MAX_INSTANCES, memory.instances()),
        };
        Ok(Self { linker, artifacts, caches: Mutex::new(caches) })
    }

    pub fn is_on_disk(&self, module: Digest) -> bool {
        self.artifacts.as_ref().is_some_and(|artifacts| artifacts.has(module))
    }

    pub fn in_memory(&self, module: Digest) -> Option<Arc<Code>> {
        self.caches.lock().code.get(&module).cloned()
    }

    /// From memory or from disk. `tenant` makes room for it.
    pub fn code(&self, module: Digest, tenant: TenantId) -> Option<Arc<Code>> {
        self.in_memory(module).or_else(|| Some(self.remember(self.read(module)?, tenant)))
    }

    /// From disk, past the cache.
    pub fn read(&self, module: Digest) -> Option<Code> {
        let file = self.artifacts.as_ref()?.open_verified(module)?;
        self.link_file(module, file).inspect_err(|error| tracing::warn!(%module, %error, "cannot load a module")).ok()
    }

    pub fn remember(&self, code: Code, tenant: TenantId) -> Arc<Code> {
        let mut caches = self.caches.lock();
        if let Some(known) = caches.code.get(&code.digest) {
            return Arc::clone(known);
        }
        let code = Arc::new(code);
        let evicted = caches.code.put(code.digest, tenant, Arc::clone(&code), code.bytes);
        let is_orphan = |instance: &Instance| evicted.iter().any(|gone| Arc::ptr_eq(gone, instance.code()));
        let orphans = if evicted.is_empty() { Vec::new() } else { caches.instances.extract(is_orphan) };
        // They are unmapped after the lock is released.
        drop(caches);
        drop(orphans);
        code
    }

    pub fn has_instance(&self, filter: &Filter) -> bool {
        self.caches.lock().instances.get(&filter.key).is_some()
    }

    pub fn take_instance(&self, filter: &Filter) -> Option<Instance> {
        self.caches.lock().instances.take(&filter.key)
    }

    pub fn put_instance(&self, filter: &Filter, instance: Instance) {
        let bytes = instance.resident_bytes();
        let mut caches = self.caches.lock();
        // Looking the code up also keeps it in the cache.
        let is_counted =
            caches.code.get(&instance.code().digest).is_some_and(|code| Arc::ptr_eq(code, instance.code()));
        let evicted = match is_counted || filter.module.holds_its_code() {
            true => caches.instances.put(filter.key, filter.tenant, instance, bytes),
            false => vec![instance],
        };
        drop(caches);
        drop(evicted);
    }

    #[cfg(feature = "test-support")]
    pub fn forget_instances(&self) {
        drop(self.caches.lock().instances.extract(|_| true));
    }

    /// `artifact` must be the output of our own compiler.
    #[expect(unsafe_code, reason = "wasmtime cannot check that an artifact is its own")]
    pub fn link(&self, digest: Digest, artifact: &[u8]) -> Result<Code, HostFault> {
        // SAFETY: `artifact` is the output of our own compiler, either straight from it or read back, with a matching
        // checksum, from a directory that only this user can write. It is never a tenant's bytes.
        let module = unsafe { wasmtime::Module::deserialize(self.linker.engine(), artifact) };
        self.describe(digest, module, artifact.len())
    }

    /// Maps the file, so that only the code that runs takes memory, and the system can take that back.
    #[expect(unsafe_code, reason = "wasmtime cannot check that an artifact is its own, or that a file stays as it is")]
    fn link_file(&self, digest: Digest, mut file: File) -> Result<Code, HostFault> {
        let failed = |error: std::io::Error| HostFault::from_cause("read a compiled module", error);
        let bytes = file.metadata().map_err(failed)?.len() as usize;
        let mapped = file.try_clone().map_err(failed)?;
        // SAFETY: the file's checksum matches, and only this user can write its directory. An artifact is never
        // changed in place: it is only renamed into place or unlinked.
        let module = unsafe { wasmtime::Module::deserialize_open_file(self.linker.engine(), mapped) };
        if module.is_ok() {
            return self.describe(digest, module, bytes);
        }
        // A disk that is mounted `noexec` does not let code be mapped.
        let mut artifact = Vec::with_capacity(bytes);
        file.read_to_end(&mut artifact).map_err(failed)?;
        self.link(digest, &artifact)
    }

    fn describe(
        &self,
        digest: Digest,
        module: wasmtime::Result<wasmtime::Module>,
        bytes: usize,
    ) -> Result<Code, HostFault> {
        let pre = module.and_then(|module| self.linker.instantiate_pre(&module));
        let pre = pre.map_err(|error| HostFault::from_cause("load a module", error))?;
        let added = pre.module().exports().filter(|export| export.name().starts_with(admit::SNAPSHOT_PREFIX));
        let globals =
            added.filter(|export| export.ty().global().is_some()).map(|export| export.name().to_owned()).collect();
        let resources = pre.module().resources_required();
        Ok(Code {
            digest,
            globals,
            initial_memory: resources.max_initial_memory_size.unwrap_or(0) << 16,
            table_elements: resources.max_initial_table_size.unwrap_or(0),
            bytes,
            pre,
        })
    }
}
