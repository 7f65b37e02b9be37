//! `source` and `module`, and the actions that other resources share with them.

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use hyper::Method;
use serde_json::json;

use super::{
    client::{Client, ClientArgs},
    collection::{self, Collection},
    fields::Fields,
    files,
    filter::names_script,
    output::{Column, Row, columns},
    progress::Progress,
    setup::{self, SetupArgs},
};
use crate::api::{Listing, ModuleUse, ModuleVersion, ModuleView, Name, Rotation, SourceView};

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
  bucketsieve source put store kind=minio
  bucketsieve target put hook kind=webhook url=https://example.com/events
  bucketsieve rule put images bucket=photos suffix=.jpg suffix=.png target=hook
  bucketsieve alert put ops target=hook when=target_down after_seconds:=60";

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
    /// List the filters that run it, each with its version
    Uses { name: Name },
}

impl Basic {
    pub async fn run<C: Collection>(self, client: &Client) -> Result<()> {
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

impl Row for ModuleUse {
    fn columns() -> Vec<Column<Self>> {
        columns![tenant, rule, version]
    }
}

impl ModuleAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Put { name, file } => {
                let path = ModuleView::item_path(client, &name);
                let content_type = if names_script(&file) { "text/javascript" } else { "application/wasm" };
                let upload =
                    client.call_with::<ModuleView>(Method::PUT, &path, Some(content_type), files::read(&file)?.into());
                client.output.object(&Progress::during("uploading and compiling", upload).await?)
            }
            Self::Basic(basic) => basic.run::<ModuleView>(client).await,
            Self::Uses { name } => {
                let path = format!("{}/uses", ModuleView::item_path(client, &name));
                client.output.table(&client.get::<Listing<ModuleUse>>(&path).await?)
            }
            Self::Versions { name } => {
                let path = format!("{}/versions", ModuleView::item_path(client, &name));
                client.output.table(&client.get::<Listing<ModuleVersion>>(&path).await?)
            }
        }
    }
}
