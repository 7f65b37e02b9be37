//! Trouble shows: in a tenant's health, in the operator's list, in rules' statistics and through alerts.

pub mod alerts;
mod dead_letters;
mod rules;
mod status;
