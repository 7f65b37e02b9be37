//! Makes the positions in a bundle's errors point into the source that it was built from.

use std::path::Path;

use oxc_sourcemap::SourceMap;

const POSITION: &str = " at line ";

/// The map beside a script, if there is one that can be read.
pub struct Sources(Option<SourceMap<'static>>);

impl Sources {
    pub fn beside(script: &Path) -> Self {
        let json = std::fs::read_to_string(script.with_added_extension("map")).ok();
        Self(json.and_then(|json| SourceMap::from_json_string(&json).ok().map(SourceMap::into_owned)))
    }

    /// Rewrites the end of a message, `at line 1, column 20, called from 1:35 2:7`.
    ///
    /// An error that a library has thrown is reported at the project's own call of it.
    pub fn point_into(&self, message: &str) -> String {
        let mapped = || {
            let map = self.0.as_ref()?;
            let (text, trace) = message.rsplit_once(POSITION)?;
            let numbers: Vec<u32> =
                trace.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok()).collect();
            let table = map.generate_lookup_table();
            let frames = numbers.chunks_exact(2).filter_map(|frame| {
                let token =
                    map.lookup_source_view_token(&table, frame[0].checked_sub(1)?, frame[1].saturating_sub(1))?;
                Some(format!("{}:{}:{}", token.get_source()?, token.get_src_line() + 1, token.get_src_col() + 1))
            });
            let frames: Vec<_> = frames.collect();
            let place = frames.iter().find(|frame| !frame.contains("node_modules/")).or(frames.first())?;
            Some(format!("{text} at {place}"))
        };
        mapped().unwrap_or_else(|| message.to_owned())
    }
}
