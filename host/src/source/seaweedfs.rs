//! What a SeaweedFS filer's webhook posts. These are events of a file system, of which only some are about objects.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Contents, Decoded, Defaults,
    draft::{Draft, sequencer_at},
    values::{self, Text},
};
use crate::{
    api::{Invalid, KeyEncoding, SourceSpec},
    event::{Event, key, names, tags::Tag},
    input::text,
};

const TAG: &str = "X-Amz-Tagging-";
const VERSION: &str = "Seaweed-X-Amz-Version-Id";
const ETAG: &str = "Seaweed-X-Amz-ETag";

#[derive(Deserialize)]
struct Posted<'a> {
    #[serde(borrow)]
    event_type: Text<'a>,
    /// The entry's path; in a rename, the old one.
    key: Text<'a>,
    #[serde(default)]
    message: Message<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Message<'a> {
    #[serde(borrow)]
    old_entry: Entry<'a>,
    new_entry: Entry<'a>,
    new_parent_path: Text<'a>,
}

/// Its `content`, which holds a small file's data, is never read.
#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Entry<'a> {
    #[serde(borrow)]
    name: Text<'a>,
    is_directory: bool,
    attributes: Attributes<'a>,
    /// The values are in base64.
    extended: BTreeMap<Text<'a>, Text<'a>>,
}

#[derive(Default, Deserialize, PartialEq)]
#[serde(default, expecting = "an object")]
struct Attributes<'a> {
    file_size: Value,
    mtime: Value,
    #[serde(borrow)]
    mime: Option<Text<'a>>,
    md5: Option<Text<'a>>,
}

fn from_base64(text: &str) -> Option<String> {
    String::from_utf8(STANDARD.decode(text).ok()?).ok()
}

impl Entry<'_> {
    fn extended(&self, name: &str) -> Option<String> {
        self.extended.iter().find(|(known, _)| ***known == *name).and_then(|(_, value)| from_base64(value))
    }

    fn tags(&self) -> impl Iterator<Item = (&str, &str)> {
        self.extended.iter().filter(|(name, _)| name.starts_with(TAG)).map(|(name, value)| (&**name, &**value))
    }

    fn created_as(&self) -> &'static str {
        if self.extended("Seaweed-X-Amz-Delete-Marker").is_some_and(|marker| marker == "true") {
            "s3:ObjectRemoved:DeleteMarkerCreated"
        } else if self.extended("X-Seaweedfs-Multipart-Parts-Count").is_some() {
            "s3:ObjectCreated:CompleteMultipartUpload"
        } else {
            "s3:ObjectCreated:Put"
        }
    }

    /// An overwrite and a change of tags are both updates. A version is never overwritten.
    fn updated_as(&self, old: &Self) -> Option<&'static str> {
        if self.attributes == old.attributes && !self.tags().eq(old.tags()) {
            Some(self.tags().next().map_or("s3:ObjectCreated:DeleteTagging", |_| "s3:ObjectCreated:PutTagging"))
        } else {
            (self.extended(VERSION).is_none() || !self.name.starts_with("v_")).then(|| self.created_as())
        }
    }
}

pub fn decode(body: &[u8], spec: &SourceSpec, defaults: &Defaults<'_>, contents: &mut Contents) -> Result<(), Invalid> {
    let Posted { event_type, key: path, message } = values::parse(text::as_str(body)?)?;
    let old = &message.old_entry;
    let new = &message.new_entry;
    let mut add = |name: &str, path: &str, entry: &Entry<'_>| {
        let event = event(name, path, entry, spec, defaults).transpose();
        contents.records.extend(event.map(|event| Decoded::of(body, event, true)));
    };
    let new_path = || [message.new_parent_path.trim_end_matches('/'), &new.name].join("/");
    const TYPES: [&str; 4] = ["create", "update", "delete", "rename"];
    match TYPES.into_iter().find(|known| known.eq_ignore_ascii_case(&event_type)) {
        Some("create") => add(new.created_as(), &path, new),
        Some("delete") => add(names::DELETE, &path, old),
        // Older filers call every update a rename.
        Some(kind) if kind == "update" || new_path() == *path => {
            new.updated_as(old).into_iter().for_each(|name| add(name, &path, new));
        }
        Some(_) if !new.name.is_empty() && !message.new_parent_path.is_empty() => {
            add(names::DELETE, &path, old);
            add(new.created_as(), &new_path(), new);
        }
        Some(_) => {
            let reason = Invalid::new("message", "a rename needs `new_parent_path` and `new_entry.name`");
            contents.records.push(Decoded::invalid(body, reason));
        }
        None => {
            let reason = Invalid::unknown("kind of event", &event_type, TYPES).under("event_type");
            contents.records.push(Decoded::invalid(body, reason));
        }
    }
    Ok(())
}

/// `None` if the entry is no object.
fn event(
    name: &str,
    path: &str,
    entry: &Entry<'_>,
    spec: &SourceSpec,
    defaults: &Defaults<'_>,
) -> Result<Option<Event>, Invalid> {
    let root = spec.buckets_path.as_deref().unwrap_or("/buckets").trim_end_matches('/');
    let place = path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/')?.split_once('/'));
    let place = place.filter(|(_, key)| !entry.is_directory && !key.is_empty() && !key.starts_with(".uploads/"));
    let Some((bucket, key)) = place else { return Ok(None) };
    // A version is the file `KEY.versions/v_ID`.
    let version = entry.extended(VERSION);
    let of_version = |id: &str| key.strip_suffix(id)?.strip_suffix(".versions/v_");
    let key = version.as_deref().and_then(of_version).unwrap_or(key);

    let md5 = || STANDARD.decode(entry.attributes.md5.as_deref()?).ok().map(hex::encode);
    let etag = entry.extended(ETAG).or_else(md5);
    let owner = entry.extended("Seaweed-X-Amz-Owner");
    // The filer gives neither a time nor an order, so both are those of arrival.
    let time = (defaults.stamp)();
    let sequencer = sequencer_at(time);
    let size = values::size(&entry.attributes.file_size).map_err(|cause| Invalid::new("file_size", cause))?;
    let mut draft = Draft {
        source: "seaweedfs:s3",
        region: defaults.region,
        time,
        name,
        principal: owner.as_deref().unwrap_or_default(),
        request_id: &sequencer,
        bucket,
        key: &if spec.key_encoding == Some(KeyEncoding::Form) { key::decode(key) } else { key.into() },
        size,
        etag: etag.as_deref(),
        content_type: entry.attributes.mime.as_deref(),
        version_id: version.as_deref(),
        sequencer: Some(&sequencer),
        ..Draft::default()
    };
    let tag =
        |(name, value): (&str, &str)| Some(Tag { key: name.strip_prefix(TAG)?.to_owned(), val: from_base64(value)? });
    draft.tags.extend(entry.tags().filter_map(tag));
    let own = entry.extended.iter().filter(|(name, _)| names::own_metadata(name).is_some());
    draft
        .metadata
        .extend(own.filter_map(|(name, value)| Some((names::spell_metadata(name), Cow::Owned(from_base64(value)?)))));
    draft.into_event().map(Some).map_err(|error| Invalid::new("key", error.to_string()))
}
