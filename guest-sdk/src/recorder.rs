//! Stands in for the host in native builds: keeps a thread's attributes and logs for its test.

use std::{cell::RefCell, collections::BTreeMap};

use crate::log::Level;

#[derive(Default)]
pub(crate) struct Recording {
    pub attributes: BTreeMap<String, String>,
    pub logs: Vec<(Level, String)>,
}

thread_local! {
    static RECORDING: RefCell<Recording> = RefCell::default();
}

pub(crate) fn take() -> Recording {
    RECORDING.take()
}

pub(crate) fn set(name: &str, value: &str) {
    RECORDING.with_borrow_mut(|it| it.attributes.insert(name.into(), value.into()));
}

pub(crate) fn log(level: Level, line: &str) {
    RECORDING.with_borrow_mut(|it| it.logs.push((level, line.into())));
}
