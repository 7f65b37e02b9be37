//! How long a dry run takes.

use crate::report::Report;

pub fn run(_: &mut Report) {}
