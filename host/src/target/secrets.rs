//! A target's write-only settings: hidden when it is shown, kept when an update leaves them out.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Target, kafka};
use crate::model::{Invalid, List};

/// Each secret's field, and the object around it if it is not at the top.
const SECRETS: [(Option<&str>, &str); 8] = [
    (None, "url"),
    (None, "auth_token"),
    (None, "headers"),
    (None, "signing_secrets"),
    (None, "credentials"),
    (None, "nkey_seed"),
    (Some("sasl"), "password"),
    (Some("tls"), "key"),
];

fn holder<'a>(settings: &'a mut Map<String, Value>, parent: Option<&str>) -> Option<&'a mut Map<String, Value>> {
    match parent {
        Some(parent) => settings.get_mut(parent)?.as_object_mut(),
        None => Some(settings),
    }
}

fn path(parent: Option<&str>, field: &str) -> String {
    parent.map_or_else(|| field.to_owned(), |parent| format!("{parent}.{field}"))
}

fn is_set(value: &Value) -> bool {
    !value.is_null()
        && value.as_array().is_none_or(|list| !list.is_empty())
        && value.as_object().is_none_or(|object| !object.is_empty())
}

/// Replaces the secrets by a list of those that are set.
pub(super) fn hide(view: &mut Map<String, Value>) {
    if let Some(Value::Object(headers)) = view.get("headers") {
        view.insert("header_names".to_owned(), headers.keys().cloned().collect());
    }
    let mut set = Vec::new();
    for (parent, field) in SECRETS {
        if holder(view, parent).and_then(|holder| holder.shift_remove(field)).as_ref().is_some_and(is_set) {
            set.push(path(parent, field));
        }
    }
    view.insert("secrets".to_owned(), set.into());
}

/// The servers that these settings name, as text that is equal only for the same ones reached the same way.
fn servers(settings: &Map<String, Value>) -> BTreeSet<String> {
    let url = settings.get("url").and_then(Value::as_str).and_then(|url| url::Url::parse(url).ok());
    let url = url.map(|url| format!("{} {:?} {:?}", url.scheme(), url.host_str(), url.port()));
    let brokers = settings.get("brokers").and_then(|brokers| List::deserialize(brokers).ok()).unwrap_or_default();
    let secure = settings.get("secure").is_some_and(|secure| secure == true);
    kafka::addresses(&brokers).map(|broker| format!("{secure} {broker}")).chain(url).collect()
}

/// Fills the secrets that `update` leaves out from the `saved` target. They never follow to another server, or
/// anyone who may edit a target could read them there.
pub fn carry_over_secrets(update: &mut Map<String, Value>, saved: &Target) -> Result<(), Invalid> {
    let named = servers(update);
    let moved = !named.is_empty() && named != servers(saved.given());
    let mut kept = saved.given().clone();
    let mover = if update.get("brokers").is_some_and(is_set) {
        kept.shift_remove("url");
        "`brokers` or `secure` has changed"
    } else {
        "`url` now names another server"
    };
    for (parent, field) in SECRETS {
        let old = holder(&mut kept, parent).and_then(|holder| holder.shift_remove(field)).filter(is_set);
        // A private key stays only while its certificate does.
        let holder =
            holder(update, parent).filter(|holder| parent != Some("tls") || holder.get("cert").is_some_and(is_set));
        let (Some(old), Some(holder)) = (old, holder.filter(|holder| !holder.contains_key(field))) else { continue };
        if moved {
            let message = format!("{mover}, so give this secret again, or null to clear it");
            return Err(Invalid::new(path(parent, field), message));
        }
        holder.insert(field.to_owned(), old);
    }
    Ok(())
}
