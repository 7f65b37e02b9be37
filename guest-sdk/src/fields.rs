//! Finds the well-known fields of an envelope in one pass.
//!
//! Each holds the JSON text of its value, or is empty. Of two members with one name the last wins,
//! as in serde_json.

use crate::scan::Scanner;

#[derive(Clone, Debug, Default)]
pub(crate) struct Fields<'a> {
    pub name: &'a str,
    pub time: &'a str,
    pub s3: S3<'a>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct S3<'a> {
    pub bucket: &'a str,
    pub object: Object<'a>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Object<'a> {
    pub key: &'a str,
    pub size: &'a str,
    pub etag: &'a str,
    pub content_type: &'a str,
    pub metadata: &'a str,
    pub version_id: &'a str,
    pub sequencer: &'a str,
}

pub(crate) fn find(envelope: &str) -> Fields<'_> {
    members(&mut Scanner::new(envelope), |found, name, scanner| {
        match name {
            "Records" => *found = first_record(scanner),
            _ => _ = scanner.value(),
        };
    })
}

fn first_record<'a>(scanner: &mut Scanner<'a>) -> Fields<'a> {
    if !(scanner.enter(b'[') && scanner.more()) {
        return Fields::default();
    }
    let first = members(scanner, |found: &mut Fields, name, scanner| match name {
        "eventName" => found.name = scanner.value(),
        "eventTime" => found.time = scanner.value(),
        "s3" => found.s3 = s3(scanner),
        _ => _ = scanner.value(),
    });
    while scanner.more() {
        scanner.value();
    }
    first
}

fn s3<'a>(scanner: &mut Scanner<'a>) -> S3<'a> {
    members(scanner, |found: &mut S3, name, scanner| match name {
        "bucket" => found.bucket = member(scanner, "name"),
        "object" => found.object = object(scanner),
        _ => _ = scanner.value(),
    })
}

fn object<'a>(scanner: &mut Scanner<'a>) -> Object<'a> {
    members(scanner, |found: &mut Object, name, scanner| {
        let value = scanner.value();
        match name {
            "key" => found.key = value,
            "size" => found.size = value,
            "eTag" => found.etag = value,
            "contentType" => found.content_type = value,
            "userMetadata" => found.metadata = value,
            "versionId" => found.version_id = value,
            "sequencer" => found.sequencer = value,
            _ => {}
        }
    })
}

/// The text at `path` in the envelope's record, or nothing.
pub(crate) fn at<'a>(envelope: &'a str, path: &[&str]) -> &'a str {
    let mut records = Scanner::new(member(&mut Scanner::new(envelope), "Records"));
    if !(records.enter(b'[') && records.more()) {
        return "";
    }
    let step = |value, name: &&str| member(&mut Scanner::new(value), name);
    path.iter().fold(records.value(), step)
}

fn member<'a>(scanner: &mut Scanner<'a>, wanted: &str) -> &'a str {
    members(scanner, |found, name, scanner| {
        let value = scanner.value();
        if name == wanted {
            *found = value;
        }
    })
}

/// Folds the members of the next value, if it is an object. `take` must consume one value.
fn members<'a, T: Default>(scanner: &mut Scanner<'a>, take: impl Fn(&mut T, &str, &mut Scanner<'a>)) -> T {
    let mut found = T::default();
    if scanner.enter(b'{') {
        while let Some(name) = scanner.member() {
            take(&mut found, &name, scanner);
        }
    }
    found
}
