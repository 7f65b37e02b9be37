//! `source setup`: the commands that point a store at us, as a script. Each kind of store has one function here.

use std::{borrow::Cow, collections::BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    client::Client,
    output::{items, text},
};
use crate::{
    control::DEFAULT_TENANT,
    model::Name,
    net::{Endpoint, HTTP, TlsSettings},
};

pub const SOURCE_TOKEN_PREFIX: &str = "bss_";
/// Every family that `mc event add` can name.
const MINIO_EVENTS: [&str; 6] = ["put", "delete", "get", "replica", "ilm", "scanner"];

#[derive(clap::Args)]
pub struct SetupArgs {
    /// The source. If there is none of this name, it is made, of the kind `minio`
    name: Name,
    /// The token of an existing source
    #[arg(long, env = "BUCKETSIEVE_SOURCE_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    source_token: Option<String>,
    /// Make a new token instead. The one before works until the next rotation
    #[arg(long)]
    rotate: bool,
    /// A bucket whose events are wanted; may be repeated [default: those that rules or claims name]
    #[arg(long = "bucket", value_name = "BUCKET")]
    buckets: Vec<String>,
    /// Where the store reaches this server [default: the same as --url]
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// The name that mc has for MinIO
    #[arg(long, default_value = "store")]
    alias: String,
    /// Where MinIO keeps events until they are accepted; a directory on its own machine
    #[arg(long, default_value = "/var/lib/minio/events", value_name = "DIR")]
    queue_dir: String,
    /// The families of events that MinIO sends [default: all]
    #[arg(long = "event", value_delimiter = ',', value_parser = MINIO_EVENTS, value_name = "FAMILY")]
    events: Vec<String>,
}

/// What the steps of any store are made from.
struct Setup<'a> {
    args: &'a SetupArgs,
    /// The tenant's name, or `shared`.
    owner: &'a str,
    endpoint: String,
    token: String,
    buckets: Buckets,
}

struct Buckets {
    named: BTreeSet<String>,
    /// Patterns, whose buckets only the store knows.
    patterns: BTreeSet<String>,
}

#[derive(Default, Serialize)]
struct Step {
    about: String,
    commands: Vec<String>,
    /// `NAME=VALUE`, for the store's environment.
    variables: Vec<String>,
}

pub async fn run(args: SetupArgs, client: &Client, url: &str, shared: bool) -> Result<()> {
    // All that can fail comes before the token, which is shown only once.
    let endpoint = ingest_url(args.public_url.as_deref().unwrap_or(url))?;
    ensure!(args.queue_dir.starts_with('/'), "--queue-dir: MinIO takes only an absolute path");
    ensure!(!args.queue_dir.contains(['"', '\'']), "--queue-dir: MinIO takes no quotes in it");
    let mut texts = args.buckets.iter().chain([&args.alias, &args.queue_dir]);
    ensure!(
        texts.all(|text| !text.is_empty() && !text.contains(char::is_control)),
        "an option is not one line of text"
    );
    let sources = client.list(&client.path("sources")).await?;
    let source = items(&sources["items"]).find(|source| source["name"] == *args.name);
    let steps_of = match source.map_or_else(|| "minio".to_owned(), |source| text(&source["kind"])).as_str() {
        "minio" => minio,
        kind => bail!("`{}` is a `{kind}` source, which needs no setup: post its events to {endpoint}", args.name),
    };
    let buckets = buckets(&args, client, shared, source.is_some()).await?;
    let (token, about) = token(&args, client, source.is_some()).await?;

    let owner = if shared { "shared" } else { &client.tenant };
    let setup = Setup { args: &args, owner, endpoint, token, buckets };
    let steps: Vec<_> = std::iter::once(Step { about, ..Step::default() }).chain(steps_of(&setup)).collect();
    let answer = json!({"source": args.name, "endpoint": setup.endpoint, "token": setup.token, "steps": steps});
    client.output.show(&answer, || steps.iter().map(Step::script).collect::<Vec<_>>().join("\n\n"))
}

fn ingest_url(base: &str) -> Result<String> {
    let endpoint = Endpoint::new(base, HTTP, &TlsSettings::default()).context("--public-url")?;
    let path = endpoint.url.path().trim_end_matches('/').trim_end_matches("/v1/ingest");
    Ok(format!("{}{path}/v1/ingest", endpoint.origin()))
}

async fn buckets(args: &SetupArgs, client: &Client, shared: bool, exists: bool) -> Result<Buckets> {
    let mut buckets = args.buckets.clone();
    if buckets.is_empty() && shared && exists {
        let claims = client.list(&client.path(&format!("sources/{}/buckets", args.name))).await?;
        buckets.extend(items(&claims["items"]).map(|claim| text(&claim["bucket"])));
    } else if buckets.is_empty() && !shared {
        let rules = client.list(&client.path("rules")).await?;
        let hears = |rule: &&Value| {
            items(&rule["source"]).next().is_none() || items(&rule["source"]).any(|source| *source == *args.name)
        };
        buckets.extend(items(&rules["items"]).filter(hears).map(|rule| text(&rule["bucket"])));
    }
    let (patterns, named) = buckets.into_iter().partition(|bucket| bucket.contains('*'));
    Ok(Buckets { named, patterns })
}

