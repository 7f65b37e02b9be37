//! Saving a rule: check what it names, pin its modules, run their set-up, and make a revision.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use jiff::Timestamp;
use serde_json::Value;

use super::{
    Control, ControlError, Precondition, Result, Saved, SavedSecrets, filter_secrets,
    filters::{counterparts, keep_on_jaq, pin_all, programs_on_jaq},
    find, find_target, random_id, settings,
};
use crate::{
    api::{Invalid, Name, RuleSpec, RuleView, schema},
    catalog::{Resource, Source, Tenant, to_json},
    digest::Digest,
    id::RevisionId,
    pipeline::DraftModules,
    rule::{Code, Revision, Rule},
    storage::{BlobKey, Change},
};

const KEPT_REVISIONS: usize = 20;

static READ_ONLY: LazyLock<Vec<String>> = LazyLock::new(schema::read_only_fields::<RuleView, RuleSpec>);

impl Control {
    pub async fn put_rule(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved<RuleView>> {
        self.with_filter_key(tenant, [&body].into_iter()).await?;
        let edit = self.edit(tenant).await?;
        let existing = edit.before_put::<Rule>(name, precondition)?;
        let saved = Arc::clone(&edit.tenant);
        let owned_name = name.clone();
        let rule = self.host_work().run(tenant.id, move || parse(&saved, &owned_name, body, Reading::Saving)).await?;
        let mut revision = rule.revision;
        let ready = self.configure(&edit.tenant, revision.steps().collect(), &DraftModules::new()).await?;
        ready.only_jaq.into_iter().for_each(|index| revision.code[index] = Code::jq_on_jaq());
        let previous = existing.as_deref().map(|rule| &rule.revision);
        let mut changes = Vec::new();
        // The deliveries that wait under the previous revision need its stored copy, which this repairs.
        if let Some(previous) = previous
            && self.storage.blob(tenant.id, BlobKey::Revision(previous.id)).await?.is_none()
        {
            changes.push(put_copy(previous));
        }
        let replace = move || replace(existing.as_deref().map(|rule| &rule.revision), revision);
        changes.extend(self.host_work().run(tenant.id, replace).await);
        edit.put::<Rule>(name, changes).await
    }

    /// Events that the rule has already matched are still delivered, through its filters.
    pub async fn delete_rule(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let revisions =
            |_: &Tenant, rule: Option<&Rule>| rule.iter().flat_map(|rule| retire_all(&rule.revision)).collect();
        self.edit(tenant).await?.delete(name, precondition, |_, _| false, revisions).await
    }

    /// Newest first. One whose stored copy is damaged is left out.
    pub async fn revisions(&self, tenant: &Tenant, name: &str) -> Result<Vec<Revision>> {
        let current = &find::<Rule>(tenant, name)?.revision;
        let mut revisions = vec![current.clone()];
        for id in &current.earlier {
            revisions.extend(self.pipeline.find_revision(tenant.id, *id).await?);
        }
        Ok(revisions)
    }
}

/// Like [`revise`]. A rule that was made through the S3 API stays in its bucket's XML, unless it moves to another bucket.
pub(super) fn replace(previous: Option<&Revision>, mut revision: Revision) -> Vec<Change> {
    revision.s3 = previous.filter(|old| old.spec.bucket == revision.spec.bucket).and_then(|old| old.s3.clone());
    revise(previous, revision)
}

/// The changes that make `revision`, which is a first one, follow `previous`. There are none if it says the same.
pub(super) fn revise(previous: Option<&Revision>, mut revision: Revision) -> Vec<Change> {
    let mut changes = Vec::new();
    if let Some(previous) = previous {
        if (&previous.spec, &previous.code, &previous.s3, &previous.secrets)
            == (&revision.spec, &revision.code, &revision.s3, &revision.secrets)
        {
            return changes;
        }
        revision.number = previous.number + 1;
        revision.earlier = all_ids(previous).collect();
        changes.extend(revision.earlier.drain((KEPT_REVISIONS - 1).min(revision.earlier.len())..).map(retire));
    }
    changes.push(put_copy(&revision));
    changes.push(Rule::put(&revision.rule, &revision));
    changes
}

/// Stores the copy of a revision that deliveries name, which outlives the rule's document.
fn put_copy(revision: &Revision) -> Change {
    Change::PutBlob(BlobKey::Revision(revision.id), to_json(revision).into())
}

fn all_ids(revision: &Revision) -> impl Iterator<Item = RevisionId> {
    std::iter::once(revision.id).chain(revision.earlier.iter().copied())
}

fn retire(id: RevisionId) -> Change {
    Change::RetireBlob(BlobKey::Revision(id))
}

fn retire_all(revision: &Revision) -> impl Iterator<Item = Change> {
    all_ids(revision).map(retire)
}

/// The changes that delete the rule whose current revision this is, with all of its revisions.
pub(super) fn delete(revision: &Revision) -> impl Iterator<Item = Change> {
    retire_all(revision).chain([Rule::delete(&revision.rule)])
}

/// What a rule is read for.
#[derive(Clone, Copy)]
pub(super) enum Reading<'a> {
    Saving,
    /// For a plan that must confirm no guess at a secret.
    Checking,
    /// For a dry run. `modules` stand before the saved ones, and `saved` has the rule that the draft replaces.
    Drafting {
        saved: &'a Tenant,
        modules: &'a BTreeMap<Name, Digest>,
        secrets: SavedSecrets,
    },
}

