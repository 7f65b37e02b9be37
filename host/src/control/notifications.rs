//! A bucket's notification configuration: the rules that were made through the S3 API, as its entries.

use std::{collections::BTreeSet, sync::Arc};

use jiff::Timestamp;
use serde_json::json;

use super::{
    Control, ControlError, Result, SERVER,
    edit::Charges,
    random_id,
    rules::{delete, revise},
};
use crate::{
    api::{Invalid, List, Name, RuleSpec},
    catalog::{Tenant, random},
    event::names,
    id::RevisionId,
    rule::{Revision, Rule, S3Mark, notification::Entry},
    storage::Change,
};

/// `mc event add --ignore-existing` knows a repeated entry by these words.
const REPEATED: &str = "An object key name filtering rule defined with overlapping prefixes, overlapping suffixes, or \
                        overlapping combinations of prefixes and suffixes for the same event types.";

/// An entry with its ARN resolved.
struct Wanted {
    mark: S3Mark,
    events: Vec<String>,
    target: Name,
}

impl Wanted {
    fn of(rule: &Revision) -> Self {
        let mark = rule.s3.as_ref().map(|mark| mark.updated_for(&rule.spec)).unwrap_or_default();
        Self { mark, events: rule.spec.events.to_vec(), target: rule.spec.target.clone() }
    }

    /// Whether they are equal but for the Id.
    fn is_like(&self, other: &Self) -> bool {
        (&self.mark.prefix, &self.mark.suffix, &self.target) == (&other.mark.prefix, &other.mark.suffix, &other.target)
            && BTreeSet::from_iter(&self.events) == BTreeSet::from_iter(&other.events)
    }

    fn is(&self, other: &Self) -> bool {
        self.mark.id == other.mark.id && self.is_like(other)
    }

    /// The next revision of `old`, or the first of a new rule.
    fn revision(self, bucket: &str, old: Option<&Revision>) -> Result<Revision, Invalid> {
        let mut spec = match old {
            Some(old) => old.spec.clone(),
            None => RuleSpec::parse(json!({"bucket": bucket, "target": self.target}))?,
        };
        self.mark.apply(&mut spec, &old.map(|old| Self::of(old).mark).unwrap_or_default());
        spec.events = List(self.events);
        spec.target = self.target;
        let revision = Revision {
            secrets: old.map(|old| old.secrets.clone()).unwrap_or_default(),
            id: RevisionId(random_id()),
            rule: old
                .map_or_else(|| format!("s3-{}", hex::encode(random::<6>())).parse(), |old| Ok(old.rule.clone()))?,
            number: 1,
            saved_at: Timestamp::now(),
            spec: spec.normalized()?,
            code: old.map(|old| old.code.clone()).unwrap_or_default(),
            earlier: Vec::new(),
            s3: Some(Box::new(self.mark)),
        };
        Ok(Rule::new(revision)?.revision)
    }
}

impl Control {
    /// The bucket's entries, each with the name of its rule. One whose shared target was taken away is left out.
    pub fn notifications(&self, tenant: &Tenant, bucket: &str) -> Vec<(Name, Entry)> {
        let mut rules: Vec<_> = tenant.s3_rules(bucket).collect();
        rules.sort_by_key(|rule| rule.revision.saved_at);
        let entry = |rule: &Arc<Rule>| {
            let Wanted { mark: S3Mark { id, prefix, suffix }, events, target } = Wanted::of(&rule.revision);
            let arn = tenant.target(&target)?.arn(&self.region);
            Some((rule.name().clone(), Entry { id, events, prefix, suffix, arn }))
        };
        rules.into_iter().filter_map(entry).collect()
    }

    /// Replaces the bucket's entries, all or none. A rule whose entry survives keeps all that the XML cannot say.
    pub async fn put_notifications(&self, tenant: &Tenant, bucket: &str, entries: Vec<Entry>) -> Result<Arc<Tenant>> {
        let edit = self.edit(tenant).await?;
        let control = self.clone();
        let saved = Arc::clone(&edit.tenant);
        let bucket = bucket.to_owned();
        edit.commit(self.host_work().run(tenant.id, move || control.plan(&saved, &bucket, entries)).await?).await
    }

