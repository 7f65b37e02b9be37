//! TLS for outgoing connections, from PEM text. A tenant names no file.

mod certificate;
mod explain;
mod verifier;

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

pub use self::certificate::channel_binding;
use self::verifier::{Authorities, Verifier};
use crate::api::{Invalid, Secret};

#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(inline, description = "`ca`, `cert` and `key` are PEM text.")]
pub struct TlsSettings {
    /// Trusted in place of the system's authorities.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ca: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cert: Option<String>,
    #[serde(default)]
    pub key: Secret<Option<String>>,
    /// The name to ask the server for and to find in its certificate, in place of the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server_name: Option<String>,
    /// By default `full`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify: Option<VerifyMode>,
}

/// How closely a server's certificate is checked. `ca` checks who has signed it, and `full` its name too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum VerifyMode {
    #[default]
    Full,
    Ca,
    None,
}

/// The system's certificate authorities, loaded when first needed.
#[derive(Clone, Default)]
pub struct Roots(Arc<OnceLock<Arc<Authorities>>>);

impl Roots {
    fn get(&self) -> Arc<Authorities> {
        Arc::clone(self.0.get_or_init(|| {
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            Arc::new(Authorities { anchors, pinned: Vec::new() })
        }))
    }
}

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Checked [`TlsSettings`].
#[derive(Clone)]
pub(super) struct Tls {
    ca: Option<Arc<Authorities>>,
    trusts_system: bool,
    identity: Option<Arc<SingleCertAndKey>>,
    server_name: Option<ServerName<'static>>,
    pub verify: VerifyMode,
}

impl Tls {
    pub fn new(settings: &TlsSettings) -> Result<Self, Invalid> {
        let identity = match (&settings.cert, settings.key.expose()) {
            (Some(cert), Some(key)) => Some(identity(cert, key)?),
            (Some(_), None) => return Err(Invalid::new("key", "is required with `cert`")),
            (None, Some(_)) => return Err(Invalid::new("cert", "is required with `key`")),
            (None, None) => None,
        };
        let verify = settings.verify.unwrap_or_default();
        if verify == VerifyMode::None && settings.ca.is_some() {
            return Err(Invalid::new("ca", "has no effect if `verify` is `none`"));
        }
        let server_name = settings.server_name.clone().map(ServerName::try_from).transpose();
        Ok(Self {
            ca: settings.ca.as_deref().map(authorities).transpose()?,
            trusts_system: settings.ca.is_none(),
            identity,
            server_name: server_name.map_err(|_| Invalid::new("server_name", "must be a host's name or address"))?,
            verify,
        })
    }

    /// For a server of another name, which may also be a public one. With the system's authorities, anyone can get a
    /// certificate that passes without a check of its name.
    pub fn for_other_server(&self) -> Self {
        let verify = if self.verify == VerifyMode::Ca { VerifyMode::Full } else { self.verify };
        Self { trusts_system: true, server_name: None, verify, ..self.clone() }
    }

    pub async fn connect(&self, roots: &Roots, host: &str, tcp: TcpStream) -> Result<TlsStream<TcpStream>, String> {
        let provider = Arc::new(provider());
        let system = (self.trusts_system && self.verify != VerifyMode::None).then(|| roots.get());
        let verifier = Verifier {
            mode: self.verify,
            trusted: self.ca.iter().cloned().chain(system).collect(),
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match self.identity.clone() {
            Some(identity) => builder.with_client_cert_resolver(identity),
            None => builder.with_no_client_auth(),
        };
        let name = match &self.server_name {
            Some(name) => name.clone(),
            None => ServerName::try_from(host.to_owned()).map_err(|error| error.to_string())?,
        };
        TlsConnector::from(Arc::new(config)).connect(name, tcp).await.map_err(|error| explain::handshake(&error))
    }
}

fn certificates(field: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, Invalid> {
    let found = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().unwrap_or_default();
    if found.is_empty() {
        return Err(Invalid::new(field, "must be the PEM text of a certificate, not a file's name"));
    }
    Ok(found)
}

fn authorities(pem: &str) -> Result<Arc<Authorities>, Invalid> {
    let pinned = certificates("ca", pem)?;
    let mut anchors = RootCertStore::empty();
    for certificate in &pinned {
        anchors.add(certificate.clone()).map_err(|error| Invalid::new("ca", error.to_string()))?;
    }
    Ok(Arc::new(Authorities { anchors, pinned }))
}

/// Checks that the key is the certificate's. rustls has this check too, but it cannot read a certificate of version 1.
fn identity(cert: &str, key: &str) -> Result<Arc<SingleCertAndKey>, Invalid> {
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| Invalid::new("key", "must be the PEM text of a private key without a passphrase"))?;
    let key = provider().key_provider.load_private_key(key);
    let key = key.map_err(|_| Invalid::new("key", "must be RSA of at least 2,048 bits, P-256, P-384 or Ed25519"))?;
    let chain = certificates("cert", cert)?;
    let certified = certificate::public_key(&chain[0]).map_err(|_| Invalid::new("cert", "is not a certificate"))?;
    if key.public_key().is_some_and(|own| own != certified) {
        return Err(Invalid::new("key", "cannot be used with `cert`: it is the key of another certificate"));
    }
    Ok(Arc::new(CertifiedKey::new(chain, key).into()))
}
