//! Gives a record MinIO's spelling of name, time, key, size and metadata, and takes credentials out of it. All its
//! other bytes stay.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::{
    draft::{Metadata, push_metadata},
    edits::Edits,
    record::{Dialect, Vendor, is_spelt_time},
    values::{self, Text},
};
use crate::{
    api::{Invalid, KeyEncoding},
    event::{
        Event, Facts, Object, Record, credentials,
        json::{self, text},
        key, names, sequencer,
    },
    input::time,
};

pub fn normalize(json: &str, record: &Record<'_>, Dialect { vendor, encoding }: Dialect) -> Result<Event, Invalid> {
    let mut edits = Edits::of(json);
    let object = &record.s3.object;
    let optional = |field, raw| Option::map(raw, |raw| text(field, raw)).transpose();

    let given_name = optional("eventName", record.event_name)?.unwrap_or_default();
    let name = names::from_store(&given_name);
    if let Some(raw) = record.event_name.filter(|_| name != given_name) {
        edits.set_text(raw, &name);
    }
    let bucket = optional("s3.bucket.name", record.s3.bucket.name)?.unwrap_or_default();
    // serde would also read the object from an array.
    let raw_key = object.key.filter(|raw| json[..edits.span(raw).start].trim_ascii_end().ends_with(':'));
    let given_key = optional("s3.object.key", raw_key)?;
    let plain =
        given_key.as_deref().map(|key| if encoding == KeyEncoding::Form { key::decode(key) } else { key.into() });
    if let (Some(raw), Some(plain)) = (raw_key, &plain)
        && (vendor, encoding) != (Vendor::Minio, KeyEncoding::Form)
    {
        edits.splice(edits.span(raw), |new| key::push_encoded_json(new, plain));
    }

    let size = size(&mut edits, object.size, vendor != Vendor::Minio)?;
    let time = time(&mut edits, record.event_time)?;
    let source = source(&mut edits, record.event_source, vendor);
    if let Some(raw) = record.request_parameters.filter(|raw| credentials::may_be_in(raw.get())) {
        strip_parameters(&mut edits, raw);
    }

    // Where `userMetadata` lies in the old record or is inserted, how far from there it starts, and its length.
    let mut place = object.user_metadata.map(|raw| (edits.span(raw).start, 0, raw.get().len()));
    let metadata = if vendor == Vendor::Ceph { ceph_metadata(&mut edits, object) } else { Metadata::new() };
    if let (None, Some(raw), false) = (place, raw_key, metadata.is_empty()) {
        const MEMBER: &str = r#","userMetadata":"#;
        let at = edits.span(raw).end;
        let before = edits.added();
        edits.splice(at..at, |new| {
            new.push_str(MEMBER);
            push_metadata(new, &metadata);
        });
        place = Some((at, MEMBER.len(), edits.added() - before - MEMBER.len()));
    }

    let facts = Facts {
        name: name.into_owned(),
        bucket: &bucket,
        key: plain.as_deref(),
        time,
        size,
        source,
        sequencer: object.sequencer.map(|raw| raw.get().trim_matches('"')),
        content_type: optional("s3.object.contentType", object.content_type)?.map(Cow::into_owned),
    };
    Event::assemble(facts, json.len() + edits.added(), |out| {
        let start = edits.apply(out, place.map_or(0, |(at, ..)| at));
        place
            .map(|(_, skipped, length)| start + skipped..start + skipped + length)
            .filter(|at| &out[at.clone()] != "null")
    })
}

/// MinIO has no size where it is 0.
fn size(edits: &mut Edits<'_>, raw: Option<&RawValue>, prune: bool) -> Result<Option<u64>, Invalid> {
    let Some(raw) = raw else { return Ok(None) };
    let plain: Option<u64> = raw.get().parse().ok();
    let lenient =
        || serde_json::from_str(raw.get()).map_err(|error| error.to_string()).and_then(|size| values::size(&size));
    let size =
        if plain.is_some() { plain } else { lenient().map_err(|cause| Invalid::new("s3.object.size", cause))? };
    let size = size.filter(|&size| !prune || size > 0);
    match size {
        None => edits.remove(raw),
        Some(size) if plain.is_none() => edits.splice(edits.span(raw), |new| json::push_number(new, size)),
        Some(_) => {}
    }
    Ok(size)
}

fn time(edits: &mut Edits<'_>, raw: Option<&RawValue>) -> Result<String, Invalid> {
    let Some(raw) = raw else { return Ok(String::new()) };
    let given = text("eventTime", raw).unwrap_or(raw.get().into());
    if is_spelt_time(&given) {
        return Ok(given.into_owned());
    }
    let time = time::parse_utc(&given).map_err(|cause| Invalid::new("eventTime", cause))?;
    // Finer digits stay, since they may be all that orders two events.
    let time = if time.subsec_nanosecond() % 1_000_000 == 0 { format!("{time:.3}") } else { time.to_string() };
    edits.set_text(raw, &time);
    Ok(time)
}

/// `eventSource` says how the sequencer is read, so it must agree with the source's kind. Older Ceph says `aws:s3`.
fn source<'a>(edits: &mut Edits<'_>, raw: Option<&'a RawValue>, vendor: Vendor) -> &'a str {
    let given = raw.map_or("", |raw| raw.get().trim_matches('"'));
    let wanted = match vendor {
        Vendor::Minio => return given,
        Vendor::Ceph => sequencer::CEPH,
        Vendor::Aws => sequencer::AWS,
    };
    match raw {
        Some(_) if given == wanted => {}
        Some(raw) => edits.set_text(raw, wanted),
        None => edits.splice(1..1, |new| new.extend([r#""eventSource":""#, wanted, r#"","#])),
    }
    wanted
}

fn strip_parameters(edits: &mut Edits<'_>, raw: &RawValue) {
    let given = serde_json::from_str::<Map<String, Value>>(raw.get()).ok();
    let mut kept = given.clone().unwrap_or_default();
    kept.retain(|name, _| !credentials::is_name(name));
    if given.is_none_or(|given| given.len() > kept.len()) {
        edits.splice(edits.span(raw), |new| new.push_str(&json::to_string(&kept)));
    }
}

/// The user's own among Ceph's headers. The list stays in the record, without credentials.
fn ceph_metadata<'a>(edits: &mut Edits<'_>, object: &Object<'a>) -> Metadata<'a> {
    #[derive(Deserialize)]
    struct Header<'a> {
        #[serde(borrow)]
        key: Text<'a>,
        val: Text<'a>,
    }
    let Some(raw) = object.metadata else { return Metadata::new() };
    let mut headers: Vec<Header<'_>> = serde_json::from_str(raw.get()).unwrap_or_default();
    let is_own = |header: &Header<'_>| names::own_metadata(&header.key).is_some();
    let count = headers.len();
    headers.retain(|header| is_own(header) || !credentials::is_name(&header.key));
    if headers.len() < count {
        let kept = headers.iter().map(|header| serde_json::json!({"key": &*header.key, "val": &*header.val}));
        edits.splice(edits.span(raw), |new| new.push_str(&json::to_string(&Value::from_iter(kept))));
    }
    headers.retain(is_own);
    headers.into_iter().map(|header| (names::spell_metadata(&header.key), header.val.0)).collect()
}
