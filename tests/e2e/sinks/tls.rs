//! TLS for a relay that a test puts in front of a server.

use std::sync::Arc;

use bucketsieve_tests::outside::Address;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        RootCertStore, ServerConfig,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

/// With the certificates of `server`. It wants one from the client too.
pub fn acceptor(server: &Address) -> TlsAcceptor {
    let certificate = |name| CertificateDer::from_pem_slice(server.pem(name).as_bytes()).unwrap();
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_slice(server.pem("server.key").as_bytes()).unwrap();
    #[expect(deprecated, reason = "it is the provider that the product has")]
    let provider = Arc::new(tokio_rustls::rustls::crypto::ring::default_provider());
    let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap();
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = builder.with_client_cert_verifier(clients).with_single_cert(vec![certificate("server.pem")], key);
    Arc::new(config.unwrap()).into()
}
