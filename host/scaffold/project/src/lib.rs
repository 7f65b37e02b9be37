use bucketsieve_sdk::{Event, Result, Verdict, json};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    #[serde(default)]
    min_size: u64,
}

fn filter(event: &Event, params: &Params) -> Result<Verdict> {
    let size = event.size().unwrap_or(0);
    if size < params.min_size {
        return Ok(Verdict::Drop);
    }
    Verdict::emit(&json!({"bucket": event.bucket(), "key": event.key(), "size": size}))
}

bucketsieve_sdk::export!(filter);

#[cfg(test)]
mod tests {
    use bucketsieve_sdk::testing::{EventBuilder, Filter};

    use super::*;

    #[test]
    fn small_objects_are_dropped() {
        let filter = Filter::new(filter, r#"{"min_size":10}"#).unwrap();
        let run = |size| filter.run(EventBuilder::new("photos", "cat.jpg").size(size));
        assert_eq!(run(9).verdict, Ok(Verdict::Drop));
        assert_eq!(run(10).json()["key"], "cat.jpg");
    }
}
