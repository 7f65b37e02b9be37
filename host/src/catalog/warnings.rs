//! What is valid in a rule but probably not what was meant, given the tenant's sources and targets.

use strum::VariantArray;

use super::Tenant;
use crate::{
    api::{Condition, RuleSpec, RuleWarning, SourceKind},
    event::names,
    rule::{Pinned, Revision, Step},
    sandbox::{Mode, builtin},
};

/// These test the object, of which a removal says nothing.
const ON_CONTENT: [Condition; 4] = [Condition::Size, Condition::ContentType, Condition::Metadata, Condition::Tags];
const ON_KEY: [Condition; 3] = [Condition::Prefix, Condition::Suffix, Condition::Glob];

impl Tenant {
    /// The warnings about those of its rules that have these names.
    pub fn warnings_of<'a>(&self, names: impl Iterator<Item = &'a str>) -> Vec<RuleWarning> {
        let mut warnings = Vec::new();
        for rule in names.filter_map(|name| self.rules.get(name)) {
            let of_rule = |warning| RuleWarning { rule: rule.name().clone(), warning };
            warnings.extend(self.warnings_about(&rule.revision).into_iter().map(of_rule));
        }
        warnings
    }

    /// Each warning starts with the name of the field that it is about.
    pub fn warnings_about(&self, revision: &Revision) -> Vec<String> {
        let spec = &revision.spec;
        let mut warnings = revision.warnings();
        let conditions = Condition::VARIANTS.iter().filter(|condition| spec.has(**condition));
        warnings.extend(conditions.filter_map(|&condition| {
            Some(format!("{condition}: can never be met, since {}", self.why_never_met(spec, condition)?))
        }));
        let uses_route = self.target(&spec.target).is_some_and(|target| target.uses_route());
        if uses_route && !revision.steps().chain(self.operator_filters.iter().map(Pinned::step)).any(can_set_route) {
            warnings.push(format!(
                "target: `{}` has `{{route}}`, which no filter of this rule can set; jq and JavaScript set it with `\"mode\": \"message\"`",
                spec.target
            ));
        }
        warnings
    }

    fn why_never_met(&self, spec: &RuleSpec, condition: Condition) -> Option<String> {
        let is_on_content = ON_CONTENT.contains(&condition);
        if (is_on_content || ON_KEY.contains(&condition)) && spec.events.iter().all(|name| names::is_about_bucket(name))
        {
            return Some("the rule's events are about buckets, and have no object".to_owned());
        }
        if !is_on_content {
            return None;
        }
        let sources = self.sources.iter().chain(&self.shared.sources);
        let sources =
            sources.filter(|(name, _)| spec.source.is_empty() || spec.source.iter().any(|it| **it == ***name));
        let kinds: Vec<_> = sources.map(|(_, source)| source.spec.kind).collect();
        if let Some(kind) = kinds.first().filter(|_| kinds.iter().all(|kind| !kind.reports(condition))) {
            return Some(format!("a source of the kind `{kind}` does not report it"));
        }
        // Ceph and SeaweedFS describe the object that is removed, and a target that keeps rows takes every removal.
        let takes_removals = kinds.iter().any(|kind| matches!(kind, SourceKind::Ceph | SourceKind::Seaweedfs))
            || self.target(&spec.target).is_some_and(|it| it.keeps_rows());
        (!takes_removals && spec.events.iter().all(|name| names::is_removal(name)))
            .then(|| "the rule's events are removals, which do not report it".to_owned())
    }
}

fn can_set_route(step: Step<'_>) -> bool {
    let makes_messages = || Mode::of(step.params.text().as_bytes()) == Ok(Mode::Message);
    step.code.builtin().is_none_or(|name| builtin::is_engine(name) && makes_messages())
}
