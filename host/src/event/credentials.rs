//! Credentials that a store copied from a request into its event.

const WORDS: [&str; 8] =
    ["authorization", "cookie", "credential", "password", "secret", "signature", "token", "api-key"];
/// The key of a client that encrypts with its own.
const CUSTOMER_KEY: &str = "customer-key";

/// Whether a header or parameter of this name holds a credential.
pub fn is_name(name: &str) -> bool {
    if matches!(name, "principalId" | "region" | "sourceIPAddress" | "x-amz-content-sha256" | "x-amz-date") {
        return false;
    }
    let name = name.to_ascii_lowercase().replace('_', "-");
    // The user's own metadata is part of the object.
    !name.starts_with("x-amz-meta-") && (name.ends_with(CUSTOMER_KEY) || WORDS.iter().any(|word| name.contains(word)))
}

/// False only if no member of this JSON has such a name.
pub fn may_be_in(json: &str) -> bool {
    let mut pieces = json.split('"').skip(1);
    let mut strings = std::iter::from_fn(|| pieces.next().zip(pieces.next()));
    json.contains('\\') || strings.any(|(text, after)| after.trim_ascii_start().starts_with(':') && is_name(text))
}

/// What comes before the first word that could name a credential, in text whose structure is unknown.
pub fn before_any(text: &[u8]) -> &[u8] {
    let lower = Vec::from_iter(text.iter().map(|&byte| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() }));
    let is_at = |at: &usize| WORDS.iter().chain(&[CUSTOMER_KEY]).any(|word| lower[*at..].starts_with(word.as_bytes()));
    &text[..(0..text.len()).find(is_at).unwrap_or(text.len())]
}
