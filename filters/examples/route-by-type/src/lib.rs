//! Sets `route` from the content type, for a target whose routing key or topic has `{route}`.

use std::collections::BTreeMap;

use bucketsieve_sdk::{Event, Result, Verdict, message};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    /// Routes for exact types, such as `{"application/pdf":"documents"}`.
    #[serde(default)]
    routes: BTreeMap<String, String>,
}

/// The uploader chooses the content type, so only known words become routes.
const FAMILIES: [&str; 4] = ["audio", "image", "text", "video"];

fn route_by_type(event: &Event, params: &Params) -> Result<Verdict> {
    let content_type = event.content_type().unwrap_or_default().to_ascii_lowercase();
    let essence = content_type.split(';').next().unwrap_or_default().trim();
    let family = essence.split('/').next().filter(|it| FAMILIES.contains(it));
    let exact = params.routes.get(essence).map(String::as_str);
    message::set_route(exact.or(family).unwrap_or("other"));
    Ok(Verdict::Keep)
}

bucketsieve_sdk::export!(route_by_type);

#[cfg(test)]
mod tests {
    use bucketsieve_sdk::testing::{EventBuilder, Filter};

    use super::*;

    #[test]
    fn prefers_the_exact_type_then_its_family() {
        let filter = Filter::new(route_by_type, r#"{"routes":{"text/csv":"tables"}}"#).unwrap();
        for (content_type, route) in [
            ("Text/CSV; charset=utf-8", "tables"),
            ("text/plain", "text"),
            ("image/png", "image"),
            ("made.up/thing", "other"),
            ("", "other"),
        ] {
            let outcome = filter.run(EventBuilder::new("docs", "a").content_type(content_type));
            assert_eq!(outcome.verdict, Ok(Verdict::Keep));
            assert_eq!(outcome.attributes["route"], route, "{content_type}");
        }
    }
}
