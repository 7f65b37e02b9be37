//! From a module's bytes or hash to code that is ready to instantiate: memory, then disk, then the compiler.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use wasmtime::{Engine, InstancePre, Linker};

use super::{
    Fault, HostFault, SandboxConfig, abi, admit, artifacts::Artifacts, builtin, cache::Cache, call::Call, compile, wasi,
};
use crate::{api::Limits, digest::Digest, id::TenantId};

const MAX_MODULES: usize = 1024;
const MAX_BYTES: usize = 512 << 20;
const COMPILERS: usize = 2;

#[derive(Clone, Debug, thiserror::Error)]
pub enum LoadError {
    /// The module's fault, with what to change.
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Host(#[from] HostFault),
}

/// Why a module is compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Events wait for it, so it never queues behind uploads.
    Delivery,
    /// Like a delivery, but the code is ours.
    Builtin,
    Upload {
        cpu_seconds: u64,
    },
    /// Like an upload, but it is not kept on disk.
    Draft {
        cpu_seconds: u64,
    },
}

impl Purpose {
    fn cpu_seconds(self) -> u64 {
        match self {
            // It was admitted once, perhaps on a faster machine.
            Self::Delivery | Self::Builtin => 1200,
            Self::Upload { cpu_seconds } | Self::Draft { cpu_seconds } => cpu_seconds,
        }
    }

    /// A tenant's code yields the CPU to everyone's events. Ours need not, and on a busy machine would wait for minutes.
    fn niceness(self) -> i32 {
        if self == Self::Builtin { 0 } else { 10 }
    }
}

/// An admitted and compiled module. It holds no state, so tenants with equal bytes share it.
#[derive(Clone)]
pub struct Module(pub(super) Arc<Linked>);

pub(super) struct Linked {
    digest: Digest,
    pub pre: InstancePre<Call>,
    /// The names under which the mutable globals are exported.
    pub globals: Vec<String>,
    pub code_bytes: usize,
}

impl Module {
    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// Whether the memory that the module starts with is within the limit.
    pub fn fits(&self, limits: &Limits) -> Result<(), Fault> {
        let pages = self.0.pre.module().resources_required().max_initial_memory_size.unwrap_or(0);
        match pages << 16 {
            bytes if bytes > limits.memory_bytes => Err(Call::out_of_memory(bytes, limits)),
            _ => Ok(()),
        }
    }
}

pub struct Modules {
    linker: Arc<Linker<Call>>,
    compiler: PathBuf,
    builtins: Vec<(&'static str, &'static [u8], Digest)>,
    artifacts: Option<Artifacts>,
    loaded: Mutex<Cache<Module>>,
    /// A lock for each module that is being compiled, so that it is compiled once.
    compiling: Mutex<HashMap<Digest, Weak<tokio::sync::Mutex<()>>>>,
    for_delivery: Semaphore,
    for_uploads: Semaphore,
}

impl Modules {
    pub(super) fn new(engine: Engine, config: SandboxConfig) -> Result<Self, HostFault> {
        let artifacts = config.cache_dir.map(|dir| Artifacts::open(dir, &engine)).transpose();
        Ok(Self {
            linker: Arc::new(linker(&engine)?),
            compiler: config.compiler,
            builtins: builtin::MODULES.iter().map(|&(name, wasm)| (name, wasm, Digest::of(wasm))).collect(),
            artifacts: artifacts.map_err(|error| HostFault::from_cause("open its cache of compiled modules", error))?,
            loaded: Mutex::new(Cache::new(MAX_MODULES, MAX_BYTES)),
            compiling: Mutex::default(),
            for_delivery: Semaphore::new(COMPILERS),
            for_uploads: Semaphore::new(COMPILERS),
        })
    }

    /// The module with this hash, if it needs no compiling.
    pub async fn cached(&self, digest: Digest) -> Option<Module> {
        if let Some(module) = self.loaded.lock().get(&digest) {
            return Some(module.clone());
        }
        let linker = Arc::clone(&self.linker);
        let artifacts = self.artifacts.clone()?;
        let read = move || link(&linker, digest, &artifacts.read(digest)?).ok();
        Some(self.remember(tokio::task::spawn_blocking(read).await.ok()??))
    }

    pub async fn builtin(&self, name: &str) -> Result<Module, LoadError> {
        let found = self.builtins.iter().find(|(known, ..)| *known == name);
        let (_, wasm, digest) =
            found.ok_or_else(|| LoadError::Refused(format!("there is no built-in filter `{name}`")))?;
        self.load_as(*digest, wasm, Purpose::Builtin).await
    }

