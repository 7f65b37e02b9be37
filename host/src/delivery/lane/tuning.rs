//! The bounds of a lane.

/// They are values and not constants so that the simulator can reach each of them with a few messages.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// How many entries are in memory with their events.
    pub entries: usize,
    /// How many bytes those events have.
    pub bytes: usize,
    /// How many of those entries may belong to one object.
    pub entries_per_object: usize,
    /// How many entries one read asks for.
    pub page: usize,
    /// How many failed objects are remembered. Others are forgotten, and found again in the storage.
    pub waiting_objects: usize,
    /// After this many rejections in a row, the fault is more likely in the target than in each message.
    pub rejections_in_a_row: u32,
    /// Whether the lane reads the end of its backlog out of turn. Only the simulator turns it off.
    pub overtakes: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            entries: 4096,
            bytes: 2 << 20,
            entries_per_object: 16,
            page: 256,
            waiting_objects: 16_384,
            rejections_in_a_row: 20,
            overtakes: true,
        }
    }
}
