//! Script modules: JavaScript that is stored and cached like a module, and that `builtin:js` runs.

use bytes::Bytes;

use super::admit;
use crate::input::text;

/// Starts a script's artifact. The compiler's artifacts are ELF files, so neither can be taken for the other.
const MARKER: &[u8] = b"bucketsieve script\n";

/// Whether these bytes of a module are a script. Only a script is stored without WebAssembly's magic number.
///
/// WebAssembly's text format does not count as a script, so that its uploader is told to assemble it.
pub fn is_script(module: &[u8]) -> bool {
    text_of(module).is_some()
}

/// Fails unless the module is what its uploader has said.
pub fn check_kind(module: &[u8], is_said_to_be_script: bool) -> Result<(), String> {
    match is_said_to_be_script {
        true if is_script(module) => Ok(()),
        true => {
            Err("this is not a script: it is empty, or not text; upload WebAssembly as application/wasm".to_owned())
        }
        false => admit::check_header(module),
    }
}

pub fn is_wasm(module: &[u8]) -> bool {
    module.starts_with(b"\0asm")
}

fn text_of(module: &[u8]) -> Option<Bytes> {
    if is_wasm(module) {
        return None;
    }
    let text = text::to_utf8(&Bytes::copy_from_slice(module)).ok()?;
    let start = str::from_utf8(&text).ok()?.trim_start();
    let is_other = start.is_empty() || start.starts_with("(module") || start.starts_with(";;");
    (!is_other && !start.starts_with(char::is_control)).then_some(text)
}

/// The script in UTF-8, behind the marker.
pub fn artifact_of(module: &[u8]) -> Option<Vec<u8>> {
    text_of(module).map(|text| [MARKER, &text].concat())
}

pub fn of_artifact(artifact: &[u8]) -> Option<Bytes> {
    artifact.strip_prefix(MARKER).map(Bytes::copy_from_slice)
}
