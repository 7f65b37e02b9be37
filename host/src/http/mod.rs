//! The HTTP interface. It only translates: requests to calls, and results to answers.

mod account;
mod alerts;
mod apply;
mod audit;
mod auth;
mod body;
mod broken;
mod claims;
mod connections;
mod console;
mod dead_letters;
mod dry_run;
mod erase;
mod etag;
mod health;
mod history;
mod ingest;
mod lanes;
mod listen;
mod metrics;
mod modules;
pub mod openapi;
mod problem;
mod query;
mod resources;
mod route;
mod routes;
pub mod s3;
mod signature;
pub mod sigv4;
mod socket;
pub mod sqs;
mod sync;
mod targets;
mod tenants;
mod tls;
mod usage;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode},
    response::{IntoResponse, Response},
};
use futures_util::FutureExt;
use hyper::{
    body::Incoming,
    service::{Service, service_fn},
};
use hyper_util::service::TowerToHyperService;
use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;

use self::{
    problem::Problem,
    route::{Route, TokenPlace},
    socket::Site,
};
pub use self::{
    socket::{SocketConfig, serve},
    tls::Certificate,
};
use crate::{
    budget::Budgets,
    catalog::{Catalog, CatalogSync, STALENESS},
    control::Control,
    delivery::Delivery,
    digest::Digest,
    health::Health,
    ingest::Ingest,
    inspect::Inspector,
    metrics::Metrics,
    storage::{Cluster, Storage},
    stores::Stores,
};

/// The parts that requests reach.
pub struct Services {
    pub admin_tokens: RwLock<Vec<Digest>>,
    pub region: String,
    /// Under each of these, `BUCKET.DOMAIN` names a bucket.
    pub domains: Vec<String>,
    /// The origins that may show the console in a frame.
    pub frame_ancestors: Vec<String>,
    pub has_tls: bool,
    pub catalog: Arc<Catalog>,
    pub control: Control,
    pub ingest: Arc<Ingest>,
    pub delivery: Arc<Delivery>,
    pub inspector: Inspector,
    pub health: Arc<Health>,
    pub stores: Arc<Stores>,
    pub sync: Arc<dyn CatalogSync>,
    pub storage: Arc<dyn Storage>,
    pub cluster: Arc<dyn Cluster>,
    pub budgets: Arc<Budgets>,
    pub metrics: Arc<Metrics>,
    /// Ends the listeners and the polls.
    pub stopping: CancellationToken,
}

type App = State<Arc<Services>>;
type Result<T, E = Problem> = std::result::Result<T, E>;

/// Events go past the router, whose clones and boxes would add a twentieth to their cost.
pub fn site(services: Arc<Services>) -> impl Site {
    let router = Arc::new(TowerToHyperService::new(router(Arc::clone(&services))));
    service_fn(move |request: Request<Incoming>| {
        if request.method() == Method::POST && request.uri().path() == ingest::PATH {
            let answer = ingest::post(Arc::clone(&services), TokenPlace::Header, request.map(Body::new));
            answer.map(|answer| Ok(answer.into_response())).boxed()
        } else if sqs::is_sqs_request(&request) {
            sqs::answer(Arc::clone(&services), request.map(Body::new)).map(Ok).boxed()
        } else {
            let router = Arc::clone(&router);
            async move { router.call(request).await }.boxed()
        }
    })
}

fn router(services: Arc<Services>) -> Router {
    let add = |router, route: Route| route.add_to(router, &services);
    let router = routes::all().into_iter().fold(console::router(&services.frame_ancestors), add).fallback(other);
    router
        .method_not_allowed_fallback(async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this route takes other methods")
        })
        .with_state(services)
}

/// `/v1`, `/ui` and `/-` are too short to be buckets, so every other path is the S3 API's.
async fn other(State(app): App, request: Request) -> Response {
    if matches!(request.uri().path().split('/').nth(1), Some("v1" | "ui" | "-")) {
        // It does not quote the path, which may hold a token.
        return Problem::new(StatusCode::NOT_FOUND, "there is no such route").into_response();
    }
    let is_write = !request.method().is_safe();
    let answer = async {
        app.sync.catch_up(STALENESS).await.map_err(Problem::from)?;
        s3::answer(&app, request).await
    };
    let response = answer.await.into_response();
    app.metrics.requests.add(response.status().into(), 1);
    if is_write {
        app.sync.wait_until_visible().await;
    }
    response
}

/// hyper drops a handler whose client hangs up, which must not split a commit from its publication.
async fn run_to_completion<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|error| Problem::internal(&error))
}
