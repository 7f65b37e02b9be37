//! The imports of `bucketsieve_v1`.
//!
//! Each checks its pointers and limits first, so that the error names the real cause. It then pays for the bytes, and
//! only then moves them.

use bytes::Bytes;
use wasmtime::{Linker, Result};

use super::{
    Fault, Verdict,
    call::{Call, Context, enter, pay},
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
/// Longer than any name or value that `set` takes, so that one which is cut to this is still refused.
const TOO_LONG_TO_SET: u32 = 8200;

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
    let (guest, call) = enter(&mut cx, function)?;
    let length = input(call)?.len() as u32;
    guest.check(at, room)?;
    if length <= room {
        let (mut guest, call) = pay(&mut cx, function, length.into())?;
        guest.write(at, input(call)?)?;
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
    guest.check(at, length)?;
    let limit = call.limits.output_bytes;
    if u64::from(length) > limit {
        let message = format!("`{function}` was given {length} bytes, and the limit `output_bytes` is {limit}");
        return Err(Fault::new(FaultKind::Output, message).into());
    }
    let (guest, call) = pay(&mut cx, function, length.into())?;
    Ok(decide(call, function, Ok(verdict(Bytes::copy_from_slice(guest.read(at, length)?))))?)
}

fn fail(mut cx: Context<'_>, at: u32, length: u32) -> Result<()> {
    let (guest, call) = enter(&mut cx, "fail")?;
    let said = guest_text(guest.read_start(at, length, 2 * MAX_FAIL_BYTES as u32)?, MAX_FAIL_BYTES);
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
    let name = guest.read_start(name_at, name_length, TOO_LONG_TO_SET)?;
    let value = guest.read_start(value_at, value_length, TOO_LONG_TO_SET)?;
    call.attributes.set(name, value).map_err(|reason| Fault::new(FaultKind::Abi, format!("`set`: {reason}")))?;
    // Checking and storing text costs more than copying it.
    pay(&mut cx, "set", 400 + 4 * (u64::from(name_length) + u64::from(value_length))).map(drop)
}

fn log(mut cx: Context<'_>, level: i32, at: u32, length: u32) -> Result<()> {
    enter(&mut cx, "log")?.0.check(at, length)?;
    let (guest, call) = pay(&mut cx, "log", 4 * u64::from(length))?;
    let level = match level {
        ..=0 => Level::Debug,
        1 => Level::Info,
        2 => Level::Warn,
        3.. => Level::Error,
    };
    call.logs.line(level, guest.read(at, length)?);
    Ok(())
}
