//! Guest modules: tiny ones in WAT, and the examples in `filters/`.

use std::{path::Path, process::Command};

use crate::repository;

/// Where [`with_texts`] puts the first text in the guest's memory.
const TEXT_AT: u32 = 1024;

/// A module with every import of the ABI, one page of memory, and these `fields`.
pub fn module(fields: &str) -> Vec<u8> {
    module_importing("", fields)
}

/// Like [`module`], with further `imports`.
pub fn module_importing(imports: &str, fields: &str) -> Vec<u8> {
    let wat = format!(
        r#"(module
            (import "bucketsieve_v1" "event" (func $event (param i32 i32) (result i32)))
            (import "bucketsieve_v1" "params" (func $params (param i32 i32) (result i32)))
            (import "bucketsieve_v1" "keep" (func $keep))
            (import "bucketsieve_v1" "drop" (func $drop))
            (import "bucketsieve_v1" "rewrite" (func $rewrite (param i32 i32)))
            (import "bucketsieve_v1" "emit" (func $emit (param i32 i32)))
            (import "bucketsieve_v1" "fail" (func $fail (param i32 i32)))
            (import "bucketsieve_v1" "set" (func $set (param i32 i32 i32 i32)))
            (import "bucketsieve_v1" "log" (func $log (param i32 i32 i32)))
            {imports}
            (memory (export "memory") 1)
            {fields})"#
    );
    wat::parse_str(wat).unwrap()
}

/// A module whose `filter` is `body`. In it, `«some text»` stands for the pointer and length of that text.
pub fn filter(body: &str) -> Vec<u8> {
    module(&with_texts(&format!(r#"(func (export "filter") {body})"#)))
}

/// Replaces each `«text»` in module fields by a pointer and a length, and adds the data. Text is at most 255 bytes.
pub fn with_texts(fields: &str) -> String {
    let mut pieces = fields.split(['«', '»']);
    let mut code = pieces.next().unwrap().to_owned();
    let mut data = String::new();
    let mut at = TEXT_AT;
    while let (Some(text), Some(rest)) = (pieces.next(), pieces.next()) {
        let escaped: String = text.bytes().map(|byte| format!("\\{byte:02x}")).collect();
        data.push_str(&format!(r#"(data (i32.const {at}) "{escaped}")"#));
        code.push_str(&format!("(i32.const {at}) (i32.const {}){rest}", text.len()));
        at += 256;
    }
    code + &data
}

pub fn emitting(text: &str) -> Vec<u8> {
    filter(&format!("(call $emit «{text}»)"))
}

/// Builds one of `filters/examples`, with a toolchain that is installed on first use.
pub fn example(name: &str) -> Vec<u8> {
    let built = Command::new(repository().join("scripts/build-filters")).args(["examples", name]).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    std::fs::read(Path::new(str::from_utf8(&built.stdout).unwrap().trim()).join(format!("{name}.wasm"))).unwrap()
}

/// Takes the compiler about a second for each of its `functions`: each branch is a block of its own, with its own fuel
/// accounting. It keeps every event.
pub fn slow_to_compile(functions: usize) -> Vec<u8> {
    let function =
        format!("(func (param i32) {})", "local.get 0 if loop call $keep local.get 0 br_if 0 end end ".repeat(20_000));
    module(&format!(r#"(func (export "filter") (call $keep)) {}"#, function.repeat(functions)))
}

/// The same module under another hash, and with at least `padding` more bytes, which hardly shrink when they are stored.
pub fn variant(wasm: &[u8], label: &str, padding: usize) -> Vec<u8> {
    let size = 1 + label.len() + padding;
    // A custom section, with its size as five bytes of LEB128.
    let head = (0..5).map(|place| (size >> (7 * place)) as u8 & 0x7f | if place < 4 { 0x80 } else { 0 });
    let mut variant: Vec<_> =
        wasm.iter().copied().chain([0]).chain(head).chain([label.len() as u8]).chain(label.bytes()).collect();
    let start = variant.len();
    variant.resize(start + padding, 0);
    fastrand::Rng::with_seed(1).fill(&mut variant[start..]);
    variant
}
