//! Receipt handles as text.

use super::{
    Result,
    error::{Code, SqsError},
};
use crate::{delivery::queue::ReceiptHandle, digest::Digest, storage::LaneKey};

/// Writes and reads the handles of one queue.
#[derive(Clone, Copy)]
pub struct Handles {
    /// Identifies the queue, so that a client that mixes up its queues gets an error. It is no secret: the token is
    /// what keeps a handle from being guessed.
    mark: u64,
}

impl Handles {
    pub fn of(lane: &LaneKey) -> Self {
        Self { mark: Digest::of_parts(&[&lane.tenant.0.to_le_bytes(), lane.target.as_bytes()]).to_u64() }
    }

    pub fn write(self, ReceiptHandle { position, token }: ReceiptHandle) -> String {
        hex::encode([self.mark, position, token].map(u64::to_be_bytes).as_flattened())
    }

    pub fn read(self, text: &str) -> Result<ReceiptHandle> {
        let mut words = [[0; 8]; 3];
        let is_hex = hex::decode_to_slice(text, words.as_flattened_mut()).is_ok();
        let [mark, position, token] = words.map(u64::from_be_bytes);
        if !is_hex || mark != self.mark {
            return Err(SqsError::new(Code::ReceiptHandleIsInvalid, "this is not a receipt handle of this queue"));
        }
        Ok(ReceiptHandle { position, token })
    }
}
