//! Checks that a message is from SNS and from a pinned topic, and confirms subscriptions.

mod notice;

use std::time::{Duration, SystemTime};

use base64::{Engine, engine::general_purpose::STANDARD};
use bytes::Bytes;
use hashlink::LruCache;
use hyper::Request;
use parking_lot::Mutex;
use ring::signature::{RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use url::{Position, Url};
use x509_cert::{Certificate, der::Decode};

pub use self::notice::{Notice, check_topic};
use crate::net::{Dialer, Endpoint, HTTP, HttpConnection, TlsSettings};

const KEPT_CERTIFICATES: usize = 128;
const MAX_FETCHED_BYTES: usize = 64 << 10;
/// SNS gives up on us after 15 s, and a confirmation takes two fetches.
const FETCH_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(Debug, thiserror::Error)]
pub enum SnsError {
    #[error("{0}")]
    Refused(String),
    /// It may work the next time.
    #[error("cannot fetch the {0} from SNS: {1}")]
    Unreachable(&'static str, String),
}

#[derive(Clone)]
struct Signer {
    public_key: Bytes,
    valid: std::ops::RangeInclusive<SystemTime>,
}

impl Signer {
    /// The certificate's issuer is not checked. It is trusted because it came from SNS's host over TLS.
    fn read(pem: &[u8]) -> Option<Self> {
        let certificate = Certificate::from_der(&CertificateDer::from_pem_slice(pem).ok()?).ok()?;
        let key = certificate.tbs_certificate().subject_public_key_info();
        let validity = certificate.tbs_certificate().validity();
        Some(Self {
            public_key: Bytes::copy_from_slice(key.subject_public_key.as_bytes()?),
            valid: validity.not_before.to_system_time()..=validity.not_after.to_system_time(),
        })
    }
}

pub struct Sns {
    signers: Mutex<LruCache<Url, Signer>>,
}

impl Default for Sns {
    fn default() -> Self {
        Self { signers: Mutex::new(LruCache::new(KEPT_CERTIFICATES)) }
    }
}

impl Sns {
    /// `fetch` is only ever given a URL of SNS's own.
    pub async fn verify<F: Future<Output = Result<Bytes, String>>>(
        &self,
        notice: &Notice,
        topics: &[String],
        fetch: impl Fn(Url) -> F,
    ) -> Result<(), SnsError> {
        let refused = |message: &str| SnsError::Refused(message.to_owned());
        notice.check_topic(topics)?;
        let url = notice.certificate_url()?;
        let confirmation = notice.asks_to_confirm().then(|| notice.confirmation_url()).transpose()?;
        let algorithm = match &*notice.signature_version {
            "1" => &RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
            "2" => &RSA_PKCS1_2048_8192_SHA256,
            _ => return Err(refused("`SignatureVersion` must be \"1\" or \"2\"")),
        };
        let signature = STANDARD.decode(&notice.signature).map_err(|_| refused("`Signature` is not base64"))?;

        let is_valid = |signer: &Signer| signer.valid.contains(&SystemTime::now());
        let kept = self.signers.lock().get(&url).cloned().filter(is_valid);
        let signer = match kept {
            Some(signer) => signer,
            None => {
                let unreachable = |cause| SnsError::Unreachable("certificate", cause);
                let pem = fetch(url.clone()).await.map_err(unreachable)?;
                let signer =
                    Signer::read(&pem).ok_or_else(|| unreachable("the answer is no certificate".to_owned()))?;
                let signer = Some(signer)
                    .filter(is_valid)
                    .ok_or_else(|| refused("the certificate has expired, or is not valid yet"))?;
                self.signers.lock().insert(url, signer.clone());
                signer
            }
        };
        UnparsedPublicKey::new(algorithm, &signer.public_key)
            .verify(notice.signed_text().as_bytes(), &signature)
            .map_err(|_| refused("the signature does not fit the message"))?;

        if let Some(url) = confirmation {
            fetch(url).await.map_err(|cause| SnsError::Unreachable("confirmation", cause))?;
        }
        Ok(())
    }
}

/// A GET through the egress guard, which follows no redirect.
pub async fn fetch(dialer: &Dialer, url: Url) -> Result<Bytes, String> {
    let get = async {
        let endpoint = Endpoint::new(url.as_str(), HTTP, &TlsSettings::default()).map_err(|error| error.to_string())?;
        let request = Request::get(&url[Position::BeforePath..Position::AfterQuery]).body(Bytes::new());
        let _permit = dialer.sockets.take().await;
        let mut connection = HttpConnection::open(dialer, &endpoint, MAX_FETCHED_BYTES).await?;
        let answer = connection.send(request.map_err(|error| error.to_string())?).await?;
        if answer.status().is_success() {
            Ok(answer.into_body())
        } else {
            Err(format!("it answered {}", answer.status()))
        }
    };
    tokio::time::timeout(FETCH_TIMEOUT, get).await.map_err(|_| "it did not answer in time".to_owned())?
}
