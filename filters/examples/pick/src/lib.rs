//! Drops small objects, and sends only the bucket, key and size of the others.

use bucketsieve_sdk::{Event, Result, Verdict};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    #[serde(default)]
    min_size: u64,
}

#[derive(Serialize)]
struct Picked<'a> {
    bucket: &'a str,
    key: &'a str,
    size: u64,
}

fn pick(event: &Event, params: &Params) -> Result<Verdict> {
    let size = event.size().unwrap_or(0);
    if size < params.min_size {
        return Ok(Verdict::Drop);
    }
    Verdict::emit(&Picked { bucket: &event.bucket(), key: &event.key(), size })
}

bucketsieve_sdk::export!(pick);

#[cfg(test)]
mod tests {
    use bucketsieve_sdk::testing::{EventBuilder, Filter};

    use super::*;

    #[test]
    fn emits_three_fields_with_the_plain_key() {
        let filter = Filter::new(pick, r#"{"min_size":5}"#).unwrap();
        let outcome = filter.run(EventBuilder::new("docs", "a/\"b\" é+.txt").size(5));
        assert_eq!(outcome.text(), r#"{"bucket":"docs","key":"a/\"b\" é+.txt","size":5}"#);
    }

    #[test]
    fn a_missing_size_is_zero() {
        let run = |params| Filter::new(pick, params).unwrap().run(EventBuilder::new("docs", "a"));
        assert_eq!(run("{}").json()["size"], 0);
        assert_eq!(run(r#"{"min_size":1}"#).verdict, Ok(Verdict::Drop));
    }
}
