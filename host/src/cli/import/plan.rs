//! Decides what to write, from what was found and what the server has. It writes nothing itself.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{
    Existing, ImportArgs,
    convert::{Converted, convert},
    found::{Found, Given, LeftOut},
    kinds::{Kind, TargetId, UNNAMED},
    present::Present,
};
use crate::{
    api::{Name, TargetView, fields_of},
    digest::Digest,
    event::names,
    printable::printable,
    rule::notification::Entry,
    targets::Target,
};

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    /// It is there already, and stays as it is.
    Keep,
    Replace,
    /// It is there with other settings, and the user has not said which should win.
    Conflict,
}

#[derive(Serialize)]
pub struct PlannedTarget {
    pub action: Action,
    pub name: Name,
    pub arn: String,
    /// Without secrets.
    pub settings: TargetView,
    pub notes: Vec<String>,
    #[serde(skip)]
    pub body: Map<String, Value>,
    #[serde(skip)]
    id: TargetId,
}

#[derive(Serialize)]
pub struct PlannedRule {
    pub action: Action,
    pub bucket: String,
    pub events: Vec<String>,
    pub prefix: String,
    pub suffix: String,
    pub target: Name,
}

#[derive(Default, Serialize)]
pub struct Plan {
    pub targets: Vec<PlannedTarget>,
    pub rules: Vec<PlannedRule>,
    pub left_out: Vec<LeftOut>,
    pub notes: Vec<String>,
    /// All entries, old and new, of each bucket that gains one.
    #[serde(skip)]
    pub buckets: BTreeMap<String, Vec<Entry>>,
    /// The regions in MinIO's ARNs.
    #[serde(skip)]
    pub regions: BTreeSet<String>,
}

impl Plan {
    pub fn new(mut found: Found, present: &Present, args: &ImportArgs) -> Self {
        let arns: Vec<_> = found.buckets.values().flatten().map(|entry| entry.arn.clone()).collect();
        arns.iter().filter_map(|arn| TargetId::from_arn(arn)).for_each(|(_, region)| found.add_region(region));
        let Found { targets, buckets, regions, left_out, notes, .. } = found;
        let mut plan = Self { left_out, notes, regions, ..Self::default() };
        let mut refused = BTreeSet::new();
        for (id, given) in targets {
            match plan.target(&id, given, present, args) {
                Ok(target) => plan.targets.extend(target),
                Err(reason) => {
                    plan.left_out.push(LeftOut { what: format!("target {id}"), reason: format!("{reason:#}") });
                    refused.insert(id);
                }
            }
        }
        for (bucket, entries) in buckets {
            for entry in entries {
                let what = format!("a rule of {bucket} for {}", printable(&entry.arn, 200));
                if let Err(reason) = plan.add_rule(&bucket, entry, present, &refused) {
                    plan.left_out.push(LeftOut { what, reason: format!("{reason:#}") });
                }
            }
        }
        plan
    }

    fn target(
        &self,
        id: &TargetId,
        given: Given,
        present: &Present,
        args: &ImportArgs,
    ) -> Result<Option<PlannedTarget>> {
        let Some(Converted { settings: mut body, mut notes }) = convert(id, given, &args.client.url)? else {
            return Ok(None);
        };
        let tenant = &args.client.tenant;
        ensure!(present.trusted || !id.kind.needs_trust(), "only a trusted tenant may have one, and `{tenant}` is not");
        let has_envelope = matches!(id.kind, Kind::Amqp | Kind::Kafka | Kind::Mqtt | Kind::Nats | Kind::Webhook);
        body.extend(args.envelope.clone().filter(|_| has_envelope).map(|style| ("envelope".to_owned(), style.into())));

        let saved = present.target(id);
        let name = saved.map_or_else(|| self.free_name(id, present), |saved| Ok(saved.name.0.clone()))?;
        let region = present.region().or(self.regions.first().map(String::as_str)).unwrap_or_default();
        let settings = Target::parse(tenant, name.clone(), body.clone())?.view(region);
        let differences = saved.map(|saved| differences(&settings, saved)).unwrap_or_default();
        if !differences.is_empty() {
            notes.push(format!("the saved target differs in {}", differences.join(", ")));
        }
        let action = match (saved, args.existing) {
            (None, _) => Action::Create,
            (Some(saved), Some(Existing::Replace)) => {
                // A secret that a PUT leaves out would stay.
                for secret in saved.secrets.iter().flatten().filter(|path| !path.is_nested()) {
                    body.entry(secret.as_str()).or_insert(Value::Null);
                }
                Action::Replace
            }
            (Some(_), None) if !differences.is_empty() => Action::Conflict,
            (Some(_), _) => Action::Keep,
        };
        Ok(Some(PlannedTarget { action, name, arn: id.arn(region), settings, notes, body, id: id.clone() }))
    }

