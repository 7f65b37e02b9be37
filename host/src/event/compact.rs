//! Reads the two most common bodies in one pass: an envelope spelt as MinIO does, and `{"Records":[...]}` without
//! white space. Whatever is unusual or invalid is left to [`super::Envelope`], which takes two.

use bytes::Bytes;

use super::{Event, json, record::Fields};

const RECORDS: &str = r#""Records":["#;

/// An envelope up to its record, with room for `rest` bytes more.
pub(super) fn head(fields: &Fields, rest: usize) -> String {
    let mut head = String::with_capacity(fields.name.len() + fields.path.len() + 36 + rest);
    head.push_str(r#"{"EventName":"#);
    json::push_text(&mut head, &fields.name);
    head.push_str(r#","Key":"#);
    json::push_text(&mut head, &fields.path);
    head.extend([",", RECORDS]);
    head
}

/// From 1 to `max` events.
pub fn read(body: &Bytes, max: usize) -> Option<Vec<Event>> {
    let text = str::from_utf8(body).ok()?.strip_suffix("]}")?;
    if let Some(records) = text.strip_prefix('{')?.strip_prefix(RECORDS) {
        return several(records, max);
    }
    let (before, rest) = text.split_at(text.find("[{")? + 1);
    let (fields, record) = Fields::read_first(rest)?;
    let is_intact = record.len() == rest.len() && before == head(&fields, 0) && json::within_depth(body);
    is_intact.then(|| vec![Event { envelope: body.clone(), record: before.len()..text.len(), fields }])
}

fn several(mut rest: &str, max: usize) -> Option<Vec<Event>> {
    let mut events = Vec::new();
    while events.len() < max {
        let (fields, record) = Fields::read_first(rest)?;
        events.push(Event::wrap(record, fields).ok()?);
        match &rest[record.len()..] {
            "" => return Some(events),
            more => rest = more.strip_prefix(',')?,
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::{super::Envelope, *};

    #[test]
    fn what_it_takes_reads_the_same_in_two_passes() {
        let record =
            r#"{"eventName":"s3:A","s3":{"bucket":{"name":"b"},"object":{"key":"a+%26","userMetadata":{"x":"[{"}}}}"#;
        let bodies = [
            format!(r#"{{"EventName":"s3:A","Key":"b/a \u0026","Records":[{record}]}}"#),
            format!(r#"{{"Records":[{record},{record}]}}"#),
        ];
        assert!(bodies.iter().all(|body| read(&body.clone().into(), 2).is_some()));
        assert!(read(&bodies[1].clone().into(), 1).is_none());

        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for body in bodies.iter().cycle().take(40_000) {
            let (mut body, byte) = (body.clone().into_bytes(), rng.choice(*b"{}[],:\" \\\n0a\xff").unwrap());
            match (rng.usize(..=body.len()), rng.u8(..3)) {
                (at, 0) if at < body.len() => body[at] = byte,
                (at, 1) if at < body.len() => drop(body.remove(at)),
                (at, _) => body.insert(at, byte),
            }
            let body = Bytes::from(body);
            let Some(fast) = read(&body, 2) else { continue };
            let envelope = Envelope::parse(&body).unwrap();
            let slow = Vec::from_iter(envelope.records.iter().map(|record| envelope.event(&body, record).unwrap()));
            assert_eq!(format!("{fast:?}"), format!("{slow:?}"));
            taken += 1;
        }
        assert!(taken > 1000, "{taken}");
    }
}
