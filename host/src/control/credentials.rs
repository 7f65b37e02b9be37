//! Keys and sources: the two resources that come with a token.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{Control, Precondition, Result, Saved, find, settings};
use crate::{
    catalog::{Key, Resource, Source, Tenant, Token, random},
    model::{Invalid, KeySpec, Name, from_json},
    source::SourceSpec,
    store::Change,
};

const KEY_PREFIX: &str = "bsk";
const SOURCE_PREFIX: &str = "bss";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rotation {
    /// For a token that has leaked. Otherwise it works until the next rotation, so that the store can be switched over.
    #[serde(default)]
    revoke_previous: bool,
}

impl Control {
    pub async fn create_key(&self, tenant: &Tenant, body: Value) -> Result<Saved> {
        let spec: KeySpec = from_json(body)?;
        if spec.expires_at.is_some_and(|at| at <= Timestamp::now()) {
            return Err(Invalid::new("expires_at", "is in the past").into());
        }
        let id: Name = hex::encode(random::<8>()).parse()?;
        let edit = self.edit(tenant).await?;
        edit.before_put::<Key>(&id, &Precondition::default())?;

        let (text, token) = Token::generate(KEY_PREFIX);
        let secret_key = URL_SAFE_NO_PAD.encode(random::<30>());
        let sealed_secret_key = self.keyring.seal(&tenant.place_of::<Key>(&id), secret_key.as_bytes());
        let access_key = format!("BS{}", hex::encode_upper(random::<9>()));
        let key = Key { id: id.clone(), spec, token, access_key, sealed_secret_key };
        let saved = edit.put::<Key>(&id, vec![Key::put(&id, &key)]).await?;
        Ok(Saved { shown_once: vec![("token", text), ("secret_key", secret_key)], ..saved })
    }

    pub async fn delete_key(&self, tenant: &Tenant, id: &Name, precondition: &Precondition) -> Result<()> {
        self.edit(tenant).await?.delete::<Key>(id, precondition, |_| false, |_, _| Vec::new()).await
    }

    /// A new source gets a token; a changed one keeps those it has.
    pub async fn put_source(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved> {
        let spec: SourceSpec = from_json(settings(body, name, Source::SHOWN_ONLY)?.into())?;
        let edit = self.edit(tenant).await?;
        let (tokens, shown_once) = match edit.before_put::<Source>(name, precondition)? {
            Some(existing) => (existing.tokens.clone(), Vec::new()),
            None => {
                let (text, token) = Token::generate(SOURCE_PREFIX);
                (vec![token], vec![("token", text)])
            }
        };
        let source = Source { name: name.clone(), spec, tokens };
        Ok(Saved { shown_once, ..edit.put::<Source>(name, vec![Source::put(name, &source)]).await? })
    }

    pub async fn rotate_source_token(&self, tenant: &Tenant, name: &Name, body: Value) -> Result<Saved> {
        let Rotation { revoke_previous } = from_json(body)?;
        let edit = self.edit(tenant).await?;
        let mut source = Source::clone(find::<Source>(&edit.tenant, name)?);
        let (text, token) = Token::generate(SOURCE_PREFIX);
        source.tokens.truncate(if revoke_previous { 0 } else { 1 });
        source.tokens.insert(0, token);
        let saved = edit.put::<Source>(name, vec![Source::put(name, &source)]).await?;
        Ok(Saved { created: true, shown_once: vec![("token", text)], ..saved })
    }

    pub async fn delete_source(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let uses = |rule: &crate::rule::Rule| rule.spec().source.iter().any(|source| *source == **name);
        self.edit(tenant)
            .await?
            .delete::<Source>(name, precondition, uses, |_, _| vec![Change::ForgetSource(name.clone())])
            .await
    }
}
