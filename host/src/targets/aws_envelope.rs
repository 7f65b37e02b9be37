//! An event as Amazon S3 writes it, with every field that its typed consumers insist on.

use std::net::{IpAddr, SocketAddr};

use bytes::Bytes;
use serde_json::{Value, json};

use super::Outgoing;
use crate::event::{Event, key, sequencer};

const SOURCE_ADDRESS: &str = "/requestParameters/sourceIPAddress";
const NO_ADDRESS: &str = "0.0.0.0";

/// Fields that S3 lacks stay, since its consumers skip what they do not know.
pub fn body(Outgoing { original, current: event, .. }: &Outgoing<'_>) -> Result<Bytes, String> {
    let time = event.time().ok_or("the `aws` envelope needs an `eventTime` in RFC 3339")?;
    let mut record = parse(event)?;
    // A record that was made from an EventBridge event has MinIO's version, 2.0.
    if record["eventSource"] != sequencer::AWS || record["eventVersion"].as_str().is_none_or(|version| version == "2.0")
    {
        record["eventVersion"] = "2.1".into();
    }
    let name = name(event);
    record["eventSource"] = sequencer::AWS.into();
    record["eventTime"] = format!("{time:.3}").into();
    record["eventName"] = name.into();
    fill(&mut record, required(event, name));

    let object = &mut record["s3"]["object"];
    object["key"] = key::encode(event.key()).replace("%2F", "/").into();
    if let Some(size) = event.size() {
        object["size"] = size.into();
    }
    if let Some(given) = record.pointer_mut(SOURCE_ADDRESS)
        && let Some(address) = respell_address(given)
        // What a filter has put there, such as a pseudonym, is meant to arrive.
        && (*given == "" || parse(original)?.pointer(SOURCE_ADDRESS) == Some(given))
    {
        *given = address.into();
    }
    Ok(json!({"Records": [record]}).to_string().into())
}

fn parse(event: &Event) -> Result<Value, String> {
    let members = serde_json::from_slice(event.record());
    members.map(Value::Object).map_err(|error| format!("the record cannot be rewritten: {error}"))
}

fn name(event: &Event) -> &str {
    match event.name() {
        "s3:ObjectCreated:PutTagging" => "ObjectTagging:Put",
        "s3:ObjectCreated:DeleteTagging" => "ObjectTagging:Delete",
        name => name.strip_prefix("s3:").unwrap_or(name),
    }
}

/// What stands for each field that the store has not sent, or a filter has removed.
fn required(event: &Event, name: &str) -> Value {
    let object = if name.contains(":Delete") { json!({}) } else { json!({"size": 0, "eTag": ""}) };
    let arn = format!("arn:aws:s3:::{}", event.bucket());
    let bucket = json!({"name": event.bucket(), "ownerIdentity": {"principalId": ""}, "arn": arn});
    json!({
        "awsRegion": "",
        "userIdentity": {"principalId": ""},
        "requestParameters": {"sourceIPAddress": ""},
        "responseElements": {"x-amz-request-id": "", "x-amz-id-2": ""},
        "s3": {"s3SchemaVersion": "1.0", "configurationId": "", "bucket": bucket, "object": object},
    })
}

/// Gives `value` whatever `default` has and it lacks, at any depth.
fn fill(value: &mut Value, default: Value) {
    match (value, default) {
        (Value::Object(members), Value::Object(defaults)) => {
            for (name, default) in defaults {
                fill(members.entry(name).or_insert(Value::Null), default);
            }
        }
        (value, default) if value.is_null() || default.is_object() => *value = default,
        _ => {}
    }
}

/// `None` if S3 could have written it. Other stores add a port or brackets, or leave it empty.
fn respell_address(given: &Value) -> Option<String> {
    let given = given.as_str().unwrap_or_default();
    if given == "s3.amazonaws.com" || given.parse::<IpAddr>().is_ok() {
        return None;
    }
    let with_port = given.parse().map(|socket: SocketAddr| socket.ip());
    let address = with_port.or_else(|_| given.trim_matches(['[', ']']).parse());
    Some(address.map_or_else(|_| NO_ADDRESS.to_owned(), |address| address.to_string()))
}
