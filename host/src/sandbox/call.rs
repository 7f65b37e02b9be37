//! The host's side of one call into a guest. A [`Call`] is made anew for every event.

use bytes::Bytes;
use wasmtime::{Caller, Memory, ResourceLimiter, Trap};

use super::{
    Fault, HostFault, Report, Verdict,
    admit::MAX_TABLE_ELEMENTS,
    engine::Deadline,
    logs::Logs,
    result,
    stdio::{Exit, Stdio},
    wasi::World,
};
use crate::{
    api::{FaultKind, Limits},
    event::Attributes,
};

/// The fuel that a host call costs before its bytes, which cost one each as they do in `memory.copy`.
const CALL_FUEL: u64 = 100;

/// What wasmtime gives to a host function.
pub type Context<'a> = Caller<'a, Call>;

pub struct Call {
    pub limits: Limits,
    pub params: Bytes,
    /// `None` during set-up.
    pub memory: Option<Memory>,
    /// The envelope; `None` during set-up.
    pub event: Option<Bytes>,
    pub verdict: Option<Result<Verdict, Fault>>,
    pub attributes: Attributes,
    pub logs: Logs,
    pub world: World,
    pub stdio: Stdio,
    pub deadline: Option<Deadline>,

    /// The size of a memory that the limit denied.
    denied: Option<u64>,
    /// Whether the last growth that was asked for was allowed.
    growing: bool,
    os_refused: bool,
}

impl Call {
    pub fn new(limits: Limits, params: Bytes, memory: Option<Memory>, event: Option<Bytes>, world: World) -> Self {
        Self {
            limits,
            params,
            memory,
            event,
            verdict: None,
            attributes: Attributes::default(),
            logs: Logs::new(limits.log_bytes as usize),
            world,
            stdio: Stdio::default(),
            deadline: None,

            denied: None,
            growing: false,
            os_refused: false,
        }
    }

    pub fn out_of_memory(wanted: u64, limits: &Limits) -> Fault {
        let limit = limits.memory_bytes;
        Fault::new(
            FaultKind::Memory,
            format!("out of memory: it asked for {wanted} bytes, and the limit `memory_bytes` is {limit}"),
        )
    }

    /// Takes what the call left behind. `ended` is how the guest's function returned.
    pub fn finish(&mut self, ended: wasmtime::Result<()>, fuel: u64, memory: u64) -> Result<Report, HostFault> {
        if self.os_refused {
            return Err(HostFault("the host could not allocate memory for the filter".to_owned()));
        }
        let ended =
            ended.or_else(|error| if matches!(error.downcast_ref(), Some(Exit(0))) { Ok(()) } else { Err(error) });
        let verdict = match (ended, self.verdict.take()) {
            (Err(error), _) => Err(self.explain(error)?),
            (Ok(()), Some(verdict)) => verdict,
            (Ok(()), None) if self.event.is_none() => Ok(Verdict::Keep),
            (Ok(()), None) if let Some(output) = self.stdio.output.take() => {
                result::of_output(output).map(Verdict::Emit)
            }
            (Ok(()), None) => {
                Err(Fault::new(FaultKind::Abi, "it returned without a verdict; call keep, drop, rewrite, emit or fail"))
            }
        };
        // After a denied growth, whatever went wrong next is only the symptom.
        let verdict =
            verdict.map_err(|fault| self.denied.map_or(fault, |wanted| Self::out_of_memory(wanted, &self.limits)));
        // An idle instance must not hold these, which may be slices of large buffers.
        self.event = None;
        self.params = Bytes::new();
        self.stdio = Stdio::default();
        let attributes = std::mem::take(&mut self.attributes);
        let logs = std::mem::take(&mut self.logs).finish();
        Ok(Report { verdict, attributes, fuel, memory, logs, is_empty_result: false })
    }

    fn explain(&mut self, error: wasmtime::Error) -> Result<Fault, HostFault> {
        if let Some(exit) = error.downcast_ref::<Exit>() {
            let said = self.logs.last_line().map(|line| format!(": {line}")).unwrap_or_default();
            return Ok(Fault::new(FaultKind::Fail, format!("{exit}{said}")));
        }
        if let Some(fault) = error.downcast_ref::<Fault>() {
            return Ok(fault.clone());
        }
        Ok(match error.downcast_ref::<Trap>() {
            Some(Trap::OutOfFuel) => {
                let (name, limit) = match self.event {
                    Some(_) => ("fuel", self.limits.fuel),
                    None => ("configure_fuel", self.limits.configure_fuel),
                };
                Fault::new(
                    FaultKind::Fuel,
                    format!("out of fuel: the limit `{name}` is {limit}; is there an endless loop?"),
                )
            }
            Some(Trap::StackOverflow) => {
                let limit = super::engine::STACK_BYTES >> 10;
                Fault::new(
                    FaultKind::Stack,
                    format!("stack overflow: it nests too deeply for the limit of {limit} KiB"),
                )
            }
            Some(Trap::Interrupt) => {
                return Err(HostFault("the filter took far more time than its fuel should".to_owned()));
            }
            Some(trap) => match self.logs.last_error() {
                Some(said) => Fault::new(FaultKind::Trap, format!("{said} ({trap})")),
                None => Fault::new(FaultKind::Trap, trap.to_string()),
            },
            None => return Err(HostFault::from_cause("run the filter", error)),
        })
    }
}

