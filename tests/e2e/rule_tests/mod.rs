//! Knowing what rules will do before they go live: comparisons, rule files and offline cases.

mod compare;
