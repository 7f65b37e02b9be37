//! Checks a server's certificate.
//!
//! webpki checks every certificate that it can. It refuses three kinds that OpenSSL makes by default and accepts: those
//! of version 1, those that are marked as an authority, and those that have their name only in the subject.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime},
    server::ParsedCertificate,
};

use super::{
    VerifyMode,
    certificate::{Presented, has_signed, may_constrain_names, public_key},
};

/// This bounds the signatures that one handshake can make us check.
const MAX_INTERMEDIATES: usize = 4;

#[derive(Debug)]
pub struct Authorities {
    pub anchors: RootCertStore,
    /// A server may present one of these as its own, whoever has signed it.
    pub pinned: Vec<CertificateDer<'static>>,
}

#[derive(Debug)]
pub struct Verifier {
    pub mode: VerifyMode,
    pub trusted: Vec<Arc<Authorities>>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    /// webpki holds only a certificate's alternative names against an authority's constraints. So a name in the subject,
    /// and a certificate that webpki does not check, count only under authorities that have no constraints.
    fn check_issuer(
        &self,
        certificate: &CertificateDer<'_>,
        leaf: Option<&Presented<'_>>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<(), Error> {
        let anchors = self.trusted.iter().flat_map(|authorities| &authorities.anchors.roots);
        let unconstrained = anchors.clone().filter(|anchor| anchor.name_constraints.is_none());
        if let Some(leaf) = leaf {
            let is_pinned = self.trusted.iter().any(|authorities| authorities.pinned.contains(certificate));
            if is_pinned || leaf.is_irregular() {
                if !is_pinned && !self.has_chain(leaf, intermediates, &Vec::from_iter(unconstrained), now) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                return Ok(leaf.check_use(now)?);
            }
        }
        let mut intermediates = intermediates.to_vec();
        let roots = if self.mode == VerifyMode::Full && leaf.is_some_and(Presented::is_named_by_subject) {
            intermediates.retain(|intermediate| !may_constrain_names(intermediate));
            RootCertStore::from_iter(unconstrained.cloned())
        } else {
            RootCertStore::from_iter(anchors.cloned())
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        verify_server_cert_signed_by_trust_anchor(&parsed, &roots, &intermediates, now, self.algorithms.all)
    }

    /// Whether one of `anchors` has signed `leaf`, directly or through `intermediates`.
    fn has_chain(
        &self,
        leaf: &Presented<'_>,
        intermediates: &[CertificateDer<'_>],
        anchors: &[&TrustAnchor<'_>],
        now: UnixTime,
    ) -> bool {
        let issuers = Vec::from_iter(intermediates.iter().take(MAX_INTERMEDIATES).filter_map(|certificate| {
            let anchor = webpki::anchor_from_trusted_cert(certificate).ok()?;
            let issuer = Presented::parse(certificate)?;
            (anchor.name_constraints.is_none() && issuer.check_use(now).is_ok()).then_some((issuer, anchor))
        }));
        let mut signed = leaf;
        for below in 0..=issuers.len() {
            let is_signed_by = |anchor: &TrustAnchor<'_>| signed.is_signed_by(anchor, self.algorithms.all);
            if anchors.iter().any(|anchor| is_signed_by(anchor)) {
                return true;
            }
            match issuers.iter().find(|(issuer, anchor)| issuer.may_issue(below) && is_signed_by(anchor)) {
                Some((issuer, _)) => signed = issuer,
                None => break,
            }
        }
        false
    }
}

fn check_name(
    certificate: &CertificateDer<'_>,
    leaf: Option<&Presented<'_>>,
    name: &ServerName<'_>,
) -> Result<(), Error> {
    match leaf.filter(|leaf| leaf.is_named_by_subject()) {
        Some(leaf) => Ok(leaf.check_common_name(name)?),
        None => verify_server_name(&ParsedCertificate::try_from(certificate)?, name),
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // What our parser cannot read is left to webpki alone.
        let leaf = Presented::parse(certificate);
        if self.mode != VerifyMode::None {
            self.check_issuer(certificate, leaf.as_ref(), intermediates, now)?;
        }
        if self.mode == VerifyMode::Full {
            check_name(certificate, leaf.as_ref(), name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        // In TLS 1.2, a scheme does not name the curve.
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        if !algorithms.any(|algorithm| has_signed(&key, *algorithm, message, signed.signature())) {
            return Err(CertificateError::BadSignature.into());
        }
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
