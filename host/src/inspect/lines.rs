//! The lines that a listener gets.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    api::{ListenError, ListenLine},
    event::Event,
    id::EventId,
    pipeline::Filtered,
};

/// A page ends after the line that takes it beyond this, since a slow client leaves it in memory.
const PAGE_BYTES: usize = 256 << 10;

/// Counts the lines of one read.
pub struct PageOfLines {
    pub shows_cursor: bool,
    pub bytes: usize,
}

impl PageOfLines {
    pub fn has_room(&self) -> bool {
        self.bytes < PAGE_BYTES
    }

    pub fn add(&mut self, id: EventId, line: Option<ListenLine>) -> (EventId, Vec<u8>) {
        let rendered = line.map(|line| render(line, self.shows_cursor.then_some(id))).unwrap_or_default();
        self.bytes += rendered.len();
        (id, rendered)
    }
}

pub fn render(mut line: ListenLine, cursor: Option<EventId>) -> Vec<u8> {
    line.cursor = cursor.map(|cursor| cursor.to_string());
    let mut bytes = serde_json::to_vec(&line).unwrap_or_default();
    // A record may have line breaks as white space, and the framing allows none.
    bytes.retain(|byte| !matches!(byte, b'\n' | b'\r'));
    bytes.push(b'\n');
    bytes
}

/// `None` if the listener's filter has dropped the event.
pub fn filtered_line(event: &Event, end: Filtered) -> Option<ListenLine> {
    match end {
        Filtered::Dropped(_) => None,
        Filtered::Failed(why) => {
            let error = ListenError { key: event.path().to_owned(), reason: why.reason };
            Some(ListenLine { error: Some(error), ..ListenLine::default() })
        }
        Filtered::Passed(passed) => Some(match &passed.emitted {
            Some(bytes) => line_with_output(bytes),
            None => line_with_event(passed.current(event)),
        }),
    }
}

pub fn line_with_event(event: &Event) -> ListenLine {
    let record = serde_json::from_slice(&event.record_with_plain_key()).ok();
    ListenLine { records: record.map(|record| vec![record]), ..ListenLine::default() }
}

fn line_with_output(bytes: &[u8]) -> ListenLine {
    match str::from_utf8(bytes) {
        Ok(text) => ListenLine { output: Some(text.to_owned()), ..ListenLine::default() },
        Err(_) => ListenLine { output_base64: Some(STANDARD.encode(bytes)), ..ListenLine::default() },
    }
}
