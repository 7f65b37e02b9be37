//! Whose fault it is when a channel closes under a batch.

use lapin::ErrorKind;

use crate::targets::Answer;

#[derive(Debug, PartialEq, Eq)]
pub enum Refusal {
    /// A message has more than this many bytes.
    TooLarge(usize),
    /// The user may not publish under one of the routing keys.
    Forbidden(String),
    /// The answer for the whole batch.
    Other(Answer),
}

impl From<lapin::Error> for Refusal {
    fn from(error: lapin::Error) -> Self {
        let reason = format!("publishing failed: {error}");
        match error.kind() {
            ErrorKind::ProtocolError(close) => Self::read(close.get_id(), close.get_message().as_str(), reason),
            _ => Self::Other(Answer::Retry(reason)),
        }
    }
}

impl Refusal {
    /// RabbitMQ has no codes of its own for the first two cases, so they are known by their text.
    fn read(code: u16, text: &str, reason: String) -> Self {
        if let Some(max) = size_limit(text) {
            return Self::TooLarge(max);
        }
        match code {
            403 if text.contains("access to topic '") => Self::Forbidden(reason),
            // The content is too large, a precondition failed, or a frame is malformed: a header can cause these.
            311 | 406 | 501 | 502 => Self::Other(Answer::Retry(reason)),
            // The broker lacks resources.
            506 => Self::Other(Answer::Busy(reason, None)),
            _ => Self::Other(Answer::Down(reason)),
        }
    }
}

fn size_limit(text: &str) -> Option<usize> {
    text.strip_prefix("PRECONDITION_FAILED - message size ")?.rsplit_once(" max size ")?.1.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_reason_to_close_a_channel_has_its_scope() {
        let read = |code, text| Refusal::read(code, text, String::new());
        let large = "PRECONDITION_FAILED - message size 20 is larger than configured max size 10";
        assert_eq!(read(406, large), Refusal::TooLarge(10));
        let forbidden = "ACCESS_REFUSED - write access to topic 'k' in exchange 'e' in vhost '/' refused for user 'u'";
        assert_eq!(read(403, forbidden), Refusal::Forbidden(String::new()));
        for (code, text, scope) in [
            (406, "PRECONDITION_FAILED - invalid message", "retry"),
            (501, "FRAME_ERROR", "retry"),
            (506, "RESOURCE_ERROR", "busy"),
            (403, "ACCESS_REFUSED - cannot publish to internal exchange", "down"),
            (404, "NOT_FOUND - no exchange", "down"),
            (320, "CONNECTION_FORCED - shutdown", "down"),
        ] {
            let Refusal::Other(answer) = read(code, text) else { panic!("{text}") };
            assert_eq!(answer.scope(), scope, "{text}");
        }
    }
}
