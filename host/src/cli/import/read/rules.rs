//! A bucket's rules as clients print them in JSON.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{api::from_json, cli::import::found::Found, printable::printable, rule::notification::Entry};

/// One line of `mc event ls --json`.
#[derive(Deserialize)]
struct Listed {
    #[serde(default)]
    id: String,
    event: Vec<String>,
    prefix: String,
    suffix: String,
    arn: String,
}

/// `None` if the text is something else. On a terminal, mc spreads each object over several lines.
pub fn from_event_list(text: &str) -> Result<Option<Vec<Entry>>> {
    let mut objects = serde_json::Deserializer::from_str(text).into_iter::<Value>().peekable();
    if !matches!(objects.peek(), Some(Ok(first)) if first["arn"].is_string()) {
        return Ok(None);
    }
    let entry = |object: serde_json::Result<Value>| {
        let Listed { id, event, prefix, suffix, arn } = from_json(object.context("it is not JSON")?)?;
        Ok(Entry { id, events: event, prefix, suffix, arn })
    };
    objects.map(entry).collect::<Result<_>>().map(Some)
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Queue {
    id: Option<String>,
    queue_arn: String,
    events: Vec<String>,
    filter: Option<Filter>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Filter {
    key: Option<KeyFilter>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct KeyFilter {
    #[serde(default)]
    filter_rules: Vec<FilterRule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct FilterRule {
    name: String,
    value: String,
}

const QUEUES: &str = "QueueConfigurations";
const OTHERS: [&str; 3] = ["TopicConfigurations", "LambdaFunctionConfigurations", "EventBridgeConfiguration"];

/// The answer of `aws s3api get-bucket-notification-configuration`, or `None` if the document is something else.
pub fn from_aws(document: &Value, found: &mut Found) -> Result<Option<Vec<Entry>>> {
    if OTHERS.iter().chain([&QUEUES]).all(|field| document.get(field).is_none()) {
        return Ok(None);
    }
    let mut entries = Vec::new();
    for (field, value) in document.as_object().into_iter().flatten() {
        match (field.as_str(), value) {
            (QUEUES, Value::Array(queues)) => {
                for (index, queue) in queues.iter().enumerate() {
                    entries.push(queue_entry(queue).with_context(|| format!("{QUEUES}[{index}]"))?);
                }
            }
            (QUEUES, _) => bail!("{QUEUES} must be a list"),
            // boto3 adds it to every answer.
            ("ResponseMetadata", _) => {}
            (_, Value::Array(none)) if none.is_empty() => {}
            _ => found.leave_out(printable(field, 80), format!("only {QUEUES} name targets")),
        }
    }
    Ok(Some(entries))
}

fn queue_entry(queue: &Value) -> Result<Entry> {
    let Queue { id, queue_arn, events, filter } = from_json(queue.clone())?;
    let mut prefix = None;
    let mut suffix = None;
    for FilterRule { name, value } in filter.and_then(|filter| filter.key).into_iter().flat_map(|key| key.filter_rules)
    {
        let place = match name.to_ascii_lowercase().as_str() {
            "prefix" => &mut prefix,
            "suffix" => &mut suffix,
            _ => bail!("a filter's name is `prefix` or `suffix`, not `{}`", printable(&name, 80)),
        };
        ensure!(place.replace(value).is_none(), "it has more than one {name}");
    }
    let [id, prefix, suffix] = [id, prefix, suffix].map(Option::unwrap_or_default);
    Ok(Entry { id, events, prefix, suffix, arn: queue_arn })
}