    fn plan(&self, tenant: &Tenant, bucket: &str, entries: Vec<Entry>) -> Result<Vec<Change>> {
        let shown = tenant.s3_rules(bucket).filter(|rule| tenant.target(&rule.spec().target).is_some());
        let mut old: Vec<_> = shown.map(|rule| (Wanted::of(&rule.revision), &rule.revision)).collect();
        let total = tenant.rules.len() - old.len() + entries.len();
        let limit = tenant.limits.rules;
        if entries.len() > old.len() && total as u64 > limit {
            return Err(ControlError::Conflict(format!("that makes {total} rules, and the limit `rules` is {limit}")));
        }

        let mut kept = Vec::new();
        let mut changed = Vec::new();
        for entry in entries {
            let wanted = self.resolve(tenant, entry, &old)?;
            match old.iter().position(|(had, _)| had.is(&wanted)) {
                Some(at) => kept.push(old.swap_remove(at).0),
                None if kept.iter().chain(&changed).any(|other| wanted.is(other)) => {
                    return Err(Invalid::whole(REPEATED).into());
                }
                None => changed.push(wanted),
            }
        }
        // First by Id for all of them, so that no entry takes by its content the rule that another names.
        let mut take =
            |fits: &dyn Fn(&Wanted) -> bool| Some(old.swap_remove(old.iter().position(|(had, _)| fits(had))?).1);
        let by_id: Vec<_> = changed
            .iter()
            .map(|wanted| take(&|had| !had.mark.id.is_empty() && had.mark.id == wanted.mark.id))
            .collect();
        let mut changes = Vec::new();
        for (wanted, by_id) in changed.into_iter().zip(by_id) {
            let previous = by_id.or_else(|| take(&|had| had.is_like(&wanted)));
            changes.extend(revise(previous, wanted.revision(bucket, previous)?));
        }
        changes.extend(old.into_iter().flat_map(|(_, gone)| delete(gone)));
        Ok(changes)
    }

    fn resolve(&self, tenant: &Tenant, entry: Entry, old: &[(Wanted, &Revision)]) -> Result<Wanted, Invalid> {
        let Entry { id, events, prefix, suffix, arn } = entry;
        for (index, event) in events.iter().enumerate() {
            if events[..index].iter().any(|earlier| earlier == event) {
                return Err(Invalid::new("Event", format!("{} is listed twice", names::for_s3(event)?)));
            }
            names::for_s3(event).map_err(|error| error.under("Event"))?;
        }
        let ours = match arn.strip_prefix("arn:minio:sqs:").and_then(|rest| rest.split_once(':')) {
            Some((region, _)) if !region.is_empty() && !self.region.is_empty() && *region != *self.region => {
                return Err(Invalid::new("Queue", format!("the ARN's region must be `{}`, or empty", self.region)));
            }
            Some((_, rest)) => format!("arn:minio:sqs:{}:{rest}", self.region),
            None => String::new(),
        };
        let mut wanted = tenant.all_targets().filter(|target| target.arn(&self.region) == ours).map(|target| {
            let mark = S3Mark { id: id.clone(), prefix: prefix.clone(), suffix: suffix.clone() };
            Wanted { mark, events: events.clone(), target: target.name.clone() }
        });
        let first = wanted.next().ok_or_else(|| {
            Invalid::unknown("ARN", &arn, tenant.all_targets().map(|target| target.arn(&self.region))).under("Queue")
        })?;
        // A shared target may have the ARN of one of the tenant's own. An entry stays with the one that it has.
        Ok(wanted.find(|other| old.iter().any(|(had, _)| had.is(other))).unwrap_or(first))
    }

    pub(super) async fn delete_s3_rules(&self, tenant: &Tenant, goes: impl Fn(&Revision) -> bool) -> Result<()> {
        let edit = self.edit_with(tenant, Charges::None).await?;
        let rules =
            edit.tenant.rules.values().map(|rule| &rule.revision).filter(|rule| rule.s3.is_some() && goes(rule));
        edit.commit(rules.flat_map(delete).collect()).await.map(drop)
    }

    /// Deletes the S3 rules of a bucket that `source` says was removed `at` that time. Those saved later belong to a
    /// new bucket of that name. It returns at once, since the tenant's lock may be held by its own slow code.
    pub fn bucket_removed(&self, tenant: Arc<Tenant>, source: &Name, bucket: String, at: Timestamp) {
        let elsewhere =
            self.catalog.claims.read().sources_of(tenant.id, &bucket).any(|other| other.shared() != *source);
        if elsewhere || tenant.s3_rules(&bucket).next().is_none() {
            return;
        }
        if tenant.quotas.removed_buckets.lock().insert(bucket.clone(), at).is_some() {
            return;
        }
        let control = self.by(SERVER);
        tokio::spawn(async move {
            drop(tenant.quotas.edit.lock().await);
            let at = tenant.quotas.removed_buckets.lock().remove(&bucket).unwrap_or(at).as_millisecond();
            let goes = |rule: &Revision| rule.spec.bucket == bucket && rule.saved_at.as_millisecond() <= at;
            if let Err(error) = control.delete_s3_rules(&tenant, goes).await {
                tracing::warn!(tenant = %tenant.name, bucket, %error, "cannot delete the rules of a removed bucket");
            }
        });
    }
}
