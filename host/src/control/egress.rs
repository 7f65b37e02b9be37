//! Refuses to save an address that the egress guard would refuse to dial.

use std::time::Duration;

use crate::{
    api::Invalid,
    net::{DialError, Egress, Endpoint},
};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// This only gives an early error, since every connection is checked again. A name that does not resolve yet is let through.
pub async fn check_egress(egress: &Egress, endpoint: &Endpoint, field: &str) -> Result<(), Invalid> {
    if *egress != Egress::Anywhere
        && let Ok(Err(refused @ (DialError::Refused { .. } | DialError::Denied(_)))) =
            tokio::time::timeout(LOOKUP_TIMEOUT, egress.resolve(endpoint)).await
    {
        return Err(Invalid::new(field, refused.to_string()));
    }
    Ok(())
}
