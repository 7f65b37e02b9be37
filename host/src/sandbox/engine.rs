//! The one engine configuration, shared by the server and the compiler process.

use std::{num::NonZeroUsize, time::Duration};

use tokio_util::sync::DropGuard;
use wasmtime::{Config, Engine, OperatorCost, UpdateDeadline, WasmBacktraceDetails, WasmFeatures};

use super::HostFault;
use crate::budget::{Abandoned, thread_time};

/// The proposals that a module may use. The others bring nondeterminism or state that a snapshot would miss.
pub const FEATURES: WasmFeatures = WasmFeatures::FLOATS
    .union(WasmFeatures::MUTABLE_GLOBAL)
    .union(WasmFeatures::SIGN_EXTENSION)
    .union(WasmFeatures::SATURATING_FLOAT_TO_INT)
    .union(WasmFeatures::MULTI_VALUE)
    .union(WasmFeatures::BULK_MEMORY)
    .union(WasmFeatures::REFERENCE_TYPES)
    .union(WasmFeatures::SIMD)
    .union(WasmFeatures::EXTENDED_CONST);

/// The native stack that a guest's calls may fill. A thread with less than this left would abort the process.
pub const STACK_BYTES: usize = 512 << 10;

const TICK: Duration = Duration::from_millis(250);

/// `adjust` lets a benchmark try other settings.
pub fn new(adjust: impl FnOnce(&mut Config)) -> Result<Engine, HostFault> {
    // Free by default, although each call goes to the kernel. These are the highest prices that wasmtime takes.
    let mut cost = OperatorCost { MemoryGrow: u8::MAX, ..OperatorCost::default() };
    cost.variable.memory_grow_per_page = u8::MAX;

    let mut config = Config::new();
    config
        .wasm_features(WasmFeatures::all(), false)
        .wasm_features(FEATURES, true)
        .cranelift_nan_canonicalization(true)
        .consume_fuel(true)
        .operator_cost(cost)
        .epoch_interruption(true)
        .max_wasm_stack(STACK_BYTES)
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(NonZeroUsize::new(1))
        // A copy-on-write memory image costs a descriptor for each module. Without it, every data segment is compiled
        // to code, and a Go module has so many that this takes gigabytes.
        .memory_init_cow(true);
    adjust(&mut config);
    Engine::new(&config).map_err(|error| HostFault::from_cause("start its WebAssembly engine", error))
}

/// Advances the engine's epoch for as long as the engine lives. The thread drops `running` when it ends.
pub fn start_clock(engine: &Engine, running: DropGuard) -> Result<(), HostFault> {
    let engine = engine.weak();
    let tick = move || {
        let _running = running;
        while engine.upgrade().map(|engine| engine.increment_epoch()).is_some() {
            std::thread::sleep(TICK);
        }
    };
    let started = std::thread::Builder::new().name("filter-clock".to_owned()).spawn(tick);
    started.map(drop).map_err(|error| HostFault::from_cause("start a thread", error))
}

/// Stops a call whose caller has gone, or that takes far longer than its fuel should.
pub struct Deadline {
    abandoned: Abandoned,
    allowed: Duration,
    /// The thread's CPU time at the call's first tick. Most calls end before one.
    since: Option<Duration>,
}

impl Deadline {
    pub fn new(fuel: u64, abandoned: &Abandoned) -> Self {
        const SLOWEST_FUEL_PER_SECOND: u64 = 50_000_000;
        let allowed = Duration::from_secs(5 + fuel / SLOWEST_FUEL_PER_SECOND);
        Self { abandoned: abandoned.clone(), allowed, since: None }
    }

    /// The deadline is in CPU time, so that a busy machine stops no call.
    pub fn at_tick(&mut self) -> UpdateDeadline {
        let now = thread_time();
        let has_passed = now - *self.since.get_or_insert(now) > self.allowed;
        if has_passed || self.abandoned.is_set() { UpdateDeadline::Interrupt } else { UpdateDeadline::Continue(1) }
    }
}
