//! `tenant`, `key`, `source`, `module` and `rule`, and what `target` shares with them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use hyper::Method;
use serde::Deserialize;
use serde_json::json;

use super::{
    client::{Client, ClientArgs},
    collection::{self, Collection},
    fields::{self, Fields},
    filter::names_script,
    output::{Column, Row, columns},
    progress::Progress,
    setup::{self, SetupArgs},
};
use crate::{
    api::{KeyRequest, KeyView, Listing, ModuleVersion, ModuleView, Name, Rotation, RuleView, Secret, SourceView},
    sandbox::builtin,
};

#[derive(Subcommand)]
pub enum Basic {
    /// List all
    List,
    /// Show one
    Get {
        #[arg(value_parser = Name::reference)]
        name: Name,
    },
    /// Delete one
    Delete { name: Name },
}

#[derive(Subcommand)]
pub enum Common {
    /// Create one, or replace its settings
    #[command(after_help = PUT_EXAMPLES)]
    Put {
        name: Name,
        #[command(flatten)]
        fields: Fields,
    },
    #[command(flatten)]
    Basic(Basic),
}

const PUT_EXAMPLES: &str = "Examples:
  bucketsieve tenant put acme limits.fuel:=50000000
  bucketsieve source put store kind=minio
  bucketsieve target put hook kind=webhook url=https://example.com/events
  bucketsieve rule put images bucket=photos suffix=.jpg suffix=.png target=hook";

#[derive(Subcommand)]
pub enum KeyAction {
    /// Make a key. Its token and secret are shown only now
    Create {
        /// `test` may only do dry runs, `read` may also look, and `write` may also change
        #[arg(long, default_value = "write", value_parser = ["write", "read", "test"])]
        role: String,
        /// What it is for
        #[arg(long)]
        name: Option<Name>,
        /// A time such as 2030-01-01T00:00:00Z
        #[arg(long, value_name = "TIME")]
        expires_at: Option<jiff::Timestamp>,
        /// For the S3 API: the access key that the tenant has at its store [default: a new one]
        #[arg(long, requires = "secret_key")]
        access_key: Option<String>,
        /// Its secret key
        #[arg(long, env = "BUCKETSIEVE_S3_SECRET_KEY", hide_env_values = true)]
        secret_key: Option<String>,
    },
    #[command(flatten)]
    Basic(Basic),
}

#[derive(Subcommand)]
pub enum SourceAction {
    #[command(flatten)]
    Common(Common),
    /// Make a new token. The one before works until the next rotation
    Rotate {
        name: Name,
        /// End the one before at once
        #[arg(long)]
        revoke_previous: bool,
    },
    /// Show when it last spoke, how much it sent and what it last got wrong
    Status { name: Name },
    /// Print the commands that point a store at this server
    Setup(SetupArgs),
}

#[derive(Subcommand)]
pub enum ModuleAction {
    /// Upload a new version. Rules keep the version that they were saved with
    Put {
        name: Name,
        /// A .wasm file, or a script in a .js or .mjs file
        file: PathBuf,
    },
    #[command(flatten)]
    Basic(Basic),
    /// List the versions that are kept
    Versions { name: Name },
}

#[derive(Subcommand)]
pub enum RuleAction {
    #[command(flatten)]
    Common(Common),
    /// List the revisions that are kept
    Revisions { name: Name },
    /// Save an earlier revision again, as a new one. Its filters keep the secrets that they have now
    Rollback { name: Name, revision: u32 },
}

impl Basic {
    async fn run<C: Collection>(self, client: &Client) -> Result<()> {
        match self {
            Self::List => collection::list::<C>(client).await,
            Self::Get { name } => client.get_and_print(&C::item_path(client, &name)).await,
            Self::Delete { name } => {
                client.delete(&C::item_path(client, &name)).await?;
                client.output.show(&json!({"deleted": name}), || format!("deleted {name}"))
            }
        }
    }
}

