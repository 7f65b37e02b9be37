//! Dead letters, as the API shows them.

use std::borrow::Cow;

use super::{Inspector, Seen, see};
use crate::{
    api::DeadLetterView,
    catalog::Tenant,
    event::Event,
    sandbox::HostFault,
    storage::{Cause, DeadLetter},
};

pub async fn show(
    inspector: &Inspector,
    tenant: &Tenant,
    letters: Vec<DeadLetter>,
) -> Result<Vec<DeadLetterView>, HostFault> {
    let bytes = letters.iter().map(|letter| letter.event.len()).sum();
    let parse = move || {
        let events = letters.iter().map(|letter| Event::from_envelope(&letter.event).ok()).collect();
        (letters, events)
    };
    let (letters, events) = inspector.host_work().run_sized(tenant.id, bytes, parse).await;
    Ok(letters.iter().zip(see(inspector, tenant, events).await?).map(|(letter, seen)| one(letter, &seen)).collect())
}

fn one(letter: &DeadLetter, seen: &Seen) -> DeadLetterView {
    let Cause { rule, reason_code, reason, attempts, logs } = letter.cause.clone();
    DeadLetterView {
        id: letter.id,
        delivery_id: letter.delivery_id,
        rule,
        target: letter.target.clone(),
        source: letter.source.clone(),
        event: seen.event().map(Event::summary),
        withheld: seen.is_withheld(),
        reason_code,
        reason,
        attempts,
        logs,
        accepted_at: letter.accepted_at,
        failed_at: letter.failed_at,
        superseded: letter.superseded,
        body: seen.body(&letter.event).map(Cow::into_owned),
    }
}
