//! `demo`: a real server on a scratch directory, set up through its own API, with a webhook receiver beside it.

use std::time::Duration;

use anyhow::{Context, Result};
use axum::{Router, routing::post};
use bytes::Bytes;
use hyper::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::mpsc::{self, Receiver},
};

use super::{
    client::{Client, ClientArgs},
    output::{print, print_or_stop},
};
use crate::{
    api::{
        DryRunOutcome, DryRunReport, DryRunRequest, FilterVerdict, GivenEvents, NewKey, Receipt, SavedSource,
        SourceKind, SourceSpec, TenantView,
    },
    http,
    printable::printable,
    server::{self, Config, DataArgs, LogFormat, ServeArgs, Server},
};

const TENANT: &str = "demo";
const DEFAULT_ADDRESS: &str = "127.0.0.1:9400";
const PROGRAM: &str = r#".Records[0].s3.object as $o
| if ($o.size // 0) < 1024 then false
  elif ($o.contentType // "") | startswith("image/") then {image: .Key, bytes: $o.size}
  else true end"#;

#[derive(clap::Args)]
pub struct DemoArgs {
    /// The address to serve on [default: 127.0.0.1:9400, or a free port if that is taken]
    #[arg(long, env = "BUCKETSIEVE_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
}

pub async fn run(args: DemoArgs) -> Result<()> {
    server::init_logging(LogFormat::Text, tracing::Level::WARN);
    let stop = server::stop_signal()?;
    let dir = tempfile::Builder::new().prefix("bucketsieve-demo-").tempdir()?;
    let free = || if std::net::TcpListener::bind(DEFAULT_ADDRESS).is_ok() { DEFAULT_ADDRESS } else { "127.0.0.1:0" };
    let listen = Some(args.listen.unwrap_or_else(|| free().to_owned()));
    let data = DataArgs { data_dir: Some(dir.path().to_owned()), ..DataArgs::default() };
    let config = Config::resolve(ServeArgs { data, listen, ..ServeArgs::default() }, |_| None)?;
    let server = Server::start(config).await?;

    let url = format!("http://{}", server.address);
    let admin_token = server.admin_token.clone();
    print(format_args!("A server runs at {url}, with its data in {}.", dir.path().display()))?;
    tokio::select! {
        outcome = server.run(stop) => outcome,
        outcome = tour(&url, &admin_token) => outcome,
    }
}

/// Ends only with an error.
async fn tour(url: &str, admin_token: &str) -> Result<()> {
    let client = |token: &str| {
        Client::new(ClientArgs {
            url: url.to_owned(),
            token: Some(token.to_owned()),
            tenant: TENANT.parse()?,
            json: false,
        })
    };
    let (hook, mut received) = start_receiver().await?;

    let admin = client(admin_token)?;
    admin
        .send_json::<TenantView>(
            Method::PUT,
            &format!("/v1/tenants/{TENANT}"),
            &json!({"allow_egress": ["127.0.0.0/8"]}),
        )
        .await?;
    let key =
        admin.send_json::<NewKey>(Method::POST, &admin.path("keys"), &json!({"role": "write"})).await?.value.token;
    let tenant = client(&key)?;
    let source = SourceSpec::of_kind(SourceKind::Native);
    let source = tenant.send_json::<SavedSource>(Method::PUT, &tenant.path("sources/store"), &source).await?.value;
    let source_token = source.token.context("the new source has no token")?;
    let put =
        async |path: &str, body: Value| tenant.send_json::<IgnoredAny>(Method::PUT, &tenant.path(path), &body).await;
    put("targets/hook", json!({"kind": "webhook", "url": hook})).await?;

    print(format_args!(
        "\nThe tenant `{TENANT}` sends uploads to the bucket `photos` to a local webhook, through this jq filter:\n"
    ))?;
    PROGRAM.lines().try_for_each(|line| print(format_args!("    {line}")))?;
    let filter = json!({"module": "builtin:jq", "params": {"program": PROGRAM}});
    put("rules/uploads", json!({"bucket": "photos", "events": "put", "filters": [filter], "target": "hook"})).await?;

    print("\nFour events are posted:\n")?;
    let store = client(&source_token)?;
    for (bucket, key, size, content_type) in [
        ("photos", "red flower.jpg", 48_213, "image/jpeg"),
        ("photos", "favicon.png", 318, "image/png"),
        ("photos", "contract.pdf", 90_112, "application/pdf"),
        ("logs", "today.log", 7_500, "text/plain"),
    ] {
        let event = json!({"event": "put", "bucket": bucket, "key": key, "size": size, "content_type": content_type});
        let (fate, detail) = post_and_watch(&tenant, &store, &event, &mut received).await?;
        print(format_args!("  {fate:<9} {bucket}/{key} ({size} bytes)\n            {detail}"))?;
    }

    print(next_steps(url, &key, &source_token, admin_token))?;
    while let Some(body) = received.recv().await {
        print_or_stop(arrival(&body))?;
    }
    Ok(())
}

/// Posts an event, and says what became of it. A dry run tells whether there is anything to wait for.
async fn post_and_watch(
    tenant: &Client,
    store: &Client,
    event: &Value,
    received: &mut Receiver<Bytes>,
) -> Result<(&'static str, String)> {
    let given = GivenEvents { event: Some(serde_json::value::to_raw_value(event)?), ..GivenEvents::default() };
    let request = DryRunRequest { given, ..DryRunRequest::default() };
    let report = tenant.send_json::<DryRunReport>(Method::POST, &tenant.path("dry-run"), &request).await?.value;
    store.send_json::<Receipt>(Method::POST, "/v1/ingest", event).await?;
    let ending = &report.results.iter().flat_map(|result| &result.rules).next().context("the rule is gone")?.ending;
    let reason = printable(ending.reason.as_deref().unwrap_or_default(), 200);
    let fate = match ending.outcome {
        DryRunOutcome::Deliver if ending.filters.iter().all(|run| run.verdict == FilterVerdict::Keep) => "kept",
        DryRunOutcome::Deliver => "reshaped",
        DryRunOutcome::Drop => return Ok(("dropped", reason)),
        DryRunOutcome::NoMatch => return Ok(("no match", reason)),
        DryRunOutcome::Error | DryRunOutcome::Duplicate => return Ok(("failed", reason)),
    };
    let body = tokio::time::timeout(Duration::from_secs(30), received.recv()).await.ok().flatten();
    Ok((fate, arrival(&body.context("the webhook got nothing")?)))
}

fn arrival(body: &[u8]) -> String {
    format!("the webhook got {}", printable(&String::from_utf8_lossy(body), 90))
}

/// Starts a webhook receiver. Returns its URL, and the bodies that it is sent.
async fn start_receiver() -> Result<(String, Receiver<Bytes>)> {
    let (bodies, received) = mpsc::channel(64);
    let socket = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", socket.local_addr()?);
    let router = Router::new().route("/", post(async move |body: Bytes| _ = bodies.send(body).await));
    tokio::spawn(http::serve(
        socket,
        http::SocketConfig::default(),
        hyper_util::service::TowerToHyperService::new(router),
        std::future::pending(),
        Duration::ZERO,
    ));
    Ok((url, received))
}

fn next_steps(url: &str, key: &str, source_token: &str, admin_token: &str) -> String {
    let binary = std::env::current_exe().map_or_else(|_| "bucketsieve".to_owned(), |path| path.display().to_string());
    let binary = if binary.contains(' ') { format!("'{binary}'") } else { binary };
    format!(
        "
Open the rule in the console, signed in. Edit the filter, and see what would change for these events:

  {url}/ui/#token={key}&to=/t/{TENANT}/workbench/uploads

Or try this in another terminal:

  export BUCKETSIEVE_URL={url} BUCKETSIEVE_TENANT={TENANT}
  export BUCKETSIEVE_TOKEN={key}
  export BUCKETSIEVE_SOURCE_TOKEN={source_token}
  {binary} send event=put bucket=photos key=cat.png size:=2048 content_type=image/png
  {binary} dry-run event=put bucket=photos key=tiny.png size:=12
  {binary} rule get uploads
  {binary} status

The admin token is {admin_token}.
What the webhook gets appears below. Ctrl-C stops the server and removes its data.
"
    )
}
