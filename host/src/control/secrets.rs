//! Changing the keys that encrypt secrets, while the server runs.

use std::sync::Arc;

use futures_util::future::try_join_all;

use super::{AT_ONCE, Control, ControlError, Result, edit::Charges};
use crate::catalog::{Key, Keyring, Resource, Tenant};

impl Control {
    /// Refuses a keyring that could not open all that is stored.
    pub fn replace_keyring(&self, next: Keyring) -> Result<()> {
        let mut keyring = self.keyring.write();
        let stored = self.catalog.everyone().iter().all(|tenant| tenant.sealing_keys().all(|id| next.has(id)));
        // A write that is under way uses the current key.
        if !stored || !next.has(keyring.current()) {
            let advice = "put the new key first and keep the old one after it, until the secrets are encrypted anew";
            return Err(ControlError::Conflict(format!("a key that is in use is missing; {advice}")));
        }
        for (tenant, broken) in self.catalog.all_broken() {
            if broken.sealed_by.is_some_and(|id| keyring.has(id) && !next.has(id)) {
                let error = broken.error(&tenant.name);
                return Err(ControlError::Conflict(format!("{error}; save it again or delete it before its key goes")));
            }
        }
        *keyring = Arc::new(next);
        Ok(())
    }

    /// Encrypts every secret with the current key, and returns for how many tenants that changed something.
    pub async fn reseal(&self) -> Result<usize> {
        let mut count = 0;
        for tenants in self.catalog.everyone().chunks(AT_ONCE) {
            let changed = try_join_all(tenants.iter().map(|tenant| self.reseal_one(tenant))).await?;
            count += changed.into_iter().filter(|changed| *changed).count();
        }
        Ok(count)
    }

    async fn reseal_one(&self, tenant: &Tenant) -> Result<bool> {
        let is_done = |tenant: &Tenant| tenant.sealing_keys().all(|id| id == self.keyring().current());
        // In a cluster the lock costs round trips, which every start would pay for every tenant.
        let settled = (tenant.quotas.edit.lock().await, tenant.quotas.write.lock().await);
        if self.catalog.by_id(tenant.id).is_none_or(|newest| is_done(&newest)) {
            return Ok(false);
        }
        drop(settled);
        let edit = match self.edit_with(tenant, Charges::None).await {
            Err(ControlError::NotFound(_)) => return Ok(false),
            edit => edit?,
        };
        let turn = edit.turn().await?;
        let tenant = &turn.tenant;
        let keyring = self.keyring();
        if is_done(tenant) {
            return Ok(false);
        }
        let mut changes: Vec<_> = tenant.targets.values().map(|saved| saved.seal(tenant, &keyring)).collect();
        let sealed = tenant.sources.values().filter(|source| source.sealed_by().is_some());
        changes.extend(sealed.map(|source| source.seal(tenant, &keyring)));
        changes.extend(tenant.filter_key.iter().map(|key| key.seal(&keyring)));
        for key in tenant.keys.values() {
            let place = tenant.place_of::<Key>(&key.id);
            let secret = keyring.open(&place, &key.sealed_secret_key).ok_or_else(|| {
                ControlError::Conflict(format!("no secret key decrypts the key `{}` of `{}`", key.id, tenant.name))
            })?;
            changes
                .push(Key::put(&key.id, &Key { sealed_secret_key: keyring.seal(&place, &secret), ..Key::clone(key) }));
        }
        changes.push(self.audit_record("reseal", "secrets".to_owned()));
        self.change_access(tenant, changes).await.map(|_| true)
    }
}
