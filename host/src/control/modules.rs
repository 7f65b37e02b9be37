//! Uploading and deleting modules, and the versions that are kept of each.

use std::collections::BTreeSet;

use bytes::Bytes;
use jiff::Timestamp;

use super::{
    Control, ControlError, Precondition, Result, Saved,
    filters::{pinned_versions, uses_module},
};
use crate::{
    api::{Invalid, ModuleVersion, ModuleView, Name, RuleSpec},
    catalog::{Resource, SavedModule, Tenant},
    digest::Digest,
    sandbox::{self, Module, Owner},
    storage::{BlobKey, Change},
};

impl SavedModule {
    pub fn version(&self, version: &str) -> Result<&ModuleVersion> {
        self.versions.iter().find(|kept| kept.version.to_string() == version).ok_or_else(|| {
            let kept = self.versions.iter().map(|kept| kept.version.to_string());
            ControlError::NotFound(Invalid::unknown("version", version, kept).message)
        })
    }
}

/// Versions beyond this many are deleted, unless a filter is pinned to them.
const KEPT_VERSIONS: usize = 10;

impl Control {
    /// The caller counts the upload, before it reads the bytes.
    pub async fn put_module(
        &self,
        tenant: &Tenant,
        name: &Name,
        wasm: Bytes,
        script: bool,
        precondition: &Precondition,
    ) -> Result<Saved<ModuleView>> {
        // Before the tenant's lock is taken, since compiling can take long.
        let bytes = wasm.clone();
        let inspect = move || sandbox::check_kind(&bytes, script).map(|()| Digest::of(&bytes));
        let sha256 = self.host_work().run_sized(tenant.id, wasm.len(), inspect).await.map_err(Invalid::whole)?;
        self.admit(tenant, &wasm, sha256).await?;

        let edit = self.edit(tenant).await?;
        let existing = edit.before_put::<SavedModule>(name, precondition)?;
        let mut versions = existing.map(|module| module.versions.clone()).unwrap_or_default();
        if versions.first().is_some_and(|newest| newest.sha256 == sha256) {
            let is_damaged = self.storage.blob(tenant.id, BlobKey::Module(sha256)).await?.is_none();
            let repair = is_damaged.then(|| Change::PutBlob(BlobKey::Module(sha256), wasm));
            return edit.put::<SavedModule>(name, repair.into_iter().collect()).await;
        }
        let (tenants, reference) = edit.dependants(name).await?;
        let chains = tenants
            .iter()
            .flat_map(|tenant| tenant.rules.values().map(|rule| &rule.spec().filters).chain([&tenant.spec.filters]));
        let pinned: BTreeSet<_> = chains.flat_map(|filters| pinned_versions(filters, &reference)).collect();
        // A broken module has lost its versions, and a number that a filter is pinned to must not name other code.
        let newest = versions.first().map(|newest| newest.version).or(pinned.last().copied());
        let version = newest.unwrap_or(0) + 1;
        versions.insert(
            0,
            ModuleVersion { version, sha256, size: wasm.len() as u64, created_at: Timestamp::now(), script },
        );
        let dropped = trim(&mut versions, &pinned);
        let mut changes = retire(&edit.tenant, name, &dropped, &versions);
        changes.push(Change::PutBlob(BlobKey::Module(sha256), wasm));
        changes.push(SavedModule::put(name, &SavedModule { name: name.clone(), versions }));
        edit.put::<SavedModule>(name, changes).await
    }

    pub async fn delete_module(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let edit = self.edit(tenant).await?;
        let (tenants, reference) = edit.dependants(name).await?;
        if let Some(user) = tenants.iter().find(|user| uses_module(&user.spec.filters, &reference)) {
            let message = format!("the module `{name}` is among the `filters` of the tenant `{}`", user.name);
            return Err(ControlError::Conflict(message));
        }
        let uses = |rule: &RuleSpec, name: &Name| uses_module(&rule.filters, name);
        let blobs = |tenant: &Tenant, module: Option<&SavedModule>| {
            module.map(|module| retire(tenant, name, &module.versions, &[])).unwrap_or_default()
        };
        edit.delete(name, precondition, uses, blobs).await
    }

    pub async fn module_bytes(&self, tenant: &Tenant, version: &ModuleVersion) -> Result<Vec<u8>> {
        Ok(self.pipeline.blob(tenant.id, BlobKey::Module(version.sha256)).await?)
    }

    pub(super) async fn is_compiled(&self, tenant: &Tenant, digest: Digest) -> bool {
        self.sandbox.modules.cached(digest, Owner::new(tenant.id, &tenant.limits)).await.is_some()
    }

    /// Checks and compiles a tenant's bytes.
    pub(super) async fn admit(&self, tenant: &Tenant, wasm: &[u8], digest: Digest) -> Result<Module> {
        tenant.limits.check_module_size(wasm.len())?;
        let module = self.sandbox.admit(wasm, digest, tenant.id, &tenant.limits).await?;
        module.fits(&tenant.limits).map_err(|fault| Invalid::whole(format!("the module starts {fault}")))?;
        Ok(module)
    }
}

/// Removes the versions that are not kept, and returns them.
pub(super) fn trim(versions: &mut Vec<ModuleVersion>, pinned: &BTreeSet<u32>) -> Vec<ModuleVersion> {
    let old = KEPT_VERSIONS.min(versions.len())..;
    versions.extract_if(old, |old| !pinned.contains(&old.version)).collect()
}

/// Retires the bytes of the `dropped` versions of `name`, unless a `kept` version or another module has the same.
fn retire(tenant: &Tenant, name: &Name, dropped: &[ModuleVersion], kept: &[ModuleVersion]) -> Vec<Change> {
    let others = tenant.modules.values().filter(|module| module.name != *name).flat_map(|module| &module.versions);
    let in_use: Vec<Digest> = others.chain(kept).map(|version| version.sha256).collect();
    let unused = dropped.iter().filter(|version| !in_use.contains(&version.sha256));
    unused.map(|version| Change::RetireBlob(BlobKey::Module(version.sha256))).collect()
}
