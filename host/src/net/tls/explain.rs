//! Says in words why a handshake has failed, and which setting helps.

use std::io;

use jiff::Timestamp;
use rustls::{AlertDescription, CertificateError, Error, pki_types::UnixTime};

use crate::printable::printable;

pub fn handshake(error: &io::Error) -> String {
    match error.get_ref().and_then(|inner| inner.downcast_ref::<Error>()) {
        Some(Error::InvalidCertificate(fault)) => format!("the server's certificate {}", certificate(fault)),
        Some(Error::InvalidMessage(_)) => {
            "the server does not speak TLS on this port; check the URL's scheme".to_owned()
        }
        Some(Error::AlertReceived(AlertDescription::ProtocolVersion) | Error::PeerIncompatible(_)) => {
            "the server offers neither TLS 1.3 nor TLS 1.2 with ECDHE and an AEAD cipher".to_owned()
        }
        Some(Error::AlertReceived(alert)) => format!(
            "the server ended the handshake ({alert:?}); it may want a client certificate in `tls.cert`, another \
             `tls.server_name`, or a cipher that bucketsieve lacks"
        ),
        _ => error.to_string(),
    }
}

fn certificate(fault: &CertificateError) -> String {
    match fault {
        CertificateError::UnknownIssuer => {
            "is not signed by a trusted authority; put its issuer's certificate, or the certificate itself, into `tls.ca`"
                .to_owned()
        }
        CertificateError::NotValidForNameContext { expected, presented } => format!(
            "is not for `{}` but for {}; set `tls.server_name` to one of its names, or `tls.verify` to `ca`",
            expected.to_str(),
            names(presented)
        ),
        CertificateError::ExpiredContext { not_after, .. } => {
            format!("or its issuer's expired at {}; the server needs a new one", date(*not_after))
        }
        CertificateError::NotValidYetContext { not_before, .. } => {
            format!("or its issuer's is not valid before {}; check the clocks", date(*not_before))
        }
        CertificateError::InvalidPurpose | CertificateError::InvalidPurposeContext { .. } => {
            "is not meant for a server; it needs the extended key usage `serverAuth`".to_owned()
        }
        CertificateError::BadSignature => {
            "has a signature that does not match, or an RSA key under 2,048 bits; check that `tls.ca` is the current one"
                .to_owned()
        }
        CertificateError::UnsupportedSignatureAlgorithmContext { .. }
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed with an algorithm that bucketsieve lacks, such as SHA-1; put the certificate itself into `tls.ca`"
                .to_owned()
        }
        other => format!("is not valid ({other}); `tls.verify` set to `none` accepts any"),
    }
}

/// webpki writes each as `DnsName("a")` or `IpAddress(::1)`.
fn names(presented: &[String]) -> String {
    let bare = |name: &String| {
        let inner = name.strip_suffix(')').and_then(|name| name.split_once('('));
        format!("`{}`", inner.map_or(name.as_str(), |(_, inner)| inner).trim_matches('"'))
    };
    if presented.is_empty() {
        return "no name".to_owned();
    }
    printable(&Vec::from_iter(presented.iter().map(bare)).join(", "), 200)
}

fn date(time: UnixTime) -> Timestamp {
    Timestamp::from_second(time.as_secs().cast_signed()).unwrap_or(Timestamp::MAX)
}
