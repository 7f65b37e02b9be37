//! Drafts against saved rules, `apply` and `export`, and offline cases.