impl Common {
    pub async fn run<C: Collection>(self, client: &Client) -> Result<()> {
        match self {
            Self::Put { name, fields } => {
                let saved = client.send_and_print(Method::PUT, &C::item_path(client, &name), &fields.to_json()?).await;
                saved.map_err(|error| fields.advise(error))
            }
            Self::Basic(basic) => basic.run::<C>(client).await,
        }
    }
}

impl KeyAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Create { role, name, expires_at, access_key, secret_key } => {
                let role = serde_json::from_value(role.into())?;
                let key = KeyRequest { role, name, expires_at, access_key, secret_key: Secret::new(secret_key) };
                client.send_and_print(Method::POST, &KeyView::path(client), &key).await
            }
            Self::Basic(basic) => basic.run::<KeyView>(client).await,
        }
    }
}

impl SourceAction {
    pub async fn run(self, args: ClientArgs, shared: bool) -> Result<()> {
        let client = &Client::new(args.clone())?.shared(shared);
        let path = |name: &Name, rest: &str| format!("{}/{rest}", SourceView::item_path(client, name));
        match self {
            Self::Common(common) => common.run::<SourceView>(client).await,
            Self::Rotate { name, revoke_previous } => {
                client.send_and_print(Method::POST, &path(&name, "tokens"), &Rotation { revoke_previous }).await
            }
            Self::Status { name } => client.get_and_print(&path(&name, "status")).await,
            Self::Setup(setup) => setup::run(setup, client, &args.url, shared).await,
        }
    }
}

impl Row for ModuleVersion {
    fn columns() -> Vec<Column<Self>> {
        columns![version, created_at, size, sha256]
    }
}

impl ModuleAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Put { name, file } => {
                let path = ModuleView::item_path(client, &name);
                let content_type = if names_script(&file) { "text/javascript" } else { "application/wasm" };
                let upload =
                    client.call_with::<ModuleView>(Method::PUT, &path, Some(content_type), fields::read(&file)?.into());
                client.output.object(&Progress::during("uploading and compiling", upload).await?)
            }
            Self::Basic(basic) => basic.run::<ModuleView>(client).await,
            Self::Versions { name } => {
                let path = format!("{}/versions", ModuleView::item_path(client, &name));
                client.output.table(&client.get::<Listing<ModuleVersion>>(&path).await?)
            }
        }
    }
}

/// A rule in the list of its revisions, which has other columns than the list of rules.
#[derive(Deserialize)]
#[serde(transparent)]
struct RevisionRow {
    rule: RuleView,
}

impl Row for RevisionRow {
    fn columns() -> Vec<Column<Self>> {
        columns![rule.revision, rule.saved_at, rule.spec.bucket, rule.spec.target, rule.spec.filters]
    }
}

impl RuleAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Common(common) => common.run::<RuleView>(client).await,
            Self::Revisions { name } => {
                let path = format!("{}/revisions", RuleView::item_path(client, &name));
                client.output.table(&client.get::<Listing<RevisionRow>>(&path).await?)
            }
            Self::Rollback { name, revision } => {
                let path = RuleView::item_path(client, &name);
                let kept = client.get::<Listing<RuleView>>(&format!("{path}/revisions")).await?.value.items;
                let numbers = Vec::from_iter(kept.iter().map(|kept| kept.revision.to_string())).join(", ");
                let missing =
                    || format!("the rule `{name}` has no revision {revision}; those that are kept are {numbers}");
                let RuleView { mut spec, on_jaq, .. } =
                    kept.into_iter().find(|kept| kept.revision == revision).with_context(missing)?;
                for (index, filter) in spec.filters.iter_mut().enumerate() {
                    // As a changed program it would move to jq, and so not do what it did.
                    if on_jaq.contains(&index) {
                        filter.module = format!("{}{}", builtin::PREFIX, builtin::JAQ);
                    }
                    filter.secrets.get_or_insert_default();
                }
                client.send_and_print(Method::PUT, &path, &spec).await
            }
        }
    }
}
