//! Reads the text, gzip and times that people and stores send, and secrets from the environment.

pub mod guesses;
pub mod gzip;
pub mod text;
pub mod time;
pub mod variables;
