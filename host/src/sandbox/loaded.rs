//! The code, the snapshots and the idle instances that are in memory, within their parts of the memory budget.
//!
//! Code counts once, however many instances share it. Only these caches and the running filters keep code loaded, so an
//! instance goes when its code does.

use std::{
    fs::File,
    io::Read,
    os::unix::fs::FileExt,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use parking_lot::Mutex;
use wasmtime::{Engine, InstancePre, Linker};

use super::{
    Filter, HostFault, abi, admit,
    artifacts::Artifacts,
    builtin,
    cache::Cache,
    call::Call,
    image::Image,
    instance::{Instance, Snapshot},
    script, wasi,
};
use crate::{
    budget::{Descriptors, MemoryBudget},
    digest::Digest,
    id::TenantId,
};

/// Each instance also reserves 4 GiB of address space.
const MAX_INSTANCES: usize = 4096;
const MAX_SNAPSHOTS: usize = 16_384;
const ELF_MAGIC: &[u8; 4] = b"\x7fELF";

/// A module's code, ready to instantiate.
pub struct Code {
    pub digest: Digest,
    pub pre: InstancePre<Call>,
    /// The names under which the mutable globals are exported.
    pub globals: Vec<String>,
    /// The size that the module's memory starts with.
    pub initial_memory: u64,
    pub table_elements: u64,
    pub kind: Kind,
    bytes: usize,
}

pub enum Kind {
    /// It exports `filter`, and gives a verdict.
    Filter,
    /// A built-in filter that runs the program in its params, and emits the result. All of its snapshots share the
    /// blocks of the memory that it starts with.
    Engine(OnceLock<Image>),
    /// The JavaScript engine with the text of a script module.
    Script { engine: Arc<Code>, text: Bytes },
    /// It exports `_start`, and prints a result.
    Command,
}

pub struct Loaded {
    linker: Linker<Call>,
    pub artifacts: Option<Artifacts>,
    caches: Mutex<Caches>,
    /// `builtin:js`, once it is loaded. No script module can be loaded before that.
    script_engine: OnceLock<Arc<Code>>,
}

struct Caches {
    code: Cache<Arc<Code>>,
    /// By their filters' keys.
    snapshots: Cache<Arc<Snapshot>>,
    /// By the shape of the snapshots that fit them. They get the room that the snapshots leave, since a new instance
    /// costs far less than a new set-up.
    instances: Cache<Instance>,
    /// The bound on the snapshots and the instances together.
    idle_bytes: usize,
}

impl Code {
    /// The code to instantiate. For a script, that is the JavaScript engine.
    pub fn runnable(self: &Arc<Self>) -> &Arc<Self> {
        if let Kind::Script { engine, .. } = &self.kind { engine } else { self }
    }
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
            snapshots: Cache::new(MAX_SNAPSHOTS, memory.instances() / 8 * 7),
            instances: Cache::new(MAX_INSTANCES, memory.instances()),
            idle_bytes: memory.instances(),
        };
        Ok(Self { linker, artifacts, caches: Mutex::new(caches), script_engine: OnceLock::new() })
    }

    pub fn is_on_disk(&self, module: Digest) -> bool {
        self.artifacts.as_ref().is_some_and(|artifacts| artifacts.has(module))
    }

    pub fn in_memory(&self, module: Digest) -> Option<Arc<Code>> {
        self.caches.lock().code.get(&module).cloned()
    }

    /// The module's code, from memory or from disk. Code that is read from disk counts against `tenant` in the cache.
    pub fn code(&self, module: Digest, tenant: TenantId) -> Option<Arc<Code>> {
        self.in_memory(module).or_else(|| Some(self.remember(self.read(module)?, tenant)))
    }

    /// Reads the module's code from disk, and does not cache it.
    pub fn read(&self, module: Digest) -> Option<Code> {
        let file = self.artifacts.as_ref()?.open_verified(module)?;
        let mut start = [0; ELF_MAGIC.len()];
        let is_script = file.read_exact_at(&mut start, 0).is_ok() && start != *ELF_MAGIC;
        let code = match is_script {
            true if self.script_engine.get().is_none() => return None,
            true => self.link_copy(module, file),
            false => self.link_file(module, file),
        };
        code.inspect_err(|error| tracing::warn!(%module, %error, "cannot load a module")).ok()
    }

    /// The code of the built-in filter `name`, which stays outside the cache.
    pub fn as_builtin(&self, name: &str, mut code: Code) -> Arc<Code> {
        if builtin::is_engine(name) {
            code.kind = Kind::Engine(OnceLock::new());
        }
        let code = Arc::new(code);
        if name == builtin::JS { Arc::clone(self.script_engine.get_or_init(|| code)) } else { code }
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
        // The orphans are unmapped after the lock is released.
        drop(caches);
        drop(orphans);
        code
    }

    pub fn snapshot(&self, filter: &Filter) -> Option<Arc<Snapshot>> {
        self.caches.lock().snapshots.get(&filter.key).cloned()
    }

    pub fn put_snapshot(&self, filter: &Filter, snapshot: Arc<Snapshot>) {
        let bytes = snapshot.resident_bytes();
        let mut caches = self.caches.lock();
        // Another thread may have set the filter up too.
        let twin = caches.snapshots.take(&filter.key);
        let evicted = caches.snapshots.put(filter.key, filter.tenant, snapshot, bytes);
        drop(caches);
        drop((twin, evicted));
    }

    pub fn take_instance(&self, snapshot: &Snapshot) -> Option<Instance> {
        self.caches.lock().instances.take(&snapshot.shape)
    }

    pub fn put_instance(&self, filter: &Filter, snapshot: &Snapshot, instance: Instance) {
        let bytes = instance.resident_bytes();
        let mut caches = self.caches.lock();
        // Looking the code up also keeps it in the cache.
        let is_counted =
            caches.code.get(&instance.code().digest).is_some_and(|code| Arc::ptr_eq(code, instance.code()));
        let room = caches.idle_bytes.saturating_sub(caches.snapshots.bytes());
        caches.instances.set_max_bytes(room);
        let evicted = match is_counted || filter.module.holds_its_code() || filter.module.is_script() {
            true => caches.instances.put(snapshot.shape, filter.tenant, instance, bytes),
            false => vec![instance],
        };
        drop(caches);
        drop(evicted);
    }

    #[cfg(feature = "test-support")]
    pub fn forget_filters(&self) {
        let mut caches = self.caches.lock();
        drop((caches.snapshots.extract(|_| true), caches.instances.extract(|_| true)));
    }

    /// `artifact` must be the output of our own compiler, or of [`script::artifact_of`].
    #[expect(unsafe_code, reason = "wasmtime cannot check that an artifact is its own")]
    pub fn link(&self, digest: Digest, artifact: &[u8]) -> Result<Code, HostFault> {
        if let Some(text) = script::of_artifact(artifact) {
            let engine = self.script_engine.get().ok_or_else(|| HostFault("`builtin:js` is not loaded".to_owned()))?;
            let bytes = text.len();
            let kind = Kind::Script { engine: Arc::clone(engine), text };
            return Ok(Code { digest, pre: engine.pre.clone(), globals: Vec::new(), kind, bytes, ..**engine });
        }
        // SAFETY: `artifact` is the output of our own compiler, either straight from it or read back, with a matching
        // checksum, from a directory that only this user can write. It is never a tenant's bytes.
        let module = unsafe { wasmtime::Module::deserialize(self.linker.engine(), artifact) };
        self.describe(digest, module, artifact.len())
    }

    /// Maps the file, so that only the code that runs takes memory, and the system can take that back.
    #[expect(unsafe_code, reason = "wasmtime cannot check that an artifact is its own, or that a file stays as it is")]
    fn link_file(&self, digest: Digest, file: File) -> Result<Code, HostFault> {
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
        self.link_copy(digest, file)
    }

    fn link_copy(&self, digest: Digest, mut file: File) -> Result<Code, HostFault> {
        let mut artifact = Vec::new();
        file.read_to_end(&mut artifact).map_err(|error| HostFault::from_cause("read a compiled module", error))?;
        // The file ends in its checksum.
        artifact.truncate(artifact.len().saturating_sub(size_of::<Digest>()));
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
            kind: if pre.module().get_export("filter").is_some() { Kind::Filter } else { Kind::Command },
            bytes,
            pre,
        })
    }
}
