//! `source setup`: the commands that point a store at us, as a script. Each kind of store has one function.

mod aws;
mod webhooks;

use std::{borrow::Cow, collections::BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use hyper::Method;
use serde::Serialize;
use serde_json::json;

use super::{client::Client, output::text};
use crate::{
    api::{ClaimView, List, Name, QueueView, Rotation, RuleView, SavedSource, SourceKind, SourceSpec, SourceView},
    control::DEFAULT_TENANT,
    net::{Endpoint, HTTP, TlsSettings},
};

pub const SOURCE_TOKEN_PREFIX: &str = "bss_";
/// Every family that `mc event add` can name.
const MINIO_EVENTS: [&str; 6] = ["put", "delete", "get", "replica", "ilm", "scanner"];

type Steps = fn(&Setup<'_>) -> Vec<Step>;

/// Each store, and the kind of source that takes its events.
const STORES: [(&str, SourceKind, Steps); 6] = [
    ("minio", SourceKind::Minio, webhooks::minio),
    ("rustfs", SourceKind::Minio, webhooks::rustfs),
    ("seaweedfs", SourceKind::Seaweedfs, webhooks::seaweedfs),
    ("ceph", SourceKind::Ceph, aws::ceph),
    ("aws", SourceKind::Aws, aws::aws),
    ("sqs", SourceKind::Sqs, aws::sqs),
];

#[derive(clap::Args)]
pub struct SetupArgs {
    /// The source. If there is none of this name, it is made
    name: Name,
    /// The kind of store [default: the source's, or minio]
    #[arg(long, value_parser = STORES.map(|(store, ..)| store))]
    kind: Option<String>,
    /// For a new `aws` source: the SNS topic. Without one, the steps are EventBridge's
    #[arg(long, value_name = "ARN")]
    topic_arn: Option<String>,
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
    /// The name that mc has for MinIO or RustFS
    #[arg(long, default_value = "store")]
    alias: String,
    /// Where MinIO or RustFS keeps events until they are accepted [default: /var/lib/minio/events if MinIO may write there, or else /var/tmp/minio-events; /opt/rustfs/events]
    #[arg(long, value_name = "DIR")]
    queue_dir: Option<String>,
    /// How many queues MinIO gets. Each sends one event at a time, and each bucket uses one of them
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u8).range(1..=64), value_name = "N")]
    queues: u8,
    /// The families of events that MinIO or RustFS sends [default: all]
    #[arg(long, value_delimiter = ',', value_parser = MINIO_EVENTS, value_name = "FAMILY")]
    events: Vec<String>,
}

/// What the steps of any store are made from.
struct Setup<'a> {
    args: &'a SetupArgs,
    /// The tenant's name, or `shared`.
    owner: &'a str,
    source: &'a SourceSpec,
    queue: Option<&'a QueueView>,
    /// The ARNs that the server itself keeps buckets subscribed to.
    notify: &'a [String],
    endpoint: String,
    token: String,
    buckets: Buckets,
}

struct Buckets {
    named: BTreeSet<String>,
    /// Patterns, whose buckets only the store knows.
    patterns: BTreeSet<String>,
}

#[derive(Serialize)]
struct Step {
    about: String,
    commands: Vec<String>,
    /// `NAME=VALUE`, for the store's environment.
    variables: Vec<String>,
}

pub async fn run(args: SetupArgs, client: &Client, url: &str, shared: bool) -> Result<()> {
    // All that can fail comes before the token, which is shown only once.
    let endpoint = ingest_url(args.public_url.as_deref().unwrap_or(url))?;
    if let Some(queue_dir) = &args.queue_dir {
        ensure!(queue_dir.starts_with('/'), "--queue-dir: the store takes only an absolute path");
        ensure!(!queue_dir.contains(['"', '\'']), "--queue-dir: the store takes no quotes in it");
    }
    let mut texts = args.buckets.iter().chain([&args.alias]).chain(&args.queue_dir);
    ensure!(
        texts.all(|text| !text.is_empty() && !text.contains(char::is_control)),
        "an option is not one line of text"
    );
    let sources = client.list::<SourceView>(&client.path("sources")).await?.value.items;
    let source = sources.iter().find(|source| source.name == args.name);
    let (kind, steps_of) = store(&args, source, &endpoint)?;
    let buckets = buckets(&args, client, shared, source.is_some()).await?;
    let new = SourceSpec { topic_arn: List(Vec::from_iter(args.topic_arn.clone())), ..SourceSpec::of_kind(kind) };
    let (token, about) = match kind.polls() {
        true => (String::new(), format!("For the source `{}`, which polls and so needs no token.", args.name)),
        false => token(&args, client, source.is_none().then_some(&new)).await?,
    };

    let owner = if shared { "shared" } else { &client.tenant };
    let setup = Setup {
        args: &args,
        owner,
        source: source.map_or(&new, |source| &source.spec),
        queue: source.and_then(|source| source.queue.as_ref()),
        notify: source.and_then(|source| source.store.as_ref()).map_or(&[], |store| &store.notify),
        endpoint,
        token,
        buckets,
    };
    let steps: Vec<_> = std::iter::once(Step::new(about, [])).chain(steps_of(&setup)).collect();
    let answer = json!({"source": args.name, "endpoint": setup.endpoint, "token": setup.token, "steps": steps});
    client.output.show(&answer, || script(&steps))
}

/// The script stops at its first error. It runs in a subshell, so that this does not close the user's terminal.
fn script(steps: &[Step]) -> String {
    let mut parts = Vec::from_iter(steps.iter().map(Step::script));
    if steps.iter().any(|step| !step.commands.is_empty()) {
        parts.insert(1, "(\nset -e".to_owned());
        parts.push(")".to_owned());
    }
    parts.join("\n\n")
}

