//! One route, and the guard that enforces what the route declares.

use std::sync::Arc;

use axum::{
    Router,
    extract::Request,
    handler::Handler,
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::{MethodFilter, MethodRouter, on},
};
use hyper::Method;

use super::{
    Result, Services,
    account::Account,
    auth::{self, Caller},
    body, run_to_completion,
    signature::{DescribedHandler, Signature},
};
use crate::{api::Role, catalog::STALENESS};

/// Who may call a route.
#[derive(Clone, Copy)]
pub enum Who {
    Anyone,
    /// A source, by its token.
    Source(TokenPlace),
    /// The admin, and a key with at least this role. If the path names a tenant, the key must be that tenant's or the
    /// operator's.
    Key(Role),
    /// The admin, and an operator's key. That needs the role `write` unless the method is GET.
    Admin,
}

#[derive(Clone, Copy)]
pub enum TokenPlace {
    Header,
    /// The last segment of the path, for a store that cannot send a header.
    Path,
}

/// What a route does with stored data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It is answered even while the database is away.
    None,
    /// It sees every write that was answered before it came, whichever nodes the two reach.
    Reads,
    /// It also runs to its end if its client hangs up.
    Writes,
    /// A write that takes a key away. It waits for none of the calls that were made with that key.
    Revokes,
}

pub struct Route {
    pub method: Method,
    pub path: String,
    pub who: Who,
    pub summary: &'static str,
    pub signature: Signature,
    effect: Effect,
    handler: MethodRouter<Arc<Services>>,
}

/// A GET or a HEAD reads, and any other method writes, unless [`Route::with_effect`] says otherwise.
pub fn route<H, X>(method: Method, path: &str, who: Who, handler: H, summary: &'static str) -> Route
where
    H: Handler<X, Arc<Services>> + DescribedHandler<X>,
    X: 'static,
{
    let filter = MethodFilter::try_from(method.clone()).expect("axum knows every standard method");
    let effect = if method.is_safe() { Effect::Reads } else { Effect::Writes };
    Route {
        method,
        path: path.to_owned(),
        who,
        summary,
        signature: H::signature(),
        effect,
        handler: on(filter, handler),
    }
}

impl Route {
    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    pub fn under(self, prefix: &str) -> Self {
        Self { path: format!("{prefix}{}", self.path), ..self }
    }

    pub fn only_for_admin(self) -> Self {
        Self { who: Who::Admin, ..self }
    }

    pub fn add_to(self, router: Router<Arc<Services>>, services: &Arc<Services>) -> Router<Arc<Services>> {
        // Ingest authenticates the source itself, since it learns from the token whose events these are.
        if let Who::Source(_) = self.who {
            return router.route(&self.path, self.handler);
        }
        let Self { who, effect, signature: Signature { has_large_body, .. }, .. } = self;
        let guard = Guard { services: Arc::clone(services), who, effect, has_large_body };
        let layer = middleware::from_fn(move |request, next| guard.clone().run(request, next));
        router.route(&self.path, self.handler.route_layer(layer))
    }
}

/// Stands before a route's handler.
#[derive(Clone)]
struct Guard {
    services: Arc<Services>,
    who: Who,
    effect: Effect,
    has_large_body: bool,
}

impl Guard {
    async fn run(self, request: Request, next: Next) -> Response {
        let response = self.pass(request, next).await.into_response();
        if !matches!(self.who, Who::Anyone) {
            self.services.metrics.requests.add(response.status().into(), 1);
        }
        if self.writes() {
            self.services.sync.wait_until_visible().await;
        }
        response
    }

    async fn pass(&self, request: Request, next: Next) -> Result<Response> {
        if self.effect != Effect::None {
            self.services.sync.catch_up(STALENESS).await?;
        }
        if let Who::Anyone = self.who {
            return Ok(next.run(request).await);
        }
        // The wait comes before anything is spawned, so that a call whose client has given up leaves the queue.
        let permit = match auth::tenant_of(&self.services, request.headers()) {
            Some(tenant) if self.effect == Effect::Revokes => tenant.quotas.revocations.take(1).await,
            Some(tenant) => tenant.quotas.requests.take(1).await,
            None => None,
        };
        // The check comes after the wait, during which the key may have been revoked.
        let (mut parts, body) = request.into_parts();
        let caller = auth::authorize(&self.services, self.who, &mut parts).await;
        let mut request = Request::from_parts(parts, body);
        let caller = match caller {
            Ok(caller) => caller,
            Err(problem) if self.has_large_body => return Err(body::refuse(request, problem).await),
            Err(problem) => return Err(problem),
        };
        let account = Account::of(&caller, &self.services.budgets);
        request.extensions_mut().insert(caller.clone());
        request.extensions_mut().insert(account.clone());
        let guard = self.clone();
        let call = async move {
            let _permit = permit;
            tokio::select! {
                biased;
                answer = guard.call(&caller, account, request, next) => answer,
                problem = caller.dismissed(&guard.services) => Err(problem),
            }
        };
        if self.writes() { run_to_completion(call).await? } else { call.await }
    }

    async fn call(&self, caller: &Caller, account: Account, request: Request, next: Next) -> Result<Response> {
        if self.effect != Effect::Revokes {
            account.wait_for_readers().await?;
        }
        let response = next.run(request).await;
        // A write that went through has checked its key at its commit.
        if caller.key().is_some() && (self.effect == Effect::Reads || response.status().is_client_error()) {
            self.services.sync.catch_up(STALENESS).await?;
            caller.check_again(&self.services)?;
        }
        Ok(account.charge(response).await)
    }

    fn writes(&self) -> bool {
        matches!(self.effect, Effect::Writes | Effect::Revokes)
    }
}
