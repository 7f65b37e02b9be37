//! Turns what a script throws into a message with its position.

use rquickjs::{CaughtError, Ctx};

use crate::globals;

/// The script's name in stack traces.
pub const FILE: &str = "<script>";

pub trait Explain<T> {
    fn explain(self, ctx: &Ctx) -> Result<T, String>;
}

impl<T> Explain<T> for rquickjs::Result<T> {
    fn explain(self, ctx: &Ctx) -> Result<T, String> {
        self.map_err(|error| match CaughtError::from_error(ctx, error) {
            CaughtError::Error(error) => error.to_string(),
            CaughtError::Value(value) => format!("uncaught {}", globals::show(&value)),
            CaughtError::Exception(exception) => {
                let message = globals::show(exception.as_value());
                match exception.stack().as_deref().and_then(position) {
                    Some((line, column)) => format!("{message} at line {line}, column {column}"),
                    None => message,
                }
            }
        })
    }
}

/// The innermost place in the script, from frames such as `at filter (<script>:2:7)`.
fn position(stack: &str) -> Option<(u32, u32)> {
    let (_, place) = stack.split_once(FILE)?;
    let mut numbers = place.split([':', ')', '\n']).skip(1).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
