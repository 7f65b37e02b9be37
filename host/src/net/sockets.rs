//! A tenant's share of the outgoing connections.

use crate::{
    budget::{Permit, Pool},
    id::TenantId,
};

/// The default has no bound.
#[derive(Clone, Default)]
pub struct Sockets(Option<(Pool, TenantId)>);

impl Sockets {
    pub fn new(connections: &Pool, tenant: TenantId) -> Self {
        Self(Some((connections.clone(), tenant)))
    }

    /// Waits for the right to have one more connection.
    pub async fn take(&self) -> Option<Permit> {
        let (pool, tenant) = self.0.as_ref()?;
        Some(pool.take(*tenant, 1).await)
    }

    /// Whether a connection that is not in use should be closed, because others wait for one.
    pub fn are_wanted_back(&self) -> bool {
        self.0.as_ref().is_some_and(|(pool, tenant)| pool.is_wanted_back(*tenant))
    }
}
