//! One snapshot of a tenant, and the routing of an event within it.

use std::{collections::BTreeSet, error::Error, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Claim, Commons, Credential, Grant, Key, KeyId, Keyring, Resource, SavedModule, SavedTarget, Shelf, Source,
    gates::Gates,
};
use crate::{
    model::{Digest, Limits, Name, TenantId, TenantSpec, merged},
    net::Egress,
    rule::{Miss, Pinned, Rule, RuleIndex, Subject},
    store::{Change, Document},
    target::Target,
};

const KIND: &str = "tenant";
/// The kind of document that pauses a tenant's lane to a shared target.
const PAUSE: &str = "pause";
/// Every kind of document.
pub(super) const KINDS: [&str; 8] =
    [KIND, PAUSE, Claim::KIND, Key::KIND, Source::KIND, SavedTarget::KIND, SavedModule::KIND, Rule::KIND];

#[derive(Debug, thiserror::Error)]
#[error("cannot load the {kind} `{name}` of the tenant `{tenant}`: {cause}")]
pub struct LoadError {
    tenant: String,
    kind: String,
    name: String,
    cause: String,
}

impl LoadError {
    pub(super) fn of(tenant: &Tenant, kind: &str, name: &str, cause: &dyn Error) -> Self {
        Self { tenant: tenant.name.to_string(), kind: kind.to_owned(), name: name.to_owned(), cause: cause.to_string() }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    spec: TenantSpec,
    screen: Vec<Pinned>,
}

#[derive(Clone)]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub spec: TenantSpec,
    /// `spec.filters` with their code.
    pub screen: Vec<Pinned>,
    pub limits: Limits,
    pub keys: Shelf<Key>,
    pub sources: Shelf<Source>,
    pub targets: Shelf<SavedTarget>,
    pub modules: Shelf<SavedModule>,
    pub rules: Shelf<Rule>,
    pub commons: Arc<Commons>,
    /// The shared targets that it may use.
    pub grants: Shelf<Grant>,
    paused_grants: BTreeSet<Name>,
    pub gates: Arc<Gates>,
    index: Arc<RuleIndex>,
}

impl Tenant {
    /// The change that stores a tenant's own settings.
    pub fn put(name: &Name, spec: TenantSpec, screen: Vec<Pinned>) -> Change {
        let body = json!(Stored { spec, screen }).to_string();
        Change::Put(Document { kind: KIND.to_owned(), name: name.to_string(), body })
    }

    /// The change that pauses or resumes its lane to a shared target.
    pub fn pause_grant(target: &Name, paused: bool) -> Change {
        let name = target.to_string();
        match paused {
            true => Change::Put(Document { kind: PAUSE.to_owned(), name, body: "{}".to_owned() }),
            false => Change::Delete { kind: PAUSE, name },
        }
    }

    pub(super) fn empty(id: TenantId, name: Name, commons: &Arc<Commons>) -> Self {
        let mut tenant = Self {
            id,
            name,
            spec: TenantSpec::default(),
            screen: Vec::new(),
            limits: commons.default_limits,
            keys: Shelf::new(),
            sources: Shelf::new(),
            targets: Shelf::new(),
            modules: Shelf::new(),
            rules: Shelf::new(),
            commons: Arc::default(),
            grants: Shelf::new(),
            paused_grants: BTreeSet::new(),
            gates: Arc::default(),
            index: Arc::default(),
        };
        tenant.rebase(commons);
        tenant
    }

    /// The operator before it has shared anything. Only its journal, of invalid records, has a tenant's bounds.
    pub(super) fn operator(default_limits: Limits) -> Self {
        let Limits { journal_bytes, journal_seconds, .. } = Limits::default();
        let name = "operator".parse().expect("it is a valid name");
        Self {
            spec: TenantSpec { trusted: true, ..TenantSpec::default() },
            limits: Limits { journal_bytes, journal_seconds, ..Limits::HIGHEST },
            ..Self::empty(TenantId::OPERATOR, name, &Arc::new(Commons { default_limits, ..Commons::default() }))
        }
    }

    pub fn is_operator(&self) -> bool {
        self.id == TenantId::OPERATOR
    }

    /// What rules and journals call its resource `name`.
    pub fn known_as(&self, name: &Name) -> Name {
        if self.is_operator() { name.shared() } else { name.clone() }
    }

