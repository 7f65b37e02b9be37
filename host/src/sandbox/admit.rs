//! Decides whether a file is a filter, and if not, says what to change. Runs in the compiler process.

use wasm_encoder::{
    ExportKind, ExportSection, RawSection,
    reencode::{self, Reencode, RoundtripReencoder},
};
use wasmtime::wasmparser::{
    FuncType, Parser, Payload, ValType, Validator,
    types::{EntityType, TypesRef},
};

use super::{abi, engine::FEATURES, wasi};
use crate::{api::suggest, printable::printable};

const MAX_FUNCTIONS: u32 = 100_000;
/// Each mutable global is restored before every event.
const MAX_GLOBALS: u32 = 10_000;
pub const MAX_TABLE_ELEMENTS: u64 = 250_000;
/// The prefix of the exports that [`instrument`] adds.
pub const SNAPSHOT_PREFIX: &str = "__wizer_";
/// The export that takes the place of the start function.
pub const START: &str = "__wizer_start";
/// What runs for each event in a module that exports no `filter`.
pub const COMMAND_ENTRY: &str = "_start";
/// Changes whenever [`instrument`] does, so that no older artifact is used.
pub const INSTRUMENTATION: u32 = 2;

/// The checks that are cheap enough for the server to make before it starts a compiler process.
pub fn check_header(wasm: &[u8]) -> Result<(), String> {
    let hint = match wasm.trim_ascii_start() {
        _ if Parser::is_core_wasm(wasm) => return Ok(()),
        _ if Parser::is_component(wasm) => "it is a component; build a core module (wasm32-unknown-unknown or wasip1)",
        [] => "it is empty",
        [b'(', ..] | [b';', b';', ..] => "it looks like the text format; assemble it to binary first, with wat2wasm",
        [0x7f, b'E', b'L', b'F', ..] | [b'M', b'Z', ..] | [0xcf, 0xfa, 0xed, 0xfe, ..] => {
            "it is a native binary; build for the target wasm32-unknown-unknown"
        }
        [0x1f, 0x8b, ..] | [b'P', b'K', ..] => "it is compressed; upload the .wasm file itself",
        _ => {
            "it does not start with `\\0asm`; upload the bytes of the compiled .wasm file, or a script as text/javascript"
        }
    };
    Err(format!("this is not a WebAssembly module: {hint}"))
}

/// Checks the module and exports its mutable globals, so that a snapshot can hold all of its state.
pub fn instrument(wasm: &[u8]) -> Result<Vec<u8>, String> {
    check_header(wasm)?;
    let types = Validator::new_with_features(FEATURES).validate_all(wasm);
    let types =
        types.map_err(|error| format!("the module is damaged or uses a feature that filters may not: {error}"))?;
    check_sizes(types.as_ref())?;
    check_imports(types.as_ref())?;
    check_exports(types.as_ref())?;
    let instrumented = wasmtime_wizer::Wizer::new().instrument(wasm);
    let (_, instrumented) = instrumented.map_err(|error| {
        format!("the module has state that cannot be reset between events ({error:#}); build it without that")
    })?;
    export_start(&instrumented).map_err(|error| format!("the module is damaged: {error}"))
}

/// Turns the start function into an export that only set-up calls. A reset may need a new instance, and would otherwise
/// run the start function again for every event.
fn export_start(wasm: &[u8]) -> Result<Vec<u8>, reencode::Error> {
    let payloads = Parser::new(0).parse_all(wasm).collect::<Result<Vec<_>, _>>()?;
    let start = payloads.iter().find_map(|payload| match payload {
        Payload::StartSection { func, .. } => Some(*func),
        _ => None,
    });
    let mut module = wasm_encoder::Module::new();
    for payload in payloads {
        match payload {
            Payload::StartSection { .. } => {}
            Payload::ExportSection(given) => {
                let mut exports = ExportSection::new();
                RoundtripReencoder.parse_export_section(&mut exports, given)?;
                if let Some(start) = start {
                    exports.export(START, ExportKind::Func, start);
                }
                module.section(&exports);
            }
            other => {
                if let Some((id, range)) = other.as_section() {
                    module.section(&RawSection { id, data: &wasm[range] });
                }
            }
        }
    }
    Ok(module.finish())
}

