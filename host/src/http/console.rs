//! The console at `/ui/`.

use std::sync::Arc;

use axum::Router;

use super::Services;

pub fn router() -> Router<Arc<Services>> {
    Router::new()
}
