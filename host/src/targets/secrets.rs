//! Keeps a target's secrets when an update leaves them out.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{KindName, Target};
use crate::api::{Invalid, is_set};

/// The servers that these settings name. Two texts are equal only for the same server, reached in the same way.
fn servers(settings: &Map<String, Value>, kind: KindName) -> BTreeSet<String> {
    let url = settings.get("url").and_then(Value::as_str).and_then(|url| url::Url::parse(url).ok());
    let mut servers = (kind.profile().servers)(settings);
    servers.extend(url.map(|url| format!("{} {:?} {:?}", url.scheme(), url.host_str(), url.port())));
    servers
}

/// Fills the secrets that `update` leaves out from the `saved` target. They never follow to another server, or
/// anyone who may edit a target could read them there.
pub fn carry_over_secrets(update: &mut Map<String, Value>, saved: &Target) -> Result<(), Invalid> {
    // An update without a valid kind is refused when it is parsed.
    let kind = update.get("kind").and_then(|kind| KindName::deserialize(kind).ok()).unwrap_or(saved.common.kind);
    let named = servers(update, kind);
    let has_moved = !named.is_empty() && named != servers(saved.given(), saved.common.kind);

    let replaces_url = !(kind.profile().servers)(update).is_empty();
    let lacks_certificate = !update.get("tls").is_some_and(|tls| is_set(&tls["cert"]));
    for path in &saved.common.kind.profile().secrets {
        let is_obsolete = match path.as_str() {
            "url" => replaces_url,
            "tls.key" => lacks_certificate,
            _ => false,
        };
        if !is_obsolete && path.carry_over(update, saved.given()) && has_moved {
            let cause = match replaces_url {
                true => format!("`{}` has changed", kind.profile().server_fields.join("` or `")),
                false => "`url` now names another server".to_owned(),
            };
            return Err(Invalid::new(
                path.as_str(),
                format!("{cause}, so give this secret again, or null to clear it"),
            ));
        }
    }
    Ok(())
}
