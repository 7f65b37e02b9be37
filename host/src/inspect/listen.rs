//! A listener: a tenant's events as they come, in MinIO's framing.
//!
//! It is a cursor into the journal, and reads only when its client has taken what came before. So a slow one holds
//! up nobody and costs one page of memory; if it falls behind the journal, it is told of the gap.

use std::{sync::Arc, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use tokio::{sync::watch, time::Instant};

use super::{InspectError, Inspector};
use crate::{
    api::{Invalid, ListenError, ListenLine, Name, OnError, RuleSpec},
    catalog::{Catalog, ListenerPermit, Tenant},
    event::{Event, names},
    id::EventId,
    pipeline::{Chain, Filtered, OperatorFilters},
    rule::{Matcher, Subject},
    sandbox::{Filter, Runner},
    storage::JournalTail,
};

/// Without `ping`, MinIO sends a space this often.
const SPACE_INTERVAL: Duration = Duration::from_millis(500);
/// A listener that is up to date waits this long between two reads, so that a busy tenant's are made in batches.
const REST: Duration = Duration::from_millis(20);
const PAGE_EVENTS: usize = 256;
/// A filter's output can be far larger than its event.
const FILTERED_PAGE_EVENTS: usize = 16;

/// What a listener asks for.
pub struct Subscription {
    /// Its bucket is `*` for all.
    pub conditions: RuleSpec,
    pub filters: Vec<(Arc<str>, Filter)>,
    pub ping: Option<Duration>,
    /// `Some` puts a cursor on every line, and `Some(Some(_))` also starts after that one.
    pub cursor: Option<Option<EventId>>,
    /// The key that it came with. It ends when that does.
    pub key: Option<Name>,
}

pub struct Listener {
    inspector: Inspector,
    catalog: Arc<Catalog>,
    snapshots: watch::Receiver<Arc<Tenant>>,
    arrivals: watch::Receiver<()>,
    conditions: RuleSpec,
    matcher: Matcher,
    chain: Option<Arc<Chain>>,
    ping: Option<Duration>,
    key: Option<Name>,
    shows_cursor: bool,
    cursor: EventId,
    /// What lies beyond this came while it listened.
    joined_at: EventId,
    was_claimed: bool,
    next_read: Instant,
    next_pulse: Instant,
    ended: bool,
    _permit: ListenerPermit,
}

impl Listener {
    /// It misses no event that is accepted after this returns.
    pub async fn join(
        inspector: Inspector,
        catalog: Arc<Catalog>,
        tenant: &Tenant,
        permit: ListenerPermit,
        subscription: Subscription,
    ) -> Result<Self, InspectError> {
        let Subscription { conditions, filters, ping, cursor, key } = subscription;
        let snapshots = catalog.watch(tenant.id).ok_or_else(|| Invalid::whole("the tenant was deleted"))?;
        let mut arrivals = tenant.quotas.arrivals.subscribe();
        arrivals.mark_changed();
        let joined_at = inspector.history.tail_journal(tenant.id, None, 0).await?.cursor;
        let chain = (!filters.is_empty()).then(|| {
            // The operator's filters are applied before, as they are at the time.
            Arc::new(Chain { operator_filters: OperatorFilters::default(), filters, on_error: OnError::DeadLetter })
        });
        Ok(Self {
            matcher: Matcher::new(&conditions)?,
            was_claimed: catalog.is_claimed(tenant, &conditions.bucket),
            shows_cursor: cursor.is_some(),
            cursor: cursor.flatten().unwrap_or(joined_at),
            next_read: Instant::now(),
            // One that takes cursors gets its first at once.
            next_pulse: Instant::now() + if cursor.is_some() { Duration::ZERO } else { ping.unwrap_or(SPACE_INTERVAL) },
            ended: false,
            _permit: permit,
            inspector,
            catalog,
            snapshots,
            arrivals,
            conditions,
            chain,
            ping,
            key,
            joined_at,
        })
    }

    /// The next bytes for the client, or `None` at the end.
    pub async fn next(&mut self) -> Option<Bytes> {
        while let Some(tenant) = self.entitled() {
            let arrival = async {
                tokio::time::sleep_until(self.next_read).await;
                self.arrivals.changed().await
            };
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(self.next_pulse) => return Some(self.pulse()),
                changed = self.snapshots.changed() => changed.ok()?,
                _ = arrival => match self.read(&tenant).await {
                    Ok(lines) if lines.is_empty() => {}
                    Ok(lines) => return Some(lines.into()),
                    // Its client connects again, and with a cursor misses nothing.
                    Err(error) => {
                        tracing::warn!(tenant = %tenant.name, %error, "a listener ends");
                        return None;
                    }
                },
            }
        }
        None
    }

    /// The tenant, as long as the listener may go on.
    fn entitled(&mut self) -> Option<Arc<Tenant>> {
        let tenant = Arc::clone(&self.snapshots.borrow_and_update());
        let key_holds = self
            .key
            .as_ref()
            .is_none_or(|id| !tenant.spec.suspended && tenant.keys.get(id).is_some_and(|key| !key.has_expired()));
        let claim_holds = !self.was_claimed || self.catalog.is_claimed(&tenant, &self.conditions.bucket);
        (!self.ended && key_holds && claim_holds).then_some(tenant)
    }

    fn pulse(&mut self) -> Bytes {
        self.next_pulse = Instant::now() + self.ping.unwrap_or(SPACE_INTERVAL);
        if self.ping.is_none() && !self.shows_cursor {
            return Bytes::from_static(b" ");
        }
        self.render(ListenLine::default(), self.cursor).into()
    }

    fn render(&self, mut line: ListenLine, cursor: EventId) -> Vec<u8> {
        line.cursor = self.shows_cursor.then(|| cursor.to_string());
        let mut bytes = serde_json::to_vec(&line).unwrap_or_default();
        // A record may have line breaks as white space, and the framing allows none.
        bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        bytes.push(b'\n');
        bytes
    }

    async fn read(&mut self, tenant: &Tenant) -> Result<Vec<u8>, InspectError> {
        let limit = if self.chain.is_some() { FILTERED_PAGE_EVENTS } else { PAGE_EVENTS };
        let permit = tenant.quotas.journal_read.lock().await;
        let JournalTail { page, cursor, gap } =
            self.inspector.history.tail_journal(tenant.id, Some(self.cursor), limit).await?;
        drop(permit);
        let mut lines = if gap {
            self.render(ListenLine { gap: true, ..ListenLine::default() }, self.cursor.min(cursor))
        } else {
            Vec::new()
        };

        let mut ids = Vec::new();
        let mut events = Vec::new();
        for record in page.items.iter().filter(|record| record.replay_of.is_none()) {
            let Some(event) = record.event() else { continue };
            self.ended = record.id > self.joined_at
                && (event.name(), event.bucket()) == (names::BUCKET_REMOVED, &self.conditions.bucket);
            if self.matcher.check(&self.conditions, &Subject::new(&event, None), false).is_ok() {
                ids.push(record.id);
                events.push(event);
            }
            if self.ended {
                break;
            }
        }
        // The newest snapshot, since the operator may have set a filter before these events came.
        let tenant = Arc::clone(&self.snapshots.borrow());
        let after_operator =
            ids.into_iter().zip(self.inspector.pipeline.apply_operator_filters(&tenant, events).await?);
        lines.extend(
            self.filter(&tenant, after_operator.filter_map(|(id, event)| Some((id, event.ok()?))).collect()).await?,
        );

        self.cursor = cursor;
        if page.more {
            self.arrivals.mark_changed();
        } else {
            self.next_read = Instant::now() + REST;
        }
        Ok(lines)
    }

    async fn filter(&self, tenant: &Tenant, events: Vec<(EventId, Event)>) -> Result<Vec<u8>, InspectError> {
        let Some(chain) = self.chain.clone().filter(|_| !events.is_empty()) else {
            return Ok(events.iter().flat_map(|(id, event)| self.render(line_with_event(event), *id)).collect());
        };
        let run = move |runner: &Runner, (id, event): (EventId, Event)| {
            chain.run(runner, &event).map(|(_, end)| (id, event, end))
        };
        let mut lines = Vec::new();
        for result in self.inspector.sandbox.map(tenant.id, events, run).await? {
            let (id, event, end) = result?;
            let line = match end {
                Filtered::Dropped(_) => continue,
                Filtered::Failed(why) => {
                    let error = ListenError { key: event.path().to_owned(), reason: why.reason };
                    ListenLine { error: Some(error), ..ListenLine::default() }
                }
                Filtered::Passed(passed) => match &passed.emitted {
                    Some(bytes) => line_with_output(bytes),
                    None => line_with_event(passed.current(&event)),
                },
            };
            lines.extend(self.render(line, id));
        }
        Ok(lines)
    }
}

fn line_with_event(event: &Event) -> ListenLine {
    let record = serde_json::from_slice(&event.record_with_plain_key()).ok();
    ListenLine { records: record.map(|record| vec![record]), ..ListenLine::default() }
}

fn line_with_output(bytes: &[u8]) -> ListenLine {
    match str::from_utf8(bytes) {
        Ok(text) => ListenLine { output: Some(text.to_owned()), ..ListenLine::default() },
        Err(_) => ListenLine { output_base64: Some(STANDARD.encode(bytes)), ..ListenLine::default() },
    }
}
