//! The records of a body, in order.
//!
//! A native document grows up to twentyfold when it is decoded. So most documents of a long body are decoded only when
//! their turn comes, and the body is never in memory in its decoded form as a whole.

use std::collections::VecDeque;

use bytes::Bytes;

use super::{Decoded, Defaults, native};
use crate::api::KeyEncoding;

#[derive(Default)]
pub struct Records {
    decoded: VecDeque<Decoded>,
    /// The native documents that follow the decoded records. Each is one record.
    later: VecDeque<Bytes>,
    encoding: Option<KeyEncoding>,
}

impl Records {
    pub(super) fn new(decoded: Vec<Decoded>, later: Vec<Bytes>, encoding: Option<KeyEncoding>) -> Self {
        Self { decoded: decoded.into(), later: later.into(), encoding }
    }

    pub fn remaining(&self) -> usize {
        self.decoded.len() + self.later.len()
    }

    pub fn peek(&mut self, defaults: &Defaults<'_>) -> Option<&Decoded> {
        if self.decoded.is_empty() {
            let document = self.later.pop_front()?;
            let record = native::decode(&document, self.encoding, defaults);
            self.decoded.push_back(record.unwrap_or_else(|reason| Decoded::invalid(&document, reason)));
        }
        self.decoded.front()
    }

    pub fn pop(&mut self, defaults: &Defaults<'_>) -> Option<Decoded> {
        self.peek(defaults)?;
        self.decoded.pop_front()
    }

    pub fn into_vec(mut self, defaults: &Defaults<'_>) -> Vec<Decoded> {
        std::iter::from_fn(|| self.pop(defaults)).collect()
    }
}

impl From<Vec<Decoded>> for Records {
    fn from(decoded: Vec<Decoded>) -> Self {
        Self::new(decoded, Vec::new(), None)
    }
}
