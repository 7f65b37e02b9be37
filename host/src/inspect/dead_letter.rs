//! Dead letters, as the API shows them.

use serde_json::{Value, json};

use super::{Seen, Summary, see};
use crate::{catalog::Tenant, event::Event, pipeline::Pipeline, sandbox::HostFault, store::DeadLetter};

pub async fn show(pipeline: &Pipeline, tenant: &Tenant, letters: &[DeadLetter]) -> Result<Vec<Value>, HostFault> {
    let events = letters.iter().map(|letter| Event::from_envelope(&letter.event).ok()).collect();
    Ok(letters.iter().zip(see(pipeline, tenant, events).await?).map(|(letter, seen)| one(letter, &seen)).collect())
}

fn one(letter: &DeadLetter, seen: &Seen) -> Value {
    let cause = &letter.cause;
    json!({
        "id": letter.id,
        "delivery_id": letter.delivery_id,
        "rule": cause.rule,
        "target": letter.target,
        "source": letter.source,
        "event": seen.event().map(Summary::from),
        "withheld": seen.is_withheld(),
        "reason_code": cause.reason_code,
        "reason": cause.reason,
        "attempts": cause.attempts,
        "logs": cause.logs,
        "accepted_at": letter.accepted_at,
        "failed_at": letter.failed_at,
        "superseded": letter.superseded,
        "body": seen.body(&letter.event),
    })
}
