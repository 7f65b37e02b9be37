//! One page of a long read.

pub const PAGE_BYTES: usize = 1 << 20;

/// A page ends early when it has [`PAGE_BYTES`].
#[derive(Debug)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Whether it was cut by a limit.
    pub more: bool,
}
