//! A listener: a tenant's events as they come, in MinIO's framing.
//!
//! It is a cursor into the journal, and reads only when its client has taken what came before. So a slow one holds
//! up nobody and costs one page of memory; if it falls behind the journal, it is told of the gap.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::{sync::watch, time::Instant};

use super::{
    InspectError, Inspector,
    lines::{PageOfLines, filtered_line, line_with_event, render},
};
use crate::{
    api::{Invalid, ListenLine, Name, OnError, RuleSpec},
    catalog::{Catalog, OpenCall, Tenant},
    event::{Event, names},
    id::{EventId, TenantId},
    pipeline::{Chain, OperatorFilters},
    rule::{Matcher, Subject},
    sandbox::{Filter, Runner},
    storage::{JournalTail, Journalled},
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
    /// The key that it came with, and whose that is. It ends when the key does.
    pub key: Option<(TenantId, Name)>,
}

struct Conditions {
    spec: RuleSpec,
    matcher: Matcher,
}

impl Conditions {
    fn are_met_by(&self, event: &Event) -> bool {
        self.matcher.check(&self.spec, &Subject::new(event, None), false).is_ok()
    }
}

pub struct Listener {
    inspector: Inspector,
    catalog: Arc<Catalog>,
    snapshots: watch::Receiver<Arc<Tenant>>,
    arrivals: watch::Receiver<()>,
    conditions: Arc<Conditions>,
    chain: Option<Arc<Chain>>,
    ping: Option<Duration>,
    key: Option<(TenantId, Name)>,
    shows_cursor: bool,
    cursor: EventId,
    /// Events after this one arrived while the listener was connected.
    joined_at: EventId,
    was_claimed: bool,
    next_read: Instant,
    next_keep_alive: Instant,
    ended: bool,
    _permit: OpenCall,
}

impl Listener {
    /// It misses no event that is accepted after this returns.
    pub async fn join(
        inspector: Inspector,
        catalog: Arc<Catalog>,
        tenant: &Tenant,
        permit: OpenCall,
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
            was_claimed: catalog.is_claimed(tenant, &conditions.bucket),
            conditions: Arc::new(Conditions { matcher: Matcher::new(&conditions)?, spec: conditions }),
            shows_cursor: cursor.is_some(),
            cursor: cursor.flatten().unwrap_or(joined_at),
            next_read: Instant::now(),
            // A listener that asks for cursors gets its first one at once.
            next_keep_alive: Instant::now()
                + if cursor.is_some() { Duration::ZERO } else { ping.unwrap_or(SPACE_INTERVAL) },
            ended: false,
            _permit: permit,
            inspector,
            catalog,
            snapshots,
            arrivals,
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
                () = tokio::time::sleep_until(self.next_keep_alive) => return Some(self.keep_alive()),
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
        let key_holds = self.key.as_ref().is_none_or(|(owner, id)| {
            let owner = self.catalog.by_id(*owner).filter(|owner| !owner.spec.suspended);
            owner.is_some_and(|owner| owner.keys.get(id).is_some_and(|key| !key.has_expired()))
        });
        let claim_holds = !self.was_claimed || self.catalog.is_claimed(&tenant, &self.conditions.spec.bucket);
        (!self.ended && key_holds && claim_holds).then_some(tenant)
    }

    fn keep_alive(&mut self) -> Bytes {
        self.next_keep_alive = Instant::now() + self.ping.unwrap_or(SPACE_INTERVAL);
        if self.ping.is_none() && !self.shows_cursor {
            return Bytes::from_static(b" ");
        }
        render(ListenLine::default(), self.shows_cursor.then_some(self.cursor)).into()
    }

