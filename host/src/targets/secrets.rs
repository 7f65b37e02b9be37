//! Keeps a target's secrets when an update leaves them out.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{KindName, Target, hosts::addresses};
use crate::{
    api::{Invalid, List, SecretPath, fields_of, is_set},
    redactor::Redactor,
};

/// The servers that these settings name. Two texts are equal only for the same server, reached in the same way.
fn servers(settings: &Map<String, Value>, kind: KindName) -> BTreeSet<String> {
    let url = settings.get("url").and_then(Value::as_str).and_then(|url| url::Url::parse(url).ok());
    let mut servers = (kind.profile().servers)(settings);
    servers.extend(url.map(|url| format!("{} {:?} {:?}", url.scheme(), url.host_str(), url.port())));
    servers
}

/// A Sentinel leads to another server for each name.
fn hosts(settings: &Map<String, Value>) -> BTreeSet<String> {
    let hosts = settings.get("hosts").and_then(|hosts| List::deserialize(hosts).ok()).unwrap_or_default();
    let primary = settings.get("sentinel_master").and_then(Value::as_str).map(|name| format!("primary {name}"));
    addresses(&hosts).map(str::to_owned).chain(primary).collect()
}

fn token_url(settings: &Map<String, Value>) -> Option<&Value> {
    settings.get("oauth2")?.get("token_url")
}

/// Fills the secrets that `update` leaves out from the `saved` target. They never follow to another server, or
/// anyone who may edit a target could read them there.
///
/// If `is_strict`, they follow only to the same kind, whole URL and TLS settings. Another path on the same server may
/// belong to someone else.
pub fn carry_over_secrets(update: &mut Map<String, Value>, saved: &Target, is_strict: bool) -> Result<(), Invalid> {
    carry_over(update, saved, is_strict, Vec::new())
}

/// The settings of `saved` after a JSON merge patch. The secrets that the patch does not name stay, on the terms of
/// [`carry_over_secrets`].
pub fn patched(saved: &Target, patch: Map<String, Value>, is_strict: bool) -> Result<Map<String, Value>, Invalid> {
    let mut merged = Value::Object(saved.given().clone());
    json_patch::merge(&mut merged, &Value::Object(patch.clone()));
    let mut update = fields_of(&merged);
    let mut kept = Vec::new();
    for path in &saved.common.kind.profile().secrets {
        match (path.get(&patch), path.get(saved.given())) {
            (None, _) => drop(path.remove(&mut update)),
            // Left out, it would be carried over.
            (Some(Value::Null), _) => {
                path.entry(&mut update).into_iter().for_each(|place| _ = place.or_insert(Value::Null))
            }
            (Some(Value::Object(named)), Some(Value::Object(all))) => {
                kept.extend(all.keys().filter(|name| !named.contains_key(*name)).map(|name| format!("{path}.{name}")));
            }
            _ => {}
        }
    }
    carry_over(&mut update, saved, is_strict, kept)?;
    Ok(update)
}

