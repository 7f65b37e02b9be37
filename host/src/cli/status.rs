//! `status`.

use anyhow::Result;
use serde::Serialize;

use super::{
    client::{Client, Reply},
    output::{Column, Row, columns},
};
use crate::api::{Listing, Reference, SharedView, TargetStatus, TargetView};

#[derive(Serialize)]
struct StatusRow {
    #[serde(flatten)]
    status: TargetStatus,
    target: Reference,
}

impl Row for StatusRow {
    fn columns() -> Vec<Column<Self>> {
        columns![
            target,
            status.state,
            status.backlog,
            status.oldest_age_seconds,
            status.shed,
            status.failing,
            status.dead_letters,
            status.last_error
        ]
    }
}

pub async fn run(client: &Client) -> Result<()> {
    let own = client.list::<TargetView>(&client.path("targets")).await?.value.items;
    let shared = client.get::<SharedView>(&client.path("shared")).await?.value.targets;
    let mut rows = Vec::new();
    for target in own.into_iter().chain(shared) {
        let status = client.get(&client.path(&format!("targets/{}/status", target.name))).await?.value;
        rows.push(StatusRow { status, target: target.name });
    }
    client.output.table(&Reply::of(Listing::whole(rows)))
}
