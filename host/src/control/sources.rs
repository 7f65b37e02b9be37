//! Sources and their tokens.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::{Control, ControlError, Precondition, Result, Saved, edit::Charges, egress::check_egress, find, settings};
use crate::{
    api::{
        Invalid, Name, OnFull, QueueSettings, Rotation, RuleSpec, SavedSource, SourceKind, SourceSpec, SourceView,
        schema,
    },
    catalog::{Credential, Source, Tenant, Token},
    storage::Change,
};

const PREFIX: &str = "bss";
const REVOKED_KEPT: usize = 4;

static READ_ONLY: LazyLock<Vec<String>> = LazyLock::new(|| {
    let mut writable = schema::field_names::<QueueSettings>();
    writable.push("store".to_owned());
    schema::read_only_fields::<SourceView, SourceSpec>().into_iter().filter(|field| !writable.contains(field)).collect()
});

fn parse(tenant: &Tenant, name: &Name, body: Value) -> Result<Source, Invalid> {
    let mut fields = settings(body, name, &READ_ONLY)?;
    let kind = fields.get("kind").and_then(|kind| SourceKind::deserialize(kind).ok());
    // A refused event would stall a shared store's queue for every tenant. A store that sends each event only once
    // would lose it for every target.
    if tenant.is_operator() || kind.is_some_and(SourceKind::sends_only_once) {
        fields.entry("on_full").or_insert(serde_json::json!(OnFull::Shed));
    }
    Source::parse(name, fields, tenant.sources.get(name).map(|saved| &**saved), tenant.shared.policy.strict_secrets)
}

impl Control {
    /// A new source gets a token; a changed one keeps those it has.
    pub async fn put_source(
        &self,
        tenant: &Tenant,
        name: &Name,
        body: Value,
        precondition: &Precondition,
    ) -> Result<Saved<SavedSource>> {
        let edit = self.edit(tenant).await?;
        let mut source = parse(&edit.tenant, name, body)?;
        let mut new_token = None;
        if edit.before_put::<Source>(name, precondition)?.is_none() {
            let (text, token) = Token::generate(PREFIX);
            source.tokens.push(token);
            new_token = Some(text);
        }
        if let Some(queue) = &source.queue {
            check_egress(&edit.tenant.egress(), &queue.endpoint, "queue_url").await?;
        }
        if let Some(store) = &source.store {
            check_egress(&edit.tenant.egress(), &store.endpoint, "store.url").await?;
        }
        let change = source.seal(&edit.tenant, &self.keyring());
        Ok(edit.put::<Source>(name, vec![change]).await?.map(|source| SavedSource { source, token: new_token }))
    }

    /// A shared source whose tokens the operator chose.
    pub async fn declare_source(&self, name: &Name, body: Value, tokens: &[String]) -> Result<()> {
        let edit = self.edit(&self.catalog.operator()).await?;
        let mut source = parse(&edit.tenant, name, body)?;
        let is_sound = |text: &String| text.len() >= 16 && text.bytes().all(|byte| byte.is_ascii_graphic());
        // A source that polls a queue needs no token.
        if (tokens.is_empty() && source.queue.is_none()) || !tokens.iter().all(is_sound) {
            return Err(
                Invalid::new("token", "give one, or a list, of at least 16 ASCII characters without spaces").into()
            );
        }
        let tokens: Vec<_> = tokens.iter().map(|text| Token::of(text)).collect();
        let is_anothers = |token: &Token| match self.catalog.credential(token.sha256) {
            Some((owner, Credential::Source(source) | Credential::Revoked(source))) => {
                !owner.is_operator() || source.name != *name
            }
            other => other.is_some(),
        };
        if tokens.iter().any(is_anothers) {
            return Err(Invalid::new("token", "belongs to another source or key").into());
        }
        source.revoked.retain(|hash| tokens.iter().all(|token| token.sha256 != *hash));
        source.tokens = tokens;
        if edit.tenant.sources.get(name).is_none_or(|old| !old.is_like(&source)) {
            edit.commit(vec![source.seal(&edit.tenant, &self.keyring())]).await?;
        }
        Ok(())
    }

    /// Release 0.1.0 stored its default, `refuse`, as if it had been chosen. Only the owner knows whether it was.
    pub fn warn_of_lossy_sources(&self) {
        for tenant in self.catalog.everyone() {
            for Source { name, spec, .. } in tenant.sources.values().map(|source| &**source) {
                if spec.kind.sends_only_once() && spec.on_full == OnFull::Refuse {
                    tracing::warn!(
                        tenant = %tenant.name,
                        source = %name,
                        "this store never sends a refused event again; set the source's `on_full` to `shed`"
                    );
                }
            }
        }
    }

    pub async fn rotate_source_token(
        &self,
        tenant: &Tenant,
        name: &Name,
        rotation: Rotation,
    ) -> Result<Saved<SavedSource>> {
        let edit = self.edit_with(tenant, Charges::RateOnly).await?;
        let mut source = Source::clone(find::<Source>(&edit.tenant, name)?);
        let (text, token) = Token::generate(PREFIX);
        let kept = source.tokens.len().min(usize::from(!rotation.revoke_previous));
        source.revoked.splice(..0, source.tokens.drain(kept..).map(|token| token.sha256));
        source.revoked.truncate(REVOKED_KEPT);
        source.tokens.insert(0, token);
        let changes =
            vec![source.seal(&edit.tenant, &self.keyring()), self.audit_record("rotate", format!("source/{name}"))];
        let saved = edit.put::<Source>(name, changes).await?.map(|source| SavedSource { source, token: Some(text) });
        Ok(Saved { created: true, ..saved })
    }

    pub async fn delete_source(&self, tenant: &Tenant, name: &Name, precondition: &Precondition) -> Result<()> {
        let edit = self.edit(tenant).await?;
        let leftovers = vec![Change::ForgetSource(tenant.known_as(name))];
        let claimed =
            self.catalog.claims.read().of(name).and_then(|of_source| of_source.live.after(None).next().cloned());
        if let Some(claim) = claimed.filter(|_| tenant.is_operator()) {
            let message = format!("the source `{name}` has claims, such as `{}`; delete those first", claim.bucket);
            return Err(ControlError::Conflict(message));
        }
        let uses = |rule: &RuleSpec, name: &Name| rule.source.iter().any(|source| *source == **name);
        edit.delete::<Source>(name, precondition, uses, |_, _| leftovers).await
    }
}
