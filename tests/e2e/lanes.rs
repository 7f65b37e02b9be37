//! Lanes in bad weather: many failures at once, edits and pauses.
