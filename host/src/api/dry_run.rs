//! The dry run.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, json, value::RawValue};

use super::{
    Condition, EventSummary, FilterRun, Invalid, List, Name, Operation, ReasonCode, Reference, RuleWarning, Section,
    SourceKind, display_as_in_json, from_json_beside, schema,
};

pub const MAX_DRY_RUN_EVENTS: usize = 1000;

/// Give exactly one of `event`, `events`, `body` and `recent`.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "DryRun")]
#[schemars(example = json!({"event": {"event": "put", "bucket": "photos", "key": "cat.jpg"}, "explain": true}))]
#[schemars(example = json!({"recent": 20, "compare": true}))]
pub struct DryRunRequest {
    #[serde(flatten)]
    pub given: GivenEvents,
    #[serde(flatten)]
    pub options: DryRunOptions,
}

/// The JSON is kept as it was written, since a MinIO event keeps its bytes.
#[derive(Clone, Default, Serialize, JsonSchema)]
#[schemars(description = "")]
pub struct GivenEvents {
    /// One native event.
    pub event: Option<Box<RawValue>>,
    /// Several native events.
    pub events: Option<Box<RawValue>>,
    /// What a store would post.
    pub body: Option<Box<RawValue>>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DryRunOptions {
    /// The kind of store that `body` is from. By default it is the kind of `source`.
    pub source_kind: Option<SourceKind>,
    /// The saved source that the events are said to come from.
    pub source: Option<Reference>,
    /// How many of the tenant's latest events to use.
    #[schemars(range(min = 1, max = MAX_DRY_RUN_EVENTS))]
    pub recent: Option<usize>,
    /// Draft rules. `null` in place of a rule leaves the saved rule out.
    pub rules: Option<Section>,
    /// Draft targets.
    pub targets: Option<Section>,
    /// Draft modules and scripts, each in base64.
    pub modules: Option<BTreeMap<Name, String>>,
    /// Leaves the saved rules out.
    pub isolated: Option<bool>,
    /// Adds what the drafts change. That is the default for drafts with `recent`.
    pub compare: Option<bool>,
    /// Adds the filters' input, and the result of each condition.
    pub explain: Option<bool>,
    /// The rules whose results are wanted.
    pub only: Option<List>,
}

impl DryRunRequest {
    /// serde cannot keep raw JSON in a flattened struct, so the two parts are read one by one.
    pub fn parse(mut fields: BTreeMap<String, Box<RawValue>>) -> Result<Self, Invalid> {
        static GIVEN_FIELDS: LazyLock<Vec<String>> = LazyLock::new(schema::field_names::<GivenEvents>);
        let mut take = |name: &str| fields.remove(name).filter(|json| json.get() != "null");
        let given = GivenEvents { event: take("event"), events: take("events"), body: take("body") };
        let mut options = Map::new();
        for (name, json) in fields {
            options.insert(name, serde_json::from_str(json.get()).map_err(|error| Invalid::whole(error.to_string()))?);
        }
        Ok(Self { given, options: from_json_beside(options.into(), &GIVEN_FIELDS)? })
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DryRunReport {
    pub results: Vec<EventResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comparison: Option<Comparison>,
    /// What is valid in the draft rules, but probably not what was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<RuleWarning>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct EventResult {
    pub event: Option<EventSummary>,
    /// Why ingest would count the record as invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invalid: Option<String>,
    /// With `explain`, what the rule's first filter gets. It is `null` if the operator's filters withhold the event.
    #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
    pub input: Option<Option<String>>,
    pub rules: Vec<RuleResult>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

/// What would become of an event under one rule.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct RuleResult {
    pub rule: Name,
    #[serde(flatten)]
    pub ending: Ending,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conditions: Option<Vec<ConditionResult>>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Ending {
    pub outcome: DryRunOutcome,
    pub reason: Option<String>,
    pub reason_code: Option<ReasonCode>,
    pub filters: Vec<FilterRun>,
    pub message: Option<Box<MessageView>>,
    /// What is valid about this result, but probably not what was meant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DryRunOutcome {
    #[default]
    Deliver,
    Drop,
    Error,
    Duplicate,
    NoMatch,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ConditionResult {
    pub field: Condition,
    pub met: bool,
    pub reason: Option<String>,
}

/// The message that a target would get.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Message")]
pub struct MessageView {
    pub target: Reference,
    pub operation: Operation,
    pub content_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// A body that is not UTF-8 comes here instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body_base64: Option<String>,
    pub key: String,
    pub route: Option<String>,
    /// The routing key, subject or topic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing_key: Option<String>,
    pub headers: BTreeMap<String, String>,
}

impl MessageView {
    pub fn body_bytes(&self) -> Vec<u8> {
        let binary = || STANDARD.decode(self.body_base64.as_ref()?).ok();
        self.body.clone().map(String::into_bytes).or_else(binary).unwrap_or_default()
    }
}

/// What the drafts change, as the targets would notice it.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    pub events: usize,
    pub changed_events: usize,
    pub newly_delivered: usize,
    pub no_longer_delivered: usize,
    pub different_bytes: usize,
    pub newly_failing: usize,
    pub changes: Vec<EventChange>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EventChange {
    /// The event's place in `results`.
    pub index: usize,
    pub event: EventSummary,
    #[serde(flatten)]
    pub change: RuleChange,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct RuleChange {
    #[serde(rename = "change")]
    pub kind: ChangeKind,
    pub rule: Name,
    pub target: Reference,
    pub before: Option<RuleResult>,
    pub after: Option<RuleResult>,
    pub diff: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    NewlyDelivered,
    NoLongerDelivered,
    DifferentBytes,
    /// The saved rules did not deliver the event, and with the drafts it would become a dead letter.
    NewlyFailing,
}

display_as_in_json!(DryRunOutcome);

impl DryRunOptions {
    /// The names in `only`, or `None` if every rule's result is wanted.
    pub fn rules_shown(&self) -> Result<Option<BTreeSet<Name>>, Invalid> {
        let names = self.only.as_ref().map(|names| names.iter().map(|name| name.parse()).collect());
        names.transpose().map_err(|error: Invalid| error.under("only"))
    }
}
