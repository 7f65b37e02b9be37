//! What an alert is firing for.

use axum::{Json, extract::State};

use super::{
    App, Result,
    account::Account,
    auth::{Access, Named},
    signature::Encoded,
};
use crate::{api::AlertStatus, catalog::Alert, control::find};

pub async fn status(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    Named(name): Named,
) -> Result<Encoded<Json<AlertStatus>>> {
    let _one_at_a_time = tenant.quotas.health.lock().await;
    Ok(account.encode(app.health.alert_status(&tenant, find::<Alert>(&tenant, &name)?).await?).await)
}
