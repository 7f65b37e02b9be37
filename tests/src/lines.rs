//! An answer that goes on: a listener's stream.

use http_body_util::BodyExt;
use hyper::body::Incoming;
use serde_json::Value;

use crate::PATIENCE;

pub struct Lines {
    pub(crate) body: Incoming,
    pub(crate) pending: Vec<u8>,
}

impl Lines {
    /// The next bytes, or `None` at the end.
    pub async fn chunk(&mut self) -> Option<Vec<u8>> {
        let frame = tokio::time::timeout(PATIENCE, self.body.frame()).await.expect("the stream is silent");
        Some(frame?.unwrap().into_data().unwrap().into())
    }

    pub async fn line(&mut self) -> Option<Value> {
        let read = async {
            loop {
                if let Some(end) = self.pending.iter().position(|byte| *byte == b'\n') {
                    return Some(serde_json::from_slice(self.pending.drain(..=end).as_slice()).unwrap());
                }
                let chunk = self.chunk().await?;
                self.pending.extend(chunk);
            }
        };
        tokio::time::timeout(PATIENCE, read).await.expect("no line came")
    }

    /// The next line that is no keep-alive.
    pub async fn news(&mut self) -> Option<Value> {
        let is_news =
            |line: &Value| line.as_object().unwrap().iter().any(|(name, value)| name != "Cursor" && !value.is_null());
        let read = async {
            loop {
                match self.line().await {
                    Some(line) if !is_news(&line) => {}
                    other => return other,
                }
            }
        };
        tokio::time::timeout(PATIENCE, read).await.expect("only keep-alives came")
    }

    /// The object's key in the next event.
    pub async fn key(&mut self) -> String {
        let line = self.news().await.expect("the stream ended");
        line["Records"][0]["s3"]["object"]["key"].as_str().unwrap_or_else(|| panic!("{line}")).to_owned()
    }
}