    /// `KIND-ID`, with a hash of the id if another target has that name, as ids that differ only in case would.
    fn free_name(&self, TargetId { kind, id }: &TargetId, present: &Present) -> Result<Name> {
        let slug = id.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let plain = if id == UNNAMED { kind.name().to_owned() } else { format!("{}-{slug:.40}", kind.name()) };
        let hashed = format!("{plain}-{:.6}", Digest::of(id.as_bytes()).to_string());
        let is_taken = |name: &str| {
            self.targets.iter().any(|target| &*target.name == name)
                || present.targets.iter().any(|view| **view.name == *name)
        };
        Ok([plain, hashed].into_iter().find(|name| !is_taken(name)).context("its name is taken")?.parse()?)
    }

    fn add_rule(&mut self, bucket: &str, entry: Entry, present: &Present, refused: &BTreeSet<TargetId>) -> Result<()> {
        let (id, _) = TargetId::from_arn(&entry.arn).context("that is not the ARN of one of MinIO's targets")?;
        let target = match (self.targets.iter().find(|target| target.id == id), present.target(&id)) {
            (Some(planned), _) => planned.name.clone(),
            (None, Some(saved)) => saved.name.0.clone(),
            (None, None) if refused.contains(&id) => bail!("its target is left out"),
            (None, None) => bail!("neither the inputs nor the server have its target"),
        };
        let wanted = meaning(&entry)?;
        let known = self.buckets.get(bucket).or(present.buckets.get(bucket)).map_or(&[][..], Vec::as_slice);
        let is_known = known.iter().any(|known| meaning(known).is_ok_and(|known| known == wanted));
        let events = entry.events.clone();
        let prefix = entry.prefix.clone();
        let suffix = entry.suffix.clone();
        if !is_known {
            let mut entries = known.to_vec();
            // A server of any region takes an ARN that has none.
            entries.push(Entry { arn: id.arn(""), ..entry });
            self.buckets.insert(bucket.to_owned(), entries);
        }
        let action = if is_known { Action::Keep } else { Action::Create };
        self.rules.push(PlannedRule { action, bucket: bucket.to_owned(), events, prefix, suffix, target });
        Ok(())
    }
}

/// The fields in which two targets with the same ARN differ, as far as GET shows them.
fn differences(ours: &TargetView, saved: &TargetView) -> Vec<String> {
    let ours = fields_of(ours);
    let saved = json!(saved);
    let fields = ours.iter().filter(|(field, _)| !matches!(field.as_str(), "arn" | "arn_id"));
    fields.filter(|(field, value)| saved[field.as_str()] != **value).map(|(field, _)| format!("`{field}`")).collect()
}

/// What an entry does, whatever its `Id`, its region and the order of its events.
fn meaning(entry: &Entry) -> Result<impl PartialEq + use<>> {
    ensure!(!entry.events.is_empty(), "it has no event");
    let mut events = BTreeSet::<&str>::new();
    for event in &entry.events {
        events.extend(names::for_rule(event)?);
    }
    Ok((TargetId::from_arn(&entry.arn).map(|(id, _)| id), events, entry.prefix.clone(), entry.suffix.clone()))
}
