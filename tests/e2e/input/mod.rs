//! Each store's format, and input as people write it.
