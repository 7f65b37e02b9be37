//! Many changes to a tenant in one commit.
