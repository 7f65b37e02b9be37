//! The filters that ship inside the binary. They are ordinary guests, built by `scripts/build-filters builtin`.

/// How a rule's `module` starts when it names one of these.
pub const PREFIX: &str = "builtin:";

pub(super) const MODULES: &[(&str, &[u8])] = &[
    ("jq", include_bytes!("../../builtin/jq.wasm")),
    ("js", include_bytes!("../../builtin/js.wasm")),
    ("redact", include_bytes!("../../builtin/redact.wasm")),
    ("sample", include_bytes!("../../builtin/sample.wasm")),
];

/// Every built-in filter, as a rule names it.
pub fn references() -> impl Iterator<Item = String> {
    MODULES.iter().map(|(name, _)| format!("{PREFIX}{name}"))
}