/// `kept` names the saved secrets that are in `update` already.
fn carry_over(
    update: &mut Map<String, Value>,
    saved: &Target,
    is_strict: bool,
    mut kept: Vec<String>,
) -> Result<(), Invalid> {
    // An update without a valid kind is refused when it is parsed.
    let kind = update.get("kind").and_then(|kind| KindName::deserialize(kind).ok()).unwrap_or(saved.common.kind);
    if !kind.profile().has_url() {
        return Ok(());
    }
    let named = servers(update, kind);
    let has_moved = !named.is_empty() && named != servers(saved.given(), saved.common.kind);

    let replaces_url = !(kind.profile().servers)(update).is_empty();
    let lacks_certificate = !update.get("tls").is_some_and(|tls| is_set(&tls["cert"]));
    let gains_host = !hosts(update).is_subset(&hosts(saved.given()));
    let is_elsewhere = has_moved || gains_host || (is_strict && is_changed_at_all(update, saved, kind));
    for path in &saved.common.kind.profile().secrets {
        let is_obsolete = match path.as_str() {
            "url" => replaces_url,
            "tls.key" => lacks_certificate,
            _ => false,
        };
        if !is_obsolete && path.carry_over(update, saved.given()) {
            kept.push(path.to_string());
        }
    }
    let has_other_token_url = token_url(update) != token_url(saved.given());
    // No other secret goes to the token's server.
    kept.retain(|path| is_elsewhere || (has_other_token_url && path == "oauth2.client_secret"));
    if kept.is_empty() {
        return Ok(());
    }
    let cause = match replaces_url {
        _ if !is_elsewhere => "`oauth2.token_url` has changed".to_owned(),
        _ if gains_host => "`hosts` or `sentinel_master` names a new server".to_owned(),
        _ if !has_moved => "`url`, `tls` or `kind` has changed".to_owned(),
        true => format!("`{}` has changed", kind.profile().server_fields.join("` or `")),
        false => "`url` now names another server".to_owned(),
    };
    Err(Invalid::of_several(kept, format!("{cause}, so give this secret again, or null to clear it")))
}

fn is_changed_at_all(update: &Map<String, Value>, saved: &Target, kind: KindName) -> bool {
    let url = |settings: &Map<String, Value>| settings.get("url").map(|url| url.as_str().map(url::Url::parse));
    let tls = |settings: &Map<String, Value>| {
        let mut tls = settings.get("tls").and_then(Value::as_object).cloned().unwrap_or_default();
        tls.retain(|field, value| field != "key" && is_set(value));
        tls
    };
    let has_other_url = url(update).is_some_and(|given| Some(given) != url(saved.given()));
    kind != saved.common.kind || has_other_url || tls(update) != tls(saved.given())
}

impl Target {
    /// Puts its own secrets in place of those that `update` gives, so that comparing the two confirms no guess. A URL on
    /// another server stays, since its origin is no secret.
    pub fn forget_guesses(&self, update: &mut Value) {
        let Some(update) = update.as_object_mut() else { return };
        let origin = |url: &Value| {
            let url = url::Url::parse(url.as_str()?).ok()?;
            Some((url.scheme().to_owned(), url.host_str()?.to_owned(), url.port_or_known_default()))
        };
        for path in &self.common.kind.profile().secrets {
            if let Some((guess, saved)) = path.get(update).zip(path.get(&self.given))
                && is_set(guess)
                && (path.as_str() != "url" || origin(guess) == origin(saved))
                && let Some(serde_json::map::Entry::Occupied(mut place)) = path.entry(update)
            {
                place.insert(saved.clone());
            }
        }
    }

    /// The secrets that `other` lacks, or has with another value.
    pub fn secrets_unlike<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a SecretPath> {
        let value = |target: &'a Self, path: &SecretPath| path.get(target.given()).filter(|value| is_set(value));
        self.common.kind.profile().secrets.iter().filter(move |path| value(self, path) != value(other, path))
    }

    /// Its secrets that a server gets to see, and so may quote.
    pub(super) fn redactor(&self) -> Redactor {
        let mut texts = Vec::new();
        for path in &self.common.kind.profile().secrets {
            match (path.as_str(), path.get(self.given())) {
                ("url" | "tls.key", _) => {}
                (_, Some(Value::Object(fields))) => {
                    texts.extend(fields.values().filter_map(Value::as_str).map(str::to_owned))
                }
                (_, secret) => texts.extend(secret.and_then(Value::as_str).map(str::to_owned)),
            }
        }
        let Some(endpoint) = self.endpoint() else { return Redactor::new(texts) };
        let url = &endpoint.url;
        texts.extend(url.password().map(str::to_owned));
        texts.extend(endpoint.basic_auth());
        if url.scheme().starts_with("http") {
            texts.push(url[url::Position::BeforePath..url::Position::AfterQuery].to_owned());
        }
        if url.password().is_none() {
            // A user name that stands alone is a token.
            texts.push(url.username().to_owned());
        }
        Redactor::new(texts)
    }
}
