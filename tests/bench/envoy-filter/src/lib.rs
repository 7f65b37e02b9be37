//! What the example `pick` does, as a filter for Envoy.

use std::borrow::Cow;

use proxy_wasm::{
    traits::{Context, HttpContext},
    types::Action,
};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(rename = "Records", borrow)]
    records: [Record<'a>; 1],
}

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(borrow)]
    s3: S3<'a>,
}

#[derive(Deserialize)]
struct S3<'a> {
    #[serde(borrow)]
    bucket: Bucket<'a>,
    #[serde(borrow)]
    object: Object<'a>,
}

#[derive(Deserialize)]
struct Bucket<'a> {
    #[serde(borrow)]
    name: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Object<'a> {
    #[serde(borrow)]
    key: Cow<'a, str>,
    size: u64,
}

#[derive(Serialize)]
struct Picked<'a> {
    bucket: &'a str,
    key: &'a str,
    size: u64,
}

fn pick(body: &[u8]) -> Option<Vec<u8>> {
    let Envelope { records: [Record { s3: S3 { bucket, object } }] } = serde_json::from_slice(body).ok()?;
    let picked = Picked { bucket: &bucket.name, key: &object.key, size: object.size };
    serde_json::to_vec(&picked).ok().filter(|_| picked.size >= 1000)
}

struct Pick;

impl Context for Pick {}

impl HttpContext for Pick {
    /// The head waits for the new body's length.
    fn on_http_request_headers(&mut self, _: usize, _: bool) -> Action {
        Action::Pause
    }

    fn on_http_request_body(&mut self, size: usize, is_whole: bool) -> Action {
        if !is_whole {
            return Action::Pause;
        }
        let Some(picked) = self.get_http_request_body(0, size).and_then(|body| pick(&body)) else {
            self.send_http_response(204, Vec::new(), None);
            return Action::Pause;
        };
        self.set_http_request_header("content-length", Some(&picked.len().to_string()));
        self.set_http_request_body(0, size, &picked);
        Action::Continue
    }
}

proxy_wasm::main! {{
    proxy_wasm::set_http_context(|_, _| Box::new(Pick));
}}
