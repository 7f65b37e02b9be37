//! A deterministic subset of WASI preview 1, for runtimes such as Go's. There are no files and no sockets.

use bytes::Bytes;
use wasmtime::{FuncType, Linker, Result, Val, ValType};

use super::{
    call::{Call, Context, enter, pay},
    stdio,
};
use crate::{digest::Digest, event::Event};

pub const MODULE: &str = "wasi_snapshot_preview1";

pub const OK: i32 = 0;
pub const BADF: i32 = 8;
const INVAL: i32 = 28;
const NOSYS: i32 = 52;

const SERVED: [(&str, &str); 5] = [
    ("clock_res_get", "ii:i"),
    ("clock_time_get", "iIi:i"),
    ("poll_oneoff", "iiii:i"),
    ("random_get", "ii:i"),
    ("sched_yield", ":i"),
];

/// Runtimes import these whether they use them or not, so they link and answer with an error.
const REFUSED: [(&str, &str); 27] = [
    ("fd_advise", "iIIi:i"),
    ("fd_allocate", "iII:i"),
    ("fd_datasync", "i:i"),
    ("fd_fdstat_set_flags", "ii:i"),
    ("fd_fdstat_set_rights", "iII:i"),
    ("fd_filestat_set_size", "iI:i"),
    ("fd_filestat_set_times", "iIIi:i"),
    ("fd_prestat_dir_name", "iii:i"),
    ("fd_prestat_get", "ii:i"),
    ("fd_readdir", "iiiIi:i"),
    ("fd_renumber", "ii:i"),
    ("fd_sync", "i:i"),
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
    SERVED.into_iter().chain(stdio::FUNCTIONS).chain(REFUSED)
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
    stdio::link(linker)?;
    linker
        .func_wrap(MODULE, "sched_yield", |mut cx: Context<'_>| answer(&mut cx, "sched_yield", &[]))?
        .func_wrap(MODULE, "clock_res_get", |mut cx: Context<'_>, _: u32, at: u32| {
            answer(&mut cx, "clock_res_get", &[(at, &1000_u64.to_le_bytes())])
        })?
        .func_wrap(MODULE, "clock_time_get", clock_time_get)?
        .func_wrap(MODULE, "poll_oneoff", poll_oneoff)?
        .func_wrap(MODULE, "random_get", random_get)?;
    Ok(())
}

/// A call whose whole effect is to write these constants.
pub fn answer(cx: &mut Context<'_>, function: &'static str, writes: &[(u32, &[u8])]) -> Result<i32> {
    let (mut guest, _) = enter(cx, function)?;
    writes.iter().try_for_each(|(at, bytes)| guest.write(*at, bytes))?;
    Ok(OK)
}

/// The little-endian number in `bytes`.
pub fn number(bytes: &[u8]) -> u64 {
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
