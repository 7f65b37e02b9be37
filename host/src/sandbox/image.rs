//! A copy of a guest's memory, and the way back to it.
//!
//! Only the blocks that differ are written. Most of a memory is zeros that the guest never touches, and reading those
//! costs neither memory nor cache, since the system maps them all to one page.

const BLOCK: usize = 4096;
static ZEROS: [u8; BLOCK] = [0; BLOCK];

/// `None` for a block of zeros.
pub struct Image(Box<[Option<Box<[u8]>>]>);

impl Image {
    /// A memory's size is a whole number of blocks.
    pub fn of(memory: &[u8]) -> Self {
        Self(memory.chunks(BLOCK).map(|block| (block != ZEROS).then(|| block.into())).collect())
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * BLOCK
    }

    /// What the copy itself takes.
    pub fn stored_bytes(&self) -> usize {
        size_of_val(&*self.0) + self.0.iter().flatten().count() * BLOCK
    }

    pub fn restore(&self, memory: &mut [u8]) {
        assert_eq!(memory.len(), self.bytes());
        for (block, saved) in memory.chunks_mut(BLOCK).zip(&self.0) {
            let saved = saved.as_deref().unwrap_or(&ZEROS);
            if block != saved {
                block.copy_from_slice(saved);
            }
        }
    }
}
