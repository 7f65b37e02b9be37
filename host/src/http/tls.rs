//! The server's certificate, which is read again when its files change.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio_rustls::TlsAcceptor;

use crate::net::provider;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Certificate {
    cert: PathBuf,
    key: PathBuf,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    current: Arc<CertifiedKey>,
    checked: Instant,
    failing: bool,
}

fn load(cert: &Path, key: &Path) -> Result<Arc<CertifiedKey>, String> {
    let chain = CertificateDer::pem_file_iter(cert).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain = chain.map_err(|error| format!("cannot read a certificate from {}: {error}", cert.display()))?;
    let private = PrivateKeyDer::from_pem_file(key);
    let private = private.map_err(|error| format!("cannot read a private key from {}: {error}", key.display()))?;
    let certified = CertifiedKey::from_der(chain, private, &provider());
    certified.map(Arc::new).map_err(|error| format!("{} does not go with {}: {error}", key.display(), cert.display()))
}

impl Certificate {
    pub fn acceptor(cert: PathBuf, key: PathBuf) -> Result<TlsAcceptor, String> {
        let state = Mutex::new(State { current: load(&cert, &key)?, checked: Instant::now(), failing: false });
        let config = ServerConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Self { cert, key, state }));
        Ok(Arc::new(config).into())
    }
}

impl ResolvesServerCert for Certificate {
    /// Files that are half written, or do not go together yet, leave the old certificate in force.
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut state = self.state.lock();
        if state.checked.elapsed() >= CHECK_INTERVAL {
            let loaded = load(&self.cert, &self.key);
            let was_failing = std::mem::replace(&mut state.failing, loaded.is_err());
            state.checked = Instant::now();
            match loaded {
                Ok(loaded) if loaded.cert != state.current.cert => {
                    tracing::info!("serving a new certificate");
                    state.current = loaded;
                }
                Err(error) if !was_failing => tracing::error!(error, "keeping the old certificate"),
                _ => {}
            }
        }
        Some(Arc::clone(&state.current))
    }
}
