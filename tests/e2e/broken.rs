//! Rules, targets and tenants that cannot be loaded.
