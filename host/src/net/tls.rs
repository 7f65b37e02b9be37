//! TLS for outgoing connections, from PEM text. A tenant names no file.

use std::sync::{Arc, OnceLock};

use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::{VerifyMode, verify_mode::Lenient};
use crate::api::{Invalid, Secret};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline, description = "Each is PEM text.")]
pub struct TlsSettings {
    /// Trusted in place of the system's authorities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert: Option<String>,
    #[serde(default)]
    pub key: Secret<Option<String>>,
}

/// The system's certificate authorities, loaded when first needed.
#[derive(Clone, Default)]
pub struct Roots(Arc<OnceLock<Arc<RootCertStore>>>);

impl Roots {
    fn get(&self) -> Arc<RootCertStore> {
        Arc::clone(self.0.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(roots)
        }))
    }

    /// The same authorities, for a library that builds its own store. It reads files, so it blocks.
    pub fn certificates() -> Vec<CertificateDer<'static>> {
        let all = rustls_native_certs::load_native_certs().certs.into_iter();
        all.filter(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok()).collect()
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Checked [`TlsSettings`].
#[derive(Clone)]
pub(super) struct Tls {
    ca: Option<Arc<RootCertStore>>,
    identity: Option<Arc<SingleCertAndKey>>,
}

impl Tls {
    pub fn new(settings: &TlsSettings) -> Result<Self, Invalid> {
        let identity = match (&settings.cert, settings.key.expose()) {
            (Some(cert), Some(key)) => Some(identity(cert, key)?),
            (Some(_), None) => return Err(Invalid::new("key", "is required with `cert`")),
            (None, Some(_)) => return Err(Invalid::new("cert", "is required with `key`")),
            (None, None) => None,
        };
        Ok(Self { ca: settings.ca.as_deref().map(authorities).transpose()?, identity })
    }

    pub async fn connect(
        &self,
        roots: &Roots,
        host: &str,
        verify_mode: VerifyMode,
        tcp: TcpStream,
    ) -> Result<TlsStream<TcpStream>, String> {
        let provider = Arc::new(provider());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let roots = || self.ca.clone().unwrap_or_else(|| roots.get());
        let builder = if verify_mode == VerifyMode::Full {
            builder.with_root_certificates(roots())
        } else {
            let roots = (verify_mode == VerifyMode::Issuer).then(roots);
            builder.dangerous().with_custom_certificate_verifier(Arc::new(Lenient { roots, algorithms }))
        };
        let config = match self.identity.clone() {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        let name = ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?;
        TlsConnector::from(Arc::new(config)).connect(name, tcp).await.map_err(|error| error.to_string())
    }
}

fn certificates(field: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    let found = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if found.is_empty() {
        return Err(Invalid::new(field, "must be the PEM text of a certificate, not a file's name"));
    }
    Ok(found)
}

fn authorities(pem: &str) -> Result<Arc<RootCertStore>, Invalid> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates("ca", pem)? {
        roots.add(certificate).map_err(|error| Invalid::new("ca", error.to_string()))?;
    }
    Ok(Arc::new(roots))
}

fn identity(cert: &str, key: &str) -> Result<Arc<SingleCertAndKey>, Invalid> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| Invalid::new("key", "must be the PEM text of a private key without a passphrase"))?;
    let certified = CertifiedKey::from_der(certificates("cert", cert)?, key, &provider())
        .map_err(|error| Invalid::new("key", format!("cannot be used with `cert`: {error}")))?;
    Ok(Arc::new(certified.into()))
}
