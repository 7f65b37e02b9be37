//! Compiles in a child process with a time and memory limit, because Cranelift cannot be interrupted.
//!
//! The child reads a module on standard input. It writes the artifact to standard output, or exits with
//! [`REFUSED`] and says why on standard error.

use std::{
    io::{self, Read, Write},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{ExitCode, Stdio},
    sync::Arc,
    time::Duration,
};

use rustix::process::{Pid, Resource, Rlimit, Signal, setpriority_process, setrlimit};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::{ChildStderr, Command},
    sync::OwnedMutexGuard,
};

use super::{HostFault, LoadError, admit, compilers::Compilers, engine, logs::guest_text};

/// The hidden subcommand that runs [`compile_stdin`].
pub const COMPILE_COMMAND: &str = "compile-module";

const REFUSED: u8 = 65;
const MEMORY_BYTES: u64 = 2 << 30;
/// At a low priority on a busy machine, the child can need this many times its CPU time.
const WALL_FACTOR: u64 = 20;
const MAX_ARTIFACT_BYTES: usize = 128 << 20;
const LOWEST_PRIORITY: i32 = 19;

/// The compiler's output. No other artifact is received until this one is dropped.
pub struct Artifact {
    bytes: Vec<u8>,
    _receiving: OwnedMutexGuard<()>,
}

impl AsRef<[u8]> for Artifact {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

pub async fn in_child(
    compiler: &Path,
    wasm: &[u8],
    cpu_seconds: u64,
    niceness: i32,
    compilers: &Compilers,
) -> Result<Artifact, LoadError> {
    admit::check_header(wasm).map_err(LoadError::Refused)?;
    let host_fault = |cause: &dyn std::fmt::Display| LoadError::Host(HostFault::from_cause("run its compiler", cause));
    let mut child = Command::new(compiler)
        .arg0("bucketsieve")
        .args([COMPILE_COMMAND, &cpu_seconds.to_string(), &niceness.to_string()])
        // The server's environment holds secrets.
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .map_err(|error| host_fault(&error))?;
    // A child whose standard error is not read would block once the pipe is full.
    let complaint = tokio::spawn(read_start(child.stderr.take().expect("it was piped")));
    let pid = child.id().and_then(|id| Pid::from_raw(id as i32));
    let make_way = async {
        compilers.overtaken().await;
        if niceness > 0 && pid.is_some() {
            let _ = setpriority_process(pid, LOWEST_PRIORITY);
        }
        std::future::pending().await
    };
    let first_output = async {
        if let Some(mut stdin) = child.stdin.take() {
            // If the child stops reading, its exit status says why.
            let _ = stdin.write_all(wasm).await;
        }
        let mut stdout = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        stdout.fill_buf().await?;
        io::Result::Ok(stdout)
    };
    let compiled = async {
        tokio::select! {
            stdout = first_output => stdout,
            never = make_way => never,
        }
    };
    let stdout = tokio::time::timeout(Duration::from_secs(60 + WALL_FACTOR * cpu_seconds), compiled).await;
    let mut stdout = stdout.map_err(|error| host_fault(&error))?.map_err(|error| host_fault(&error))?;
    let mut artifact = Artifact { bytes: Vec::new(), _receiving: Arc::clone(&compilers.receiving).lock_owned().await };
    stdout.read_to_end(&mut artifact.bytes).await.map_err(|error| host_fault(&error))?;
    let status = child.wait().await.map_err(|error| host_fault(&error))?;
    let complaint = complaint.await.map_err(|error| host_fault(&error))?.map_err(|error| host_fault(&error))?;

    let too_costly = |limit: String| {
        LoadError::Refused(format!("compiling the module takes more than {limit}; split its largest functions"))
    };
    match (status.code(), status.signal().and_then(Signal::from_named_raw)) {
        (Some(0), _) => Ok(artifact),
        (Some(code), _) if code == i32::from(REFUSED) => Err(LoadError::Refused(guest_text(&complaint, 600))),
        (_, Some(Signal::XCPU)) => Err(too_costly(format!("the limit `compile_seconds`, which is {cpu_seconds}"))),
        // A failed allocation aborts.
        (_, Some(Signal::ABORT)) => Err(too_costly(format!("the limit of {} MiB of memory", MEMORY_BYTES >> 20))),
        _ => Err(host_fault(&format_args!("{status}: {}", guest_text(&complaint, 300)))),
    }
}

/// Reads to the end, and keeps more than any message shows.
async fn read_start(mut stderr: ChildStderr) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    (&mut stderr).take(4096).read_to_end(&mut start).await?;
    tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?;
    Ok(start)
}

/// What the child process runs.
pub fn compile_stdin(cpu_seconds: u64, niceness: i32) -> ExitCode {
    let outcome = limit_self(cpu_seconds, niceness).and_then(|()| {
        let mut wasm = Vec::new();
        io::stdin().read_to_end(&mut wasm)?;
        let engine = engine::new(|_| {}).map_err(io::Error::other)?;
        match compile(&engine, &wasm) {
            Ok(artifact) => io::stdout().write_all(&artifact).map(|()| ExitCode::SUCCESS),
            Err(reason) => io::stderr().write_all(reason.as_bytes()).map(|()| ExitCode::from(REFUSED)),
        }
    });
    outcome.unwrap_or_else(|error| {
        eprint!("{error}");
        ExitCode::FAILURE
    })
}

pub(super) fn compile(engine: &wasmtime::Engine, wasm: &[u8]) -> Result<Vec<u8>, String> {
    let artifact = engine.precompile_module(&admit::instrument(wasm)?);
    let artifact = artifact.map_err(|error| format!("the module cannot be compiled: {error:#}"))?;
    if artifact.len() > MAX_ARTIFACT_BYTES {
        return Err(format!("the compiled module is larger than the limit of {} MiB", MAX_ARTIFACT_BYTES >> 20));
    }
    Ok(artifact)
}

fn limit_self(cpu_seconds: u64, niceness: i32) -> io::Result<()> {
    let lower = |resource: Resource, soft: u64, hard: u64| {
        let ceiling = rustix::process::getrlimit(resource).maximum.unwrap_or(u64::MAX);
        setrlimit(resource, Rlimit { current: Some(soft.min(ceiling)), maximum: Some(hard.min(ceiling)) })
    };
    lower(Resource::Core, 0, 0)?;
    // The soft limit sends SIGXCPU, which tells the parent the cause.
    lower(Resource::Cpu, cpu_seconds.max(1), cpu_seconds + 5)?;
    // Only Linux enforces this one; macOS refuses to set it.
    if cfg!(target_os = "linux") {
        lower(Resource::As, MEMORY_BYTES, MEMORY_BYTES)?;
        // If the machine runs out of memory, the kernel should end this process and not the server.
        let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    }
    rustix::process::nice(niceness)?;
    Ok(())
}
