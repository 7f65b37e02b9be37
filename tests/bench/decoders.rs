//! What decoding costs for each kind of source.

use crate::report::Report;

pub fn run(_: &mut Report) {}
