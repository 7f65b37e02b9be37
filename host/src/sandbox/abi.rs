//! The imports of `bucketsieve_v1`.
//!
//! Each checks its pointers and limits first, so that the error names the real cause, and is then charged for the
//! bytes that it moved.

use bytes::Bytes;
use wasmtime::{Caller, Linker, Result};

use super::{
    Fault, Verdict,
    call::{Call, charge, enter},
    logs::guest_text,
};
use crate::api::{FaultKind, FilterVerdict, Level};

pub const MODULE: &str = "bucketsieve_v1";

/// Names and types, in the notation that admission reads.
pub const FUNCTIONS: [(&str, &str); 9] = [
    ("event", "ii:i"),
    ("params", "ii:i"),
    ("keep", ":"),
    ("drop", ":"),
    ("rewrite", "ii:"),
    ("emit", "ii:"),
    ("fail", "ii:"),
    ("set", "iiii:"),
    ("log", "iii:"),
];

const MAX_FAIL_BYTES: usize = 1024;

type Context<'a> = Caller<'a, Call>;

pub fn link(linker: &mut Linker<Call>) -> Result<()> {
    linker
        .func_wrap(MODULE, "event", |cx: Context<'_>, at: u32, room: u32| {
            give(cx, "event", at, room, |call| call.event.as_ref().ok_or_else(|| not_in_configure("event")))
        })?
        .func_wrap(MODULE, "params", |cx: Context<'_>, at: u32, room: u32| {
            give(cx, "params", at, room, |call| Ok(&call.params))
        })?
        .func_wrap(MODULE, "keep", |cx: Context<'_>| output(cx, "keep", 0, 0, |_| Verdict::Keep))?
        .func_wrap(MODULE, "drop", |cx: Context<'_>| output(cx, "drop", 0, 0, |_| Verdict::Drop))?
        .func_wrap(MODULE, "rewrite", |cx: Context<'_>, at: u32, length: u32| {
            output(cx, "rewrite", at, length, Verdict::Rewrite)
        })?
        .func_wrap(MODULE, "emit", |cx: Context<'_>, at: u32, length: u32| {
            output(cx, "emit", at, length, Verdict::Emit)
        })?
        .func_wrap(MODULE, "fail", fail)?
        .func_wrap(MODULE, "set", set)?
        .func_wrap(MODULE, "log", log)?;
    Ok(())
}

fn not_in_configure(function: &str) -> Fault {
    Fault::new(FaultKind::Abi, format!("`{function}` may be called only from `filter`, since set-up has no event"))
}

/// Copies an input if it fits, and returns its true length either way.
fn give(
    mut cx: Context<'_>,
    function: &'static str,
    at: u32,
    room: u32,
    input: fn(&Call) -> Result<&Bytes, Fault>,
) -> Result<u32> {
    let (mut guest, call) = enter(&mut cx, function)?;
    let input = input(call)?;
    let length = input.len() as u32;
    if let Some(place) = guest.slice(at, room)?.get_mut(..input.len()) {
        place.copy_from_slice(input);
        charge(&mut cx, length.into())?;
    }
    Ok(length)
}

fn output(
    mut cx: Context<'_>,
    function: &'static str,
    at: u32,
    length: u32,
    verdict: fn(Bytes) -> Verdict,
) -> Result<()> {
    let (guest, call) = enter(&mut cx, function)?;
    if call.event.is_none() {
        return Err(not_in_configure(function).into());
    }
    let bytes = guest.read(at, length)?;
    let limit = call.limits.output_bytes;
    if u64::from(length) > limit {
        let message = format!("`{function}` was given {length} bytes, and the limit `output_bytes` is {limit}");
        return Err(Fault::new(FaultKind::Output, message).into());
    }
    decide(call, function, Ok(verdict(Bytes::copy_from_slice(bytes))))?;
    charge(&mut cx, length.into())
}

fn fail(mut cx: Context<'_>, at: u32, length: u32) -> Result<()> {
    let (guest, call) = enter(&mut cx, "fail")?;
    let said = guest_text(guest.read(at, length)?, MAX_FAIL_BYTES);
    let message = if said.is_empty() { "it failed without a message".to_owned() } else { said };
    Ok(decide(call, "fail", Err(Fault::new(FaultKind::Fail, message)))?)
}

fn decide(call: &mut Call, function: &str, verdict: Result<Verdict, Fault>) -> Result<(), Fault> {
    match call.verdict.replace(verdict) {
        None => Ok(()),
        Some(first) => {
            let first = first.as_ref().map_or(FilterVerdict::Fail, Verdict::name);
            Err(Fault::new(
                FaultKind::Abi,
                format!("it gave two verdicts, `{first}` and then `{function}`; give exactly one"),
            ))
        }
    }
}

fn set(mut cx: Context<'_>, name_at: u32, name_length: u32, value_at: u32, value_length: u32) -> Result<()> {
    let (guest, call) = enter(&mut cx, "set")?;
    let name = guest.read(name_at, name_length)?;
    let value = guest.read(value_at, value_length)?;
    call.attributes.set(name, value).map_err(|reason| Fault::new(FaultKind::Abi, format!("`set`: {reason}")))?;
    // Checking and storing text costs more than copying it.
    charge(&mut cx, 400 + 4 * (u64::from(name_length) + u64::from(value_length)))
}

fn log(mut cx: Context<'_>, level: i32, at: u32, length: u32) -> Result<()> {
    let (guest, call) = enter(&mut cx, "log")?;
    let level = match level {
        ..=0 => Level::Debug,
        1 => Level::Info,
        2 => Level::Warn,
        3.. => Level::Error,
    };
    call.logs.line(level, guest.read(at, length)?);
    charge(&mut cx, 4 * u64::from(length))
}
