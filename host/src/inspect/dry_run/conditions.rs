//! The result of each of a rule's conditions. Matching stops at the first miss, so each becomes a rule of its own.

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    catalog::Tenant,
    event::Event,
    model::{Invalid, from_json},
    rule::{Revision, Rule, Subject},
};

/// In the order in which matching tries them.
const FIELDS: [&str; 10] =
    ["bucket", "source", "events", "prefix", "suffix", "glob", "exclude", "size", "content_type", "metadata"];

#[derive(Clone, Serialize)]
pub struct Condition {
    field: &'static str,
    met: bool,
    reason: Option<String>,
}

impl Condition {
    pub fn bytes(&self) -> usize {
        64 + self.reason.as_ref().map_or(0, String::len)
    }
}

pub struct Conditions(Vec<(&'static str, Rule)>);

impl Conditions {
    pub fn of(rule: &Rule) -> Result<Self, Invalid> {
        let (spec, unset) = (json!(rule.spec()), [Value::Null, json!([]), json!({})]);
        let alone = |field: &'static str| {
            let mut alone = json!({"bucket": "*", "target": spec["target"], "ignore_case": spec["ignore_case"]});
            alone[field] = spec[field].clone();
            let revision = Revision { spec: from_json(alone)?, code: Vec::new(), ..rule.revision.clone() };
            Ok((field, Rule::new(revision)?))
        };
        FIELDS.into_iter().filter(|field| !unset.contains(&spec[field])).map(alone).collect::<Result<_, _>>().map(Self)
    }

    /// A reason tells only of `shown`, which is what the tenant may see of the event.
    pub fn check(&self, tenant: &Tenant, subject: &Subject<'_>, shown: &Event) -> Vec<Condition> {
        let check = |(field, rule): &(&'static str, Rule)| {
            let keeps_rows = tenant.target(&rule.spec().target).is_some_and(|target| target.keeps_rows());
            let reason = rule.check(subject, keeps_rows).err().map(|miss| miss.explain(rule.spec(), shown));
            Condition { field, met: reason.is_none(), reason }
        };
        self.0.iter().map(check).collect()
    }
}
