//! Stores what has happened to events.

use async_trait::async_trait;
use bytes::Bytes;
use jiff::Timestamp;

use super::{AttemptLog, PackedOutcomes, Page, Result, format::record::first_position};
use crate::{
    api::{Name, SourceActivity},
    digest::ShortId,
    event::Event,
    id::{DeadLetterId, EventId, Position, TenantId},
};

/// What has happened: the journal, the attempts, and what each source has sent.
#[async_trait]
pub trait History: Send + Sync {
    /// Recent events, newest first, starting below the id `before`.
    async fn journal(&self, tenant: TenantId, before: EventId, limit: usize) -> Result<Page<Journalled>>;

    /// For the next minute the tenant's journal loses nothing to age, and may grow to twice its bound.
    async fn keep_journal(&self, tenant: TenantId) -> Result<()>;

    /// Recent events after `cursor`. Without one it gives none, and the cursor of this moment.
    async fn tail_journal(&self, tenant: TenantId, cursor: Option<EventId>, limit: usize) -> Result<JournalTail>;

    /// One for each of the first `routes` routes of an event that [`Self::journal`] has given.
    async fn attempt_logs(&self, tenant: TenantId, event: EventId, routes: usize) -> Result<Vec<AttemptLog>>;

    /// How the deliveries of the journal's events from `first` to `last` have ended. It may also tell of others.
    async fn outcomes(&self, tenant: TenantId, first: EventId, last: EventId) -> Result<Vec<PackedOutcomes>>;

    /// The stored dead letters of an event, and of its replayed copies.
    async fn dead_letters_of(&self, tenant: TenantId, origin: EventId) -> Result<Vec<LetterOfEvent>>;

    /// Records that a source spoke just now, and what it got wrong, if anything. An earlier error stays otherwise.
    async fn record_source_contact(&self, tenant: TenantId, source: Name, error: Option<String>) -> Result<()>;

    async fn source_activity(&self, tenant: TenantId, source: Name) -> Result<SourceActivity>;
}

/// What the journal remembers of a rule that matched an event.
#[derive(Clone, Debug)]
pub struct MatchedRule {
    pub rule: Name,
    pub revision: u32,
    pub target: Name,
    pub id: ShortId,
    pub shed: bool,
}

#[derive(Debug)]
pub struct Journalled {
    pub id: EventId,
    pub source: String,
    pub received_at: Timestamp,
    pub invalid: Option<String>,
    /// For a replay, the event that it is a copy of. For an event of a sync, its own id.
    pub replay_of: Option<EventId>,
    pub routes: Vec<MatchedRule>,
    /// Unless it is 0, this is an invalid record that stands for so many events which cannot be read.
    pub damaged: u64,
    pub body: Bytes,
    /// From [`Event::parsed_fields`], or empty.
    pub parsed_fields: Bytes,
}

impl Journalled {
    /// What it takes up of a page.
    pub(super) fn size(&self) -> usize {
        self.body.len() + 100 * self.routes.len()
    }

    /// Where its delivery under the route `index` waits or has waited.
    pub fn position(&self, index: usize) -> Position {
        first_position(self.id.to_column()).cast_unsigned() + index as Position
    }

    /// `None` for an invalid record.
    pub fn event(&self) -> Option<Event> {
        self.invalid.is_none().then(|| Event::from_stored(&self.body, &self.parsed_fields).ok()).flatten()
    }
}

/// The events of a journal that came after a cursor, oldest first.
#[derive(Debug)]
pub struct JournalTail {
    pub page: Page<Journalled>,
    /// Where the next read starts.
    pub cursor: EventId,
    /// Whether events after the cursor have left the journal or are damaged, or the cursor is not of this storage.
    pub gap: bool,
}

pub struct LetterOfEvent {
    pub id: DeadLetterId,
    pub delivery_id: Vec<u8>,
    /// In milliseconds. It tells the letter of a replayed copy from that of the event itself.
    pub accepted_at: i64,
}
