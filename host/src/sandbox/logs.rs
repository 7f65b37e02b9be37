//! What a filter logs in one call, within its budget.

use crate::{
    api::{Level, LogLine},
    printable::printable,
};

/// Charged for each line, so that empty lines are not free.
const LINE_COST: usize = 16;
const MAX_ERROR_BYTES: usize = 512;

#[derive(Default)]
pub struct Logs {
    budget: usize,
    used: usize,
    cut: bool,
    lines: Vec<LogLine>,
    /// Output that has not reached a line break yet.
    open: Option<(Level, Vec<u8>)>,
    /// Kept beyond the budget, because a panic's message comes last.
    last_error: Option<String>,
}

/// At most about `max_bytes` of a guest's bytes, as text that is safe to show.
pub fn guest_text(bytes: &[u8], max_bytes: usize) -> String {
    printable(&String::from_utf8_lossy(&bytes[..bytes.len().min(max_bytes + 4)]), max_bytes)
}

impl Logs {
    pub fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    pub fn line(&mut self, level: Level, bytes: &[u8]) {
        if level == Level::Error {
            self.last_error = Some(guest_text(bytes, MAX_ERROR_BYTES));
        }
        let room = self.budget.saturating_sub(self.used + LINE_COST);
        self.cut |= room == 0 || bytes.len() > room;
        if room > 0 {
            let message = guest_text(bytes, room);
            self.used += message.len() + LINE_COST;
            self.lines.push(LogLine { level, message });
        }
    }

    /// Standard output and error, which come in pieces of any size.
    pub fn write(&mut self, level: Level, bytes: &[u8]) {
        if self.open.as_ref().is_some_and(|(open, _)| *open != level) {
            self.end_line();
        }
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            if self.cut {
                return;
            }
            let text = piece.strip_suffix(b"\n").unwrap_or(piece);
            let (_, line) = self.open.get_or_insert((level, Vec::new()));
            line.extend_from_slice(&text[..text.len().min(self.budget)]);
            if text.len() < piece.len() || line.len() >= self.budget {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        if let Some((level, line)) = self.open.take() {
            self.line(level, &line);
        }
    }

    /// The start of the last line that was kept.
    pub fn last_line(&mut self) -> Option<String> {
        self.end_line();
        self.lines.last().map(|line| printable(&line.message, MAX_ERROR_BYTES))
    }

    pub fn last_error(&self) -> Option<&str> {
        self.last_error.as_deref()
    }

    pub fn finish(mut self) -> Vec<LogLine> {
        self.end_line();
        if self.cut {
            let message = format!("the rest of the log is cut: the limit `log_bytes` is {}", self.budget);
            self.lines.push(LogLine { level: Level::Warn, message });
        }
        self.lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(logs: Logs) -> Vec<String> {
        logs.finish().into_iter().map(|line| line.message).collect()
    }

    #[test]
    fn output_is_put_together_into_lines() {
        let mut logs = Logs::new(1000);
        logs.write(Level::Info, b"a");
        logs.write(Level::Info, b"b\n\x1bc");
        logs.write(Level::Warn, b"d");
        assert_eq!(messages(logs), ["ab", "\\u{1b}c", "d"]);
    }

    #[test]
    fn a_flood_is_cut_and_the_last_error_survives_it() {
        let mut logs = Logs::new(64);
        (0..1000).for_each(|_| logs.line(Level::Info, b""));
        logs.line(Level::Error, b"panicked");
        assert_eq!(logs.last_error(), Some("panicked"));
        assert_eq!(messages(logs), ["", "", "", "the rest of the log is cut: the limit `log_bytes` is 64"]);
    }
}
