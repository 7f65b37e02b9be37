//! A tenant's rules, targets and modules as a whole.
