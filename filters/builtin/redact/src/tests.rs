use bucketsieve_sdk::{
    json,
    serde_json::Value,
    testing::{EventBuilder, Filter, Outcome},
};

use super::{configure, redact};

/// RFC 4231, test case 2.
const SECRET: &str = "Jefe";
const MESSAGE: &str = "what do ya want for nothing?";
const DIGEST: &str = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";

fn event() -> EventBuilder {
    EventBuilder::new("mail", MESSAGE)
        .size(7)
        .metadata("Owner", MESSAGE)
        .metadata("App.Version", "2")
        .set(&["s3", "object", "userMetadata", "content-type"], "text/plain")
}

fn run(params: Value, event: impl std::fmt::Display) -> Outcome {
    Filter::configured(redact, configure, params).unwrap().run(event)
}

fn record(params: Value) -> Value {
    run(params, event()).json()["Records"][0].take()
}

fn metadata_left(name: &str) -> Vec<String> {
    let outcome = run(json!({"remove": format!("s3.object.userMetadata.{name}")}), event());
    outcome.event().all_metadata().map(|(name, _)| name.into()).collect()
}

#[test]
fn changes_only_the_named_fields() {
    let outcome = run(json!({"remove": "source.host", "mask": ["userIdentity.principalId"]}), event());
    let expected = event().to_string().replace(r#""host":"192.0.2.1","#, "");
    assert_eq!(outcome.text(), expected.replace("tester", "***"));
}

#[test]
fn a_path_that_is_absent_changes_nothing() {
    let outcome = run(json!({"mask": ["nowhere.at.all", "source.host.deeper"]}), event());
    assert_eq!(outcome.text(), event().to_string());
}

#[test]
fn hashes_the_plain_key_like_any_other_string() {
    let paths = ["s3.object.key", "s3.object.userMetadata.owner"];
    let object = &record(json!({"hash": paths, "secret": SECRET}))["s3"]["object"];
    assert_eq!(object["key"], DIGEST);
    assert_eq!(object["userMetadata"]["X-Amz-Meta-Owner"], DIGEST);
}

#[test]
fn a_masked_key_is_form_encoded() {
    let record = record(json!({"mask": "s3.object.key", "mask_with": "a/b c"}));
    assert_eq!(record["s3"]["object"]["key"], "a%2Fb+c");
}

#[test]
fn metadata_names_match_in_any_case_and_spelling() {
    for name in ["owner", "OWNER", "x-amz-meta-owner", "own*"] {
        assert_eq!(metadata_left(name), ["X-Amz-Meta-App.Version", "content-type"], "{name}");
    }
    assert_eq!(metadata_left(r"app\.version"), ["X-Amz-Meta-Owner", "content-type"]);
    assert_eq!(metadata_left("x-amz-meta-*"), ["content-type"]);
    assert_eq!(metadata_left("x-amz-meta-content-type").len(), 2);
    assert_eq!(metadata_left(r"\*").len(), 3);
    assert_eq!(metadata_left("*").len(), 0);
}

#[test]
fn masking_an_object_keeps_its_shape_and_types() {
    let event = event().set(&["extra"], json!({"a": [1.5, "x", true, null], "b": ["p", "q"]}));
    let outcome = run(json!({"mask": "extra", "remove": "extra.b.0"}), event);
    let expected = json!({"a": [0, "***", false, null], "b": ["***"]});
    assert_eq!(outcome.json()["Records"][0]["extra"], expected);
}

#[test]
fn overlapping_paths_apply_once_and_the_strictest_wins() {
    let object = &record(json!({
        "hash": ["s3.object.*", "s3.object.key"],
        "mask": "s3.object.userMetadata",
        "remove": "s3.object.size",
        "secret": SECRET,
    }))["s3"]["object"];
    assert_eq!(object["key"], DIGEST);
    assert_eq!(object["userMetadata"]["X-Amz-Meta-Owner"], "***");
    assert_eq!(object.get("size"), None);
}

#[test]
fn repeated_and_escaped_names_do_not_slip_through() {
    let event = r#"{"Records":[{"source":{"host":"a","h\u006fst":"b"},"source":{"host":"c"}}]}"#;
    let outcome = run(json!({"remove": "source.host"}), event);
    assert_eq!(outcome.text(), r#"{"Records":[{"source":{},"source":{}}]}"#);
}

#[test]
fn refuses_params_that_cannot_work() {
    for (params, expected) in [
        (json!({}), "at least one path"),
        (json!({"remove": []}), "at least one path"),
        (json!({"delete": "source"}), "unknown field `delete`"),
        (json!({"mask": 1}), "params.mask: expected a path or a list"),
        (json!({"hash": "source"}), "params.secret"),
        (json!({"hash": "source", "secret": ""}), "params.secret"),
        (json!({"remove": "s3"}), "would remove `s3.bucket.name`"),
        (json!({"remove": "s3.object.*"}), "would remove `s3.object.key`"),
        (json!({"remove": "eventname"}), "would remove `eventName`"),
        (json!({"mask": "*"}), "would change `eventName`"),
        (json!({"mask": "s3.object.key", "mask_with": ""}), "params.mask_with"),
        (json!({"mask": "Records.0.source"}), "must start inside the record"),
        (json!({"mask": "a..b"}), "empty name"),
        (json!({"mask": "a*b"}), "does not end a name"),
        (json!({"mask": "a\\"}), "not followed by"),
    ] {
        let error = Filter::configured(redact, configure, &params).err().unwrap();
        assert!(error.contains(expected), "{params}: {error}");
    }
}
