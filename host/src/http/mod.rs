//! The HTTP interface. It only translates: requests to calls, and results to answers.

mod auth;
mod body;
mod dry_run;
mod ingest;
mod lanes;
mod listener;
mod paging;
mod problem;
mod records;
mod resources;
mod tenants;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use serde_json::{Value, json};

pub use self::listener::serve;
use self::problem::Problem;
use crate::{
    catalog::{Catalog, Key, SavedModule, SavedTarget, Source},
    control::Control,
    delivery::Delivery,
    ingest::Ingest,
    model::Digest,
    pipeline::Pipeline,
    rule::Rule,
};

/// The parts that requests reach.
pub struct Services {
    pub admin_token: Digest,
    pub region: String,
    pub catalog: Arc<Catalog>,
    pub control: Control,
    pub ingest: Ingest,
    pub delivery: Arc<Delivery>,
    pub pipeline: Pipeline,
}

type App = State<Arc<Services>>;
type Result<T, E = Problem> = std::result::Result<T, E>;

pub fn router(services: Arc<Services>) -> Router {
    use resources::{list, one};
    let of_tenant = Router::new()
        .route("/", get(tenants::one).put(tenants::put).delete(tenants::delete))
        .route("/keys", get(list::<Key>).post(resources::create_key))
        .route("/keys/{name}", get(one::<Key>).delete(resources::delete_key))
        .route("/sources", get(list::<Source>))
        .route("/sources/{name}", get(one::<Source>).put(resources::put_source).delete(resources::delete_source))
        .route("/sources/{name}/tokens", post(resources::rotate_source_token))
        .route("/sources/{name}/status", get(records::source_status))
        .route("/targets", get(list::<SavedTarget>))
        .route("/targets/{name}", get(one::<SavedTarget>).put(resources::put_target).delete(resources::delete_target))
        .route("/targets/{name}/status", get(lanes::status))
        .route("/targets/{name}/pause", post(lanes::pause::<true>))
        .route("/targets/{name}/resume", post(lanes::pause::<false>))
        .route("/targets/{name}/test", post(lanes::test))
        .route("/targets/{name}/purge", post(lanes::purge))
        .route("/targets/{name}/requeue", post(lanes::requeue))
        .route("/targets/{name}/replay", post(lanes::replay))
        .route("/modules", get(list::<SavedModule>))
        .route("/modules/{name}", get(one::<SavedModule>).put(resources::put_module).delete(resources::delete_module))
        .route("/modules/{name}/versions", get(resources::module_versions))
        .route("/rules", get(list::<Rule>))
        .route("/rules/{name}", get(one::<Rule>).put(resources::put_rule).delete(resources::delete_rule))
        .route("/rules/{name}/revisions", get(resources::rule_revisions))
        .route("/events", get(records::events))
        .route("/dead-letters", get(records::dead_letters))
        .route("/dead-letters/{id}", get(records::dead_letter))
        .route("/dead-letters/replay", post(records::replay_dead_letters))
        .route("/dead-letters/purge", post(records::purge_dead_letters))
        .layer(middleware::from_fn(run_to_the_end))
        .route("/dry-run", post(dry_run::post));
    Router::new()
        .route("/v1/ingest", post(ingest::with_header))
        .route("/v1/ingest/{token}", post(ingest::with_path))
        .route("/v1/tenants", get(tenants::list))
        .nest("/v1/tenants/{tenant}", of_tenant)
        .route("/-/healthy", get(async || Json(json!({"status": "ok"}))))
        .route("/-/ready", get(ready))
        // Neither quotes the path, which may hold a token.
        .fallback(async || Problem::new(StatusCode::NOT_FOUND, "there is no such route"))
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes other methods")
        })
        .with_state(services)
}

/// hyper drops a handler whose client hangs up, which must not split a commit from its publication.
async fn run_to_the_end(request: Request, next: Next) -> Response {
    tokio::spawn(next.run(request)).await.unwrap_or_else(|error| Problem::internal(&error).into_response())
}

async fn ready(State(app): App) -> Result<Json<Value>> {
    app.pipeline.store.check_ready()?;
    Ok(Json(json!({"status": "ready"})))
}