fn store(args: &SetupArgs, source: Option<&SourceView>, endpoint: &str) -> Result<(SourceKind, Steps)> {
    let name = &args.name;
    let saved = source.map(|source| source.spec.kind);
    let saved_store = saved.map(|kind| kind.to_string());
    let wanted = args.kind.as_deref().or(saved_store.as_deref()).unwrap_or(if args.topic_arn.is_some() {
        "aws"
    } else {
        "minio"
    });
    let Some((_, kind, steps)) = STORES.into_iter().find(|(store, ..)| *store == wanted) else {
        bail!("`{name}` is a `{wanted}` source, which needs no setup: post its events to {endpoint}");
    };
    if let Some(saved) = saved.filter(|saved| *saved != kind) {
        bail!("`{name}` is a `{saved}` source; choose another name for a `{kind}` one");
    }
    ensure!(saved.is_none() || args.topic_arn.is_none(), "--topic-arn: `{name}` exists; change it with `source put`");
    ensure!(
        saved.is_some() || !kind.polls(),
        "make the source first, even if its queue does not exist yet:\n  bucketsieve source put {name} kind=sqs \
         queue_url=https://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE access_key=KEY secret_key@FILE"
    );
    Ok((kind, steps))
}

fn ingest_url(base: &str) -> Result<String> {
    let endpoint = Endpoint::new(base, HTTP, &TlsSettings::default()).context("--public-url")?;
    let path = endpoint.url.path().trim_end_matches('/').trim_end_matches("/v1/ingest");
    Ok(format!("{}{path}/v1/ingest", endpoint.origin()))
}

async fn buckets(args: &SetupArgs, client: &Client, shared: bool, exists: bool) -> Result<Buckets> {
    let mut buckets = args.buckets.clone();
    if buckets.is_empty() && shared && exists {
        let claims = client.list::<ClaimView>(&client.path(&format!("sources/{}/buckets", args.name))).await?;
        buckets.extend(claims.value.items.iter().map(|claim| text(&claim.bucket)));
    } else if buckets.is_empty() && !shared {
        let rules = client.list::<RuleView>(&client.path("rules")).await?.value.items;
        buckets.extend(
            rules.iter().map(|rule| &rule.spec).filter(|rule| rule.hears(&args.name)).map(|rule| text(&rule.bucket)),
        );
    }
    let (patterns, named) = buckets.into_iter().partition(|bucket| bucket.contains('*'));
    Ok(Buckets { named, patterns })
}

/// The token, and a sentence on where it came from.
async fn token(args: &SetupArgs, client: &Client, new: Option<&SourceSpec>) -> Result<(String, String)> {
    let name = &args.name;
    let path = client.path(&format!("sources/{}", args.name));
    let (answer, about) = if let Some(new) = new {
        // The server chooses `on_full`, whose default depends on the kind and the owner.
        let settings = json!({"kind": new.kind, "topic_arn": new.topic_arn});
        (client.send_json::<SavedSource>(Method::PUT, &path, &settings).await?, format!("Made the source `{name}`"))
    } else if args.rotate {
        let answer = client.send_json(Method::POST, &format!("{path}/tokens"), &Rotation::default()).await?;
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
    let token = answer.value.token.context("the server's answer has no token")?;
    Ok((token, format!("{about}. The token below is shown only now.")))
}

impl Setup<'_> {
    /// What the store calls this source. One store may feed several, and a variable's name cannot hold a `-`.
    fn id(&self) -> String {
        let owner = if self.owner == DEFAULT_TENANT { String::new() } else { format!("{}_", self.owner) };
        format!("sieve_{owner}{}", self.args.name).replace('-', "_")
    }

    /// For a store that cannot send a header.
    fn endpoint_with_token(&self) -> String {
        format!("{}/{}", self.endpoint, self.token)
    }

    /// The advice that ends the steps of a store whose buckets the server can subscribe itself.
    fn connect(&self, arns: &[String]) -> Step {
        let shared = if self.owner == "shared" { " --shared" } else { "" };
        let name = &self.args.name;
        let kind = self.source.kind;
        let store = format!(
            "store.url=URL store.access_key=KEY store.secret_key@FILE store.notify:={}",
            quoted(&json!(arns).to_string())
        );
        let command = format!("bucketsieve source put {name}{shared} kind={kind} {store}");
        let about = match self.notify.is_empty() {
            true => {
                "Each bucket needs its own entry at the store, also every bucket that is made later. To have bucketsieve add them, give the source a credential:"
            }
            false => {
                "bucketsieve subscribes the buckets itself. If the source's `store.notify` lacks one of these, add it:"
            }
        };
        Step::new(format!("{about} {command}"), [])
    }

    fn for_each_bucket(&self, about: &str, command: impl Fn(&str) -> String) -> Vec<Step> {
        let Buckets { named, patterns } = &self.buckets;
        let mut steps = Vec::new();
        if !named.is_empty() {
            steps.push(Step::new(about, named.iter().map(|name| command(name))));
        }
        if named.is_empty() || !patterns.is_empty() {
            let which: String = patterns.iter().map(|pattern| format!(" `{pattern}`")).collect();
            let caveat = about.split_once(". ").map(|(_, caveat)| Step::new(caveat, [])).filter(|_| named.is_empty());
            steps.push(Step::new(format!("For each bucket{which} whose events are wanted: {}", command("BUCKET")), []));
            steps.extend(caveat);
        }
        steps
    }
}

impl Step {
    fn new(about: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Self {
        Self { about: about.into(), commands: commands.into_iter().collect(), variables: Vec::new() }
    }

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
