//! Standard input, output and error, the arguments and the environment, which are how a WASI command meets its event.
//!
//! Any other module has no arguments and no environment. Its standard output is its log, and its standard input is
//! empty, except that the JavaScript engine reads a script module from there during set-up.

use bytes::Bytes;
use wasmtime::{Linker, Result};

use super::{
    Fault,
    call::{Call, Context, enter, pay},
    wasi::{BADF, MODULE, OK, answer, number},
};
use crate::api::{FaultKind, Level};

const SPIPE: i32 = 70;
const STDIN: u32 = 0;
const STDOUT: u32 = 1;
const STDERR: u32 = 2;
const CHARACTER_DEVICE: u8 = 2;
const MAX_VECTORS: u32 = 1024;

pub const FUNCTIONS: [(&str, &str); 14] = [
    ("args_get", "ii:i"),
    ("args_sizes_get", "ii:i"),
    ("environ_get", "ii:i"),
    ("environ_sizes_get", "ii:i"),
    ("fd_close", "i:i"),
    ("fd_fdstat_get", "ii:i"),
    ("fd_filestat_get", "ii:i"),
    ("fd_pread", "iiiIi:i"),
    ("fd_pwrite", "iiiIi:i"),
    ("fd_read", "iiii:i"),
    ("fd_seek", "iIii:i"),
    ("fd_tell", "ii:i"),
    ("fd_write", "iiii:i"),
    ("proc_exit", "i:"),
];

#[derive(Default)]
pub struct Stdio {
    /// What has yet to be read.
    pub input: Bytes,
    /// `None` unless the module is a command.
    pub output: Option<Vec<u8>>,
}

/// Ends a command's call with the status that it gave.
#[derive(Debug, thiserror::Error)]
#[error("it exited with the status {0}")]
pub struct Exit(pub u32);

/// The pieces of the one string in a list of arguments or variables.
type Pieces = fn(&Call) -> [&[u8]; 3];

pub fn link(linker: &mut Linker<Call>) -> Result<()> {
    let lists: [(&str, &str, Pieces); 2] = [
        ("args_sizes_get", "args_get", |_| [b"filter", b"", b"\0"]),
        ("environ_sizes_get", "environ_get", |call| [b"BUCKETSIEVE_PARAMS=", &call.params, b"\0"]),
    ];
    for (sizes, get, pieces) in lists {
        linker.func_wrap(MODULE, sizes, move |mut cx: Context<'_>, count_at: u32, bytes_at: u32| {
            let bytes = list_bytes(cx.data(), pieces);
            answer(&mut cx, sizes, &[(count_at, &bytes.min(1).to_le_bytes()), (bytes_at, &bytes.to_le_bytes())])
        })?;
        linker.func_wrap(MODULE, get, move |mut cx: Context<'_>, pointers_at: u32, text_at: u32| {
            let bytes = list_bytes(enter(&mut cx, get)?.1, pieces);
            let (mut guest, call) = pay(&mut cx, get, bytes.into())?;
            if bytes > 0 {
                guest.write(pointers_at, &text_at.to_le_bytes())?;
                guest.write(text_at, &pieces(call).concat())?;
            }
            Ok(OK)
        })?;
    }
    linker
        .func_wrap(MODULE, "fd_fdstat_get", |mut cx: Context<'_>, fd: u32, at: u32| {
            let stat: [u8; 24] = std::array::from_fn(|i| if i == 0 { CHARACTER_DEVICE } else { 0 });
            answer(&mut cx, "fd_fdstat_get", &[(at, &stat)]).map(|ok| if fd <= STDERR { ok } else { BADF })
        })?
        .func_wrap(MODULE, "fd_close", |cx: Context<'_>, fd: u32| on_stream(cx, "fd_close", fd, OK))?
        .func_wrap(MODULE, "fd_tell", |cx: Context<'_>, fd: u32, _: u32| on_stream(cx, "fd_tell", fd, SPIPE))?
        .func_wrap(MODULE, "fd_seek", |cx: Context<'_>, fd: u32, _: u64, _: u32, _: u32| {
            on_stream(cx, "fd_seek", fd, SPIPE)
        })?
        .func_wrap(MODULE, "fd_filestat_get", fd_filestat_get)?
        .func_wrap(MODULE, "fd_read", fd_read)?
        .func_wrap(MODULE, "fd_write", fd_write)?
        .func_wrap(MODULE, "proc_exit", proc_exit)?;
    for name in ["fd_pread", "fd_pwrite"] {
        let refuse = move |cx: Context<'_>, fd: u32, _: u32, _: u32, _: u64, _: u32| on_stream(cx, name, fd, SPIPE);
        linker.func_wrap(MODULE, name, refuse)?;
    }
    Ok(())
}

