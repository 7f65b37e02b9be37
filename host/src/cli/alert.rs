//! `alert`.

use anyhow::Result;
use clap::Subcommand;

use super::{
    client::Client,
    collection::Collection,
    output::{Column, Row, columns, table, text},
    resources::Common,
};
use crate::api::{AlertStatus, AlertView, FiringAlert, Name};

#[derive(Subcommand)]
pub enum AlertAction {
    #[command(flatten)]
    Common(Common),
    /// Show what it is firing for, and why a notice cannot be sent
    Status { name: Name },
}

impl Collection for AlertView {
    const KIND: &str = "alert";
}

impl Row for AlertView {
    fn columns() -> Vec<Column<Self>> {
        columns![name, spec.target, spec.when, spec.after_seconds]
    }
}

impl Row for FiringAlert {
    fn columns() -> Vec<Column<Self>> {
        columns![alert, tenant, target, since]
    }
}

impl AlertAction {
    pub async fn run(self, client: &Client) -> Result<()> {
        match self {
            Self::Common(common) => common.run::<AlertView>(client).await,
            Self::Status { name } => {
                let status =
                    client.get::<AlertStatus>(&format!("{}/status", AlertView::item_path(client, &name))).await?;
                if let Some(error) = &status.value.last_error {
                    eprintln!("warning: a notice cannot be sent: {}", text(error));
                }
                client.output.show(&status.json, || table(&status.value.firing))
            }
        }
    }
}
