//! Targets of the kind `queue`, through the JSON protocol of SQS. `with_servers/queue_clients.rs` has the real clients.

mod access;
mod messages;
mod operating;
mod protocol;

use bucketsieve_tests::{Server, Tenant, events::with, sqs::Sqs};
use serde_json::{Value, json};

/// The tenant `acme`, whose events in `photos` go through `filters` to the queue `out`.
async fn queue_with(server: &Server, settings: Value, filters: Value) -> (Tenant, Sqs) {
    let tenant = server.tenant().await;
    tenant.route(with(json!({"kind": "queue"}), settings), filters).await;
    let sqs = Sqs::of(&tenant).await;
    (tenant, sqs)
}

pub async fn queue(server: &Server) -> (Tenant, Sqs) {
    queue_with(server, json!({}), json!([])).await
}

/// A filter whose program gives a whole message.
pub fn making_messages(program: &str) -> Value {
    json!([{"module": "builtin:jq", "params": {"mode": "message", "program": program}}])
}

fn receive_count(message: &Value) -> &Value {
    &message["Attributes"]["ApproximateReceiveCount"]
}

const NONE: [Value; 0] = [];
