//! Keys. Each is a bearer token, and a tenant's key is also an S3 credential.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Control, ControlError, Precondition, Result, Saved};
use crate::{
    api::{Invalid, KeyRequest, KeySpec, Name, NewKey, Role},
    catalog::{Key, Resource, Tenant, Token, random},
    digest::Digest,
};

const PREFIX: &str = "bsk";
/// How many live keys may share an access key. Two are enough to change the secret without a gap.
const PER_ACCESS_KEY: usize = 2;

impl Control {
    /// `until` is when the key that asks expires. It cannot make one that outlives it.
    pub async fn create_key(
        &self,
        tenant: &Tenant,
        request: KeyRequest,
        until: Option<Timestamp>,
    ) -> Result<Saved<NewKey>> {
        let given = given_credential(&request)?;
        if tenant.is_operator() {
            check_for_operator(&request)?;
        }
        let mut spec = KeySpec { role: request.role, name: request.name, expires_at: request.expires_at };
        if spec.expires_at.is_some_and(|at| at <= Timestamp::now()) {
            return Err(Invalid::new("expires_at", "is in the past").into());
        }
        spec.expires_at = spec.expires_at.or(until);
        if let Some(until) = until.filter(|until| spec.expires_at > Some(*until)) {
            return Err(Invalid::new(
                "expires_at",
                format!("must be no later than that of the key that asks, {until}"),
            )
            .into());
        }
        let id: Name = hex::encode(random::<8>()).parse()?;
        tenant.check_writes()?;
        let turn = self.turn(tenant).await?;
        let (expired, live): (Vec<_>, Vec<_>) = turn.tenant.keys.values().partition(|key| key.has_expired());
        let limit = turn.tenant.limits.keys;
        if live.len() as u64 >= limit {
            return Err(ControlError::Conflict(format!("the limit `keys` is {limit}; delete one first")));
        }

        let (text, token) = Token::generate(PREFIX);
        let is_generated = given.is_none() && !tenant.is_operator();
        let S3Credential { access_key, secret_key } = given.unwrap_or_else(|| S3Credential {
            access_key: format!("BS{}", hex::encode_upper(random::<9>())),
            secret_key: generate_secret_key(),
        });
        let namesakes = live.iter().filter(|key| key.access_key == access_key).count();
        let wanted = Digest::of(secret_key.as_bytes());
        if namesakes >= PER_ACCESS_KEY
            || self
                .signer(&access_key, |secret| Digest::of(secret) == wanted)
                .is_some_and(|(_, key)| !key.has_expired())
        {
            return Err(ControlError::Conflict("this `access_key` is in use; delete its key first".to_owned()));
        }
        let sealed_secret_key = self.keyring().seal(&tenant.place_of::<Key>(&id), secret_key.as_bytes());
        let access_key = if tenant.is_operator() { String::new() } else { access_key };
        let key = Key {
            id: id.clone(),
            spec,
            token,
            access_key,
            sealed_secret_key,
            created_by: Some(self.actor.to_string()),
            created_by_name: self.actor_name.as_ref().map(ToString::to_string),
        };
        // An expired key stays in the list, where it explains a 401, until its place or its access key is needed.
        let is_full = turn.tenant.keys.len() as u64 >= limit;
        let in_the_way =
            expired.iter().filter(|old| is_full || (old.access_key == key.access_key && !tenant.is_operator()));
        let mut changes: Vec<_> = in_the_way.map(|old| Key::delete(&old.id)).collect();
        changes.push(Key::put(&id, &key));
        self.check_space(&turn.tenant, &turn.tenant.after(&changes, &self.keyring())?, &changes).await?;
        turn.tenant.count_writes(1)?;
        self.change_access(&turn.tenant, changes).await?;
        let saved = Saved::new(true, key.view(&self.region));
        Ok(saved.map(|key| NewKey { key, token: text, secret_key: is_generated.then_some(secret_key) }))
    }

    /// No limit of the tenant applies, so that a key can always be revoked.
    pub async fn delete_key(&self, tenant: &Tenant, id: &Name, precondition: &Precondition) -> Result<()> {
        let turn = self.turn(tenant).await?;
        self.before_delete::<Key>(&turn.tenant, id, precondition)?;
        self.change_access(&turn.tenant, vec![Key::delete(id)]).await.map(drop)
    }

    /// The key that has this access key and a secret that `fits`.
    pub fn signer(&self, access_key: &str, fits: impl Fn(&[u8]) -> bool) -> Option<(Arc<Tenant>, Arc<Key>)> {
        let keyring = self.keyring();
        let mut holders = self.catalog.holders(access_key);
        // An expired key may have the credential of a live one.
        holders.sort_by_key(|(_, key)| key.has_expired());
        holders.into_iter().find(|(tenant, key)| {
            keyring.open(&tenant.place_of::<Key>(&key.id), &key.sealed_secret_key).is_some_and(|secret| fits(&secret))
        })
    }
}

fn check_for_operator(request: &KeyRequest) -> Result<(), Invalid> {
    if request.name.is_none() {
        return Err(Invalid::new("name", "is required for an operator's key, so that the audit log can name it"));
    }
    if request.role < Role::Read {
        return Err(Invalid::new("role", "must be `read` or `write` for an operator's key"));
    }
    if request.access_key.is_some() {
        return Err(Invalid::new("access_key", "is only for a tenant's key, since the S3 API is for tenants"));
    }
    Ok(())
}

struct S3Credential {
    access_key: String,
    secret_key: String,
}

/// The credential that the tenant has at its store, if it gives one. No error quotes it.
fn given_credential(request: &KeyRequest) -> Result<Option<S3Credential>, Invalid> {
    let access_key = request.access_key.clone();
    let secret_key = request.secret_key.expose().clone();
    if access_key.is_none() && secret_key.is_none() {
        return Ok(None);
    }
    let in_a_header = |c: char| c.is_ascii_graphic() && !",=".contains(c);
    let access_key = access_key.filter(|text| (3..=128).contains(&text.len()) && text.chars().all(in_a_header));
    let secret_key = secret_key.filter(|text| (8..=256).contains(&text.len()));
    let wrong = |field: &str, what: &str| Invalid::new(field, format!("give both keys, this one as {what}"));
    Ok(Some(S3Credential {
        access_key: access_key
            .ok_or_else(|| wrong("access_key", "3 to 128 ASCII characters without space, `,` or `=`"))?,
        secret_key: secret_key.ok_or_else(|| wrong("secret_key", "8 to 256 bytes of text"))?,
    }))
}

/// It has only letters and digits, since `mc alias set` reads an argument that starts with `-` as a flag.
fn generate_secret_key() -> String {
    hex::encode(random::<20>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_generated_secret_key_is_a_plain_word_on_a_command_line() {
        for key in std::iter::repeat_with(generate_secret_key).take(1000) {
            assert!(key.len() == 40 && key.chars().all(|c| c.is_ascii_alphanumeric()), "{key}");
        }
    }
}
