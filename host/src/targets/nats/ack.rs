//! Whose fault it is when JetStream or the server refuses a message.

use serde::Deserialize;

use crate::targets::{Answer, Message, template::Destinations};

/// The message, or its headers, exceed the stream's limit.
const TOO_LARGE: [u32; 2] = [10_054, 10_097];
/// The account or the server is out of memory or storage.
const NO_RESOURCES: [u32; 4] = [10_002, 10_023, 10_028, 10_047];
/// The description says why. A stream that is full and discards new messages is one case.
const STORE_FAILED: u32 = 10_077;
const DUPLICATE_IN_PROCESS: u32 = 10_158;
const TOO_MANY_REQUESTS: u32 = 10_167;

#[derive(Deserialize)]
struct Ack {
    stream: Option<String>,
    seq: Option<u64>,
    error: Option<Refusal>,
}

#[derive(Deserialize)]
struct Refusal {
    #[serde(default)]
    err_code: u32,
    description: String,
}

/// `None` for a reply that is not JetStream's: any subscriber to the subject may send one.
pub fn judge(message: &Message, subjects: Destinations, headers: &[u8], body: &[u8]) -> Option<Answer> {
    if headers.starts_with(b"NATS/1.0 503") {
        return Some(message.unavailable(format!("no stream takes the subject `{}`", message.destination())));
    }
    match serde_json::from_slice(body).ok()? {
        Ack { error: Some(refusal), .. } => Some(refused(message, subjects, &refusal)),
        // In NATS 2.10, a replicated stream notes the id before it stores the message, and keeps the id if it then
        // refuses the message. A second attempt is called a duplicate of sequence 0, which no stored message has.
        Ack { stream: Some(_), seq: Some(0), .. } => Some(known_but_not_stored(message)),
        Ack { stream, seq, .. } => stream.and(seq).map(|_| Answer::Done),
    }
}

fn refused(message: &Message, subjects: Destinations, Refusal { err_code, description }: &Refusal) -> Answer {
    let reason = format!("JetStream refused the message: {description}");
    let is_full = matches!(&**description, "maximum messages exceeded" | "maximum bytes exceeded");
    match *err_code {
        code if TOO_LARGE.contains(&code) => Answer::Rejected(reason),
        code if NO_RESOURCES.contains(&code) => Answer::Busy(reason, None),
        STORE_FAILED if is_full => message.no_room(subjects, reason),
        TOO_MANY_REQUESTS => message.no_room(subjects, reason),
        DUPLICATE_IN_PROCESS => known_but_not_stored(message),
        // The stream is sealed, offline or without a leader, or the subject has reached its own limit.
        _ => message.unavailable(reason),
    }
}

/// Such messages recover when the duplicate window ends, and new messages for their subject sooner. So they are a
/// destination of their own, under a name that no subject can have.
fn known_but_not_stored(message: &Message) -> Answer {
    Answer::Unavailable {
        destination: format!("{} duplicates", message.destination()),
        reason: "JetStream knows the message's id but has not stored the message, perhaps because the stream was \
                 full; it can be stored once the stream's duplicate window has passed"
            .to_owned(),
    }
}

/// For an `-ERR` after which the server hangs up.
pub fn hung_up(error: &str) -> Answer {
    const ABOUT_A_MESSAGE: [&str; 4] = ["maximum payload", "maximum control line", "invalid publish subject", "parser"];
    let reason = format!("NATS ended the connection: {error}");
    let error = error.to_ascii_lowercase();
    if ABOUT_A_MESSAGE.iter().any(|start| error.starts_with(start)) {
        Answer::Retry(reason)
    } else if error.starts_with("slow consumer") {
        Answer::Busy(reason, None)
    } else {
        Answer::Down(reason)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn scope(subjects: Destinations, ack: &Value) -> Option<String> {
        judge(&Message::sample("a.b"), subjects, b"", ack.to_string().as_bytes()).map(|answer| answer.scope())
    }

    #[test]
    fn only_a_stored_sequence_is_a_confirmation() {
        for (ack, expected) in [
            (json!({"stream": "s", "seq": 1}), Some("done")),
            (json!({"stream": "s", "seq": 7, "duplicate": true}), Some("done")),
            (json!({"stream": "s", "seq": 0, "duplicate": true}), Some("destination a.b duplicates")),
            (json!({"stream": "s", "seq": 0}), Some("destination a.b duplicates")),
            (json!({"stream": "s"}), None),
            (json!("thanks"), None),
        ] {
            assert_eq!(scope(Destinations::One, &ack).as_deref(), expected, "{ack}");
        }
    }

    #[test]
    fn each_refusal_has_its_scope() {
        let subject = "destination a.b";
        for (code, description, with_one_subject, with_many) in [
            (10_054, "message size exceeds maximum allowed", "rejected", "rejected"),
            (10_002, "resource limits exceeded for account", "busy", "busy"),
            (10_077, "maximum messages exceeded", "busy", subject),
            (10_077, "maximum bytes exceeded", "busy", subject),
            (10_167, "too many requests", "busy", subject),
            (10_077, "maximum messages per subject exceeded", subject, subject),
            (10_109, "invalid operation on sealed stream", subject, subject),
            (10_158, "duplicate message id is in process", "destination a.b duplicates", "destination a.b duplicates"),
        ] {
            let ack = json!({"stream": "s", "seq": 0, "error": {"err_code": code, "description": description}});
            assert_eq!(scope(Destinations::One, &ack).unwrap(), with_one_subject, "{ack}");
            assert_eq!(scope(Destinations::Many, &ack).unwrap(), with_many, "{ack}");
        }
        let no_stream = judge(&Message::sample("a.b"), Destinations::One, b"NATS/1.0 503\r\n\r\n", b"");
        assert_eq!(no_stream.unwrap().scope(), subject);
        let errors = ["Maximum Payload Violation", "Slow Consumer", "User Authentication Expired"];
        assert_eq!(errors.map(|error| hung_up(error).scope()), ["retry", "busy", "down"]);
    }
}
