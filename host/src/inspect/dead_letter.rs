//! A dead letter, as the API shows it.

use serde_json::{Value, json};

use super::Summary;
use crate::{event::Event, store::DeadLetter};

pub fn show(letter: &DeadLetter) -> Value {
    let cause = &letter.cause;
    json!({
        "id": letter.id,
        "delivery_id": letter.delivery_id,
        "rule": cause.rule,
        "target": letter.target,
        "source": letter.source,
        "event": Event::from_envelope(&letter.event).ok().as_ref().map(Summary::from),
        "reason_code": cause.reason_code,
        "reason": cause.reason,
        "attempts": cause.attempts,
        "logs": cause.logs,
        "accepted_at": letter.accepted_at,
        "failed_at": letter.failed_at,
        "superseded": letter.superseded,
        "body": String::from_utf8_lossy(&letter.event),
    })
}
