//! An HTTP client, and a tenant's everyday calls.

use std::ops::Deref;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::{HeaderMap, Request, Response, body::Incoming};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::TokioExecutor,
};
use serde_json::{Value, json};

use crate::{Lines, assert_mentions, eventually};

/// A base URL and a token.
#[derive(Clone)]
pub struct Api {
    client: Client<HttpConnector, Full<Bytes>>,
    pub url: String,
    pub token: String,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or(Value::Null)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert!((200..300).contains(&self.status), "{} {}", self.status, String::from_utf8_lossy(&self.body));
        self.json()
    }

    #[track_caller]
    pub fn token(&self) -> String {
        self.ok()["token"].as_str().unwrap().to_owned()
    }

    /// Checks that this is a problem with that status, whose detail has each of `parts`.
    #[track_caller]
    pub fn refused(&self, status: u16, parts: &[&str]) -> Value {
        let problem = self.json();
        assert_eq!((self.status, &problem["status"]), (status, &json!(status)), "{problem}");
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_mentions(problem["detail"].as_str().unwrap(), parts);
        problem
    }
}

impl Api {
    pub fn new(url: &str, token: &str) -> Self {
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Self {
            client: Client::builder(TokioExecutor::new()).build(connector),
            url: url.to_owned(),
            token: token.to_owned(),
        }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn under(&self, path: &str) -> Self {
        Self { url: format!("{}{path}", self.url), ..self.clone() }
    }

    /// The head of the answer, if one came.
    pub async fn open(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Option<Response<Incoming>> {
        let mut request = Request::builder().method(method).uri(format!("{}{path}", self.url));
        if headers.iter().all(|(name, _)| *name != "content-type") {
            request = request.header("content-type", "application/json");
        }
        if !self.token.is_empty() {
            request = request.header("authorization", format!("Bearer {}", self.token));
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.client.request(request.body(Full::new(body.into())).unwrap()).await.ok()
    }

    /// A listener, under a tenant's path.
    pub async fn listen(&self, query: &str) -> Lines {
        let (head, body) = self.open("GET", &format!("/listen?{query}"), &[], "").await.unwrap().into_parts();
        assert_eq!((head.status.as_u16(), head.headers["content-type"].to_str().unwrap()), (200, "text/event-stream"));
        Lines { body, pending: Vec::new() }
    }

    /// The items of a list's first page.
    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await.ok()["items"].as_array().unwrap().clone()
    }

    /// `None` if no answer came.
    pub async fn try_call(
        &self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: impl Into<Bytes>,
    ) -> Option<Answer> {
        let (head, body) = self.open(method, path, headers, body).await?.into_parts();
        Some(Answer {
            status: head.status.as_u16(),
            headers: head.headers,
            body: body.collect().await.ok()?.to_bytes(),
        })
    }

    pub async fn call(&self, method: &str, path: &str, body: impl Into<Bytes>) -> Answer {
        self.try_call(method, path, &[], body).await.unwrap_or_else(|| panic!("no answer to {method} {path}"))
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.call("GET", path, "").await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        self.call("DELETE", path, "").await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.call("PUT", path, body.to_string()).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.call("PATCH", path, body.to_string()).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call("POST", path, body.to_string()).await
    }

    pub async fn ingest(&self, body: impl ToString) -> Answer {
        self.call("POST", "/v1/ingest", body.to_string()).await
    }
}

/// A tenant's key, under `/v1/tenants/NAME`, and the tokens of its two sources.
#[derive(Clone)]
pub struct Tenant {
    pub api: Api,
    pub native: Api,
    pub minio: Api,
}

impl Deref for Tenant {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Tenant {
    /// A tenant that may reach loopback, with a write key and the sources `native` and `minio`.
    pub async fn create(admin: &Api, name: &str, limits: Value) -> Self {
        let of_tenant = admin.under(&format!("/v1/tenants/{name}"));
        of_tenant.put("", json!({"allow_egress": ["127.0.0.0/8"], "limits": limits})).await.ok();
        let api = of_tenant.with_token(&of_tenant.post("/keys", json!({"role": "write"})).await.token());
        let source = async |kind: &str| {
            admin.with_token(&api.put(&format!("/sources/{kind}"), json!({"kind": kind})).await.token())
        };
        Self { native: source("native").await, minio: source("minio").await, api }
    }

    /// The same, with connections of its own, for another runtime.
    pub fn reconnected(&self) -> Self {
        let [api, native, minio] = [&self.api, &self.native, &self.minio].map(|api| Api::new(&api.url, &api.token));
        Self { api, native, minio }
    }

    pub async fn upload_script(&self, name: &str, script: impl Into<Bytes>) -> Answer {
        let headers = [("content-type", "text/javascript; charset=utf-8")];
        self.try_call("PUT", &format!("/modules/{name}"), &headers, script).await.unwrap()
    }

    /// Its API under a new key with that role.
    pub async fn with_role(&self, role: &str) -> Api {
        self.with_token(&self.post("/keys", json!({"role": role})).await.token())
    }

    /// Makes a key that expires in three seconds. On a busy machine the request can take longer, so it is repeated.
    pub async fn expiring_key(&self, role: &str) -> Answer {
        eventually("a key that has not expired yet", async || {
            let soon = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(3);
            let answer = self.post("/keys", json!({"role": role, "expires_at": soon})).await;
            Some(answer).filter(|answer| !answer.text().contains("is in the past"))
        })
        .await
    }

    pub async fn upload(&self, name: &str, wasm: impl Into<Bytes>) -> Answer {
        self.call("PUT", &format!("/modules/{name}"), wasm).await
    }

    /// The target `out`, and the rule `all` that sends it what is created and removed in the bucket `photos`.
    pub async fn route(&self, target: Value, filters: Value) {
        self.put("/targets/out", target).await.ok();
        self.rule("all", json!({"filters": filters})).await.ok();
    }

    /// Saves a rule, from the bucket `photos` to the target `out` unless `fields` say otherwise.
    pub async fn rule(&self, name: &str, fields: Value) -> Answer {
        self.put(&format!("/rules/{name}"), crate::events::with(json!({"bucket": "photos", "target": "out"}), fields))
            .await
    }

    /// Posts native events, all of which must be accepted.
    pub async fn send(&self, events: impl IntoIterator<Item = Value>) {
        let events: Vec<_> = events.into_iter().collect();
        assert_eq!(self.native.ingest(json!(events)).await.ok()["accepted"], events.len());
    }

    pub async fn status(&self, target: &str) -> Value {
        self.get(&format!("/targets/{target}/status")).await.ok()
    }

    /// Waits until all that was accepted for `target` has settled, for as long as the backlog keeps shrinking.
    pub async fn drained(&self, target: &str) {
        let backlog = async || self.status(target).await["backlog"].as_u64().unwrap();
        let mut lowest = u64::MAX;
        while lowest > 0 {
            lowest = eventually("a smaller backlog", async || Some(backlog().await).filter(|now| *now < lowest)).await;
            if lowest > 0 {
                tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            }
        }
    }

    /// Waits until `target` is down for a reason that has `cause` in it, and returns its status.
    pub async fn down(&self, target: &str, cause: &str) -> Value {
        eventually(&format!("the error `{cause}`"), async || {
            let status = self.status(target).await;
            (status["state"] == "down" && status["last_error"].as_str()?.contains(cause)).then_some(status)
        })
        .await
    }

    /// Posts to one of the routes under the target `out`, such as `pause`.
    pub async fn act(&self, action: &str, body: Value) -> Value {
        self.post(&format!("/targets/out/{action}"), body).await.ok()
    }

    /// The trace of the latest event of this key in the bucket `photos`.
    pub async fn trace(&self, key: &str) -> Value {
        self.get(&format!("/events?bucket=photos&key={key}&limit=1")).await.ok()["items"][0].clone()
    }

    pub async fn dead_letters(&self) -> Vec<Value> {
        self.items("/dead-letters?limit=1000").await
    }

    /// The first rule's result for one native event.
    pub async fn dry_run(&self, event: Value) -> Value {
        self.post("/dry-run", json!({"event": event})).await.ok()["results"][0]["rules"][0].take()
    }
}
