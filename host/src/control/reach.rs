//! Refuses to save an address that the egress guard would refuse to dial.

use std::time::Duration;

use crate::{
    model::Invalid,
    net::{DialError, Egress, Endpoint},
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// Only a courtesy, since every connection is checked again. A name that does not resolve yet is let through.
pub async fn check_reach(egress: &Egress, endpoint: &Endpoint, field: &str) -> Result<(), Invalid> {
    if *egress != Egress::Anywhere
        && let Ok(Err(refused @ DialError::Refused { .. })) =
            tokio::time::timeout(LOOKUP_TIMEOUT, egress.resolve(endpoint)).await
    {
        return Err(Invalid::new(field, refused.to_string()));
    }
    Ok(())
}
