//! The filters that ship inside the binary. They are guests like any other, built by `scripts/build-filters builtin`.

/// How a rule's `module` starts when it names one of these.
pub const PREFIX: &str = "builtin:";
pub const JQ: &str = "jq";
/// The engine that `builtin:jq` was in release 0.1.0.
pub const JAQ: &str = "jaq";
/// It also runs script modules.
pub const JS: &str = "js";

pub(super) const MODULES: &[(&str, &[u8])] = &[
    (JAQ, include_bytes!("../../builtin/jaq.wasm")),
    (JQ, include_bytes!("../../builtin/jq.wasm")),
    (JS, include_bytes!("../../builtin/js.wasm")),
    ("redact", include_bytes!("../../builtin/redact.wasm")),
    ("sample", include_bytes!("../../builtin/sample.wasm")),
];

/// Whether it runs a tenant's program, and emits that program's result.
pub fn is_engine(name: &str) -> bool {
    [JAQ, JQ, JS].contains(&name)
}

/// Every built-in filter, as a rule names it.
pub fn references() -> impl Iterator<Item = String> {
    MODULES.iter().map(|(name, _)| format!("{PREFIX}{name}"))
}
