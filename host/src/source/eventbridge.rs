//! S3's events as EventBridge has them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{
    Defaults,
    draft::{Draft, push, push_if_any},
    values::{self, Text},
};
use crate::{
    api::{Invalid, KeyEncoding},
    event::{Event, json, key, names, sequencer},
    input::time,
    printable::printable,
};

pub struct Head<'a> {
    pub detail_type: Text<'a>,
    pub id: Option<Text<'a>>,
    pub source: Option<Text<'a>>,
    pub account: Option<Text<'a>>,
    pub time: Option<&'a RawValue>,
    pub region: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", expecting = "an object")]
pub struct Detail<'a> {
    #[serde(borrow)]
    bucket: Bucket<'a>,
    object: Object<'a>,
    request_id: Text<'a>,
    requester: Text<'a>,
    source_ip_address: Text<'a>,
    reason: Option<Text<'a>>,
    deletion_type: Text<'a>,
    restore_expiry_time: Option<Text<'a>>,
    source_storage_class: Option<Text<'a>>,
    destination_storage_class: Option<Text<'a>>,
    destination_access_tier: Option<Text<'a>>,
    object_annotation: Option<&'a RawValue>,
    object_retention_event_data: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object")]
struct Bucket<'a> {
    #[serde(borrow)]
    name: Text<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case", expecting = "an object")]
struct Object<'a> {
    #[serde(borrow)]
    key: Option<Text<'a>>,
    size: Value,
    #[serde(alias = "eTag")]
    etag: Option<Text<'a>>,
    version_id: Option<Text<'a>>,
    sequencer: Option<Text<'a>>,
}

/// By `detail-type`, and then by `reason` or `deletion-type`; an empty one stands for any.
const NAMES: [(&str, &str, &str, &str); 19] = [
    ("Object Created", "POST Object", "", "s3:ObjectCreated:Post"),
    ("Object Created", "CopyObject", "", "s3:ObjectCreated:Copy"),
    ("Object Created", "CompleteMultipartUpload", "", "s3:ObjectCreated:CompleteMultipartUpload"),
    ("Object Created", "", "", "s3:ObjectCreated:Put"),
    ("Object Deleted", "Lifecycle Expiration", "Delete Marker Created", "s3:LifecycleExpiration:DeleteMarkerCreated"),
    ("Object Deleted", "Lifecycle Expiration", "", "s3:LifecycleExpiration:Delete"),
    ("Object Deleted", "", "Delete Marker Created", "s3:ObjectRemoved:DeleteMarkerCreated"),
    ("Object Deleted", "", "", names::DELETE),
    ("Object Restore Initiated", "", "", "s3:ObjectRestore:Post"),
    ("Object Restore Completed", "", "", "s3:ObjectRestore:Completed"),
    ("Object Restore Expired", "", "", "s3:ObjectRestore:Delete"),
    ("Object Tags Added", "", "", "s3:ObjectTagging:Put"),
    ("Object Tags Deleted", "", "", "s3:ObjectTagging:Delete"),
    ("Object ACL Updated", "", "", "s3:ObjectAcl:Put"),
    ("Object Annotation Created", "", "", "s3:ObjectAnnotation:Put"),
    ("Object Annotation Removed", "", "", "s3:ObjectAnnotation:Delete"),
    ("Object Retention Updated", "", "", "s3:ObjectRetention:Put"),
    ("Object Storage Class Changed", "", "", "s3:LifecycleTransition"),
    ("Object Access Tier Changed", "", "", "s3:IntelligentTiering"),
];

fn name(detail_type: &str, detail: &Detail<'_>) -> Result<&'static str, Invalid> {
    let fits = |wanted: &str, given: &str| wanted.is_empty() || wanted.eq_ignore_ascii_case(given);
    let found = NAMES.iter().find(|(kind, reason, deletion, _)| {
        fits(kind, detail_type)
            && fits(reason, detail.reason.as_deref().unwrap_or_default())
            && fits(deletion, &detail.deletion_type)
    });
    let unknown = || {
        Invalid::unknown("kind of event", detail_type, BTreeSet::from(NAMES.map(|(kind, ..)| kind)))
            .under("detail-type")
    };
    found.map(|(.., name)| *name).ok_or_else(unknown)
}

pub fn read(
    head: &Head<'_>,
    detail: Detail<'_>,
    encoding: Option<KeyEncoding>,
    defaults: &Defaults<'_>,
) -> Result<Event, Invalid> {
    if let Some(source) = head.source.as_deref().filter(|source| *source != "aws.s3") {
        let message =
            format!("`{}` is not `aws.s3`; narrow the pattern of the EventBridge rule", printable(source, 80));
        return Err(Invalid::new("source", message));
    }
    let name = name(&head.detail_type, &detail)?;
    let object = &detail.object;
    let key = object.key.as_deref().ok_or_else(|| Invalid::new("detail.object.key", "this field is required"))?;
    let time = head.time.map(|raw| time::parse_utc(&json::text("time", raw).unwrap_or(raw.get().into())));

    // What has no place in an S3 record.
    let mut more = String::with_capacity(160);
    push(&mut more, r#","eventBridge":{"detail-type":"#, &head.detail_type);
    for (json, text) in [
        (r#","id":"#, &head.id),
        (r#","account":"#, &head.account),
        (r#","reason":"#, &detail.reason),
        (r#","restore-expiry-time":"#, &detail.restore_expiry_time),
        (r#","source-storage-class":"#, &detail.source_storage_class),
        (r#","destination-storage-class":"#, &detail.destination_storage_class),
        (r#","destination-access-tier":"#, &detail.destination_access_tier),
    ] {
        push_if_any(&mut more, json, text.as_deref());
    }
    for (json, value) in [
        (r#","object-annotation":"#, detail.object_annotation),
        (r#","object-retention-event-data":"#, detail.object_retention_event_data),
    ] {
        more.extend(value.into_iter().flat_map(|value| [json, value.get()]));
    }
    more.push('}');

    let draft = Draft {
        source: sequencer::AWS,
        region: head.region.as_deref().unwrap_or_default(),
        time: time.transpose().map_err(|cause| Invalid::new("time", cause))?.unwrap_or_else(defaults.stamp),
        name,
        principal: &detail.requester,
        request_id: &detail.request_id,
        bucket: &detail.bucket.name,
        key: &if encoding == Some(KeyEncoding::Form) { key::decode(key) } else { key.into() },
        size: values::size(&object.size).map_err(|cause| Invalid::new("detail.object.size", cause))?,
        etag: object.etag.as_deref(),
        version_id: object.version_id.as_deref(),
        sequencer: object.sequencer.as_deref(),
        host: &detail.source_ip_address,
        more: &more,
        ..Draft::default()
    };
    draft.into_event().map_err(|error| Invalid { field: error.field.replace("s3.", "detail."), ..error })
}
