//! Going through the entries that a target holds, for a sync that prunes.

/// What a read asks for.
pub struct Scan {
    pub bucket: String,
    /// A prefix of `bucket/key`. A kind may also return entries that lack it.
    pub prefix: String,
    /// `None` at the start.
    pub cursor: Option<String>,
}

/// An entry that exists throughout a scan is on at least one of its pages.
#[derive(Default)]
pub struct EntryPage {
    pub keys: Vec<String>,
    /// How many entries do not tell their keys.
    pub unidentified: u64,
    /// `None` on the last page.
    pub cursor: Option<String>,
}

/// About how many entries one page has. With keys of the greatest length, it must fit the bound on an answer.
pub(super) const PAGE_ENTRIES: usize = 200;