/// The first revision of the rule that `body` describes, with the engines and secrets that it takes over from the saved one.
pub(super) fn parse(tenant: &Tenant, name: &Name, body: Value, reading: Reading<'_>) -> Result<Rule, Invalid> {
    let mut spec = RuleSpec::parse(settings(body, name, &READ_ONLY)?.into())?;
    find_target(tenant, &spec.target).map_err(|error| Invalid::new("target", error.to_string()))?;
    let is_unknown = |source: &String| tenant.source_names().all(|known| **known != **source);
    if let Some(index) = spec.source.iter().position(is_unknown) {
        if let Some(broken) = tenant.broken.get(Source::KIND, &spec.source[index]) {
            return Err(Invalid::new(format!("source[{index}]"), ControlError::broken(broken).to_string()));
        }
        let unknown = Invalid::unknown("source", &spec.source[index], tenant.source_names());
        return Err(unknown.under(format_args!("source[{index}]")));
    }
    let count = spec.filters.len();
    let limit = tenant.limits.filters_per_rule;
    if count as u64 > limit {
        return Err(Invalid::new("filters", format!("there are {count}, and the limit `filters_per_rule` is {limit}")));
    }
    let (saved, drafts) = match reading {
        Reading::Drafting { saved, modules, .. } => (saved, modules),
        Reading::Saving | Reading::Checking => (tenant, &BTreeMap::new()),
    };
    let previous = saved.rules.get(name).map(|rule| &rule.revision);
    let mut code = pin_all(tenant, &mut spec.filters, drafts)?;
    let on_jaq = programs_on_jaq(previous.into_iter().flat_map(Revision::steps));
    spec.filters.iter().zip(&mut code).for_each(|(filter, code)| keep_on_jaq(filter, code, &on_jaq));
    let id = RevisionId(random_id());
    let rule = name.clone();
    let saved_at = Timestamp::now();
    let mut revision =
        Revision { id, rule, number: 1, saved_at, spec, code, earlier: Vec::new(), s3: None, secrets: BTreeMap::new() };

    let previous = previous.filter(|_| !matches!(reading, Reading::Drafting { secrets: SavedSecrets::Hidden, .. }));
    let counterparts = counterparts(&revision.spec.filters, previous.map_or(&[], |previous| &previous.spec.filters));
    if let (Reading::Checking, Some(previous)) = (reading, previous) {
        filter_secrets::forget_guesses(&mut revision.spec.filters, previous, &counterparts);
    }
    filter_secrets::seal(tenant, &mut revision, previous, &counterparts, matches!(reading, Reading::Drafting { .. }))?;
    Rule::new(revision)
}
