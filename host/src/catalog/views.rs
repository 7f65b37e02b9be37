//! A tenant as the API shows it.

use super::Tenant;
use crate::{
    api::{FilterSpec, OperatorFilterView, TenantSpec, TenantView},
    digest::Digest,
    id::TenantId,
};

/// What the API calls a tenant apart from its name, which a later tenant may have too.
pub fn public_id(id: TenantId) -> String {
    // The letter keeps a spreadsheet from reading it as a number.
    format!("t{}", hex::encode(&Digest::of(&id.0.to_le_bytes()).0[..8]))
}

impl Tenant {
    pub fn view(&self) -> TenantView {
        let TenantSpec { limits, allow_egress, trusted, filters, suspended } = self.spec.clone();
        let filter = |FilterSpec { module, params, .. }| OperatorFilterView { module, params: Some(params) };
        TenantView {
            name: self.name.clone(),
            tenant_id: public_id(self.id),
            limits,
            allow_egress: allow_egress.iter().map(ToString::to_string).collect(),
            trusted,
            filters: filters.into_iter().map(filter).collect(),
            suspended,
            limits_in_force: self.limits,
            broken: self.broken_settings().map(|broken| broken.cause.clone()),
        }
    }

    /// Without the params of the operator's filters, which may hold a secret.
    pub fn view_without_params(&self) -> TenantView {
        let mut view = self.view();
        view.filters.iter_mut().for_each(|filter| filter.params = None);
        view
    }
}
