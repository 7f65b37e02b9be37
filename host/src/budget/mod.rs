//! What the server has to give, and each tenant's share of it. Work gets its share before it spends it.
//!
//! This module has CPU, memory and descriptors. The disk is bounded by each tenant's limits, and the database's writer
//! is shared in `storage`.

mod cpu;
mod descriptors;
mod memory;
mod pacer;
mod pool;
mod rate;
mod windows;

use std::io;

pub use self::{
    cpu::{Abandoned, Panicked, Scheduler, thread_time},
    descriptors::Descriptors,
    memory::{Memory, MemoryBudget},
    pacer::Pacer,
    pool::{Permit, Pool},
    rate::Rate,
    windows::{Appetite, WindowShare, Windows},
};

pub struct Budgets {
    /// Runs tenants' code.
    pub filters: Scheduler,
    /// Runs our own code where a tenant chooses its cost, such as matching and parsing. It has threads of its own, so
    /// that ingest never waits for a filter.
    pub host_work: Scheduler,
    pub memory: Memory,
    pub descriptors: Descriptors,
    /// Outgoing connections.
    pub connections: Pool,
}

impl Budgets {
    pub fn start(memory: MemoryBudget, descriptors: Descriptors) -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let all_but_one = (cores - 1).max(1);
        // Each running filter has a memory of its own, so a small budget allows few of them on a large machine.
        let long_filters = memory.running_filters();
        let filters = cpu::Slots {
            quick: cores + 1,
            slow: cores.min(long_filters).max(2),
            per_tenant: all_but_one.min(long_filters),
        };
        let host_work = cpu::Slots { quick: cores + 1, slow: cores.div_ceil(2), per_tenant: all_but_one };
        Ok(Self {
            filters: Scheduler::start("filter", filters)?,
            host_work: Scheduler::start("host-work", host_work)?,
            memory: Memory::new(memory),
            connections: Pool::new(descriptors.outgoing()),
            descriptors,
        })
    }

    /// For a command that has the machine to itself.
    pub fn of_machine() -> io::Result<Self> {
        Self::start(MemoryBudget::of_machine(), Descriptors::of_process())
    }

    /// Completes, with the reason, if one of the schedulers' threads ends.
    pub async fn failure(&self) -> String {
        tokio::select! {
            () = self.filters.failed() => "a thread that runs filters has ended".to_owned(),
            () = self.host_work.failed() => "a thread that matches and parses has ended".to_owned(),
        }
    }
}
