//! One snapshot of a tenant, and the routing of an event within it.

use std::{error::Error, sync::Arc};

use serde_json::{Value, json};

use super::{Credential, Key, Keyring, Resource, SavedModule, SavedTarget, Shelf, Source, gates::Gates};
use crate::{
    model::{Digest, Limits, Name, TenantId, TenantSpec, merged},
    net::Egress,
    rule::{Miss, Rule, RuleIndex, Subject},
    store::{Change, Document},
    target::Target,
};

const KIND: &str = "tenant";

#[derive(Debug, thiserror::Error)]
#[error("cannot load the {kind} `{name}` of the tenant `{tenant}`: {cause}")]
pub struct LoadError {
    tenant: String,
    kind: String,
    name: String,
    cause: String,
}

#[derive(Clone)]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub spec: TenantSpec,
    pub limits: Limits,
    pub keys: Shelf<Key>,
    pub sources: Shelf<Source>,
    pub targets: Shelf<SavedTarget>,
    pub modules: Shelf<SavedModule>,
    pub rules: Shelf<Rule>,
    pub gates: Arc<Gates>,
    index: Arc<RuleIndex>,
}

impl Tenant {
    /// The change that stores a tenant's own settings.
    pub fn put(name: &Name, spec: &TenantSpec) -> Change {
        Change::Put(Document { kind: KIND.to_owned(), name: name.to_string(), body: json!(spec).to_string() })
    }

    /// The first snapshot. One of the `changes` must be from [`Self::put`].
    pub fn load(id: TenantId, changes: &[Change], keyring: &Keyring) -> Result<Self, LoadError> {
        let name = changes.iter().find_map(|change| match change {
            Change::Put(document) if document.kind == KIND => document.name.parse().ok(),
            _ => None,
        });
        let name = name.ok_or_else(|| {
            let cause = "its own document is missing".to_owned();
            LoadError { tenant: id.0.to_string(), kind: KIND.to_owned(), name: String::new(), cause }
        })?;
        let empty = Self {
            id,
            name,
            spec: TenantSpec::default(),
            limits: Limits::default(),
            keys: Shelf::new(),
            sources: Shelf::new(),
            targets: Shelf::new(),
            modules: Shelf::new(),
            rules: Shelf::new(),
            gates: Arc::default(),
            index: Arc::default(),
        };
        empty.after(changes, keyring)
    }

    /// The snapshot that follows from `changes`.
    pub fn after(&self, changes: &[Change], keyring: &Keyring) -> Result<Self, LoadError> {
        let mut next = self.clone();
        for change in changes {
            let (kind, name, body) = match change {
                Change::Put(Document { kind, name, body }) => (&**kind, &**name, Some(&**body)),
                Change::Delete { kind, name } => (*kind, &**name, None),
                _ => continue,
            };
            next.apply(kind, name, body, keyring).map_err(|cause| LoadError {
                tenant: self.name.to_string(),
                kind: kind.to_owned(),
                name: name.to_owned(),
                cause: cause.to_string(),
            })?;
        }
        next.reindex();
        Ok(next)
    }

    fn apply(&mut self, kind: &str, name: &str, body: Option<&str>, keyring: &Keyring) -> Result<(), Box<dyn Error>> {
        fn shelve<R>(shelf: &mut Shelf<R>, name: Name, resource: Option<R>) {
            match resource {
                Some(resource) => shelf.insert(name, Arc::new(resource)),
                None => shelf.remove(&name),
            };
        }
        fn parse<T: serde::de::DeserializeOwned>(body: Option<&str>) -> serde_json::Result<Option<T>> {
            body.map(serde_json::from_str).transpose()
        }
        let name: Name = name.parse()?;
        match kind {
            KIND => {
                self.spec = parse(body)?.unwrap_or_default();
                self.limits = self.spec.limits.resolve()?;
            }
            Key::KIND => shelve(&mut self.keys, name, parse(body)?),
            Source::KIND => shelve(&mut self.sources, name, parse(body)?),
            SavedModule::KIND => shelve(&mut self.modules, name, parse(body)?),
            Rule::KIND => shelve(&mut self.rules, name, parse(body)?.map(Rule::new).transpose()?),
            SavedTarget::KIND => {
                let target = body.map(|body| SavedTarget::open(self, &name, body, keyring)).transpose()?;
                shelve(&mut self.targets, name, target);
            }
            _ => return Err("this release does not know that kind".into()),
        }
        Ok(())
    }

    /// Must follow a change of `rules`.
    pub fn reindex(&mut self) {
        self.index = Arc::new(RuleIndex::new(self.rules.values()));
    }

    pub fn view(&self) -> Value {
        merged([json!({"name": self.name}), json!(self.spec), json!({"limits_in_force": self.limits})]).into()
    }

    /// What a resource's secrets are bound to.
    pub fn place_of<R: Resource>(&self, name: &Name) -> String {
        format!("{}/{}/{name}", self.id.0, R::KIND)
    }

    pub(super) fn credentials(&self) -> impl Iterator<Item = (Digest, Credential)> {
        let keys = self.keys.values().map(|key| (key.token.sha256, Credential::Key(Arc::clone(key))));
        keys.chain(self.sources.values().flat_map(|source| {
            source.tokens.iter().map(|token| (token.sha256, Credential::Source(Arc::clone(source))))
        }))
    }

    pub fn egress(&self) -> Egress {
        if self.spec.trusted { Egress::Anywhere } else { Egress::Public(self.spec.allow_egress.as_slice().into()) }
    }

    pub fn target(&self, name: &str) -> Option<&Arc<Target>> {
        self.targets.get(name).map(|saved| &saved.target)
    }

    /// The target that `rule` sends the event to, or why it does not.
    pub fn check(&self, rule: &Rule, subject: &Subject<'_>) -> Result<&Arc<Target>, Miss> {
        let target = self.target(&rule.spec().target);
        rule.check(subject, target.is_some_and(|target| target.keeps_rows()))?;
        let target = target.filter(|target| target.common.enabled).ok_or(Miss::TargetDisabled)?;
        if target.is_changed_by(subject.event) { Ok(target) } else { Err(Miss::NoChange) }
    }

    /// The rules under which the event is delivered. Of those with the same target and filters, only the first is.
    pub fn route(&self, subject: &Subject<'_>) -> Vec<&Arc<Rule>> {
        let mut winners: Vec<&Arc<Rule>> = Vec::new();
        for rule in self.index.candidates(subject.event.bucket()) {
            if self.check(rule, subject).is_ok() && !winners.iter().any(|winner| winner.delivers_like(rule)) {
                winners.push(rule);
            }
        }
        winners
    }
}
