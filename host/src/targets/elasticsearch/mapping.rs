//! The mapping of an index that we create.
//!
//! With dynamic mapping, every new metadata name would add a field until the index refused documents. Here the
//! fields of a record are fixed, and free-form objects are stored but not indexed.

use serde_json::{Value, json};

/// How long a mirror remembers a deleted document, so that an older event cannot bring it back. It costs heap.
const DELETES_KEPT: &str = "6h";

pub fn for_new_index(keeps_deletes: bool) -> Value {
    // What dynamic mapping makes of a string, so that queries written for MinIO's index keep working.
    let text = json!({"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}});
    let stored = json!({"type": "object", "enabled": false});
    let identity = json!({"properties": {"principalId": text}});
    let record = json!({
        "eventVersion": text,
        "eventSource": text,
        "awsRegion": text,
        "eventTime": {"type": "date", "ignore_malformed": true},
        "eventName": text,
        "userIdentity": identity,
        "requestParameters": stored,
        "responseElements": stored,
        "s3": {"properties": {
            "bucket": {"properties": {"name": text, "ownerIdentity": identity, "arn": text}},
            "object": {"properties": {
                "key": text,
                "size": {"type": "long", "ignore_malformed": true},
                "eTag": text,
                "contentType": text,
                "userMetadata": stored,
                "versionId": text,
                "sequencer": text,
            }},
        }},
        "source": {"properties": {"host": text, "port": text, "userAgent": text}},
    });
    let settings = if keeps_deletes { json!({"index.gc_deletes": DELETES_KEPT}) } else { json!({}) };
    json!({"settings": settings, "mappings": {
        "date_detection": false,
        // Of a document that a filter emits, the top-level values are indexed and nested objects only stored.
        "dynamic_templates": [{"nested_objects": {"match_mapping_type": "object", "mapping": stored}}],
        "properties": {"Records": {"dynamic": false, "properties": record}},
    }})
}
