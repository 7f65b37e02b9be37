//! What is read from a certificate without webpki's rules for it.

use std::net::IpAddr;

use ring::digest;
use rustls::{
    CertificateError,
    pki_types::{
        CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, TrustAnchor, UnixTime,
    },
};
use x509_cert::{
    Certificate, Version,
    der::{
        AnyRef, Decode, Encode, Reader, SliceReader,
        oid::db::{rfc5280, rfc5912},
    },
    ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName, name::GeneralName},
};

/// A certificate that a server has presented.
pub struct Presented<'a> {
    parsed: Certificate,
    /// The bytes that the issuer has signed.
    signed: &'a [u8],
    signature_algorithm: &'a [u8],
}

impl<'a> Presented<'a> {
    pub fn parse(certificate: &'a [u8]) -> Option<Self> {
        let mut parts = SliceReader::new(AnyRef::from_der(certificate).ok()?.value()).ok()?;
        let signed = parts.tlv_bytes().ok()?;
        let signature_algorithm = AnyRef::decode(&mut parts).ok()?.value();
        Some(Self { parsed: Certificate::from_der(certificate).ok()?, signed, signature_algorithm })
    }

    /// Whether it is of version 1, or is marked as an authority.
    pub fn is_irregular(&self) -> bool {
        let fields = self.parsed.tbs_certificate();
        let constraints = fields.get_extension::<BasicConstraints>();
        fields.version() == Version::V1 || matches!(constraints, Ok(Some((_, BasicConstraints { ca: true, .. }))))
    }

    /// As in OpenSSL, the subject counts only if no alternative name is that of a host.
    pub fn is_named_by_subject(&self) -> bool {
        let is_host = |name: &GeneralName| matches!(name, GeneralName::DnsName(_) | GeneralName::IpAddress(_));
        let names = self.parsed.tbs_certificate().get_extension::<SubjectAltName>();
        names.is_ok_and(|names| names.is_none_or(|(_, names)| !names.0.iter().any(is_host)))
    }

    pub fn is_signed_by(&self, anchor: &TrustAnchor<'_>, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> bool {
        let Ok(issuer) = self.parsed.tbs_certificate().issuer().to_der() else { return false };
        if !AnyRef::from_der(&issuer).is_ok_and(|issuer| issuer.value() == &*anchor.subject) {
            return false;
        }
        let key = webpki::spki_for_anchor(anchor);
        let signature = self.parsed.signature().raw_bytes();
        algorithms
            .iter()
            .filter(|algorithm| *algorithm.signature_alg_id() == *self.signature_algorithm)
            .any(|algorithm| has_signed(&key, *algorithm, self.signed, signature))
    }

    /// Whether it is an authority that may have `below` others between itself and a server.
    pub fn may_issue(&self, below: usize) -> bool {
        let fields = self.parsed.tbs_certificate();
        let is_authority = match fields.get_extension::<BasicConstraints>() {
            Ok(Some((_, BasicConstraints { ca, path_len_constraint }))) => {
                ca && path_len_constraint.is_none_or(|longest| below <= usize::from(longest))
            }
            _ => false,
        };
        let usage = fields.get_extension::<KeyUsage>();
        is_authority && usage.is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.key_cert_sign()))
    }

    /// Whether a server, or an authority above it, may use it now.
    pub fn check_use(&self, time: UnixTime) -> Result<(), CertificateError> {
        let fields = self.parsed.tbs_certificate();
        let not_before = UnixTime::since_unix_epoch(fields.validity().not_before.to_unix_duration());
        let not_after = UnixTime::since_unix_epoch(fields.validity().not_after.to_unix_duration());
        if time < not_before {
            return Err(CertificateError::NotValidYetContext { time, not_before });
        }
        if time > not_after {
            return Err(CertificateError::ExpiredContext { time, not_after });
        }
        let known = [
            rfc5280::ID_CE_BASIC_CONSTRAINTS,
            rfc5280::ID_CE_KEY_USAGE,
            rfc5280::ID_CE_EXT_KEY_USAGE,
            rfc5280::ID_CE_SUBJECT_ALT_NAME,
        ];
        let mut extensions = fields.extensions().into_iter().flatten();
        if extensions.any(|extension| extension.critical && !known.contains(&extension.extn_id)) {
            return Err(CertificateError::UnhandledCriticalExtension);
        }
        match fields.get_extension::<ExtendedKeyUsage>() {
            Ok(None) => Ok(()),
            Ok(Some((_, purposes))) if purposes.0.contains(&rfc5280::ID_KP_SERVER_AUTH) => Ok(()),
            _ => Err(CertificateError::InvalidPurpose),
        }
    }

    pub fn check_common_name(&self, expected: &ServerName<'_>) -> Result<(), CertificateError> {
        let presented = self.parsed.tbs_certificate().subject().common_name().ok().flatten().map(String::from);
        if presented.as_ref().is_some_and(|presented| names(presented, expected)) {
            return Ok(());
        }
        Err(CertificateError::NotValidForNameContext {
            expected: expected.to_owned(),
            presented: Vec::from_iter(presented),
        })
    }
}

