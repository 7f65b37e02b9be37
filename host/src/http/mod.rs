//! The HTTP interface. It only translates: requests to calls, and results to answers.

mod apply;
mod auth;
mod body;
mod broken;
mod claims;
mod connections;
mod console;
mod dry_run;
mod in_step;
mod ingest;
mod lanes;
mod ledger;
mod listen;
mod listener;
mod metrics;
mod openapi;
mod paging;
mod problem;
mod records;
mod resources;
mod routes;
mod s3;
mod tenants;
mod tls;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::{self, Next},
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

use self::{in_step::InStep, listener::Site, problem::Problem, routes::Who};
pub use self::{
    listener::{Front, serve},
    tls::Certificate,
};
use crate::{
    catalog::Catalog, control::Control, delivery::Delivery, ingest::Ingest, metrics::Metrics, model::Digest,
    pipeline::Pipeline,
};

/// The parts that requests reach.
pub struct Services {
    pub admin_tokens: RwLock<Vec<Digest>>,
    pub region: String,
    /// Under each of these, `BUCKET.DOMAIN` names a bucket.
    pub domains: Vec<String>,
    pub catalog: Arc<Catalog>,
    pub control: Control,
    pub ingest: Arc<Ingest>,
    pub delivery: Arc<Delivery>,
    pub pipeline: Pipeline,
    pub metrics: Arc<Metrics>,
    /// Ends the listeners.
    pub stopping: CancellationToken,
}

type App = State<Arc<Services>>;
type Result<T, E = Problem> = std::result::Result<T, E>;

/// Events go past the router, whose clones and boxes would add a twentieth to their cost.
pub fn site(services: Arc<Services>) -> impl Site {
    let router = Arc::new(TowerToHyperService::new(router(Arc::clone(&services))));
    service_fn(move |request: Request<Incoming>| {
        let in_step = services.control.follower.is_active().then(|| InStep::with(&services, &request)).flatten();
        let answer = if request.method() == Method::POST && request.uri().path() == ingest::PATH {
            let answer = ingest::with_header(State(Arc::clone(&services)), request.map(Body::new));
            answer.map(|answer| Ok(answer.into_response())).boxed()
        } else {
            let router = Arc::clone(&router);
            async move { router.call(request).await }.boxed()
        };
        match in_step {
            Some(in_step) => in_step.around(answer).boxed(),
            None => answer,
        }
    })
}

fn router(services: Arc<Services>) -> Router {
    let guarded = middleware::from_fn_with_state(Arc::clone(&services), guard);
    let add = |router: Router<Arc<Services>>, route: routes::Route| match route.who {
        Who::Anyone | Who::Source => router.route(&route.path, route.handler),
        Who::Admin | Who::Key(_) => router.route(&route.path, route.handler.route_layer(guarded.clone())),
    };
    let router = routes::all().into_iter().fold(console::router(), add).fallback(other);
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
    let response = s3::answer(&app, request).await.unwrap_or_else(IntoResponse::into_response);
    app.metrics.requests.add(Metrics::class_of(response.status().as_u16()), 1);
    response
}

/// Lets a tenant have only so many calls worked on at once, and runs each write to its end.
async fn guard(State(app): App, request: Request, next: Next) -> Response {
    let caller = auth::tenant_of(&app, request.headers());
    let changes_nothing = changes_nothing(&request);
    // Before anything is spawned, so that a call whose client has given up leaves the queue.
    let turn = match caller {
        Some(tenant) => tenant.gates.requests.take(1).await,
        None => None,
    };
    let call = async move {
        let _turn = turn;
        next.run(request).await
    };
    let response = if changes_nothing { call.await } else { to_the_end(call).await.into_response() };
    app.metrics.requests.add(Metrics::class_of(response.status().as_u16()), 1);
    response
}

fn changes_nothing<B>(request: &Request<B>) -> bool {
    matches!(*request.method(), Method::GET | Method::HEAD) || request.uri().path().ends_with("/dry-run")
}

/// hyper drops a handler whose client hangs up, which must not split a commit from its publication.
async fn to_the_end<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    tokio::spawn(work).await.map_err(|error| Problem::internal(&error))
}
