//! One snapshot of a tenant.

use std::{collections::BTreeSet, error::Error, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Alert, Broken, BrokenSet, ByName, Claim, Credential, FilterKey, Grant, Key, KeyId, Keyring, LoadError, Policy,
    Resource, SavedModule, SavedTarget, SharedResources, Source, filter_secrets,
    footprint::{Footprint, Footprints},
    quotas::Quotas,
    random,
    resources::to_json,
};
use crate::{
    api::{Limits, Name, TenantSpec},
    budget::Budgets,
    digest::Digest,
    event::json,
    id::TenantId,
    net::{Dialer, Egress, Networks, Roots, Sockets},
    rule::{Pinned, Rule, RuleIndex},
    storage::{Change, Document},
};

const KIND: &str = "tenant";
/// The kind of document that pauses a tenant's lane to a shared target.
const PAUSE: &str = "pause";
/// The kind of the operator's one document that holds [`SharedResources::id_key`].
const ID_KEY: &str = "id_key";
/// The kinds that say who may do what. A change of these never waits for one of the others.
const ACCESS_KINDS: [&str; 2] = [KIND, Key::KIND];
/// Every kind of document.
pub(super) const KINDS: [&str; 11] = [
    KIND,
    PAUSE,
    ID_KEY,
    filter_secrets::KIND,
    Claim::KIND,
    Key::KIND,
    Source::KIND,
    SavedTarget::KIND,
    SavedModule::KIND,
    Rule::KIND,
    Alert::KIND,
];

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    spec: TenantSpec,
    #[serde(rename = "screen")]
    operator_filters: Vec<Pinned>,
}

/// The documents that hold a tenant's own settings. There is exactly one, unless the storage is damaged.
fn own_documents(changes: &[Change]) -> impl Iterator<Item = &Document> {
    changes.iter().filter_map(|change| match change {
        Change::Put(document) if document.kind == KIND => Some(document),
        _ => None,
    })
}

#[derive(Clone)]
pub struct Tenant {
    pub id: TenantId,
    pub name: Name,
    pub spec: TenantSpec,
    /// `spec.filters` with their code.
    pub operator_filters: Vec<Pinned>,
    pub limits: Limits,
    pub keys: ByName<Key>,
    pub sources: ByName<Source>,
    pub targets: ByName<SavedTarget>,
    pub modules: ByName<SavedModule>,
    pub rules: ByName<Rule>,
    pub alerts: ByName<Alert>,
    /// Its documents that cannot be loaded. None of them is among its resources.
    pub broken: BrokenSet,
    pub shared: Arc<SharedResources>,
    /// The shared targets that it may use.
    pub grants: ByName<Grant>,
    pub(super) paused_grants: BTreeSet<Name>,
    pub quotas: Arc<Quotas>,
    pub footprints: Footprints,
    /// Only the operator has one.
    pub(super) id_key: Option<Digest>,
    /// Only the operator has one.
    pub filter_key: Option<Arc<FilterKey>>,
    pub(super) index: Arc<RuleIndex>,
    /// It is replaced whenever a document changes that is not of the [`ACCESS_KINDS`].
    edition: Arc<()>,
    pub(super) lag: Lag,
}

/// How many large changes of a tenant this node of a cluster has heard of, and how many of them it has loaded.
#[derive(Clone, Copy, Default)]
pub(super) struct Lag {
    pub noticed: u64,
    pub loaded: u64,
}

