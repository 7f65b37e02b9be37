//! How `memory_budget` is divided.
//!
//! Each use has a part of its own. Work takes from each part once, and always in the same order, so two pieces of work
//! never wait for each other. Ingest shares no part with anything that waits for a filter or a target.

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

use super::{Pool, windows::Windows};

/// The setting, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemoryBudget(pub usize);

pub struct Memory {
    pub budget: MemoryBudget,
    /// The bodies of POSTs from stores.
    pub post_bodies: Pool,
    /// Their records, once they are decoded.
    pub records: Pool,
    /// The API's answers, from when they are gathered until their clients have read them.
    pub answers: Pool,
    /// The bodies of other requests.
    pub request_bodies: Pool,
    /// What the bodies of other requests become when they are parsed.
    pub parsed: Pool,
    /// The parts of backlogs that lanes have read, and the messages that they have made of them.
    pub windows: Windows,
    /// The large revisions that lanes have read because rules no longer have them.
    pub revisions: Pool,
}

impl MemoryBudget {
    pub const SMALLEST: Self = Self(64 << 20);

    /// A quarter of the machine's memory, or of the process's cgroup if that has less.
    pub fn of_machine() -> Self {
        /// For a system that does not tell.
        const GUESS: MemoryBudget = MemoryBudget(512 << 20);
        let Ok(mut system) = System::new() else { return GUESS };
        system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
        let of_cgroup = sysinfo::get_current_pid().ok().and_then(|pid| {
            system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
            Some(system.process(pid)?.cgroup_limits()?.total_memory)
        });
        let total = system.total_memory().min(of_cgroup.unwrap_or(u64::MAX));
        Self((total as usize / 4).max(Self::SMALLEST.0))
    }

    fn sixteenths(self, count: usize) -> usize {
        self.0 / 16 * count
    }

    /// For the filters' snapshots, and the instances that wait for their next event.
    pub fn instances(self) -> usize {
        self.sixteenths(4)
    }

    /// For compiled code. It is mapped from files, so only what has run is resident.
    pub fn code(self) -> usize {
        self.sixteenths(2)
    }

    /// For one tenant's rules and other settings.
    pub fn settings_of_tenant(self) -> usize {
        self.0 / 32
    }

    /// The most that one tenant's request may take when it is parsed.
    pub fn largest_request(self) -> usize {
        self.sixteenths(2)
    }

    /// How many long filter calls run at once. At the default `memory_bytes`, each can take 64 MiB with its snapshot.
    pub(super) fn running_filters(self) -> usize {
        (self.sixteenths(4) >> 26).max(1)
    }
}

impl Memory {
    pub(super) fn new(budget: MemoryBudget) -> Self {
        let pool = |sixteenths: usize| Pool::new(budget.sixteenths(sixteenths));
        Self {
            budget,
            post_bodies: pool(1),
            records: pool(2),
            answers: pool(1),
            request_bodies: pool(3),
            parsed: pool(2),
            windows: Windows::new(budget.sixteenths(2)),
            revisions: pool(1),
        }
    }
}
