//! The bounds of a lane.

/// The bounds are values and not constants so that the simulator can reach each of them with a few messages.
#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// How many entries are in memory with their events.
    pub entries: usize,
    /// How many bytes those events have.
    pub bytes: usize,
    /// How many of those entries may belong to one object.
    pub entries_per_object: usize,
    /// How many bytes the messages of each class may take, whether they wait or are being sent.
    pub message_bytes: usize,
    /// How many entries one read asks for.
    pub page: usize,
    /// How many failed objects are remembered. Others are forgotten, and found again in the storage.
    pub waiting_objects: usize,
    /// After this many rejections in a row, the fault is more likely in the target than in each message.
    pub rejections_in_a_row: u32,
    /// Whether the lane reads the end of its backlog out of turn. It is off in a queue's lane.
    pub overtakes: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            entries: 4096,
            bytes: 2 << 20,
            entries_per_object: 16,
            message_bytes: usize::MAX,
            page: 256,
            waiting_objects: 16_384,
            rejections_in_a_row: 20,
            overtakes: true,
        }
    }
}

impl Tuning {
    /// What a lane can take in memory with the default bounds, messages included.
    const FULL_BYTES: usize = 16 << 20;
    /// A few ordinary messages always fit, or one that hangs would hold up the rest.
    const LEAST_MESSAGE_BYTES: usize = 8 << 10;

    /// These bounds, made small enough for `allowance`. Of that, the entries and their messages get only `for_window`.
    pub fn within(self, allowance: usize, for_window: usize) -> Self {
        let full = Self::default();
        let part = |most: usize, of: usize| most * of.min(Self::FULL_BYTES) / Self::FULL_BYTES;
        let entries = part(full.entries, for_window).max(8).min(self.entries);
        Self {
            entries,
            bytes: part(full.bytes, for_window).max(1).min(self.bytes),
            page: if entries == self.entries { self.page } else { self.page.min(entries / 2) },
            message_bytes: (for_window / 8).max(Self::LEAST_MESSAGE_BYTES).min(self.message_bytes),
            waiting_objects: part(full.waiting_objects, allowance).max(16).min(self.waiting_objects),
            ..self
        }
    }
}