impl Tenant {
    /// The change that stores a tenant's own settings.
    pub fn put(name: &Name, spec: TenantSpec, operator_filters: Vec<Pinned>) -> Change {
        let body = to_json(&Stored { spec, operator_filters });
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

    pub(super) fn empty(id: TenantId, name: Name, shared: &Arc<SharedResources>) -> Self {
        let mut tenant = Self {
            id,
            name,
            spec: TenantSpec::default(),
            operator_filters: Vec::new(),
            limits: shared.policy.default_limits,
            keys: ByName::new(),
            sources: ByName::new(),
            targets: ByName::new(),
            modules: ByName::new(),
            rules: ByName::new(),
            alerts: ByName::new(),
            broken: BrokenSet::default(),
            shared: Arc::default(),
            grants: ByName::new(),
            paused_grants: BTreeSet::new(),
            quotas: Arc::default(),
            footprints: Footprints::default(),
            id_key: None,
            filter_key: None,
            index: Arc::default(),
            edition: Arc::default(),
            lag: Lag::default(),
        };
        tenant.rebase(shared);
        tenant
    }

    /// The operator before it has shared anything. Only its journal, of invalid records, has a tenant's bounds.
    pub(super) fn operator(policy: Arc<Policy>) -> Self {
        let Limits { journal_bytes, journal_seconds, .. } = Limits::default();
        let name = "operator".parse().expect("it is a valid name");
        Self {
            spec: TenantSpec { trusted: true, ..TenantSpec::default() },
            limits: Limits { journal_bytes, journal_seconds, ..Limits::HIGHEST },
            ..Self::empty(TenantId::OPERATOR, name, &Arc::new(SharedResources { policy, ..SharedResources::default() }))
        }
    }

    pub fn is_operator(&self) -> bool {
        self.id == TenantId::OPERATOR
    }

    /// What rules and journals call its resource `name`.
    pub fn known_as(&self, name: &Name) -> Name {
        if self.is_operator() { name.shared() } else { name.clone() }
    }

    pub(super) fn stored_name(changes: &[Change]) -> Option<Name> {
        own_documents(changes).find_map(|document| document.name.parse().ok())
    }

    pub(super) fn has_sound_settings(changes: &[Change]) -> bool {
        own_documents(changes).any(|document| serde_json::from_str::<Stored>(&document.body).is_ok())
    }

    /// Fills a blank tenant with all of its stored documents.
    pub(super) fn load(mut self, changes: &[Change], keyring: &Keyring) -> Self {
        if own_documents(changes).all(|document| *document.name != *self.name) {
            let missing = Document { kind: KIND.to_owned(), name: self.name.to_string(), body: String::new() };
            self.apply_stored(&missing, keyring);
        }
        self.after_stored(changes, keyring)
    }

    /// Follows the operator. A grant whose target is unchanged stays, and so do its lane's connections.
    pub(super) fn rebase(&mut self, shared: &Arc<SharedResources>) {
        if Arc::ptr_eq(&self.shared, shared) {
            return;
        }
        let granted = shared.targets.iter().filter(|(_, shared)| shared.is_granted_to(&self.name));
        let grants = granted.map(|(name, shared)| {
            let kept = self.grants.get(name).filter(|grant| Arc::ptr_eq(&grant.shared, shared)).cloned();
            (name.clone(), kept.unwrap_or_else(|| Arc::new(Grant::new(Arc::clone(shared), self.name.clone()))))
        });
        self.grants = grants.collect();
        self.shared = Arc::clone(shared);
    }

    /// The snapshot that follows from `changes`, which have yet to be stored. Fails if one of them cannot be loaded.
    pub fn after(&self, changes: &[Change], keyring: &Keyring) -> Result<Self, LoadError> {
        let mut next = self.clone();
        for change in changes {
            match change {
                Change::Put(Document { kind, name, body }) => next
                    .put_document(kind, name, body, keyring)
                    .map_err(|cause| LoadError::new(&self.name, kind, name, cause))?,
                Change::Delete { kind, name } => next.remove(kind, name),
                _ => {}
            }
        }
        next.update_index_and_edition(changes);
        Ok(next)
    }

    /// The snapshot that follows from `changes` that are stored already. What cannot be loaded is marked as broken.
    pub(super) fn after_stored(&self, changes: &[Change], keyring: &Keyring) -> Self {
        let mut next = self.clone();
        for change in changes {
            match change {
                Change::Put(document) => next.apply_stored(document, keyring),
                Change::Delete { kind, name } => next.remove(kind, name),
                _ => {}
            }
        }
        next.update_index_and_edition(changes);
        next
    }

    fn update_index_and_edition(&mut self, changes: &[Change]) {
        let kinds = || changes.iter().filter_map(Change::document_kind);
        if kinds().any(|kind| kind == Rule::KIND) {
            self.reindex();
        }
        if kinds().any(|kind| !ACCESS_KINDS.contains(&kind) && kind != Claim::KIND) {
            self.edition = Arc::default();
        }
    }

    /// Whether the two differ at most in the [`ACCESS_KINDS`].
    pub fn has_resources_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.edition, &other.edition)
    }

    /// Takes over the [`ACCESS_KINDS`] from a snapshot that was published while this one was built.
    pub fn adopt_access(&mut self, newest: &Self) {
        self.spec = newest.spec.clone();
        self.operator_filters = newest.operator_filters.clone();
        self.limits = newest.limits;
        self.keys = newest.keys.clone();
        ACCESS_KINDS.into_iter().for_each(|kind| self.adopt_broken_and_footprints(kind, newest));
    }

    pub(super) fn adopt_sources(&mut self, newest: &Self) {
        self.sources = newest.sources.clone();
        self.adopt_broken_and_footprints(Source::KIND, newest);
    }

    fn adopt_broken_and_footprints(&mut self, kind: &'static str, newest: &Self) {
        self.broken.copy_kind(kind, &newest.broken);
        self.footprints.copy_kind(kind, &newest.footprints);
    }

    /// Whether it lacks rules, targets or modules that are known to be stored. See [`super::Catalog::caught_up`].
    pub fn is_behind(&self) -> bool {
        self.lag.loaded < self.lag.noticed
    }

    /// The change that gives the operator a [`SharedResources::id_key`], unless it has one.
    pub fn put_id_key(&self) -> Option<Change> {
        let body = || to_json(&Digest(random()));
        self.id_key
            .is_none()
            .then(|| Change::Put(Document { kind: ID_KEY.to_owned(), name: "deliveries".to_owned(), body: body() }))
    }

    fn apply_stored(&mut self, document: &Document, keyring: &Keyring) {
        let Document { kind, name, body } = document;
        if let Err(cause) = self.put_document(kind, name, body, keyring) {
            self.remove(kind, name);
            let broken = Broken::new(document, &*cause);
            broken.log(&self.name);
            self.broken.insert(broken);
        }
    }

    fn put_document(&mut self, kind: &str, name: &str, body: &str, keyring: &Keyring) -> Result<(), Box<dyn Error>> {
        if kind == Claim::KIND {
            return Ok(());
        }
        self.broken.remove(kind, name);
        let name = Name::reference(name)?;
        let kind = KINDS.into_iter().find(|known| *known == kind).ok_or("this release does not know that kind")?;
        let mut footprint = Footprint { stored_bytes: body.len(), resident_bytes: 2 * body.len(), match_cost: 0 };
        let key = name.clone();
        match kind {
            KIND if !self.is_called(&name) => return Err("its name is not the tenant's".into()),
            KIND => {
                let Stored { spec, operator_filters } = serde_json::from_str(body)?;
                self.limits = spec.limits_in_force(&self.shared.policy.default_limits)?;
                self.spec = spec;
                self.operator_filters = operator_filters;
            }
            PAUSE => drop(self.paused_grants.insert(name)),
            ID_KEY => self.id_key = Some(serde_json::from_str(body)?),
            filter_secrets::KIND => self.filter_key = Some(Arc::new(FilterKey::open(body, keyring)?)),
            Key::KIND => {
                let key = Key::open(self, body, keyring)?;
                self.keys.insert(name, Arc::new(key));
            }
            Source::KIND => {
                let source = Source::open(self, body, keyring)?;
                self.sources.insert(name, Arc::new(source));
            }
            Alert::KIND => drop(self.alerts.insert(name, Arc::new(serde_json::from_str(body)?))),
            SavedModule::KIND => drop(self.modules.insert(name, Arc::new(SavedModule::open(body)?))),
            Rule::KIND => {
                let rule = Rule::new(serde_json::from_str(body)?)?;
                footprint =
                    Footprint { resident_bytes: rule.resident_bytes(), match_cost: rule.match_cost, ..footprint };
                self.rules.insert(name, Arc::new(rule));
            }
            SavedTarget::KIND => {
                let target = SavedTarget::open(self, &name, body, keyring)?;
                footprint.resident_bytes += json::tree_bytes(to_json(target.target.given()).as_bytes());
                self.targets.insert(name, Arc::new(target));
            }
            _ => {}
        }
        self.footprints.insert(kind, key, footprint);
        Ok(())
    }

    fn remove(&mut self, kind: &str, name: &str) {
        self.footprints.remove(kind, name);
        self.broken.remove(kind, name);
        match kind {
            // Without its settings the operator's filters are unknown, so the tenant must see and send nothing.
            KIND if self.is_called(name) => {
                self.spec = TenantSpec { suspended: true, ..TenantSpec::default() };
                self.operator_filters.clear();
            }
            PAUSE => drop(self.paused_grants.remove(name)),
            Key::KIND => drop(self.keys.remove(name)),
            Source::KIND => drop(self.sources.remove(name)),
            SavedModule::KIND => drop(self.modules.remove(name)),
            Rule::KIND => drop(self.rules.remove(name)),
            Alert::KIND => drop(self.alerts.remove(name)),
            SavedTarget::KIND => drop(self.targets.remove(name)),
            _ => {}
        }
    }

    fn is_called(&self, name: &str) -> bool {
        !self.is_operator() && *self.name == *name
    }

    /// Why its own settings cannot be loaded. It is then suspended, but its sources' events are still queued.
    pub fn broken_settings(&self) -> Option<&Broken> {
        self.broken.get(KIND, &self.name).filter(|_| !self.is_operator())
    }

    /// The documents that hold its settings under a damaged name. Saving the tenant deletes them.
    pub fn misnamed_settings(&self) -> impl Iterator<Item = &Broken> {
        self.broken.of_kind(KIND).filter(|broken| !self.is_called(&broken.name))
    }

    /// Fails if one of its documents could not be loaded for lack of a secret key.
    pub(super) fn check_keys(&self) -> Result<(), LoadError> {
        self.broken.iter().find(|broken| broken.lacks_key).map_or(Ok(()), |broken| Err(broken.error(&self.name)))
    }

    /// Must follow a change of `rules`.
    pub fn reindex(&mut self) {
        self.index = Arc::new(RuleIndex::new(self.rules.values()));
    }

    /// The keys that its secrets are encrypted with.
    pub fn sealing_keys(&self) -> impl Iterator<Item = KeyId> {
        let keys = self.keys.values().filter_map(|key| KeyId::of_sealed(&key.sealed_secret_key));
        let sources = self.sources.values().filter_map(|source| source.sealed_by());
        let filters = self.filter_key.iter().filter_map(|key| key.sealed_by);
        keys.chain(sources).chain(filters).chain(self.targets.values().filter_map(|saved| saved.sealed_by))
    }

    /// What a resource's secrets are bound to.
    pub fn place_of<R: Resource>(&self, name: &Name) -> String {
        format!("{}/{}/{name}", self.id.0, R::KIND)
    }

    pub(super) fn credentials(&self) -> impl Iterator<Item = (Digest, Credential)> {
        let keys = self.keys.values().map(|key| (key.token.sha256, Credential::Key(Arc::clone(key))));
        keys.chain(self.sources.values().flat_map(|source| {
            let live = source.tokens.iter().map(|token| (token.sha256, Credential::Source(Arc::clone(source))));
            live.chain(source.revoked.iter().map(|hash| (*hash, Credential::Revoked(Arc::clone(source)))))
        }))
    }

    pub fn egress(&self) -> Egress {
        if self.spec.trusted {
            Egress::Anywhere
        } else {
            let allowed = self.spec.allow_egress.as_slice().into();
            let denied = Arc::clone(&self.shared.policy.deny_egress);
            Egress::Public(Networks { allowed, denied }, Arc::clone(&self.quotas.dialling))
        }
    }

    /// For the servers that this tenant has chosen.
    pub fn dialer(&self, roots: &Roots, budgets: &Budgets) -> Dialer {
        Dialer {
            egress: self.egress(),
            proxy: self.shared.policy.egress_proxy.clone(),
            roots: roots.clone(),
            sockets: Sockets::new(&budgets.connections, self.id),
        }
    }

    /// The sources that its rules may name.
    pub fn source_names(&self) -> impl Iterator<Item = &Name> {
        self.sources.keys().chain(self.shared.sources.keys())
    }

    /// The rules that were made for this bucket through the S3 API.
    pub fn s3_rules(&self, bucket: &str) -> impl Iterator<Item = &Arc<Rule>> {
        self.rules.values().filter(move |rule| rule.revision.s3.is_some() && rule.spec().bucket == bucket)
    }
}