fn check_sizes(types: TypesRef<'_>) -> Result<(), String> {
    let table = (0..types.table_count()).map(|index| types.table_at(index).initial).max().unwrap_or(0);
    for (what, count, max) in [
        ("functions", types.function_count().into(), MAX_FUNCTIONS.into()),
        ("globals", types.global_count().into(), MAX_GLOBALS.into()),
        ("tables", types.table_count().into(), 1),
        ("table elements", table, MAX_TABLE_ELEMENTS),
    ] {
        if count > max {
            return Err(format!("the module has {count} {what}; the limit is {max}"));
        }
    }
    Ok(())
}

fn check_imports(types: TypesRef<'_>) -> Result<(), String> {
    for (module, name, entity) in types.core_imports().into_iter().flatten() {
        let import = format!("`{}.{}`", printable(module, 80), printable(name, 80));
        let offered: Vec<(&str, &str)> = match (module, entity) {
            (_, EntityType::Memory(_)) => {
                return Err(format!("the module imports its memory as {import}; define it and export it as `memory`"));
            }
            (abi::MODULE, _) => abi::FUNCTIONS.to_vec(),
            (wasi::MODULE, _) => wasi::signatures().collect(),
            _ => return Err(foreign_import(&import, module, name)),
        };
        let Some((_, wanted)) = offered.iter().find(|(offered, _)| *offered == name) else {
            let hint = suggest(name, offered.iter().map(|(name, _)| name));
            return Err(format!("the module imports {import}, which does not exist{hint}"));
        };
        check_function(types, &format!("the import {import}"), entity, wanted)?;
    }
    Ok(())
}

fn foreign_import(import: &str, module: &str, name: &str) -> String {
    let hint = match name {
        _ if abi::FUNCTIONS.iter().any(|(ours, _)| *ours == name) => "; name that import's module `bucketsieve_v1`",
        "abort" => "; with AssemblyScript, pass `--use abort=`",
        _ if module.contains("wbindgen") || module == "wbg" => "; remove the dependency that uses wasm-bindgen",
        _ if module == "gojs" => "; build with GOOS=wasip1",
        _ => "",
    };
    format!("the module imports {import}, but filters import only from `{}` and `{}`{hint}", abi::MODULE, wasi::MODULE)
}

fn check_exports(types: TypesRef<'_>) -> Result<(), String> {
    let exports: Vec<_> = types.core_exports().into_iter().flatten().collect();
    let export = |wanted: &str| exports.iter().find(|(name, _)| *name == wanted).map(|(_, entity)| *entity);
    let entry = if export("filter").is_some() { "filter" } else { COMMAND_ENTRY };
    if export(entry).is_none() {
        return Err("the module must export a function `filter` without parameters or results, or `_start` as a WASI command does".to_owned());
    }
    if !matches!(export("memory"), Some(EntityType::Memory(_))) {
        return Err("the module must export its linear memory as `memory`".to_owned());
    }
    for name in [entry, "configure", "_initialize"] {
        export(name).map_or(Ok(()), |entity| check_function(types, &format!("the export `{name}`"), entity, ":"))?;
    }
    if exports.iter().any(|(name, _)| name.starts_with(SNAPSHOT_PREFIX)) {
        return Err(format!("exports that start with `{SNAPSHOT_PREFIX}` are reserved; rename them"));
    }
    Ok(())
}

/// `wanted` lists parameters, a colon and results, with `i` for i32 and `I` for i64.
fn check_function(types: TypesRef<'_>, what: &str, entity: EntityType, wanted: &str) -> Result<(), String> {
    let (params, results) = wanted.split_once(':').unwrap_or_default();
    let values =
        |codes: &str| codes.chars().map(|c| if c == 'I' { ValType::I64 } else { ValType::I32 }).collect::<Vec<_>>();
    let wanted = FuncType::new(values(params), values(results));
    let actual = match entity {
        EntityType::Func(id) => types[id].unwrap_func(),
        _ => return Err(format!("{what} must be a function of the type {}", show(&wanted))),
    };
    if *actual == wanted {
        Ok(())
    } else {
        Err(format!("{what} has the type {}; it must be {}", show(actual), show(&wanted)))
    }
}

fn show(function: &FuncType) -> String {
    let list = |values: &[ValType]| values.iter().take(12).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    format!("({}) -> ({})", list(function.params()), list(function.results()))
}
