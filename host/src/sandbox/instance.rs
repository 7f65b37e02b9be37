//! An instance of a module, and the snapshot of a filter that it is reset to before every event.
//!
//! A snapshot holds all that a guest can change. So one instance can serve all of a tenant's filters with the same code,
//! and a lost instance costs no new set-up. Tenants never share an instance.

use std::sync::Arc;

use wasmtime::{Global, Memory, Store, Trap, TypedFunc, UpdateDeadline, Val};

use super::{
    Fault, Filter, HostFault, Report, Verdict, admit,
    call::Call,
    engine::Deadline,
    image::Image,
    loaded::{Code, Kind},
    result::Mode,
    stdio::Stdio,
    wasi::World,
};
use crate::{api::FaultKind, budget::Abandoned, digest::Digest, event::Event, id::TenantId};

const PAGE_BYTES: usize = 1 << 16;
/// About what wasmtime needs for a store, for an element of a table with its function, and for a global.
const STORE_BYTES: usize = 16 << 10;
const ELEMENT_BYTES: usize = 40;
const GLOBAL_BYTES: usize = 128;

pub struct Instance {
    code: Arc<Code>,
    store: Store<Call>,
    memory: Memory,
    globals: Vec<Global>,
    entry: TypedFunc<(), ()>,
    /// How the result is read, unless the module gives verdicts itself.
    mode: Option<Mode>,
}

/// A filter after its set-up. Admission refuses the instructions that would change tables or segments.
pub struct Snapshot {
    /// Equal for the snapshots that fit the same instances: those of one tenant and code, with one size of memory.
    pub shape: Digest,
    pub memory: Image,
    globals: Vec<Val>,
    world: World,
    mode: Option<Mode>,
}

/// The outer error is the host's, and the inner one the tenant's.
pub type Configured<T> = Result<Result<T, Box<Report>>, HostFault>;

impl Snapshot {
    pub fn resident_bytes(&self) -> usize {
        size_of::<Self>() + self.memory.stored_bytes() + size_of_val(&*self.globals)
    }
}

impl Instance {
    /// Runs the start function, `_initialize` and `configure` on one budget.
    pub fn configure(filter: &Filter, code: &Arc<Code>, abandoned: &Abandoned) -> Configured<Self> {
        let mut store = new_store(filter, code, abandoned)?;
        if let Kind::Script { text, .. } = &code.kind {
            store.data_mut().stdio.input = text.clone();
        }
        let code = code.runnable();
        let mut instance = None;
        let mut mode = None;
        let ended = filter.module.fits(&filter.limits).map_err(Into::into).and_then(|()| {
            mode = (!matches!(code.kind, Kind::Filter)).then(|| Mode::of(&filter.params)).transpose()?;
            let instance = instance.insert(code.pre.instantiate(&mut store)?);
            if let (Kind::Engine(base), Some(memory)) = (&code.kind, instance.get_memory(&mut store, "memory")) {
                base.get_or_init(|| Image::of(memory.data(&store), None));
            }
            for name in [admit::START, "_initialize", "configure"] {
                if let Some(function) = instance.get_func(&mut store, name).filter(|_| store.data().verdict.is_none()) {
                    function.typed::<(), ()>(&store)?.call(&mut store, ())?;
                }
            }
            Ok(())
        });
        let ended = ended.map_err(|error| {
            let first_global =
                instance.zip(code.globals.first()).and_then(|(it, name)| it.get_global(&mut store, name));
            blame_stack(error, code, first_global, &mut store)
        });
        let fuel = filter.limits.configure_fuel - store.get_fuel().unwrap_or(0);
        let report = store.data_mut().finish(ended, fuel, 0)?;
        match instance.filter(|_| report.verdict.is_ok()) {
            Some(instance) => Ok(Ok(Self { mode, ..Self::new(store, instance, code)? })),
            None => {
                let in_set_up = |fault: Fault| Fault { message: format!("in set-up: {fault}"), ..fault };
                Ok(Err(Box::new(Report { verdict: report.verdict.map_err(in_set_up), ..report })))
            }
        }
    }

    /// An instance that `snapshot` fits. No code of the guest runs for it.
    pub fn blank(filter: &Filter, code: &Arc<Code>, snapshot: &Snapshot) -> Result<Self, HostFault> {
        let failed = |error: wasmtime::Error| HostFault::from_cause("reset a filter", error);
        let mut store = new_store(filter, code, &Abandoned::default())?;
        let instance = code.pre.instantiate(&mut store).map_err(failed)?;
        let mut blank = Self::new(store, instance, code.runnable())?;
        let missing = snapshot.memory.bytes() - blank.memory_bytes();
        blank.memory.grow(&mut blank.store, (missing / PAGE_BYTES) as u64).map_err(failed)?;
        Ok(blank)
    }

    pub fn snapshot(&mut self, tenant: TenantId) -> Snapshot {
        let base = if let Kind::Engine(base) = &self.code.kind { base.get() } else { None };
        Snapshot {
            shape: Digest::of_parts(&[
                &tenant.0.to_le_bytes(),
                &self.code.digest.0,
                &self.memory_bytes().to_le_bytes(),
            ]),
            memory: Image::of(self.memory.data(&self.store), base),
            globals: self.globals.iter().map(|global| global.get(&mut self.store)).collect(),
            world: self.store.data().world,
            mode: self.mode,
        }
    }

