//! The one fast path for S3 records. It reads the most common bodies in one pass, and leaves whatever is unusual or
//! invalid to [`super::Envelope`], which takes two.

use bytes::Bytes;

use super::{
    Event, Record, credentials, envelope_head, json,
    record::{Fields, check_size},
};

/// The events of MinIO's envelope around one record, or of a bare list of 1 to `max` records.
pub fn events(body: &Bytes, max: usize) -> Option<Vec<Event>> {
    let text = str::from_utf8(body).ok()?;
    let fields = |json: &str, record: &Record<'_>| {
        let has_credentials = record.request_parameters.is_some_and(|raw| credentials::may_be_in(raw.get()));
        Fields::of(record, json).ok().filter(|_| !has_credentials)
    };
    if !text.starts_with(r#"{"EventName":"#) {
        return bare(text, max, |json, record| Event::wrap(json, fields(json, record)?).ok());
    }
    let (head, list) = text.split_at(text.find("[{")? + 1);
    scan(list, 1, |json, record| {
        let fields = fields(json, record)?;
        let is_intact = json.len() + "]}".len() == list.len() && head == envelope_head(&fields, 0);
        let record = head.len()..head.len() + json.len();
        (is_intact && json::within_depth(body)).then(|| Event { envelope: body.clone(), record, fields })
    })
}

/// What `convert` makes of each of the 1 to `max` records of `{"Records":[...]}`. It also gets the record's text.
pub fn bare(body: &str, max: usize, convert: impl Fn(&str, &Record<'_>) -> Option<Event>) -> Option<Vec<Event>> {
    scan(skip(body, &["{", r#""Records""#, ":", "["])?, max, convert)
}

/// `rest` is a body from its first record on.
fn scan(mut rest: &str, max: usize, convert: impl Fn(&str, &Record<'_>) -> Option<Event>) -> Option<Vec<Event>> {
    let mut events = Vec::new();
    while events.len() < max && rest.starts_with('{') {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let record = values.next()?.ok()?;
        let (json, more) = rest.split_at(values.byte_offset());
        check_size(json.len()).ok()?;
        events.push(convert(json, &record)?);
        match skip(more, &[","]) {
            Some(next) => rest = next,
            None => return skip(more, &["]", "}"])?.is_empty().then_some(events),
        }
    }
    None
}

/// What follows these tokens and the white space around them, if `text` starts with them.
fn skip<'a>(text: &'a str, tokens: &[&str]) -> Option<&'a str> {
    tokens.iter().try_fold(text.trim_ascii_start(), |text, token| Some(text.strip_prefix(token)?.trim_ascii_start()))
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
        assert!(bodies.iter().all(|body| events(&body.clone().into(), 2).is_some()));
        assert!(events(&bodies[1].clone().into(), 1).is_none());

        let mut rng = fastrand::Rng::with_seed(1);
        let mut taken = 0;
        for body in bodies.iter().cycle().take(40_000) {
            let mut body = body.clone().into_bytes();
            let byte = rng.choice(*b"{}[],:\" \\\n0a\xff").unwrap();
            match (rng.usize(..=body.len()), rng.u8(..3)) {
                (at, 0) if at < body.len() => body[at] = byte,
                (at, 1) if at < body.len() => drop(body.remove(at)),
                (at, _) => body.insert(at, byte),
            }
            let body = Bytes::from(body);
            let Some(fast) = events(&body, 2) else { continue };
            let envelope = Envelope::parse(&body).unwrap();
            let slow = Vec::from_iter(envelope.records.iter().map(|record| envelope.event(&body, record).unwrap()));
            assert_eq!(format!("{fast:?}"), format!("{slow:?}"));
            taken += 1;
        }
        assert!(taken > 1000, "{taken}");
    }
}
