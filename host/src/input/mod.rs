//! Reads the text, gzip and times that people and stores send.

pub mod guesses;
pub mod gzip;
pub mod text;
pub mod time;
pub mod variables;