    /// A memory cannot shrink, so an instance whose memory has grown no longer fits.
    pub fn fits(&self, snapshot: &Snapshot) -> bool {
        self.memory_bytes() == snapshot.memory.bytes()
    }

    pub fn reset(&mut self, snapshot: &Snapshot) -> Result<(), HostFault> {
        let Self { store, memory, globals, mode, .. } = self;
        *mode = snapshot.mode;
        store.data_mut().world = snapshot.world;
        snapshot.memory.restore(memory.data_mut(&mut *store));
        for (global, value) in globals.iter().zip(&snapshot.globals) {
            global.set(&mut *store, *value).map_err(|error| HostFault::from_cause("reset a filter", error))?;
        }
        Ok(())
    }

    /// Runs one event. It must come straight after [`Self::configure`] or [`Self::reset`].
    pub fn run(&mut self, filter: &Filter, event: &Event, abandoned: &Abandoned) -> Result<Report, HostFault> {
        let Self { store, memory, entry, code, globals, mode } = self;
        let envelope = event.envelope();
        let world = store.data().world.at(event);
        let mut call = Call::new(filter.limits, filter.params.clone(), Some(*memory), Some(envelope.clone()), world);
        if matches!(code.kind, Kind::Command) {
            call.stdio = Stdio { input: envelope.clone(), output: Some(Vec::new()) };
        }
        *store.data_mut() = call;
        refuel(store, filter.limits.fuel, abandoned)?;

        let ended =
            entry.call(&mut *store, ()).map_err(|error| blame_stack(error, code, globals.first().copied(), store));
        let fuel = filter.limits.fuel - store.get_fuel().unwrap_or(0);
        let size = memory.data_size(&*store);
        let mut report = store.data_mut().finish(ended, fuel, size as u64)?;
        if let (Some(mode), Ok(Verdict::Emit(result))) = (*mode, &report.verdict) {
            report.is_empty_result = mode == Mode::Emit && matches!(&**result, b"0" | br#""""#);
            report.verdict = mode.read(result.clone(), &mut report.attributes);
        }
        Ok(report)
    }

    /// Without the code, which it shares. The whole memory counts, since nothing tells which pages a guest has touched.
    pub fn resident_bytes(&self) -> usize {
        STORE_BYTES
            + self.memory_bytes()
            + self.code.table_elements as usize * ELEMENT_BYTES
            + self.globals.len() * GLOBAL_BYTES
    }

    pub fn code(&self) -> &Arc<Code> {
        &self.code
    }

    fn memory_bytes(&self) -> usize {
        self.memory.data_size(&self.store)
    }

    fn new(mut store: Store<Call>, instance: wasmtime::Instance, code: &Arc<Code>) -> Result<Self, HostFault> {
        let missing = || HostFault("an admitted module lacks an export".to_owned());
        let entry = if matches!(code.kind, Kind::Command) { admit::COMMAND_ENTRY } else { "filter" };
        let globals = code.globals.iter().map(|name| instance.get_global(&mut store, name));
        Ok(Self {
            globals: globals.collect::<Option<_>>().ok_or_else(missing)?,
            memory: instance.get_memory(&mut store, "memory").ok_or_else(missing)?,
            entry: instance.get_typed_func(&mut store, entry).map_err(|_| missing())?,
            store,
            code: Arc::clone(code),
            mode: None,
        })
    }
}

/// An engine keeps a stack at the start of its memory, and its first global points into it. To wasmtime an overflow of
/// that stack is only an access out of bounds.
fn blame_stack(
    error: wasmtime::Error,
    code: &Code,
    pointer: Option<Global>,
    store: &mut Store<Call>,
) -> wasmtime::Error {
    /// A function that calls no other may use this much without moving the pointer.
    const LEAF_BYTES: i32 = 4096;
    let is_used_up = pointer.and_then(|pointer| pointer.get(store).i32()).is_some_and(|left| left < LEAF_BYTES);
    if matches!(code.kind, Kind::Engine(_)) && is_used_up && error.downcast_ref() == Some(&Trap::MemoryOutOfBounds) {
        return Fault::new(FaultKind::Stack, "stack overflow: the program or its data nests too deeply").into();
    }
    error
}

/// A store that is ready for set-up.
fn new_store(filter: &Filter, code: &Code, abandoned: &Abandoned) -> Result<Store<Call>, HostFault> {
    let call = Call::new(filter.limits, filter.params.clone(), None, None, World::SET_UP);
    let mut store = Store::new(code.pre.module().engine(), call);
    store.limiter(|call| call);
    store.epoch_deadline_callback(|mut store| {
        Ok(store.data_mut().deadline.as_mut().map_or(UpdateDeadline::Interrupt, Deadline::at_tick))
    });
    refuel(&mut store, filter.limits.configure_fuel, abandoned)?;
    Ok(store)
}

fn refuel(store: &mut Store<Call>, fuel: u64, abandoned: &Abandoned) -> Result<(), HostFault> {
    store.data_mut().deadline = Some(Deadline::new(fuel, abandoned));
    store.set_epoch_deadline(1);
    store.set_fuel(fuel).map_err(|error| HostFault::from_cause("give a filter its fuel", error))
}