impl ResourceLimiter for Call {
    fn memory_growing(&mut self, _: usize, desired: usize, declared_max: Option<usize>) -> wasmtime::Result<bool> {
        let over_limit = desired as u64 > self.limits.memory_bytes;
        if over_limit {
            self.denied.get_or_insert(desired as u64);
        }
        self.growing = !over_limit && declared_max.is_none_or(|max| desired <= max);
        Ok(self.growing)
    }

    fn memory_grow_failed(&mut self, _: wasmtime::Error) -> wasmtime::Result<()> {
        self.os_refused |= self.growing;
        Ok(())
    }

    fn table_growing(&mut self, _: usize, desired: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        Ok(desired as u64 <= MAX_TABLE_ELEMENTS)
    }
}

/// Starts a host call: charges for it, and opens the guest's memory.
pub fn enter<'a>(caller: &'a mut Context<'_>, function: &'static str) -> wasmtime::Result<(Guest<'a>, &'a mut Call)> {
    pay(caller, function, CALL_FUEL)
}

/// Takes fuel for work that the host is about to do, and opens the guest's memory.
///
/// A host call cannot be interrupted, so it must pay before any work whose size the guest chooses.
pub fn pay<'a>(
    caller: &'a mut Context<'_>,
    function: &'static str,
    fuel: u64,
) -> wasmtime::Result<(Guest<'a>, &'a mut Call)> {
    let left = caller.get_fuel()?.checked_sub(fuel);
    caller.set_fuel(left.unwrap_or(0))?;
    left.ok_or(Trap::OutOfFuel)?;
    let memory = caller.data().memory.or_else(|| caller.get_export("memory")?.into_memory());
    let memory = memory.ok_or_else(|| Fault::new(FaultKind::Abi, "a host function was called without a memory"))?;
    let (bytes, call) = memory.data_and_store_mut(caller);
    Ok((Guest { bytes, function }, call))
}

thread_local! {
    /// How many bytes of guests' memories the host has opened on this thread. A test checks that fuel paid for them.
    #[cfg(feature = "test-support")]
    pub static OPENED_BYTES: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// A guest's memory, behind bounds checks.
pub struct Guest<'a> {
    bytes: &'a mut [u8],
    function: &'static str,
}

impl Guest<'_> {
    pub fn check(&self, pointer: u32, length: impl Into<u64>) -> Result<(), Fault> {
        let length = length.into();
        let end = u64::from(pointer) + length;
        if end > self.bytes.len() as u64 {
            let function = self.function;
            let size = self.bytes.len();
            let message =
                format!("`{function}` was given {length} bytes at {pointer}, outside its memory of {size} bytes");
            return Err(Fault::new(FaultKind::Abi, message));
        }
        Ok(())
    }

    fn range(&self, pointer: u32, length: u64) -> Result<std::ops::Range<usize>, Fault> {
        self.check(pointer, length)?;
        #[cfg(feature = "test-support")]
        OPENED_BYTES.set(OPENED_BYTES.get() + length);
        Ok(pointer as usize..pointer as usize + length as usize)
    }

    /// The start of a text of which the host uses at most `max_bytes`.
    pub fn read_start(&self, pointer: u32, length: u32, max_bytes: u32) -> Result<&[u8], Fault> {
        self.check(pointer, length)?;
        self.read(pointer, length.min(max_bytes))
    }

    pub fn read(&self, pointer: u32, length: impl Into<u64>) -> Result<&[u8], Fault> {
        Ok(&self.bytes[self.range(pointer, length.into())?])
    }

    pub fn slice(&mut self, pointer: u32, length: impl Into<u64>) -> Result<&mut [u8], Fault> {
        let range = self.range(pointer, length.into())?;
        Ok(&mut self.bytes[range])
    }

    pub fn write(&mut self, pointer: u32, bytes: &[u8]) -> Result<(), Fault> {
        self.slice(pointer, bytes.len() as u64).map(|slice| slice.copy_from_slice(bytes))
    }
}
