//! One configured instance of a filter, and its reset to the snapshot taken after `configure`.

use std::sync::Arc;

use wasmtime::{Global, Memory, Store, TypedFunc, UpdateDeadline, Val};

use super::{
    Fault, Filter, HostFault, Report, admit, call::Call, engine::Deadline, image::Image, loaded::Code, wasi::World,
};
use crate::{budget::Abandoned, event::Event};

const PAGE_BYTES: usize = 1 << 16;
/// About what wasmtime needs for a store, for an element of a table with its function, and for a global.
const STORE_BYTES: usize = 16 << 10;
const ELEMENT_BYTES: usize = 40;
const GLOBAL_BYTES: usize = 128;

pub struct Instance {
    live: Live,
    snapshot: Snapshot,
    resident_bytes: usize,
}

/// An instance without a snapshot, which is good for one event.
pub struct Live {
    code: Arc<Code>,
    store: Store<Call>,
    memory: Memory,
    globals: Vec<Global>,
    filter: TypedFunc<(), ()>,
}

/// All that a guest can change. Admission refuses the instructions that would change tables or segments.
struct Snapshot {
    memory: Image,
    globals: Vec<Val>,
    world: World,
}

/// The outer error is the host's, and the inner one the tenant's.
pub type Configured<T> = Result<Result<T, Box<Report>>, HostFault>;

impl Instance {
    pub fn configure(filter: &Filter, code: Arc<Code>, abandoned: &Abandoned) -> Configured<Self> {
        Ok(Live::configure(filter, code, abandoned)?.map(|mut live| {
            let snapshot = Snapshot {
                memory: Image::of(live.memory.data(&live.store)),
                globals: live.globals.iter().map(|global| global.get(&mut live.store)).collect(),
                world: live.store.data().world,
            };
            // The whole memory counts, since nothing tells which of its pages the guest has touched.
            let resident_bytes = STORE_BYTES
                + snapshot.memory.bytes()
                + snapshot.memory.stored_bytes()
                + live.code.table_elements as usize * ELEMENT_BYTES
                + live.globals.len() * GLOBAL_BYTES
                + filter.params.len();
            Self { live, snapshot, resident_bytes }
        }))
    }

    /// Runs `filter` once. [`Self::reset`] must follow before the next event.
    pub fn run(&mut self, event: &Event, abandoned: &Abandoned) -> Result<Report, HostFault> {
        self.live.run(event, abandoned)
    }

    pub fn reset(mut self, filter: &Filter) -> Result<Self, HostFault> {
        let failed = |error: wasmtime::Error| HostFault::from_cause("reset a filter", error);
        // A memory cannot shrink, so a grown one takes a new instance. No code of the guest runs for that.
        if self.live.memory.data_size(&self.live.store) != self.snapshot.memory.bytes() {
            let code = Arc::clone(&self.live.code);
            let mut store = new_store(filter, &code, &Abandoned::default())?;
            let instance = code.pre.instantiate(&mut store).map_err(failed)?;
            self.live = Live::new(store, instance, code)?;
            let missing = self.snapshot.memory.bytes() - self.live.memory.data_size(&self.live.store);
            self.live.memory.grow(&mut self.live.store, (missing / PAGE_BYTES) as u64).map_err(failed)?;
        }
        let Live { store, memory, globals, .. } = &mut self.live;
        store.data_mut().world = self.snapshot.world;
        self.snapshot.memory.restore(memory.data_mut(&mut *store));
        for (global, value) in globals.iter().zip(&self.snapshot.globals) {
            global.set(&mut *store, *value).map_err(failed)?;
        }
        Ok(self)
    }

    /// Without the code, which it shares.
    pub fn resident_bytes(&self) -> usize {
        self.resident_bytes
    }

    pub fn code(&self) -> &Arc<Code> {
        &self.live.code
    }
}

impl Live {
    /// Runs the start function, `_initialize` and `configure` on one budget.
    pub fn configure(filter: &Filter, code: Arc<Code>, abandoned: &Abandoned) -> Configured<Self> {
        let mut store = new_store(filter, &code, abandoned)?;
        let mut instance = None;
        let ended = filter.module.fits(&filter.limits).map_err(Into::into).and_then(|()| {
            let instance = instance.insert(code.pre.instantiate(&mut store)?);
            for name in [admit::START, "_initialize", "configure"] {
                if let Some(function) = instance.get_func(&mut store, name).filter(|_| store.data().verdict.is_none()) {
                    function.typed::<(), ()>(&store)?.call(&mut store, ())?;
                }
            }
            Ok(())
        });
        let fuel = filter.limits.configure_fuel - store.get_fuel().unwrap_or(0);
        let report = store.data_mut().finish(ended, fuel, 0)?;
        match instance.filter(|_| report.verdict.is_ok()) {
            Some(instance) => Self::new(store, instance, code).map(Ok),
            None => {
                let in_set_up = |fault: Fault| Fault { message: format!("in set-up: {fault}"), ..fault };
                Ok(Err(Box::new(Report { verdict: report.verdict.map_err(in_set_up), ..report })))
            }
        }
    }

    pub fn run(&mut self, event: &Event, abandoned: &Abandoned) -> Result<Report, HostFault> {
        let Self { store, memory, filter, .. } = self;
        let Call { limits, world, .. } = *store.data();
        let params = store.data().params.clone();
        *store.data_mut() = Call::new(limits, params, Some(*memory), Some(event.envelope().clone()), world.at(event));
        refuel(store, limits.fuel, abandoned)?;

        let ended = filter.call(&mut *store, ());
        let fuel = limits.fuel - store.get_fuel().unwrap_or(0);
        let size = memory.data_size(&*store);
        let report = store.data_mut().finish(ended, fuel, size as u64);
        // The event may be a slice of a large buffer.
        store.data_mut().event = None;
        report
    }

    fn new(mut store: Store<Call>, instance: wasmtime::Instance, code: Arc<Code>) -> Result<Self, HostFault> {
        let missing = || HostFault("an admitted module lacks an export".to_owned());
        let globals = code.globals.iter().map(|name| instance.get_global(&mut store, name));
        Ok(Self {
            globals: globals.collect::<Option<_>>().ok_or_else(missing)?,
            memory: instance.get_memory(&mut store, "memory").ok_or_else(missing)?,
            filter: instance.get_typed_func(&mut store, "filter").map_err(|_| missing())?,
            store,
            code,
        })
    }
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