fn list_bytes(call: &Call, pieces: Pieces) -> u32 {
    call.stdio.output.as_ref().map_or(0, |_| pieces(call).iter().map(|piece| piece.len() as u32).sum())
}

/// A command's standard streams answer as pipes do. Runtimes try to seek first, and go on only after that error.
fn on_stream(mut cx: Context<'_>, function: &'static str, fd: u32, errno: i32) -> Result<i32> {
    let is_command = enter(&mut cx, function)?.1.stdio.output.is_some();
    Ok(if is_command && fd <= STDERR { errno } else { BADF })
}

fn proc_exit(cx: Context<'_>, status: u32) -> Result<()> {
    if cx.data().stdio.output.is_some() {
        return Err(Exit(status).into());
    }
    Err(Fault::new(FaultKind::Trap, format!("{}; its log may say why", Exit(status))).into())
}

fn fd_filestat_get(mut cx: Context<'_>, fd: u32, at: u32) -> Result<i32> {
    let (mut guest, Call { stdio, .. }) = enter(&mut cx, "fd_filestat_get")?;
    let size = if fd == STDIN { stdio.input.len() as u64 } else { 0 };
    if fd > STDERR || (stdio.output.is_none() && size == 0) {
        return Ok(BADF);
    }
    let mut stat = [0; 64];
    stat[16] = CHARACTER_DEVICE;
    stat[32..40].copy_from_slice(&size.to_le_bytes());
    guest.write(at, &stat)?;
    Ok(OK)
}

/// The start and the length of each buffer. Like any read or write, it may take fewer than it was offered.
fn vectors(cx: &mut Context<'_>, function: &'static str, at: u32, count: u32) -> Result<Vec<(u32, u64)>> {
    let count = count.min(MAX_VECTORS);
    pay(cx, function, 0)?.0.check(at, count * 8)?;
    let (guest, _) = pay(cx, function, 16 * u64::from(count))?;
    let vectors = guest.read(at, count * 8)?.chunks_exact(8);
    let vectors: Vec<_> = vectors.map(|vector| (number(&vector[..4]) as u32, number(&vector[4..]))).collect();
    vectors.iter().try_for_each(|(at, length)| guest.check(*at, *length))?;
    Ok(vectors)
}

fn fd_read(mut cx: Context<'_>, fd: u32, vectors_at: u32, count: u32, read_at: u32) -> Result<i32> {
    let (mut guest, Call { stdio, .. }) = enter(&mut cx, "fd_read")?;
    guest.write(read_at, &[0; 4])?;
    let left = stdio.input.len() as u64;
    if fd != STDIN || left == 0 {
        return Ok(if fd == STDIN { OK } else { BADF });
    }
    let vectors = vectors(&mut cx, "fd_read", vectors_at, count)?;
    let total = left.min(vectors.iter().map(|(_, length)| length).sum());
    let (mut guest, Call { stdio, .. }) = pay(&mut cx, "fd_read", total)?;
    for (at, length) in vectors {
        guest.write(at, &stdio.input.split_to(stdio.input.len().min(length as usize)))?;
    }
    guest.write(read_at, &(total as u32).to_le_bytes())?;
    Ok(OK)
}

fn fd_write(mut cx: Context<'_>, fd: u32, vectors_at: u32, count: u32, written_at: u32) -> Result<i32> {
    enter(&mut cx, "fd_write")?;
    let level = match fd {
        STDOUT => Level::Info,
        STDERR => Level::Warn,
        _ => return Ok(BADF),
    };
    let vectors = vectors(&mut cx, "fd_write", vectors_at, count)?;
    pay(&mut cx, "fd_write", 0)?.0.check(written_at, 4_u32)?;

    let total: u64 = vectors.iter().map(|(_, length)| length).sum();
    let (mut guest, Call { stdio, logs, limits, .. }) = pay(&mut cx, "fd_write", 4 * total)?;
    let mut output = stdio.output.as_mut().filter(|_| fd == STDOUT);
    if output.as_ref().is_some_and(|output| output.len() as u64 + total > limits.output_bytes) {
        let message = format!("it printed more than the limit `output_bytes`, which is {}", limits.output_bytes);
        return Err(Fault::new(FaultKind::Output, message).into());
    }
    for (at, length) in vectors {
        match &mut output {
            Some(output) => output.extend_from_slice(guest.read(at, length)?),
            None => logs.write(level, guest.read(at, length)?),
        }
    }
    guest.write(written_at, &u32::try_from(total).unwrap_or(u32::MAX).to_le_bytes())?;
    Ok(OK)
}
