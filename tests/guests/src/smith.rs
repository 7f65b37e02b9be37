//! Modules from wasm-smith, wrapped so that their whole state shows in their verdict.

use arbitrary::Unstructured;
use wasm_smith::{Config, InstructionKind, InstructionKinds, MemoryOffsetChoices, Module};

use crate::import;

/// The wrapper calls the first two by their numbers.
const IMPORTS: [&str; 7] = ["event", "emit", "params", "log", "clock_time_get", "random_get", "sched_yield"];
const BODIES: usize = 3;

/// A filter that runs one of several generated functions, chosen by the event's length, and then emits a checksum of
/// its memory and globals. `None` if the bytes make no module.
pub fn generate(bytes: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Unstructured::new(bytes);
    let bulk = bulk_memory(&mut bytes).ok()?;
    let module = Module::new(config(bytes.ratio(2, 3).ok()?), &mut bytes).ok()?;
    let text = text_of(&module.to_bytes());
    let text: String = text.lines().map(|line| format!("{}\n", without_lasting_effect(line))).collect();
    let wrapped = format!("{}{})", text.trim_end().strip_suffix(')')?, wrapper(&text, &bulk)?);
    Some(wat::parse_str(wrapped).expect("the wrapper is valid"))
}

/// Panics unless the module is valid.
pub fn text_of(wasm: &[u8]) -> String {
    wasmprinter::print_bytes(wasm).expect("the module is valid")
}

/// A module is refused for an instruction that changes a table or drops a segment, since no reset would undo that.
fn without_lasting_effect(line: &str) -> &str {
    match line.split_whitespace().next() {
        Some("data.drop" | "elem.drop") => "nop",
        Some("table.init" | "table.copy") => "drop drop drop",
        _ => line,
    }
}

fn config(disallow_traps: bool) -> Config {
    use InstructionKind::{Control, Memory, Numeric, Parametric, Table, Variable, Vector};
    let offered = |wanted: &&str| bucketsieve::test_support::imports().find(|(_, name, _)| name == wanted);
    let imports: String = IMPORTS.iter().filter_map(offered).map(import).collect();
    let bodies: String = (0..BODIES).map(|number| format!(r#"(func (export "body{number}"))"#)).collect();
    let shape = format!(r#"(module {imports} (memory (export "memory") 1) (func (export "configure")) {bodies})"#);
    Config {
        module_shape: Some(wat::parse_str(shape).expect("the shape is valid")),
        allowed_instructions: InstructionKinds::new(&[Control, Memory, Numeric, Parametric, Table, Variable, Vector]),
        disallow_traps,
        min_globals: 3,
        max_globals: 8,
        max_funcs: 16,
        max_instructions: 150,
        max_data_segments: 2,
        // The shape brings the one memory that a filter may have.
        max_memories: 0,
        min_tables: 1,
        max_tables: 1,
        max_table_elements: 64,
        max_element_segments: 2,
        memory_offset_choices: MemoryOffsetChoices(98, 1, 1),
        bulk_memory_enabled: true,
        reference_types_enabled: false,
        exceptions_enabled: false,
        gc_enabled: false,
        memory64_enabled: false,
        relaxed_simd_enabled: false,
        tail_call_enabled: false,
        threads_enabled: false,
        wide_arithmetic_enabled: false,
        ..Config::default()
    }
}

/// wasm-smith's own bulk instructions nearly always trap. These stay within the first page, and depend on the event.
fn bulk_memory(bytes: &mut Unstructured<'_>) -> arbitrary::Result<String> {
    let length = "(call 0 (i32.const 0) (i32.const 0))";
    let mut place =
        || Ok(format!("(i32.and (i32.mul {length} (i32.const {})) (i32.const 32767))", bytes.arbitrary::<u16>()?));
    let [to, from, count] = [place()?, place()?, place()?];
    let instructions = [
        String::new(),
        format!("(memory.fill {to} {length} {count})"),
        format!("(memory.copy {to} {from} {count})"),
        format!("(memory.init $passive {to} (i32.const 1) (i32.const 6))"),
    ];
    bytes.choose(&instructions).cloned()
}

fn wrapper(module: &str, bulk: &str) -> Option<String> {
    let mut calls = String::new();
    for number in 0..BODIES {
        let index = module.split_once(&format!(r#"(export "body{number}" (func "#))?.1.split_once(')')?.0;
        let length = "(call 0 (i32.const 0) (i32.const 0))";
        calls += &format!(
            "(if (i32.eq (i32.rem_u {length} (i32.const {BODIES})) (i32.const {number})) (then (call {index})))"
        );
    }
    let mix = |value: &str| format!("(local.set $sum (i64.add (i64.mul (local.get $sum) (i64.const 31)) {value}))");
    let globals: String = module.lines().filter_map(global_as_i64).map(|value| mix(&value)).collect();
    let memory = mix("(i64.load (local.get $at))");
    Some(format!(
        r#"(data $passive "passive")
           (func (export "filter") (local $sum i64) (local $at i32)
             {bulk}
             {calls} {globals}
             (loop $more {memory}
               (local.set $at (i32.add (local.get $at) (i32.const 8)))
               (br_if $more (i32.lt_u (local.get $at) (i32.mul (memory.size) (i32.const 65536)))))
             (i64.store (i32.const 0) (local.get $sum))
             (call 1 (i32.const 0) (i32.const 8)))"#
    ))
}

/// An expression for the mutable global that `line` declares, if it declares one.
fn global_as_i64(line: &str) -> Option<String> {
    let (index, rest) = line.trim().strip_prefix("(global (;")?.split_once(";) (mut ")?;
    let get = format!("(global.get {index})");
    Some(match rest.split_once(')')?.0 {
        "i32" => format!("(i64.extend_i32_u {get})"),
        "f32" => format!("(i64.extend_i32_u (i32.reinterpret_f32 {get}))"),
        "f64" => format!("(i64.reinterpret_f64 {get})"),
        "v128" => format!("(i64.xor (i64x2.extract_lane 0 {get}) (i64x2.extract_lane 1 {get}))"),
        _ => get,
    })
}
