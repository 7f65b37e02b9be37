//! A deterministic subset of WASI preview 1, for runtimes such as Go's. There are no files and no sockets.

use bytes::Bytes;
use wasmtime::{Caller, FuncType, Linker, Result, Val, ValType};

use super::{
    Fault,
    call::{Call, enter, pay},
};
use crate::{
    api::{FaultKind, Level},
    digest::Digest,
    event::Event,
};

pub const MODULE: &str = "wasi_snapshot_preview1";

const OK: i32 = 0;
const BADF: i32 = 8;
const INVAL: i32 = 28;
const NOSYS: i32 = 52;

const SERVED: [(&str, &str); 13] = [
    ("args_get", "ii:i"),
    ("args_sizes_get", "ii:i"),
    ("clock_res_get", "ii:i"),
    ("clock_time_get", "iIi:i"),
    ("environ_get", "ii:i"),
    ("environ_sizes_get", "ii:i"),
    ("fd_fdstat_get", "ii:i"),
    ("fd_read", "iiii:i"),
    ("fd_write", "iiii:i"),
    ("poll_oneoff", "iiii:i"),
    ("proc_exit", "i:"),
    ("random_get", "ii:i"),
    ("sched_yield", ":i"),
];

/// Runtimes import these whether they use them or not, so they link and answer with an error.
const REFUSED: [(&str, &str); 33] = [
    ("fd_advise", "iIIi:i"),
    ("fd_allocate", "iII:i"),
    ("fd_close", "i:i"),
    ("fd_datasync", "i:i"),
    ("fd_fdstat_set_flags", "ii:i"),
    ("fd_fdstat_set_rights", "iII:i"),
    ("fd_filestat_get", "ii:i"),
    ("fd_filestat_set_size", "iI:i"),
    ("fd_filestat_set_times", "iIIi:i"),
    ("fd_pread", "iiiIi:i"),
    ("fd_prestat_dir_name", "iii:i"),
    ("fd_prestat_get", "ii:i"),
    ("fd_pwrite", "iiiIi:i"),
    ("fd_readdir", "iiiIi:i"),
    ("fd_renumber", "ii:i"),
    ("fd_seek", "iIii:i"),
    ("fd_sync", "i:i"),
    ("fd_tell", "ii:i"),
    ("path_create_directory", "iii:i"),
    ("path_filestat_get", "iiiii:i"),
    ("path_filestat_set_times", "iiiiIIi:i"),
    ("path_link", "iiiiiii:i"),
    ("path_open", "iiiiiIIii:i"),
    ("path_readlink", "iiiiii:i"),
    ("path_remove_directory", "iii:i"),
    ("path_rename", "iiiiii:i"),
    ("path_symlink", "iiiii:i"),
    ("path_unlink_file", "iii:i"),
    ("proc_raise", "i:i"),
    ("sock_accept", "iii:i"),
    ("sock_recv", "iiiiii:i"),
    ("sock_send", "iiiii:i"),
    ("sock_shutdown", "ii:i"),
];

/// Names and types, in the notation that admission reads.
pub fn signatures() -> impl Iterator<Item = (&'static str, &'static str)> {
    SERVED.into_iter().chain(REFUSED)
}

/// The clocks and the randomness that a guest sees. They depend on nothing but the event.
#[derive(Clone, Copy)]
pub struct World {
    realtime: u64,
    monotonic: u64,
    /// Seeded when first used, which spares most filters a hash of the event.
    random: Option<u64>,
}

impl World {
    /// 2000-01-01, since runtimes take a clock of zero for a broken one.
    pub const SET_UP: Self = Self { realtime: 946_684_800_000_000_000, monotonic: 1_000_000, random: None };

    /// The world of `event`. The monotonic clock goes on from where set-up left it.
    pub fn at(self, event: &Event) -> Self {
        let time = event.time().and_then(|time| u64::try_from(time.as_nanosecond()).ok());
        Self { realtime: time.unwrap_or(self.realtime), monotonic: self.monotonic, random: None }
    }

    /// SplitMix64, spelled out so that no update of a library changes what a filter sees.
    fn next_random(&mut self, event: Option<&Bytes>) -> u64 {
        let state = self.random.get_or_insert_with(|| event.map_or(0, |event| Digest::of(event).to_u64()));
        *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (*state ^ (*state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        z ^ (z >> 31)
    }
}

type Context<'a> = Caller<'a, Call>;

pub fn link(linker: &mut Linker<Call>) -> Result<()> {
    for (name, signature) in REFUSED {
        let params =
            signature.chars().take_while(|&c| c != ':').map(|c| if c == 'I' { ValType::I64 } else { ValType::I32 });
        let errno = if name == "proc_raise" { NOSYS } else { BADF };
        linker.func_new(
            MODULE,
            name,
            FuncType::new(linker.engine(), params, [ValType::I32]),
            move |mut cx, _, results| {
                results.fill(Val::I32(errno));
                enter(&mut cx, name).map(drop)
            },
        )?;
    }
    for (sizes, get) in [("args_sizes_get", "args_get"), ("environ_sizes_get", "environ_get")] {
        linker.func_wrap(MODULE, get, move |mut cx: Context<'_>, _: u32, _: u32| answer(&mut cx, get, &[]))?;
        linker.func_wrap(MODULE, sizes, move |mut cx: Context<'_>, count_at: u32, bytes_at: u32| {
            answer(&mut cx, sizes, &[(count_at, &[0; 4]), (bytes_at, &[0; 4])])
        })?;
    }
    linker
        .func_wrap(MODULE, "sched_yield", |mut cx: Context<'_>| answer(&mut cx, "sched_yield", &[]))?
        .func_wrap(MODULE, "clock_res_get", |mut cx: Context<'_>, _: u32, at: u32| {
            answer(&mut cx, "clock_res_get", &[(at, &1000_u64.to_le_bytes())])
        })?
        .func_wrap(MODULE, "fd_read", |mut cx: Context<'_>, fd: u32, _: u32, _: u32, read_at: u32| {
            answer(&mut cx, "fd_read", &[(read_at, &[0; 4])]).map(|ok| if fd == 0 { ok } else { BADF })
        })?
        .func_wrap(MODULE, "fd_fdstat_get", |mut cx: Context<'_>, fd: u32, at: u32| {
            const CHARACTER_DEVICE: u8 = 2;
            let stat: [u8; 24] = std::array::from_fn(|i| if i == 0 { CHARACTER_DEVICE } else { 0 });
            answer(&mut cx, "fd_fdstat_get", &[(at, &stat)]).map(|ok| if fd <= 2 { ok } else { BADF })
        })?
        .func_wrap(MODULE, "proc_exit", |code: u32| -> Result<()> {
            Err(Fault::new(FaultKind::Trap, format!("it exited with the status {code}; its log may say why")).into())
        })?
        .func_wrap(MODULE, "clock_time_get", clock_time_get)?
        .func_wrap(MODULE, "fd_write", fd_write)?
        .func_wrap(MODULE, "poll_oneoff", poll_oneoff)?
        .func_wrap(MODULE, "random_get", random_get)?;
    Ok(())
}