/// A `*` stands for one whole label, below at least two others.
fn names(presented: &str, expected: &ServerName<'_>) -> bool {
    let host = expected.to_str();
    if let ServerName::IpAddress(address) = expected {
        return presented.parse() == Ok(IpAddr::from(*address));
    }
    let host = host.trim_end_matches('.');
    match presented.strip_prefix("*.").filter(|parent| parent.contains('.')) {
        Some(parent) => host.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(parent)),
        None => host.eq_ignore_ascii_case(presented),
    }
}

pub fn may_constrain_names(authority: &[u8]) -> bool {
    let parsed = Certificate::from_der(authority);
    !parsed.is_ok_and(|parsed| matches!(parsed.tbs_certificate().get_extension::<NameConstraints>(), Ok(None)))
}

/// webpki reads a certificate of any version if it takes it for an authority's.
pub fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, CertificateError> {
    let anchor = webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(webpki::spki_for_anchor(&anchor))
}

pub fn has_signed(
    key: &SubjectPublicKeyInfoDer<'_>,
    algorithm: &dyn SignatureVerificationAlgorithm,
    message: &[u8],
    signature: &[u8],
) -> bool {
    webpki::RawPublicKeyEntity::try_from(key)
        .is_ok_and(|key| key.verify_signature(algorithm, message, signature).is_ok())
}

/// The `tls-server-end-point` of RFC 5929, which some signature algorithms do not have.
pub fn channel_binding(certificate: &[u8]) -> Option<Vec<u8>> {
    let algorithm = match Certificate::from_der(certificate).ok()?.signature_algorithm().oid {
        rfc5912::SHA_1_WITH_RSA_ENCRYPTION | rfc5912::SHA_256_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_256 => {
            &digest::SHA256
        }
        rfc5912::SHA_384_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_384 => &digest::SHA384,
        rfc5912::SHA_512_WITH_RSA_ENCRYPTION | rfc5912::ECDSA_WITH_SHA_512 => &digest::SHA512,
        _ => return None,
    };
    Some(digest::digest(algorithm, certificate).as_ref().to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_name_matches_its_host_and_a_star_one_label() {
        for (presented, host, matches) in [
            ("DB.example.com", "db.example.com", true),
            ("db.example.com", "db.example.org", false),
            ("*.example.com", "db.example.com", true),
            ("*.example.com", "example.com", false),
            ("*.example.com", "a.db.example.com", false),
            ("*.com", "example.com", false),
            ("127.0.0.1", "127.0.0.1", true),
            ("*.0.0.1", "127.0.0.1", false),
        ] {
            assert_eq!(names(presented, &host.try_into().unwrap()), matches, "{presented} for {host}");
        }
    }
}
