//! A body of several documents: an array, JSON Lines, or one after another.

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Contents, Decoded, MAX_RECORDS, check_count};
use crate::{
    api::{Invalid, SourceKind},
    input::text,
};

/// More native documents than this are left for later.
const NATIVE_AT_ONCE: usize = 1000;

/// Decodes each document of a body that failed as a single one, with `error`.
pub fn each(
    body: &Bytes,
    kind: SourceKind,
    error: Invalid,
    contents: &mut Contents,
    decode: impl Fn(&Bytes, &mut Contents) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    *contents = Contents::default();
    let mut documents = split(body)?;
    check_count(documents.len())?;
    if kind == SourceKind::Native && documents.len() > NATIVE_AT_ONCE {
        contents.later = documents.drain(NATIVE_AT_ONCE..).map(|document| body.slice_ref(document)).collect();
    }
    let is_single = matches!(documents[..], [only] if only.len() == body.trim_ascii().len());
    let mut failures = 0;
    let mut first = None;
    for document in &documents {
        let result = if is_single { Err(error.clone()) } else { decode(&body.slice_ref(document), contents) };
        if let Err(reason) = result {
            failures += 1;
            first.get_or_insert_with(|| reason.clone());
            contents.records.push(Decoded::invalid(document, reason));
        }
        check_count(contents.records.len())?;
    }
    // A native document is itself the record.
    match first.filter(|_| failures == documents.len() && kind != SourceKind::Native) {
        Some(reason) => Err(Invalid::whole(format!("the body is not what a `{kind}` source takes: {reason}"))),
        None => Ok(()),
    }
}

/// In JSON Lines a broken line costs only itself.
fn split(body: &[u8]) -> Result<Vec<&[u8]>, Invalid> {
    let not_json = |error: serde_json::Error| match text::as_str(body) {
        Ok(_) => Invalid::whole(format!("the body is not JSON: {error}")),
        Err(not_text) => not_text,
    };
    let values: Result<Vec<&RawValue>, _> = if body.trim_ascii_start().starts_with(b"[") {
        Ok(serde_json::from_slice(body).map_err(not_json)?)
    } else {
        serde_json::Deserializer::from_slice(body).into_iter().take(MAX_RECORDS + 1).collect()
    };
    values.map(|values| values.into_iter().map(|value| value.get().as_bytes()).collect()).or_else(|error| {
        let lines = body.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).filter(|line| !line.is_empty());
        let lines: Vec<_> = lines.take(MAX_RECORDS + 1).collect();
        let is_object = |line: &&[u8]| line.starts_with(b"{") && serde_json::from_slice::<IgnoredAny>(line).is_ok();
        if lines.len() > 1 && lines.iter().any(is_object) { Ok(lines) } else { Err(not_json(error)) }
    })
}