/// A call whose whole effect is to write these constants.
fn answer(cx: &mut Context<'_>, function: &'static str, writes: &[(u32, &[u8])]) -> Result<i32> {
    let (mut guest, _) = enter(cx, function)?;
    writes.iter().try_for_each(|(at, bytes)| guest.write(*at, bytes))?;
    Ok(OK)
}

/// The little-endian number in `bytes`.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn clock_time_get(mut cx: Context<'_>, clock: u32, _precision: u64, at: u32) -> Result<i32> {
    let (mut guest, Call { world, .. }) = enter(&mut cx, "clock_time_get")?;
    world.monotonic = world.monotonic.saturating_add(1000);
    match clock {
        0 => guest.write(at, &world.realtime.to_le_bytes())?,
        1..=3 => guest.write(at, &world.monotonic.to_le_bytes())?,
        _ => return Ok(INVAL),
    }
    Ok(OK)
}

fn fd_write(mut cx: Context<'_>, fd: u32, vectors_at: u32, count: u32, written_at: u32) -> Result<i32> {
    const MAX_VECTORS: u32 = 1024;
    let (guest, _) = enter(&mut cx, "fd_write")?;
    let level = match fd {
        1 => Level::Info,
        2 => Level::Warn,
        _ => return Ok(BADF),
    };
    // Like any write, it may take less than it was offered.
    let count = count.min(MAX_VECTORS);
    guest.check(vectors_at, count * 8)?;
    let (guest, _) = pay(&mut cx, "fd_write", 16 * u64::from(count))?;
    let vectors = guest.read(vectors_at, count * 8)?.chunks_exact(8);
    let vectors: Vec<_> = vectors.map(|vector| (number(&vector[..4]) as u32, number(&vector[4..]))).collect();
    vectors.iter().try_for_each(|(at, length)| guest.check(*at, *length))?;
    guest.check(written_at, 4_u32)?;

    let total: u64 = vectors.iter().map(|(_, length)| length).sum();
    let (mut guest, call) = pay(&mut cx, "fd_write", 4 * total)?;
    for (at, length) in vectors {
        call.logs.write(level, guest.read(at, length)?);
    }
    guest.write(written_at, &u32::try_from(total).unwrap_or(u32::MAX).to_le_bytes())?;
    Ok(OK)
}

/// Every subscription is ready at once. A sleep moves the monotonic clock, so that the guest's timers fire.
fn poll_oneoff(mut cx: Context<'_>, subscriptions_at: u32, events_at: u32, count: u32, ready_at: u32) -> Result<i32> {
    const CLOCK: u8 = 0;
    const ABSOLUTE: u8 = 1;
    pay(&mut cx, "poll_oneoff", 80 * u64::from(count))?;
    let (mut guest, Call { world, .. }) = enter(&mut cx, "poll_oneoff")?;
    if count == 0 {
        return Ok(INVAL);
    }
    let mut events = Vec::new();
    for subscription in guest.read(subscriptions_at, 48 * u64::from(count))?.chunks_exact(48) {
        let kind = subscription[8];
        let clock = number(&subscription[16..20]);
        let timeout = number(&subscription[24..32]);
        match (kind, subscription[40] & ABSOLUTE, clock) {
            (CLOCK, 0, _) => world.monotonic = world.monotonic.saturating_add(timeout),
            (CLOCK, _, 1..) => world.monotonic = world.monotonic.max(timeout),
            _ => {}
        }
        let mut event = [0; 32];
        event[..8].copy_from_slice(&subscription[..8]);
        event[10] = kind;
        events.extend(event);
    }
    guest.write(events_at, &events)?;
    guest.write(ready_at, &count.to_le_bytes())?;
    Ok(OK)
}

fn random_get(mut cx: Context<'_>, at: u32, length: u32) -> Result<i32> {
    enter(&mut cx, "random_get")?.0.check(at, length)?;
    let (mut guest, Call { world, event, .. }) = pay(&mut cx, "random_get", length.into())?;
    for chunk in guest.slice(at, length)?.chunks_mut(8) {
        chunk.copy_from_slice(&world.next_random(event.as_ref()).to_le_bytes()[..chunk.len()]);
    }
    Ok(OK)
}
