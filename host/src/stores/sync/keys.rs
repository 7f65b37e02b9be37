//! Finds out whether filters choose the keys of a target's entries. If they do, an entry does not tell its object.

use std::sync::Arc;

use jiff::Timestamp;

use super::rules;
use crate::{
    digest::ShortId,
    pipeline::{DraftModules, Outcome, Work},
    sandbox::HostFault,
    source::ListedObject,
    stores::{Stores, feed::Access},
    targets::Target,
};

pub fn example(prefix: &str) -> ListedObject {
    named(format!("{prefix}example.txt"))
}

/// An object of which only the key is known.
pub fn named(key: String) -> ListedObject {
    ListedObject { key, modified: Timestamp::now(), size: 1, ..ListedObject::default() }
}

impl Stores {
    /// Runs the creation and the removal of each object through the filters. Says why not to prune if one sets a key.
    pub(super) async fn chosen_key(
        &self,
        access: &Access,
        target: &Arc<Target>,
        objects: &[ListedObject],
    ) -> Result<Option<String>, HostFault> {
        let tenant = &access.tenant;
        let pipeline = &self.parts.pipeline;
        let snapshot = access.snapshot(Timestamp::now());
        let rules =
            rules(access, target).filter(|rule| !rule.spec().filters.is_empty() || !tenant.operator_filters.is_empty());
        for rule in Vec::from_iter(rules) {
            let chain = Arc::new(pipeline.chain(tenant, &rule.revision, &DraftModules::new()).await?);
            for object in objects {
                for event in [snapshot.creation(object), snapshot.removal(&object.key)].into_iter().flatten() {
                    let path = event.path().to_owned();
                    let work = Work { chain: Arc::clone(&chain), id: ShortId([0; 16]), event };
                    for processed in pipeline.process(tenant.id, target, vec![work], usize::MAX).await {
                        if matches!(processed?.outcome, Outcome::Deliver(message) if message.key != path) {
                            let rule = rule.name();
                            return Ok(Some(format!(
                                "a filter chooses the keys of the rule `{rule}`, so no entry tells which object it is of"
                            )));
                        }
                    }
                }
            }
        }
        Ok(None)
    }
}
