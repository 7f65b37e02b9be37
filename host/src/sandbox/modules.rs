//! From a module's bytes or hash to code that is ready to instantiate: memory, then disk, then the compiler.

use std::{path::PathBuf, sync::Arc};

use tokio::sync::OnceCell;

use super::{
    Fault, HostFault, builtin,
    call::Call,
    compile,
    compilers::{Compilers, Locks, Queue},
    loaded::{Code, Kind, Loaded},
    script,
};
use crate::{api::Limits, budget::Budgets, digest::Digest, id::TenantId};

/// The CPU time for compiling a module again. It is generous, since a faster machine may have admitted the module.
const ADMITTED_CPU_SECONDS: u64 = 1200;
/// Compiling a tenant's module yields the CPU to everyone's events. Built-in filters compile at the server's priority,
/// or on a busy machine they would wait for minutes.
const TENANT_NICENESS: i32 = 10;
const MAX_ARTIFACT_BYTES_OF_TENANT: u64 = 1 << 30;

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
    /// It has yet to be admitted. A dry run's draft is such a module too.
    Upload { cpu_seconds: u64 },
}

/// Who is charged for compiling a module, and for keeping its code.
#[derive(Clone, Copy)]
pub struct Owner {
    pub(super) tenant: TenantId,
    pub(super) artifact_bytes: usize,
    /// One rule needs this many artifacts at the same time, whatever their size.
    pub(super) modules_at_once: usize,
}

impl Owner {
    pub fn new(tenant: TenantId, limits: &Limits) -> Self {
        let artifact_bytes = limits.stored_bytes.map_or(u64::MAX, |bytes| bytes.min(MAX_ARTIFACT_BYTES_OF_TENANT));
        Self {
            tenant,
            artifact_bytes: artifact_bytes as usize,
            modules_at_once: limits.filters_per_rule.max(1) as usize,
        }
    }
}

/// An admitted and compiled module. It holds no state, so tenants with equal bytes share it.
#[derive(Clone)]
pub struct Module {
    digest: Digest,
    initial_memory: u64,
    /// `None` if the code is on disk. It is then in memory only while the cache has room for it.
    held: Option<Arc<Code>>,
    is_script: bool,
}

impl Module {
    pub(super) fn holding(code: Arc<Code>) -> Self {
        let is_script = matches!(code.kind, Kind::Script { .. });
        Self { digest: code.digest, initial_memory: code.initial_memory, held: Some(code), is_script }
    }

    pub fn is_script(&self) -> bool {
        self.is_script
    }

    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Whether the memory that the module starts with is within the limit.
    pub fn fits(&self, limits: &Limits) -> Result<(), Fault> {
        if self.initial_memory > limits.memory_bytes {
            Err(Call::out_of_memory(self.initial_memory, limits))
        } else {
            Ok(())
        }
    }

    pub(super) fn holds_its_code(&self) -> bool {
        self.held.is_some()
    }

    pub(super) fn code(&self, loaded: &Loaded, tenant: TenantId) -> Result<Arc<Code>, HostFault> {
        let code = self.held.clone().or_else(|| loaded.code(self.digest, tenant));
        code.ok_or_else(|| HostFault("a compiled module has left the cache, and must be compiled again".to_owned()))
    }
}

struct Builtin {
    name: &'static str,
    wasm: &'static [u8],
    /// It stays loaded for good, outside the cache.
    module: OnceCell<Module>,
}

pub struct Modules {
    loaded: Arc<Loaded>,
    budgets: Arc<Budgets>,
    compiler: PathBuf,
    builtins: Vec<Builtin>,
    /// So that each module is compiled once.
    compiling: Locks<Digest>,
    compilers: Compilers,
    for_delivery: Queue,
    for_uploads: Queue,
}

impl Modules {
    pub(super) fn new(loaded: Arc<Loaded>, budgets: Arc<Budgets>, compiler: PathBuf) -> Self {
        let builtins = builtin::MODULES.iter().map(|&(name, wasm)| Builtin { name, wasm, module: OnceCell::new() });
        Self {
            loaded,
            budgets,
            compiler,
            builtins: builtins.collect(),
            compiling: Locks::default(),
            compilers: Compilers::default(),
            for_delivery: Queue::default(),
            for_uploads: Queue::default(),
        }
    }

