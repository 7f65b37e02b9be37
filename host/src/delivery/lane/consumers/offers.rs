//! The messages that go past the backlog: tests, and the notices of alerts. They are only in memory.
//!
//! An alert stores its notice itself, and offers it again until it hears that a consumer has deleted it.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::receipts::Terms;
use crate::{
    delivery::queue::{Change, Content, ReceiptHandle, Received, Refusal},
    id::Position,
};

/// This is longer than an alert waits between two tries.
const LIFETIME: Duration = Duration::from_secs(600);
/// Beyond this many, the oldest goes.
const MAX_OFFERS: usize = 32;
/// The position in an offer's receipt handle. No entry of a backlog has it.
const POSITION: Position = 0;

struct Offer {
    content: Content,
    sent_at: Timestamp,
    expires: Instant,
    hidden_until: Instant,
    receipts: u32,
    first_received_at: Option<Timestamp>,
    token: Option<u64>,
    is_deleted: bool,
}

impl Offer {
    fn is_visible(&self, now: Instant) -> bool {
        !self.is_deleted && self.hidden_until <= now
    }
}

#[derive(Default)]
pub struct Offers(VecDeque<Offer>);

impl Offers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn alarms(&self) -> impl Iterator<Item = Instant> {
        self.0.iter().flat_map(|offer| [offer.hidden_until, offer.expires])
    }

    pub fn visible(&self, now: Instant) -> usize {
        self.0.iter().filter(|offer| offer.is_visible(now)).count()
    }

    pub fn expire(&mut self, now: Instant) {
        self.0.retain(|offer| offer.expires > now);
    }

    /// Says whether a message with this id was offered before, and has been deleted.
    pub fn add(&mut self, content: Content, wall_clock: Timestamp, now: Instant) -> bool {
        if let Some(known) = self.0.iter_mut().find(|offer| offer.content.id == content.id) {
            known.expires = now + LIFETIME;
            return known.is_deleted;
        }
        if self.0.len() == MAX_OFFERS {
            self.0.pop_front();
        }
        self.0.push_back(Offer {
            content,
            sent_at: wall_clock,
            expires: now + LIFETIME,
            hidden_until: now,
            receipts: 0,
            first_received_at: None,
            token: None,
            is_deleted: false,
        });
        false
    }

    pub fn give_out(&mut self, count: usize, Terms { token, hide, wall_clock, now }: Terms) -> Vec<Received> {
        let receive = |(index, offer): (usize, &mut Offer)| {
            // All offers have one position, so their tokens must differ.
            let token = *offer.token.insert(token.wrapping_add(index as u64));
            offer.hidden_until = now + hide;
            offer.receipts = offer.receipts.saturating_add(1);
            Received {
                content: offer.content.clone(),
                handle: ReceiptHandle { position: POSITION, token },
                receipts: offer.receipts,
                sent_at: offer.sent_at.as_millisecond(),
                first_received_at: offer.first_received_at.get_or_insert(wall_clock).as_millisecond(),
            }
        };
        self.0.iter_mut().filter(|offer| offer.is_visible(now)).take(count).enumerate().map(receive).collect()
    }

    /// `None` if the handle is not that of an offer's latest receipt.
    pub fn change(&mut self, handle: ReceiptHandle, change: Change, now: Instant) -> Option<Result<(), Refusal>> {
        let offer = self.0.iter_mut().find(|offer| handle.position == POSITION && offer.token == Some(handle.token))?;
        match change {
            Change::Delete => offer.is_deleted = true,
            Change::Hide(_) if offer.is_deleted || offer.hidden_until <= now => return Some(Err(Refusal::NotInFlight)),
            Change::Hide(time) => offer.hidden_until = now + time,
        }
        Some(Ok(()))
    }
}