    pub async fn load(&self, wasm: &[u8], purpose: Purpose) -> Result<Module, LoadError> {
        self.load_as(Digest::of(wasm), wasm, purpose).await
    }

    async fn load_as(&self, digest: Digest, wasm: &[u8], purpose: Purpose) -> Result<Module, LoadError> {
        if let Some(module) = self.reuse(digest, purpose).await {
            return Ok(module);
        }
        let queue = match purpose {
            Purpose::Delivery | Purpose::Builtin => &self.for_delivery,
            Purpose::Upload { .. } | Purpose::Draft { .. } => &self.for_uploads,
        };
        let _slot = queue.acquire().await;
        let _once = self.lock_for(digest).lock_owned().await;
        if let Some(module) = self.reuse(digest, purpose).await {
            return Ok(module);
        }

        let artifact = compile::in_child(&self.compiler, wasm, purpose.cpu_seconds(), purpose.niceness()).await?;
        tracing::debug!(module = %digest, "compiled a module");
        let linker = Arc::clone(&self.linker);
        let linked = tokio::task::spawn_blocking(move || link(&linker, digest, &artifact)).await;
        let module = self.remember(linked.map_err(|error| HostFault::from_cause("load a module", error))??);
        self.save(&module, purpose).await;
        Ok(module)
    }

    async fn reuse(&self, digest: Digest, purpose: Purpose) -> Option<Module> {
        let module = self.cached(digest).await?;
        // It may have been compiled as a draft.
        if self.artifacts.as_ref().is_some_and(|artifacts| !artifacts.has(digest)) {
            self.save(&module, purpose).await;
        }
        Some(module)
    }

    async fn save(&self, module: &Module, purpose: Purpose) {
        let Some(artifacts) = self.artifacts.clone().filter(|_| !matches!(purpose, Purpose::Draft { .. })) else {
            return;
        };
        let module = module.clone();
        let write =
            move || Ok::<_, wasmtime::Error>(artifacts.write(module.digest(), &module.0.pre.module().serialize()?)?);
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::warn!(%error, "cannot keep a compiled module; it will be compiled again after a restart");
        }
    }

    fn remember(&self, module: Module) -> Module {
        let mut loaded = self.loaded.lock();
        // Tenants with equal bytes share a module, so it is nobody's.
        let digest = module.digest();
        let bytes = module.0.code_bytes;
        let _replaced = (loaded.take(&digest), loaded.put(digest, TenantId::OPERATOR, module.clone(), bytes));
        drop(loaded);
        module
    }

    fn lock_for(&self, digest: Digest) -> Arc<tokio::sync::Mutex<()>> {
        let mut compiling = self.compiling.lock();
        compiling.retain(|_, lock| lock.strong_count() > 0);
        let lock = compiling.get(&digest).and_then(Weak::upgrade).unwrap_or_default();
        compiling.insert(digest, Arc::downgrade(&lock));
        lock
    }
}

pub(super) fn linker(engine: &Engine) -> Result<Linker<Call>, HostFault> {
    let mut linker = Linker::new(engine);
    let linked = abi::link(&mut linker).and_then(|()| wasi::link(&mut linker));
    linked.map(|()| linker).map_err(|error| HostFault::from_cause("define its imports", error))
}

#[expect(unsafe_code, reason = "wasmtime cannot check that an artifact is its own")]
pub(super) fn link(linker: &Linker<Call>, digest: Digest, artifact: &[u8]) -> Result<Module, HostFault> {
    // SAFETY: `artifact` is the output of our own compiler, either straight from it or read back, with a
    // matching checksum, from a directory that only this user can write. It is never a tenant's bytes.
    let module = unsafe { wasmtime::Module::deserialize(linker.engine(), artifact) };
    let pre = module.and_then(|module| linker.instantiate_pre(&module));
    let pre = pre.map_err(|error| HostFault::from_cause("load a module", error))?;
    let added = pre.module().exports().filter(|export| export.name().starts_with(admit::SNAPSHOT_PREFIX));
    let globals =
        added.filter(|export| export.ty().global().is_some()).map(|export| export.name().to_owned()).collect();
    Ok(Module(Arc::new(Linked { digest, pre, globals, code_bytes: artifact.len() })))
}
