//! Turns uploads and removals into messages for a Slack incoming webhook.

use bucketsieve_sdk::{Event, Result, Verdict, json};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    /// A line to put first, such as `<!here>`.
    heading: Option<String>,
}

fn slack(event: &Event, params: &Params) -> Result<Verdict> {
    let object = escape(&format!("{}/{}", event.bucket(), event.key()));
    let mut text = match event.name().split(':').nth(1) {
        Some("ObjectCreated") => format!("Uploaded {object} ({})", size(event.size().unwrap_or(0))),
        Some("ObjectRemoved") => format!("Removed {object}"),
        _ => return Ok(Verdict::Drop),
    };
    if let Some(heading) = &params.heading {
        text = format!("{heading}\n{text}");
    }
    Verdict::emit(&json!({ "text": text }))
}

bucketsieve_sdk::export!(slack);

/// Whoever uploads chooses the key, and must not be able to mention a channel through it.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn size(bytes: u64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match bytes.checked_ilog(1024).unwrap_or(0) {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}", bytes as f64 / 1024_u64.pow(power) as f64, UNITS[power as usize]),
    }
}

#[cfg(test)]
mod tests {
    use bucketsieve_sdk::testing::{EventBuilder, Filter};

    use super::*;

    #[test]
    fn announces_an_upload_under_the_heading() {
        let filter = Filter::new(slack, r#"{"heading":"<!here>"}"#).unwrap();
        let outcome = filter.run(EventBuilder::new("docs", "q1 <!channel>.pdf").size(1536));
        let text = "<!here>\nUploaded docs/q1 &lt;!channel&gt;.pdf (1.5 KiB)";
        assert_eq!(outcome.json(), json!({ "text": text }));
    }

    #[test]
    fn announces_removals_but_not_reads() {
        let filter = Filter::new(slack, "{}").unwrap();
        let run = |name| filter.run(EventBuilder::new("docs", "a").name(name));
        assert_eq!(run("s3:ObjectRemoved:Delete").json()["text"], "Removed docs/a");
        assert_eq!(run("s3:ObjectAccessed:Get").verdict, Ok(Verdict::Drop));
    }
}
