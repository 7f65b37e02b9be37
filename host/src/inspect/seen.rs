//! What a tenant may see of stored events. The trace, the search, dead letters and dry runs show them only through
//! this.

use std::borrow::Cow;

use super::Inspector;
use crate::{catalog::Tenant, event::Event, pipeline::Withheld, sandbox::HostFault};

#[expect(clippy::large_enum_variant, reason = "nearly all are events")]
pub enum Seen {
    Event(Event),
    /// A record that is no event, of a tenant on which the operator has no filters.
    Raw,
    /// The operator's filters dropped it.
    Hidden,
    /// The operator's filters failed on the record, or cannot read it.
    Withheld,
}

impl Seen {
    pub fn event(&self) -> Option<&Event> {
        if let Self::Event(event) = self { Some(event) } else { None }
    }

    pub fn is_withheld(&self) -> bool {
        matches!(self, Self::Hidden | Self::Withheld)
    }

    pub fn body<'a>(&'a self, stored: &'a [u8]) -> Option<Cow<'a, str>> {
        (!self.is_withheld()).then(|| String::from_utf8_lossy(self.event().map_or(stored, |event| event.envelope())))
    }
}

/// One for each of `events`, where `None` stands for an invalid record.
pub async fn see(inspector: &Inspector, tenant: &Tenant, events: Vec<Option<Event>>) -> Result<Vec<Seen>, HostFault> {
    let tenant = &inspector.newest(tenant).await?;
    let valid: Vec<bool> = events.iter().map(Option::is_some).collect();
    let mut after_operator =
        inspector.pipeline.apply_operator_filters(tenant, events.into_iter().flatten().collect()).await?.into_iter();
    let seen = |valid: bool| match valid.then(|| after_operator.next()).flatten() {
        Some(Ok(event)) => Seen::Event(event),
        Some(Err(Withheld::Dropped)) => Seen::Hidden,
        None if tenant.operator_filters.is_empty() => Seen::Raw,
        Some(Err(Withheld::Failed(_))) | None => Seen::Withheld,
    };
    Ok(valid.into_iter().map(seen).collect())
}