    async fn read(&mut self, tenant: &Tenant) -> Result<Vec<u8>, InspectError> {
        let limit = if self.chain.is_some() { FILTERED_PAGE_EVENTS } else { PAGE_EVENTS };
        let permit = tenant.quotas.journal_read.lock().await;
        let JournalTail { page, cursor, gap } =
            self.inspector.history.tail_journal(tenant.id, Some(self.cursor), limit).await?;
        drop(permit);
        let gap = gap.then(|| {
            render(
                ListenLine { gap: true, ..ListenLine::default() },
                self.shows_cursor.then_some(self.cursor.min(cursor)),
            )
        });
        let mut lines = gap.unwrap_or_default();

        let tenant = self.inspector.newest(tenant).await?;
        let (events, is_last) = self.pick(&tenant, page.items).await?;
        let last_wanted = events.last().map(|(id, _)| *id);
        let rendered = self.render_all(&tenant, events).await?;
        let cut_at = rendered.last().map(|(id, _)| *id).filter(|id| Some(*id) != last_wanted);
        rendered.iter().for_each(|(_, line)| lines.extend(line));

        self.cursor = cut_at.unwrap_or(cursor);
        self.ended = is_last && cut_at.is_none();
        if page.more || cut_at.is_some() {
            self.arrivals.mark_changed();
        } else {
            self.next_read = Instant::now() + REST;
        }
        Ok(lines)
    }

    /// The events that it asks for, as the tenant may see them, and whether its bucket was removed after them.
    async fn pick(
        &self,
        tenant: &Tenant,
        records: Vec<Journalled>,
    ) -> Result<(Vec<(EventId, Event)>, bool), InspectError> {
        let joined_at = self.joined_at;
        // Events from before it joined are tested as the operator's filters leave them. Otherwise one listener after
        // another could spell out what those hide.
        let has_operator_filters = !tenant.operator_filters.is_empty();
        let is_tested_later = move |id: EventId| has_operator_filters && id <= joined_at;
        let conditions = Arc::clone(&self.conditions);
        let bytes = records.iter().map(|record| record.body.len()).sum();
        let parse = move || {
            let mut wanted = Vec::new();
            for record in records.iter().filter(|record| record.replay_of.is_none()) {
                let Some(event) = record.event() else { continue };
                let is_last = record.id > joined_at
                    && (event.name(), event.bucket()) == (names::BUCKET_REMOVED, &conditions.spec.bucket);
                if is_tested_later(record.id) || conditions.are_met_by(&event) {
                    wanted.push((record.id, event));
                }
                if is_last {
                    return (wanted, true);
                }
            }
            (wanted, false)
        };
        let (wanted, is_last) = self.inspector.host_work().run_sized(tenant.id, bytes, parse).await;
        let (ids, events): (Vec<_>, Vec<_>) = wanted.into_iter().unzip();
        let filtered = ids.into_iter().zip(self.inspector.pipeline.apply_operator_filters(tenant, events).await?);
        let shown = filtered.filter_map(|(id, event)| Some((id, event.ok()?)));
        Ok((shown.filter(|(id, event)| !is_tested_later(*id) || self.conditions.are_met_by(event)).collect(), is_last))
    }

    /// The line of each event, which is empty if its filter drops it. It stops short when the page is full.
    async fn render_all(
        &self,
        tenant: &Tenant,
        events: Vec<(EventId, Event)>,
    ) -> Result<Vec<(EventId, Vec<u8>)>, InspectError> {
        let mut page = PageOfLines { shows_cursor: self.shows_cursor, bytes: 0 };
        let Some(chain) = self.chain.clone() else {
            let bytes = events.iter().map(|(_, event)| event.envelope().len()).sum();
            let render = move || {
                events
                    .iter()
                    .map_while(|(id, event)| page.has_room().then(|| page.add(*id, Some(line_with_event(event)))))
                    .collect()
            };
            return Ok(self.inspector.host_work().run_sized(tenant.id, bytes, render).await);
        };
        let run = move |runner: &Runner, (id, event): (EventId, Event)| {
            page.has_room().then(|| chain.run(runner, &event).map(|(_, end)| page.add(id, filtered_line(&event, end))))
        };
        Ok(self.inspector.sandbox.map(tenant.id, events, run).await?.into_iter().flatten().collect::<Result<_, _>>()?)
    }
}
