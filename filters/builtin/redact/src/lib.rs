//! `builtin:redact`: removes, masks or hashes fields of the record.

mod config;
mod path;
#[cfg(test)]
mod tests;

use bucketsieve_sdk::{Event, Json, Result, Verdict, key};
use hmac::Mac;

use crate::{
    config::{Action, Redactor, Rule, configure},
    path::Place,
};

fn redact(event: &Event, redactor: &Redactor) -> Result<Verdict> {
    let mut envelope = event.edit();
    let rules: Vec<_> = redactor.rules.iter().collect();
    redactor.walk(envelope.record(), Place::Record, 0, &rules);
    Ok(envelope.rewrite())
}

bucketsieve_sdk::export!(redact, configure = configure);

impl Redactor {
    /// Applies to a value the rules whose paths lead to, through or past it. One walk serves all
    /// rules, so a field that several of them name is still changed once, by the strictest.
    fn walk(&self, value: &mut Json, place: Place, depth: usize, rules: &[&Rule]) {
        let stays = |name: &str, child: &mut Json| {
            let follows = |rule: &&Rule| rule.path.allows(depth, name, place);
            let rules: Vec<_> = rules.iter().copied().filter(follows).collect();
            let removed = strictest(&rules, depth + 1) == Some(Action::Remove);
            if !removed && !rules.is_empty() {
                self.walk(child, place.child(name), depth + 1, &rules);
            }
            !removed
        };
        if let Some(members) = value.members_mut() {
            members.retain_mut(|(name, child)| stays(name, child));
        } else if let Some(items) = value.items_mut() {
            let mut index = 0;
            items.retain_mut(|item| {
                index += 1;
                stays(&(index - 1).to_string(), item)
            });
        } else if let Some(action) = strictest(rules, depth) {
            self.replace(value, place, action);
        }
    }

    /// Values keep their JSON type, so that consumers can still parse the record.
    fn replace(&self, value: &mut Json, place: Place, action: Action) {
        *value = match value.as_str() {
            Some(text) if place == Place::Key => {
                key::encode(&self.disguise(&key::decode(&text), action)).as_str().into()
            }
            Some(text) => self.disguise(&text, action).as_str().into(),
            None => match value.to_string().as_str() {
                "null" => return,
                "true" | "false" => false.into(),
                _ => 0.into(),
            },
        };
    }

    fn disguise(&self, text: &str, action: Action) -> String {
        let (Action::Hash, Some(mac)) = (action, &self.mac) else {
            return self.mask.clone();
        };
        hex::encode(mac.clone().chain_update(text).finalize().into_bytes())
    }
}

/// The strictest action among the rules whose paths end within `depth` names.
fn strictest(rules: &[&Rule], depth: usize) -> Option<Action> {
    let ended = rules.iter().filter(|rule| rule.path.len() <= depth);
    ended.map(|rule| rule.action).max()
}
