//! Turns what a script throws into a message with its position.

use std::fmt::Write;

use rquickjs::{CaughtError, Ctx, Error};

use crate::globals;

/// The script's name in stack traces.
pub const FILE: &str = "<script>";

/// The host keeps 1,024 bytes of a failure, and the positions come last.
const MAX_MESSAGE_BYTES: usize = 700;
const MAX_CALLERS: usize = 9;

/// Where the script's text comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Params,
    /// A module is often a bundle, whose errors arise in a library. So its messages name the callers too.
    Module,
}

pub trait Explain<T> {
    fn explain(self, ctx: &Ctx, origin: Origin) -> Result<T, String>;
}

impl<T> Explain<T> for rquickjs::Result<T> {
    fn explain(self, ctx: &Ctx, origin: Origin) -> Result<T, String> {
        self.map_err(|error| match CaughtError::from_error(ctx, error) {
            CaughtError::Error(Error::WouldBlock) => "it awaits a promise that never settles".to_owned(),
            CaughtError::Error(error) => error.to_string(),
            CaughtError::Value(value) => {
                let stack = value.as_object().and_then(|object| object.get::<_, String>("stack").ok());
                match stack {
                    // Libraries make errors that have a stack and are no `Error`.
                    Some(stack) => with_positions(globals::as_text(&value), &stack, origin),
                    None => format!("uncaught {}", globals::show(&value)),
                }
            }
            CaughtError::Exception(exception) => {
                with_positions(globals::show(exception.as_value()), &exception.stack().unwrap_or_default(), origin)
            }
        })
    }
}

fn with_positions(mut message: String, stack: &str, origin: Origin) -> String {
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        message.push('…');
    }
    let count = if origin == Origin::Module { 1 + MAX_CALLERS } else { 1 };
    for (depth, (line, column)) in stack.split(FILE).skip(1).filter_map(position).take(count).enumerate() {
        let _ = match depth {
            0 => write!(message, " at line {line}, column {column}"),
            1 => write!(message, ", called from {line}:{column}"),
            _ => write!(message, " {line}:{column}"),
        };
    }
    message
}

/// Reads what follows the file's name in a frame such as `at filter (<script>:2:7)`.
fn position(place: &str) -> Option<(u32, u32)> {
    let mut numbers = place.split([':', ')', '\n']).skip(1).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
