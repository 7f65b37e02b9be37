//! The params, and what `configure` refuses in them.

use bucketsieve_sdk::Result;
use hmac::{Hmac, KeyInit};
use serde::Deserialize;
use sha2::Sha256;

use crate::path::Path;

/// The host refuses a rewritten record without these.
const REQUIRED: [&str; 3] = ["eventName", "s3.bucket.name", "s3.object.key"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    remove: Option<Paths>,
    mask: Option<Paths>,
    hash: Option<Paths>,
    secret: Option<String>,
    mask_with: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
enum Paths {
    One(String),
    Many(Vec<String>),
}

/// From the mildest to the strictest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Action {
    Hash,
    Mask,
    Remove,
}

pub struct Rule {
    pub path: Path,
    pub action: Action,
}

pub struct Redactor {
    pub rules: Vec<Rule>,
    pub mask: String,
    /// Present whenever a rule hashes.
    pub mac: Option<Hmac<Sha256>>,
}

pub fn configure(params: Params) -> Result<Redactor> {
    let mut rules = Vec::new();
    for (field, action, paths) in [
        ("remove", Action::Remove, params.remove),
        ("mask", Action::Mask, params.mask),
        ("hash", Action::Hash, params.hash),
    ] {
        let paths = match paths {
            None => Vec::new(),
            Some(Paths::One(path)) => vec![path],
            Some(Paths::Many(paths)) => paths,
        };
        for path in paths {
            let rule = Rule::new(&path, action);
            rules.push(rule.map_err(|reason| format!("params.{field}: `{path}` {reason}"))?);
        }
    }
    if rules.is_empty() {
        return Err("params: give at least one path in `remove`, `mask` or `hash`".into());
    }

    let secret = params.secret.filter(|secret| !secret.is_empty());
    if secret.is_none() && rules.iter().any(|rule| rule.action == Action::Hash) {
        return Err("params.secret: `hash` needs a secret".into());
    }
    let mac = secret.map(|secret| Hmac::new_from_slice(secret.as_bytes())).transpose()?;

    let mask = params.mask_with.unwrap_or_else(|| "***".into());
    let blanked =
        |field: &&str| mask.is_empty() && rules.iter().any(|it| it.action == Action::Mask && it.path.covers(field));
    if let Some(field) = REQUIRED.into_iter().find(blanked) {
        return Err(format!("params.mask_with: `{field}` cannot be empty").into());
    }
    Ok(Redactor { rules, mask, mac })
}

impl Rule {
    fn new(text: &str, action: Action) -> Result<Self, String> {
        let path: Path = text.parse()?;
        // Such a path would match nothing, and the field would go out as it is.
        if matches!(text.split(['.', '[']).next(), Some("Records" | "Key")) {
            return Err("must start inside the record, like `s3.object.key`".into());
        }
        let needed = REQUIRED.into_iter().find(|field| path.covers(field));
        match (needed, action) {
            (Some(field), Action::Remove) => Err(format!("would remove `{field}`, which every event needs")),
            (Some("eventName"), _) => Err("would change `eventName`, which must name an event".into()),
            _ => Ok(Self { path, action }),
        }
    }
}
