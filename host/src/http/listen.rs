//! The listen call, which the S3 API and our own share.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use schemars::SchemaGenerator;
use serde_json::json;

use super::{
    App, Result, Services,
    auth::{Access, Caller},
    body,
    query::Query,
    signature::{Content, Encoded, Media},
};
use crate::{
    api::{FilterSpec, Invalid, JsonText, List, ListenLine, ListenQuery, MAX_PING_SECONDS, RuleSpec},
    catalog::Tenant,
    event::names,
    inspect::listen::{Listener, Subscription},
    rule::S3Mark,
};

/// Lines of JSON. The media type is MinIO's for them.
pub enum Lines {}

impl Media for Lines {
    fn contents() -> Vec<Content> {
        vec![Content { media_type: "text/event-stream", schema: Some(SchemaGenerator::subschema_for::<ListenLine>) }]
    }
}

pub async fn get(
    State(app): App,
    Access(tenant): Access,
    caller: Caller,
    Query(query): Query<ListenQuery>,
) -> Result<Encoded<Lines>> {
    start(&app, &tenant, &caller, query).await.map(Encoded::new)
}

pub async fn start(app: &Services, tenant: &Tenant, caller: &Caller, query: ListenQuery) -> Result<Response> {
    let bucket = query.bucket.as_deref().unwrap_or("*");
    let (any, events): (Vec<_>, Vec<_>) = query.events.iter().partition(|name| name.trim().eq_ignore_ascii_case("any"));
    let mut conditions = RuleSpec::parse(json!({"bucket": bucket, "events": events, "target": "listener"}))?;
    let prefix = query.prefix.unwrap_or_default();
    let suffix = query.suffix.unwrap_or_default();
    S3Mark { id: String::new(), prefix, suffix }.apply(&mut conditions, &S3Mark::default());
    let mut conditions = RuleSpec::parse(json!(conditions))?;
    if !any.is_empty() {
        conditions.events = List(vec![names::ANY.to_owned()]);
    }

    let ping = query.ping.map(|text| {
        let seconds = text.parse().ok().filter(|seconds| (1..=MAX_PING_SECONDS).contains(seconds));
        seconds
            .map(Duration::from_secs)
            .ok_or_else(|| Invalid::new("ping", format!("must be from 1 to {MAX_PING_SECONDS}")))
    });
    let cursor = query.cursor.as_deref().map(|text| match text {
        "now" => Ok(None),
        _ => text.parse().map(Some).map_err(|_| Invalid::new("cursor", "must be `now`, or the `Cursor` of a line")),
    });
    let ping = ping.transpose()?;
    let cursor = cursor.transpose()?;
    let params = query.params.map(|text| body::parse::<JsonText>(&text.into()));
    let params = params.transpose().map_err(|_| Invalid::new("params", "must be JSON"))?;
    let filter = match (query.filter, params) {
        (None, Some(_)) => return Err(Invalid::new("filter", "is required with `params`").into()),
        (module, params) => {
            module.map(|module| FilterSpec { module, params: params.unwrap_or_default(), secrets: None })
        }
    };

    let permit = tenant.admit_listener()?;
    let filters = app.control.try_filters(tenant, filter.into_iter().collect()).await?;
    let subscription = Subscription {
        conditions,
        filters,
        ping,
        cursor,
        key: caller.key().map(|key| (caller.owner(), key.id.clone())),
    };
    let listener =
        Listener::join(app.inspector.clone(), Arc::clone(&app.catalog), tenant, permit, subscription).await?;
    let lines =
        stream::unfold(listener, async |mut listener| Some((Ok::<_, Infallible>(listener.next().await?), listener)));
    // The last header keeps nginx from buffering them.
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    Ok((headers, Body::from_stream(lines.take_until(app.stopping.clone().cancelled_owned()))).into_response())
}
