//! One guest that makes whatever host calls its params spell out, so that no input needs compiling.

use bucketsieve::test_support::{Module, Report, TestSandbox, imports};

use crate::{check_pristine, import, limits};

/// A call is its function's number and nine arguments, as 32-bit words.
const CALL_BYTES: usize = 40;
const MAX_CALLS: usize = 12;
const SCRIPT_AT: usize = 32_768;
/// Starts the memory, so that short inputs reach beyond the first check of a name or an envelope.
const TEXTS: &str = r#"routekeycontent-typeheader:x-a{"Records":[{"eventName":"e","s3":{"bucket":{"name":"b"},"object":{"key":"k"}}}]}"#;

pub struct Caller(Module);

impl Caller {
    pub fn new(sandbox: &TestSandbox) -> Self {
        let mut dispatch = String::new();
        for (number, (_, name, signature)) in imports().enumerate() {
            let (params, results) = signature.split_once(':').unwrap_or_default();
            let load = |(index, code): (usize, char)| {
                format!(
                    "({} offset={} (local.get $at))",
                    if code == 'I' { "i64.load32_s" } else { "i32.load" },
                    4 + 4 * index
                )
            };
            let call = format!("(call ${name} {})", params.chars().enumerate().map(load).collect::<String>());
            // A result is stored, where later calls can show it.
            let call = if results.is_empty() { call } else { format!("(i32.store (i32.const 252) {call})") };
            dispatch += &format!("(if (i32.eq (i32.load (local.get $at)) (i32.const {number})) (then {call}))");
        }
        let imports: String = imports().map(import).collect();
        let wat = format!(
            r#"(module {imports} (memory (export "memory") 1)
                 (func $play (param $at i32) (param $calls i32)
                   (loop $next (if (local.get $calls) (then {dispatch}
                     (local.set $at (i32.add (local.get $at) (i32.const {CALL_BYTES})))
                     (local.set $calls (i32.sub (local.get $calls) (i32.const 1)))
                     (br $next)))))
                 (func (export "configure")
                   (drop (call $params (i32.const 0) (i32.const 65536)))
                   (call $play (i32.const {SCRIPT_AT}) (i32.load8_u (i32.const {set_up_calls}))))
                 (func (export "filter") (call $play (i32.const {SCRIPT_AT}) (i32.load8_u (i32.const {event_calls})))))"#,
            set_up_calls = SCRIPT_AT - 2,
            event_calls = SCRIPT_AT - 1,
        );
        Self(sandbox.load(&wat::parse_str(wat).expect("the caller is valid")).expect("the caller is admitted"))
    }

    /// Reads `input` as calls followed by text for the memory, and holds the run to [`check_pristine`].
    pub fn check(&self, sandbox: &TestSandbox, input: &[u8]) -> Vec<Report> {
        let mut bytes = input.iter().copied();
        let mut next = || bytes.next().unwrap_or(0);
        let calls = usize::from(next()) % MAX_CALLS + 1;
        // Mostly none of them is made in set-up, where most calls end the run.
        let mut script = vec![next().saturating_sub(250).min(calls as u8), calls as u8];
        for _ in 0..calls {
            // The ABI's own functions and the served part of WASI come first, and get half of the draws.
            let function = usize::from(next());
            let among = if next() < 128 { 22 } else { imports().count() };
            script.extend(((function % among) as u32).to_le_bytes());
            for _ in 0..9 {
                script.extend(argument(next(), next()).to_le_bytes());
            }
        }
        let mut memory: Vec<u8> = TEXTS.bytes().chain(bytes).collect();
        memory.resize(SCRIPT_AT - 2, 0);
        memory.extend(script);
        check_pristine(sandbox, &TestSandbox::filter(self.0.clone(), memory, &limits()), &[1, 2, 1])
    }
}

/// Mostly a small number, and otherwise one near the end of memory or of the type.
fn argument(kind: u8, value: u8) -> u32 {
    let value = u32::from(value);
    match kind {
        0..100 => value % 4,
        100..220 => value,
        220..240 => value * 40,
        240..248 => 65_536 - 128 + value,
        248..252 => u32::MAX - value,
        252.. => value << 24,
    }
}