/// The token, and a sentence on where it came from.
async fn token(args: &SetupArgs, client: &Client, exists: bool) -> Result<(String, String)> {
    let (name, path) = (&args.name, client.path(&format!("sources/{}", args.name)));
    let (answer, about) = if !exists {
        (client.send_json(Method::PUT, &path, &json!({"kind": "minio"})).await?, format!("Made the source `{name}`"))
    } else if args.rotate {
        let answer = client.send_json(Method::POST, &format!("{path}/tokens"), &json!({})).await?;
        (answer, format!("Rotated the token of `{name}`"))
    } else {
        let token = args.source_token.as_deref().map(str::trim).with_context(|| {
            format!("the server cannot show the token of `{name}` again; give it with --source-token, or add --rotate")
        })?;
        // Keeps a key or the admin token out of the store's configuration.
        let is_token = token.starts_with(SOURCE_TOKEN_PREFIX) && quoted(token) == token;
        ensure!(is_token, "--source-token: that is not a source's token, which starts with {SOURCE_TOKEN_PREFIX}");
        return Ok((token.to_owned(), format!("For the source `{name}`, with the token that was given.")));
    };
    let token = answer["token"].as_str().context("the server's answer has no token")?;
    Ok((token.to_owned(), format!("{about}. The token below is shown only now.")))
}

fn minio(Setup { args, owner, endpoint, token, buckets }: &Setup<'_>) -> Vec<Step> {
    // One MinIO may feed several sources and tenants. A variable's name cannot hold a `-`.
    let owner = if *owner == DEFAULT_TENANT { String::new() } else { format!("{owner}_") };
    let id = format!("sieve_{owner}{}", args.name).replace('-', "_");
    let alias = quoted(&args.alias);
    let settings = [("endpoint", endpoint), ("auth_token", token), ("queue_dir", &args.queue_dir)];
    let pairs = settings.map(|(key, value)| format!("{key}={}", quoted(value))).join(" ");
    let variables = std::iter::once(("enable", "on")).chain(settings.map(|(key, value)| (key, value.as_str())));
    let variables =
        variables.map(|(key, value)| format!("MINIO_NOTIFY_WEBHOOK_{}_{id}={}", key.to_uppercase(), quoted(value)));

    let events = if args.events.is_empty() { MINIO_EVENTS.join(",") } else { args.events.join(",") };
    let subscribe = |bucket: &str| {
        let place = format!("{}/{bucket}", args.alias);
        format!("mc event add {} arn:minio:sqs::{id}:webhook --event {events} --ignore-existing", quoted(&place))
    };
    let step = |about: String, commands: Vec<String>| Step { about, commands, variables: Vec::new() };
    let mut steps = vec![
        step(
            "Add the webhook and restart MinIO. With a queue_dir, it keeps events while bucketsieve is away."
                .to_owned(),
            vec![
                format!("mc admin config set {alias} notify_webhook:{id} {pairs}"),
                // Without --json it needs a terminal. With --wait it can take the old process for the new one.
                format!("mc admin service restart {alias} --json"),
                format!("sleep 2 && mc ready {alias}"),
            ],
        ),
        Step {
            about: "Or, in place of those, give MinIO these variables and restart it.".to_owned(),
            variables: variables.collect(),
            ..Step::default()
        },
    ];
    if !buckets.named.is_empty() {
        steps.push(step(
            "Send each bucket's events.".to_owned(),
            buckets.named.iter().map(|name| subscribe(name)).collect(),
        ));
    }
    if buckets.named.is_empty() || !buckets.patterns.is_empty() {
        let which: String = buckets.patterns.iter().map(|pattern| format!(" `{pattern}`")).collect();
        steps
            .push(step(format!("For each bucket{which} whose events are wanted: {}", subscribe("BUCKET")), Vec::new()));
    }
    steps
}

impl Step {
    /// Only the commands are live, so that the whole can be piped to a shell.
    fn script(&self) -> String {
        let variables = self.variables.iter().map(|variable| format!("#   {variable}"));
        let lines = std::iter::once(format!("# {}", self.about)).chain(variables).chain(self.commands.iter().cloned());
        lines.collect::<Vec<_>>().join("\n")
    }
}

/// One word for a POSIX shell.
fn quoted(text: &str) -> Cow<'_, str> {
    if text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:,".contains(c)) {
        return text.into();
    }
    format!("'{}'", text.replace('\'', r"'\''")).into()
}
