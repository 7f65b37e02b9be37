//! The three lines in which messages wait, so that none of them can hold up the others.

use std::ops::{Index, IndexMut};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// First attempts out of turn: new arrivals, and the end of a backlog whose start keeps failing.
    Express,
    /// First attempts in accepted order.
    Fresh,
    /// Messages that have failed before.
    Again,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Express, Self::Fresh, Self::Again];
}

#[derive(Default)]
pub struct PerClass<T>([T; 3]);

impl<T> PerClass<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T> Index<Class> for PerClass<T> {
    type Output = T;

    fn index(&self, class: Class) -> &T {
        &self.0[class as usize]
    }
}

impl<T> IndexMut<Class> for PerClass<T> {
    fn index_mut(&mut self, class: Class) -> &mut T {
        &mut self.0[class as usize]
    }
}
