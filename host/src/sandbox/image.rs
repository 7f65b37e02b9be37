//! A copy of a guest's memory, and the way back to it.
//!
//! Only the blocks that differ are written. Most of a memory is zeros that the guest never touches, and reading those
//! costs neither memory nor cache, since the system maps them all to one page.

use std::sync::Arc;

const BLOCK: usize = 4096;
static ZEROS: [u8; BLOCK] = [0; BLOCK];

pub struct Image {
    /// `None` for a block of zeros.
    blocks: Box<[Option<Arc<[u8]>>]>,
    own_blocks: usize,
}

impl Image {
    /// A memory's size is a whole number of blocks. Those that are as in `base` are shared with it.
    pub fn of(memory: &[u8], base: Option<&Self>) -> Self {
        let mut own_blocks = 0;
        let copy = |(index, block): (usize, &[u8])| {
            let shared = base.and_then(|base| base.blocks.get(index)?.as_ref()).filter(|shared| ***shared == *block);
            shared.cloned().or_else(|| (block != ZEROS).then(|| block.into()).inspect(|_| own_blocks += 1))
        };
        let blocks = memory.chunks(BLOCK).enumerate().map(copy).collect();
        Self { blocks, own_blocks }
    }

    pub fn bytes(&self) -> usize {
        self.blocks.len() * BLOCK
    }

    /// What the copy itself takes.
    pub fn stored_bytes(&self) -> usize {
        size_of_val(&*self.blocks) + self.own_blocks * BLOCK
    }

    /// Leaves nothing of what `memory` held.
    pub fn restore(&self, memory: &mut [u8]) {
        assert_eq!(memory.len(), self.bytes());
        for (block, saved) in memory.chunks_mut(BLOCK).zip(&self.blocks) {
            let saved = saved.as_deref().unwrap_or(&ZEROS);
            if block != saved {
                block.copy_from_slice(saved);
            }
        }
    }
}