    /// The module with this hash, if it needs no compiling.
    pub async fn cached(&self, digest: Digest, owner: Owner) -> Option<Module> {
        let code = match self.loaded.in_memory(digest) {
            Some(code) => code,
            None if self.loaded.is_on_disk(digest) => {
                let loaded = Arc::clone(&self.loaded);
                self.budgets.host_work.run(owner.tenant, move || loaded.code(digest, owner.tenant)).await?
            }
            None => return None,
        };
        Some(self.module(code))
    }

    pub async fn builtin(&self, name: &str) -> Result<Module, LoadError> {
        let found = self.builtins.iter().find(|builtin| builtin.name == name);
        let builtin = found.ok_or_else(|| LoadError::Refused(format!("there is no built-in filter `{name}`")))?;
        let load = || async {
            let loaded = Arc::clone(&self.loaded);
            let wasm = builtin.wasm;
            let read = move || {
                let digest = Digest::of(wasm);
                (digest, loaded.read(digest))
            };
            let code = match in_background(read).await? {
                (_, Some(code)) => code,
                (digest, None) => {
                    let artifact = compile::in_child(&self.compiler, wasm, ADMITTED_CPU_SECONDS, 0, &self.compilers);
                    self.keep(digest, Owner::new(TenantId::OPERATOR, &Limits::HIGHEST), artifact.await?).await?
                }
            };
            Ok(Module::holding(self.loaded.as_builtin(name, code)))
        };
        builtin.module.get_or_try_init(load).await.cloned()
    }

    /// `wasm` is awaited only when it is the module's turn, so that those that wait hold no memory.
    pub async fn load<W: AsRef<[u8]>>(
        &self,
        digest: Digest,
        wasm: impl Future<Output = Result<W, HostFault>>,
        owner: Owner,
        purpose: Purpose,
    ) -> Result<Module, LoadError> {
        if let Some(module) = self.cached(digest, owner).await {
            return Ok(module);
        }
        let (queue, cpu_seconds) = match purpose {
            Purpose::Delivery => (&self.for_delivery, ADMITTED_CPU_SECONDS),
            Purpose::Upload { cpu_seconds } => (&self.for_uploads, cpu_seconds),
        };
        let _turn = queue.turn(owner.tenant).await;
        let _once = self.compiling.lock(digest).await;
        if let Some(module) = self.cached(digest, owner).await {
            return Ok(module);
        }
        let _slot = queue.slot().await;
        let wasm = wasm.await?;
        let maybe_script = (!script::is_wasm(wasm.as_ref())).then(|| wasm.as_ref().to_vec());
        let code = if let Some(artifact) = in_background(move || script::artifact_of(&maybe_script?)).await? {
            self.builtin(builtin::JS).await?;
            self.keep(digest, owner, artifact).await?
        } else {
            let artifact =
                compile::in_child(&self.compiler, wasm.as_ref(), cpu_seconds, TENANT_NICENESS, &self.compilers);
            self.keep(digest, owner, artifact.await?).await?
        };
        Ok(self.module(self.loaded.remember(code, owner.tenant)))
    }

    /// Admits bytes that are at hand.
    pub async fn admit(
        &self,
        wasm: &[u8],
        digest: Digest,
        tenant: TenantId,
        limits: &Limits,
    ) -> Result<Module, LoadError> {
        let purpose = Purpose::Upload { cpu_seconds: limits.compile_seconds };
        self.load(digest, std::future::ready(Ok(wasm)), Owner::new(tenant, limits), purpose).await
    }

    fn module(&self, code: Arc<Code>) -> Module {
        let mut module = Module::holding(code);
        module.held.take_if(|code| self.loaded.is_on_disk(code.digest));
        module
    }

    /// Writes an artifact to disk if it can, and loads it.
    async fn keep(
        &self,
        digest: Digest,
        owner: Owner,
        artifact: impl AsRef<[u8]> + Send + 'static,
    ) -> Result<Code, HostFault> {
        tracing::debug!(module = %digest, "compiled a module");
        let loaded = Arc::clone(&self.loaded);
        in_background(move || {
            if let Some(Err(error)) = loaded.artifacts.as_ref().map(|it| it.write(digest, owner, artifact.as_ref())) {
                tracing::warn!(%error, "cannot keep a compiled module; it will be compiled again after a restart");
            }
            loaded.read(digest).map_or_else(|| loaded.link(digest, artifact.as_ref()), Ok)
        })
        .await?
    }
}

async fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, HostFault> {
    tokio::task::spawn_blocking(work).await.map_err(|error| HostFault::from_cause("load a module", error))
}
