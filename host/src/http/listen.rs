//! The listen call, which the S3 API and our own share.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, stream};
use serde_json::{Value, json};

use super::{
    App, Result, Services,
    auth::{Access, Caller},
    body,
    paging::Query,
};
use crate::{
    catalog::Tenant,
    inspect::listen::{Listener, Subscription},
    model::{FilterSpec, Invalid},
    rule::{RuleSpec, S3Mark},
};

const MAX_PING_SECONDS: u64 = 86_400;

pub async fn get(State(app): App, Access(tenant): Access, caller: Caller, query: Query) -> Result<Response> {
    query.refuse_all_but(&["bucket", "events", "prefix", "suffix", "ping", "cursor", "filter", "params"])?;
    start(&app, &tenant, &caller, query.one("bucket")?, &query).await
}

pub async fn start(
    app: &Services,
    tenant: &Tenant,
    caller: &Caller,
    bucket: Option<&str>,
    query: &Query,
) -> Result<Response> {
    let events: Vec<_> = query.all("events").collect();
    let mut conditions =
        RuleSpec::parse(json!({"bucket": bucket.unwrap_or("*"), "events": events, "target": "listener"}))?;
    let [prefix, suffix] = [query.one("prefix")?, query.one("suffix")?].map(|text| text.unwrap_or_default().to_owned());
    S3Mark { id: String::new(), prefix, suffix }.apply(&mut conditions, &S3Mark::default());
    let conditions = RuleSpec::parse(json!(conditions))?;

    let ping = query.one("ping")?.map(|text| {
        let seconds = text.parse().ok().filter(|seconds| (1..=MAX_PING_SECONDS).contains(seconds));
        seconds
            .map(Duration::from_secs)
            .ok_or_else(|| Invalid::new("ping", format!("must be from 1 to {MAX_PING_SECONDS}")))
    });
    let cursor = query.one("cursor")?.map(|text| match text {
        "now" => Ok(None),
        _ => text.parse().map(Some).map_err(|_| Invalid::new("cursor", "must be `now`, or the `Cursor` of a line")),
    });
    let (ping, cursor) = (ping.transpose()?, cursor.transpose()?);
    let params = query.one("params")?.map(|text| body::parse::<Value>(text.as_bytes()));
    let params = params.transpose().map_err(|_| Invalid::new("params", "must be JSON"))?;
    let filter = match (query.one("filter")?, params) {
        (None, Some(_)) => return Err(Invalid::new("filter", "is required with `params`").into()),
        (module, params) => {
            module.map(|module| FilterSpec { module: module.to_owned(), params: params.unwrap_or(json!({})) })
        }
    };

    let seat = tenant.seat_listener()?;
    let filters = app.control.try_filters(tenant, filter.into_iter().collect()).await?;
    let subscription = Subscription { conditions, filters, ping, cursor, key: caller.key().map(|key| key.id.clone()) };
    let listener = Listener::join(app.pipeline.clone(), Arc::clone(&app.catalog), tenant, seat, subscription).await?;
    let lines =
        stream::unfold(listener, async |mut listener| Some((Ok::<_, Infallible>(listener.next().await?), listener)));
    // MinIO's type, although these are lines of JSON. The last header keeps nginx from buffering them.
    let headers = [
        (header::CONTENT_TYPE, "text/event-stream"),
        (header::CACHE_CONTROL, "no-cache"),
        (header::HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    Ok((headers, Body::from_stream(lines.take_until(app.stopping.clone().cancelled_owned()))).into_response())
}
