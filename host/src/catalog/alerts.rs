//! An alert as it is stored.

use serde::{Deserialize, Serialize};

use super::{ByName, Resource, Tenant};
use crate::api::{AlertSpec, AlertView, Name};

#[derive(Serialize, Deserialize)]
pub struct Alert {
    pub name: Name,
    pub spec: AlertSpec,
}

impl Resource for Alert {
    const KIND: &'static str = "alert";

    type View = AlertView;

    fn by_name(tenant: &Tenant) -> &ByName<Self> {
        &tenant.alerts
    }

    fn limit(tenant: &Tenant) -> u64 {
        tenant.limits.alerts
    }

    fn view(&self, _: &str) -> AlertView {
        AlertView { name: self.name.clone(), spec: self.spec.clone() }
    }
}

impl Tenant {
    /// An alert that sends its notices to this target.
    pub fn alert_through(&self, target: &Name) -> Option<&Name> {
        self.alerts.values().find(|alert| *alert.spec.target == *target).map(|alert| &alert.name)
    }
}
