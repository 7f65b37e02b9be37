//! Encrypts the secrets that a rule's filters are given, and carries over the saved ones.

use std::sync::Arc;

use serde_json::Value;

use super::{Control, Result};
use crate::{
    api::{FilterSecrets, FilterSpec, Invalid, SecretValues},
    catalog::{FilterKey, Tenant},
    rule::Revision,
};

/// The most that one filter's secrets may take together. Blanking them out of its logs takes time that no fuel pays
/// for.
const MAX_BYTES: usize = 8 << 10;

impl Control {
    /// Makes the key that encrypts filters' secrets, if there is none yet and one of `rules` has secrets. Only then
    /// does it return a new snapshot of the tenant, which has the key.
    pub(super) async fn with_filter_key<'a>(
        &self,
        tenant: &Tenant,
        mut rules: impl Iterator<Item = &'a Value>,
    ) -> Result<Option<Arc<Tenant>>> {
        let has_secrets =
            |rule: &Value| rule["filters"].as_array().into_iter().flatten().any(|filter| filter["secrets"].is_object());
        if tenant.shared.filter_key.is_some() || !rules.any(has_secrets) {
            return Ok(None);
        }
        drop(rules);
        let generate = |operator: &Tenant| operator.filter_key.is_none().then(|| FilterKey::generate(&self.keyring()));
        self.store_once_for_operator(generate).await?;
        self.newest(tenant).map(Some)
    }
}

/// Moves the values of the secrets from the revision's spec to its encrypted `secrets`.
///
/// `counterparts` has each filter's index in `previous`. A secret that is only named and not saved is an error, unless
/// `may_lack`.
pub(super) fn seal(
    tenant: &Tenant,
    revision: &mut Revision,
    previous: Option<&Revision>,
    counterparts: &[Option<usize>],
    may_lack: bool,
) -> Result<(), Invalid> {
    for (index, filter) in revision.spec.filters.iter_mut().enumerate() {
        let saved = previous.zip(counterparts[index]).and_then(|(previous, old)| previous.secrets.get(&old));
        let sealed = seal_one(tenant, filter, saved.map(String::as_str), may_lack);
        let sealed = sealed.map_err(|message| Invalid::new(format!("filters[{index}].secrets"), message))?;
        revision.secrets.extend(sealed.map(|sealed| (index, sealed)));
    }
    Ok(())
}

fn seal_one(
    tenant: &Tenant,
    filter: &mut FilterSpec,
    sealed: Option<&str>,
    may_lack: bool,
) -> Result<Option<String>, String> {
    let saved = sealed.map_or_else(|| Ok(SecretValues::new()), |sealed| tenant.open_secrets(sealed));
    let usable = || saved.as_ref().map_err(ToString::to_string);
    let given = filter.secrets.take().map_or_else(|| usable().map(|saved| FilterSecrets::named(saved.keys())), Ok)?;
    let mut values = SecretValues::new();
    for (name, value) in given.0 {
        let value = match value {
            Some(value) => value.expose().clone(),
            None if let Some(saved) = usable()?.get(&name) => saved.clone(),
            None if may_lack => continue,
            None => return Err(format!("this filter has no saved secret `{name}`; give its value")),
        };
        values.insert(name, value);
    }
    if values.is_empty() {
        return Ok(None);
    }
    if values.values().map(String::len).sum::<usize>() > MAX_BYTES {
        return Err(format!("a filter's secrets may have {MAX_BYTES} bytes together"));
    }
    if filter.params.to_value().as_object().is_none_or(|params| params.contains_key("secrets")) {
        return Err("they become `params.secrets`, so `params` must be an object without that field".to_owned());
    }
    filter.secrets = Some(FilterSecrets::named(values.keys()));
    // The same values keep their bytes, or every save would make a revision.
    match sealed.filter(|_| saved.as_ref().is_ok_and(|saved| *saved == values)) {
        Some(sealed) => Ok(Some(sealed.to_owned())),
        None => tenant.seal_secrets(&values).map(Some).map_err(|error| error.to_string()),
    }
}

/// Makes each secret that is saved too stand for the saved one, so that a plan cannot confirm a guess.
pub(super) fn forget_guesses(filters: &mut [FilterSpec], previous: &Revision, counterparts: &[Option<usize>]) {
    for (filter, old) in filters.iter_mut().zip(counterparts) {
        let Some(saved) = old.and_then(|old| previous.spec.filters[old].secrets.as_ref()) else { continue };
        let given = filter.secrets.iter_mut().flat_map(|secrets| &mut secrets.0);
        given.filter(|(name, _)| saved.0.contains_key(*name)).for_each(|(_, value)| *value = None);
    }
}
