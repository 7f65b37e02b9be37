//! The routes that a supervisor or a load balancer asks.

use axum::{Json, extract::State};

use super::{App, Result};
use crate::api::{Health, HealthStatus};

pub async fn healthy() -> Json<Health> {
    Json(Health { status: HealthStatus::Ok })
}

pub async fn ready(State(app): App) -> Result<Json<Health>> {
    app.storage.check_ready()?;
    Ok(Json(Health { status: HealthStatus::Ready }))
}
