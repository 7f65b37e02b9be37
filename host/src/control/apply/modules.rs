//! The modules of a rule file, and the versions that they become.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use serde_json::{Map, Value};

use crate::{
    api::{GivenModule, Invalid, ModuleVersion, Name},
    catalog::{SavedModule, Tenant},
    control::{Control, Result, drafts::decode_module, filters::pinned_versions},
    digest::Digest,
    pipeline::DraftModules,
    sandbox,
};

/// Far above any real version, and far below an overflow.
const MAX_VERSION: u32 = 1_000_000_000;

pub struct Code {
    /// `NAME` or `NAME@VERSION`.
    label: String,
    pub sha256: Digest,
    pub wasm: Option<Bytes>,
    /// Always false if `wasm` is not given.
    is_script: bool,
}

pub struct WantedModule {
    newest: Code,
    /// What the file's rules mean by `NAME@VERSION`. Another server may have these bytes under another number.
    earlier: BTreeMap<u32, Code>,
}

pub struct WantedModules(pub BTreeMap<Name, WantedModule>);

impl Code {
    fn parse(label: &str, given: Value) -> Result<Self, Invalid> {
        let (sha256, wasm): (_, Option<Bytes>) = match GivenModule::parse(given)? {
            GivenModule::Bytes(base64) => decode_module(&base64).map(|wasm| (Digest::of(&wasm), Some(wasm.into())))?,
            GivenModule::Kept(kept) => (kept.sha256, None),
        };
        let is_script = wasm.as_deref().is_some_and(sandbox::is_script);
        Ok(Self { label: label.to_owned(), sha256, wasm, is_script })
    }

    fn kept_by<'a>(&self, tenant: &'a Tenant) -> Option<&'a ModuleVersion> {
        let mut versions = tenant.modules.values().flat_map(|module| &module.versions);
        versions.find(|version| version.sha256 == self.sha256)
    }

    /// Makes these bytes the newest of `versions`, under at least that number.
    fn push(&self, tenant: &Tenant, versions: &mut Vec<ModuleVersion>, at_least: u32) -> Result<u32, Invalid> {
        let given = self.wasm.as_ref().map(|wasm| (wasm.len() as u64, self.is_script));
        let known = given.or_else(|| self.kept_by(tenant).map(|kept| (kept.size, kept.script)));
        let missing = "the tenant has no module with this `sha256`; give the module itself";
        let (size, script) = known.ok_or_else(|| Invalid::new(format!("modules.{}", self.label), missing))?;
        let version = at_least.max(versions.first().map_or(0, |newest| newest.version) + 1);
        versions.insert(0, ModuleVersion { version, sha256: self.sha256, size, created_at: Timestamp::now(), script });
        Ok(version)
    }
}

impl WantedModules {
    pub fn parse(given: Map<String, Value>, tenant: &Tenant) -> Result<Self, Invalid> {
        let (earlier, newest): (Vec<_>, Vec<_>) = given.into_iter().partition(|(label, _)| label.contains('@'));
        let mut modules = BTreeMap::<Name, _>::new();
        for (label, given) in newest {
            let name = label.parse().map_err(|error: Invalid| error.under("modules"))?;
            let newest = Code::parse(&label, given).map_err(|error| error.under(format_args!("modules.{name}")))?;
            modules.insert(name, WantedModule { newest, earlier: BTreeMap::new() });
        }
        // The tenant's rules cannot pin more versions than this.
        let most = tenant.limits.rules.max(tenant.rules.len() as u64) * tenant.limits.filters_per_rule.max(1);
        if earlier.len() as u64 > most {
            return Err(Invalid::new("modules", format!("takes at most {most} earlier versions")));
        }
        for (label, given) in earlier {
            let found = label.split_once('@').and_then(|(name, version)| {
                Some((modules.get_mut(name)?, version.parse().ok().filter(|n| (1..=MAX_VERSION).contains(n))?))
            });
            let wrong = "an earlier version is written `NAME@NUMBER`, and stands beside `NAME`";
            let (module, version) = found.ok_or_else(|| Invalid::new("modules", wrong))?;
            let code = Code::parse(&label, given).map_err(|error| error.under(format_args!("modules.{label}")))?;
            module.earlier.insert(version, code);
        }
        Ok(Self(modules))
    }

    /// The bytes that `tenant` does not have yet.
    pub fn new_to<'a>(&'a self, tenant: &'a Tenant) -> impl Iterator<Item = (&'a Code, &'a Bytes)> {
        let all = self.0.values().flat_map(|module| module.earlier.values().chain([&module.newest]));
        all.filter_map(|code| Some((code, code.wasm.as_ref()?))).filter(|(code, _)| code.kept_by(tenant).is_none())
    }
}

impl WantedModule {
    /// The module as it will be saved. `pins` learns what each `NAME@VERSION` of the file is called here.
    pub fn resolve(
        &self,
        tenant: &Tenant,
        name: &Name,
        pins: &mut BTreeMap<String, String>,
    ) -> Result<SavedModule, Invalid> {
        let mut versions = tenant.modules.get(name).map(|saved| saved.versions.clone()).unwrap_or_default();
        // A broken module has lost its versions, and a number that a rule is pinned to must not name other code.
        let pinned = tenant.rules.values().flat_map(|rule| pinned_versions(&rule.spec().filters, name));
        let first_free = if versions.is_empty() { pinned.max().unwrap_or(0) + 1 } else { 1 };
        for (&number, code) in &self.earlier {
            let same = versions.iter().filter(|version| version.sha256 == code.sha256).map(|version| version.version);
            let version = match same.min_by_key(|version| *version != number) {
                Some(version) => version,
                None => code.push(tenant, &mut versions, number.max(first_free))?,
            };
            pins.insert(code.label.clone(), format!("{name}@{version}"));
        }
        if versions.first().is_none_or(|newest| newest.sha256 != self.newest.sha256) {
            self.newest.push(tenant, &mut versions, first_free)?;
        }
        Ok(SavedModule { name: name.clone(), versions })
    }
}

impl Control {
    /// Compiles the new modules. Each one that is not compiled yet counts as an upload, so a call that meets the limit
    /// gets further when it is repeated.
    pub(super) async fn admit_all(&self, tenant: &Tenant, wanted: &WantedModules, check: bool) -> Result<DraftModules> {
        let mut compiled = DraftModules::new();
        let mut counted = check;
        for (code, wasm) in wanted.new_to(tenant).collect::<Vec<_>>() {
            if !self.is_compiled(tenant, code.sha256).await {
                tenant.count_upload()?;
                counted = true;
            }
            let module = self.admit(tenant, wasm, code.sha256).await;
            compiled.insert(code.sha256, module.map_err(|error| error.under(format_args!("modules.{}", code.label)))?);
        }
        if !counted && !compiled.is_empty() {
            tenant.count_upload()?;
        }
        Ok(compiled)
    }
}
