//! The older protocol of SQS: a form in, and XML out.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::{printable::printable, rule::notification::tag};

const NAMESPACE: &str = "http://queue.amazonaws.com/doc/2012-11-05/";
const LISTS: [&str; 4] = ["AttributeNames", "Entries", "MessageAttributeNames", "MessageSystemAttributeNames"];
const NUMBERS: [&str; 4] = ["MaxNumberOfMessages", "MaxResults", "VisibilityTimeout", "WaitTimeSeconds"];

/// The arguments as the JSON protocol has them. A form has `AttributeName.1` for the first of `AttributeNames`, and
/// `DeleteMessageBatchRequestEntry.1.Id` for a field of the first of `Entries`.
pub fn read_form(form: &[u8]) -> Result<Map<String, Value>, String> {
    let mut arguments = Map::new();
    // The numbers only give the order, so a large one takes no room.
    let mut lists = BTreeMap::<String, BTreeMap<u32, Value>>::new();
    for (key, text) in url::form_urlencoded::parse(form) {
        let Some((member, rest)) = key.split_once('.') else {
            // A client writes an empty list as its name without a value.
            if !(text.is_empty() && LISTS.contains(&&*key)) {
                arguments.insert(key.to_string(), scalar(&key, &text)?);
            }
            continue;
        };
        let (number, field) = rest.split_once('.').map_or((rest, None), |(number, field)| (number, Some(field)));
        let number =
            number.parse().map_err(|_| format!("`{}` must have a number after its first dot", printable(&key, 80)))?;
        let list = if member.ends_with("BatchRequestEntry") { "Entries".to_owned() } else { format!("{member}s") };
        let item = lists.entry(list).or_default().entry(number).or_insert_with(|| Map::new().into());
        match (field, item) {
            (Some(field), Value::Object(fields)) => _ = fields.insert(field.to_owned(), scalar(field, &text)?),
            (Some(_), _) => return Err(format!("`{}` is a field of something that is a text", printable(&key, 80))),
            (None, item) => *item = text.into(),
        }
    }
    arguments.extend(lists.into_iter().map(|(name, items)| (name, items.into_values().collect())));
    Ok(arguments)
}

fn scalar(name: &str, text: &str) -> Result<Value, String> {
    if !NUMBERS.contains(&name) {
        return Ok(text.into());
    }
    text.parse::<i64>()
        .map(Value::from)
        .map_err(|_| format!("{name} is `{}`; it must be a whole number", printable(text, 80)))
}

/// `result` is the answer of the JSON protocol.
pub fn write_answer(action: &str, result: &Value, request_id: &str) -> String {
    // An action that can return nothing has no such element, but one that has found nothing has an empty one.
    let returns_nothing = matches!(action, "DeleteMessage" | "ChangeMessageVisibility" | "PurgeQueue");
    let result = if returns_nothing { String::new() } else { element(action, &format!("{action}Result"), result) };
    let metadata = format!("<ResponseMetadata>{}</ResponseMetadata>", tag("RequestId", request_id));
    document(&format!("{action}Response"), &format!("{result}{metadata}"))
}

pub fn write_error(fault: &str, code: &str, message: &str, request_id: &str) -> String {
    let error = [tag("Type", fault), tag("Code", code), tag("Message", message)].concat();
    document("ErrorResponse", &format!("<Error>{error}<Detail/></Error>{}", tag("RequestId", request_id)))
}

fn document(name: &str, content: &str) -> String {
    format!(r#"<?xml version="1.0" encoding="UTF-8"?><{name} xmlns="{NAMESPACE}">{content}</{name}>"#)
}

/// A list or a map has no element of its own. Each of its items has one, whose name is the singular.
fn element(action: &str, name: &str, value: &Value) -> String {
    let singular = || match name {
        "Successful" => format!("{action}ResultEntry"),
        "Failed" => "BatchResultErrorEntry".to_owned(),
        plural => plural.trim_end_matches('s').to_owned(),
    };
    match value {
        Value::Array(items) => items.iter().map(|item| element(action, &singular(), item)).collect(),
        Value::Object(map) if name.ends_with("Attributes") => {
            let name = singular();
            let item = |(key, value): (&String, _)| {
                format!("<{name}>{}{}</{name}>", tag("Name", key), element(action, "Value", value))
            };
            map.iter().map(item).collect()
        }
        Value::Object(fields) => {
            let content: String = fields.iter().map(|(name, value)| element(action, name, value)).collect();
            format!("<{name}>{content}</{name}>")
        }
        Value::String(text) => tag(name, text),
        other => tag(name, &other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_form_is_read_as_its_json_would_be() {
        let form = "Action=X&MessageAttributeNames=&WaitTimeSeconds=20&AttributeName.10=b&AttributeName.4000000000=c&AttributeName.2=a+%26\
                    &XBatchRequestEntry.2.Id=7&XBatchRequestEntry.1.VisibilityTimeout=-1&XBatchRequestEntry.1.Id=8";
        let entries = json!([{"VisibilityTimeout": -1, "Id": "8"}, {"Id": "7"}]);
        assert_eq!(
            Value::from(read_form(form.as_bytes()).unwrap()),
            json!({"Action": "X", "WaitTimeSeconds": 20, "AttributeNames": ["a &", "b", "c"], "Entries": entries})
        );
        for (form, cause) in [
            ("WaitTimeSeconds=soon", "whole number"),
            ("AttributeName.x=All", "a number after"),
            ("A.1=text&A.1.Id=x", "is a text"),
        ] {
            assert!(read_form(form.as_bytes()).unwrap_err().contains(cause), "{form}");
        }
    }
}
