//! Events from real stores.