    pub(super) fn load(
        id: TenantId,
        changes: &[Change],
        keyring: &Keyring,
        commons: &Arc<Commons>,
    ) -> Result<Self, LoadError> {
        let name = changes.iter().find_map(|change| match change {
            Change::Put(document) if document.kind == KIND => document.name.parse().ok(),
            _ => None,
        });
        let name = name.ok_or_else(|| {
            let cause = "its own document is missing".to_owned();
            LoadError { tenant: id.0.to_string(), kind: KIND.to_owned(), name: String::new(), cause }
        })?;
        Self::empty(id, name, commons).after(changes, keyring)
    }

    /// Follows the operator. A grant whose target is unchanged stays, and so do its lane's connections.
    pub(super) fn rebase(&mut self, commons: &Arc<Commons>) {
        if Arc::ptr_eq(&self.commons, commons) {
            return;
        }
        let granted = commons.targets.iter().filter(|(_, shared)| shared.is_granted_to(&self.name));
        let grants = granted.map(|(name, shared)| {
            let kept = self.grants.get(name).filter(|grant| Arc::ptr_eq(&grant.shared, shared)).cloned();
            (name.clone(), kept.unwrap_or_else(|| Arc::new(Grant::new(Arc::clone(shared), self.name.clone()))))
        });
        (self.grants, self.commons) = (grants.collect(), Arc::clone(commons));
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
            next.apply(kind, name, body, keyring).map_err(|cause| LoadError::of(self, kind, name, &*cause))?;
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
        if kind == Claim::KIND {
            return Ok(());
        }
        let name = Name::reference(name)?;
        match kind {
            KIND => {
                Stored { spec: self.spec, screen: self.screen } = parse(body)?.unwrap_or_default();
                self.limits = self.spec.limits.over(&self.commons.default_limits)?;
            }
            PAUSE if body.is_some() => drop(self.paused_grants.insert(name)),
            PAUSE => drop(self.paused_grants.remove(&name)),
            Key::KIND => shelve(&mut self.keys, name, parse(body)?),
            Source::KIND => {
                let source = body.map(|body| Source::open(self, body, keyring)).transpose()?;
                shelve(&mut self.sources, name, source);
            }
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

    /// Without the params of the operator's filters, which may hold a secret.
    pub fn view_for_itself(&self) -> Value {
        let mut view = self.view();
        view["filters"] = self.spec.filters.iter().map(|filter| json!({"module": filter.module})).collect();
        view
    }

    /// The keys that its secrets are encrypted with.
    pub fn seals(&self) -> impl Iterator<Item = KeyId> {
        let keys = self.keys.values().filter_map(|key| KeyId::of_sealed(&key.sealed_secret_key));
        let queues = self.sources.values().filter_map(|source| source.sealed_by());
        keys.chain(queues).chain(self.targets.values().filter_map(|saved| saved.sealed_by))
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
        if self.spec.trusted {
            Egress::Anywhere
        } else {
            Egress::Public(self.spec.allow_egress.as_slice().into(), Arc::clone(&self.gates.dialling))
        }
    }

    /// One of its own, or a shared one that it may use.
    pub fn target(&self, name: &str) -> Option<&Arc<Target>> {
        self.targets.get(name).map(|saved| &saved.target).or_else(|| self.grants.get(name)?.target().ok())
    }

    /// Its own first.
    pub fn all_targets(&self) -> impl Iterator<Item = &Arc<Target>> {
        self.targets.keys().chain(self.grants.keys()).filter_map(|name| self.target(name))
    }

    /// Whether its lane to this target must not send.
    pub fn holds(&self, target: &Name) -> bool {
        let saved = self.targets.get(target).or_else(|| Some(&self.grants.get(target)?.shared));
        self.spec.suspended
            || saved.is_some_and(|saved| {
                saved.paused || !saved.target.common.enabled || self.paused_grants.contains(target)
            })
    }

    /// The sources that its rules may name.
    pub fn source_names(&self) -> impl Iterator<Item = &Name> {
        self.sources.keys().chain(self.commons.sources.keys())
    }

    /// The rules that were made for this bucket through the S3 API.
    pub fn s3_rules(&self, bucket: &str) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.values().filter(move |rule| rule.revision.s3.is_some() && rule.spec().bucket == bucket)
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
        for rule in self.index.candidates(subject.event.bucket(), subject.event.key()) {
            if self.check(rule, subject).is_ok() && !winners.iter().any(|winner| winner.delivers_like(rule)) {
                winners.push(rule);
            }
        }
        winners
    }
}
