//! The decoders and the check of SNS's messages, for benchmarks and tests. It is no stable interface.

use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use url::Url;

use super::sns::{self, Notice, Sns};
use crate::{
    api::{SourceKind, SourceSpec},
    net::{Dialer, Egress},
    source::{Decoded, Defaults},
};

/// Gives a function that decodes a body and counts its events.
pub fn decoder(kind: &str) -> serde_json::Result<impl Fn(&Bytes) -> usize + use<>> {
    let spec = SourceSpec::of_kind(serde_json::from_value::<SourceKind>(kind.into())?);
    Ok(move |body: &Bytes| {
        let records = spec.decode(body, &Defaults { region: "", stamp: &Timestamp::now }).unwrap_or_default();
        std::hint::black_box(&records).iter().filter(|record| matches!(record, Decoded::Event { .. })).count()
    })
}

/// Checks messages as ingest does, but asks another server what it would ask SNS.
pub struct Verifier {
    sns: Sns,
    stand_in: String,
    dialer: Dialer,
}

impl Verifier {
    /// `https://HOST/PATH` is fetched as `STAND_IN/HOST/PATH`, by a tenant that may reach the `allowed` networks.
    pub fn new(stand_in: &str, allowed: &[&str]) -> Self {
        let egress =
            Egress::Public(allowed.iter().filter_map(|network| network.parse().ok()).collect(), Arc::default());
        Self { sns: Sns::default(), stand_in: stand_in.to_owned(), dialer: Dialer { egress, ..Dialer::unguarded() } }
    }

    pub async fn verify(&self, message: Bytes, topics: &[String]) -> Result<(), Box<dyn std::error::Error>> {
        let notice = Notice::only(&[message])?.ok_or("there is no message")?;
        let fetch = async |url: Url| {
            let moved = format!("{}/{}", self.stand_in, &url[url::Position::BeforeHost..]);
            sns::fetch(&self.dialer, moved.parse().map_err(|_| "the stand-in is no URL")?).await
        };
        Ok(self.sns.verify(&notice, topics, fetch).await?)
    }
}
