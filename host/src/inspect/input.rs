//! The events of a dry run, decoded as ingest would decode them.

use jiff::Timestamp;
use serde_json::value::RawValue;

use crate::{
    catalog::Tenant,
    model::{Invalid, Name},
    source::{Decoded, Defaults, SourceKind, SourceSpec},
};

const MAX_EVENTS: usize = 1000;
/// The time of an event that has none, so that a dry run gives the same bytes every time. It is 2026-01-01.
pub const FIXED_TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// The JSON is kept as it was written, since a MinIO event keeps its bytes.
pub struct Input {
    pub event: Option<Box<RawValue>>,
    pub events: Option<Box<RawValue>>,
    pub body: Option<Box<RawValue>>,
    pub source_kind: Option<SourceKind>,
    /// The saved source that the events are said to come from.
    pub source: Option<Name>,
}

impl Input {
    pub fn decode(&self, tenant: &Tenant, region: &str) -> Result<Vec<Decoded>, Invalid> {
        let source = self.source.as_ref().map(|name| {
            tenant
                .sources
                .get(name)
                .ok_or_else(|| Invalid::unknown("source", name, tenant.sources.keys()).under("source"))
        });
        let source = source.transpose()?.map(|source| source.spec.clone());
        let native = SourceSpec::of_kind(SourceKind::Native);
        let (field, json, spec) = match (&self.event, &self.events, &self.body) {
            (Some(event), None, None) => ("event", event, native),
            (None, Some(events), None) => ("events", events, native),
            (None, None, Some(body)) => {
                let spec = self.source_kind.map(SourceSpec::of_kind).or(source);
                (
                    "body",
                    body,
                    spec.ok_or_else(|| {
                        Invalid::new("source_kind", "is required with `body`, unless `source` is given")
                    })?,
                )
            }
            _ => return Err(Invalid::whole("give exactly one of `event`, `events` and `body`")),
        };
        let text = serde_json::from_str::<String>(json.get()).unwrap_or_else(|_| json.get().to_owned());
        let decoded = spec
            .decode(&text.into(), &Defaults { region, stamp: &|| FIXED_TIME })
            .map_err(|error| error.under(field))?;
        match &decoded[..] {
            [Decoded::Invalid { reason, .. }] if field == "event" => Err(reason.clone().under(field)),
            many if many.len() > MAX_EVENTS => {
                Err(Invalid::new(field, format!("a dry run takes at most {MAX_EVENTS} events")))
            }
            _ => Ok(decoded),
        }
    }
}
