//! Stored rows that are damaged.
