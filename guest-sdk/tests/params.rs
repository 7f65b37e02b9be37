//! What a tenant is told about bad params.

use bucketsieve_sdk::{Verdict, testing::Filter};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    limit: u8,
    #[serde(default)]
    tags: Vec<String>,
}

fn refusal(params: &str) -> String {
    let filter =
        Filter::new(|_, params: &Params| Ok(Verdict::keep_if(params.tags.len() < params.limit.into())), params);
    filter.err().unwrap()
}

#[test]
fn the_message_names_the_field() {
    for (params, expected) in [
        (r#"{"limit":"1","tags":[]}"#, "params.limit: invalid type: string"),
        (r#"{"limit":300}"#, "params.limit: invalid value: integer `300`"),
        (r#"{"limit":1,"tags":["a",2]}"#, "params.tags: invalid type: integer `2`"),
        (r#"{"limit":1,"other":1}"#, "params.other: unknown field `other`"),
    ] {
        assert!(refusal(params).starts_with(expected), "{}", refusal(params));
    }
}

#[test]
fn a_missing_field_is_not_blamed_on_another() {
    assert_eq!(refusal(r#"{"tags":[]}"#), "params: missing field `limit`");
}
