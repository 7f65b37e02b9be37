//! `broken`, and the warning that lists give when they leave something out.

use anyhow::Result;

use super::{
    client::{Client, ClientArgs},
    output::{Column, Row, columns, text},
};
use crate::api::BrokenView;

#[derive(clap::Args)]
pub struct BrokenArgs {
    /// Of every tenant and the operator (takes the admin token)
    #[arg(long)]
    all_tenants: bool,
    #[command(flatten)]
    client: ClientArgs,
}

impl Row for BrokenView {
    fn columns() -> Vec<Column<Self>> {
        columns![tenant, kind, name, error]
    }
}

pub async fn run(args: BrokenArgs) -> Result<()> {
    let client = Client::new(args.client)?.shared(args.all_tenants);
    client.output.table(&client.list::<BrokenView>(&client.path("broken")).await?)
}

/// Names on standard error what is broken: all of it, or that of one `kind`.
pub async fn warn(client: &Client, kind: Option<&str>) {
    // The answer that was asked for has been printed, and a server of release 0.1.0 lacks this route.
    let Ok(page) = client.list::<BrokenView>(&client.path("broken")).await else { return };
    let is_listed = |item: &&BrokenView| item.tenant.is_none() == client.is_shared();
    for item in page.value.items.iter().filter(is_listed).filter(|item| kind.is_none_or(|kind| item.kind == kind)) {
        print_warning(&text(&item.kind), &item.name, &item.error);
    }
}

pub fn print_warning(kind: &str, name: &str, cause: &str) {
    eprintln!("warning: the {kind} `{}` is broken: {}; save it again or delete it", text(&name), text(&cause));
}
