//! Event names: MinIO's, the further ones of AWS, and the short forms that people type.

use std::borrow::Cow;

use crate::api::Invalid;

/// Every name that a rule may list. One that ends in `:*` stands for its family.
const KNOWN: &[&str] = &[
    "s3:ObjectCreated:*",
    "s3:ObjectCreated:Put",
    "s3:ObjectCreated:Post",
    "s3:ObjectCreated:Copy",
    "s3:ObjectCreated:CompleteMultipartUpload",
    "s3:ObjectCreated:PutTagging",
    "s3:ObjectCreated:DeleteTagging",
    "s3:ObjectCreated:PutRetention",
    "s3:ObjectCreated:PutLegalHold",
    "s3:ObjectRemoved:*",
    "s3:ObjectRemoved:Delete",
    "s3:ObjectRemoved:DeleteMarkerCreated",
    "s3:ObjectRemoved:NoOP",
    "s3:ObjectRemoved:DeleteAllVersions",
    "s3:ObjectAccessed:*",
    "s3:ObjectAccessed:Get",
    "s3:ObjectAccessed:Head",
    "s3:ObjectAccessed:Attributes",
    "s3:ObjectAccessed:GetRetention",
    "s3:ObjectAccessed:GetLegalHold",
    "s3:Replication:*",
    "s3:Replication:OperationCompletedReplication",
    "s3:Replication:OperationFailedReplication",
    "s3:Replication:OperationNotTracked",
    "s3:Replication:OperationMissedThreshold",
    "s3:Replication:OperationReplicatedAfterThreshold",
    "s3:ObjectRestore:*",
    "s3:ObjectRestore:Post",
    "s3:ObjectRestore:Completed",
    "s3:ObjectTransition:*",
    "s3:ObjectTransition:Complete",
    "s3:ObjectTransition:Failed",
    "s3:Scanner:ManyVersions",
    "s3:Scanner:LargeVersions",
    "s3:Scanner:BigPrefix",
    "s3:LifecycleDelMarkerExpiration:Delete",
    "s3:BucketCreated:*",
    "s3:BucketRemoved:*",
    // Only AWS sends these.
    "s3:ObjectRestore:Delete",
    "s3:ObjectTagging:*",
    "s3:ObjectTagging:Put",
    "s3:ObjectTagging:Delete",
    "s3:ObjectAcl:Put",
    "s3:ObjectAnnotation:*",
    "s3:ObjectAnnotation:Put",
    "s3:ObjectAnnotation:Delete",
    "s3:ObjectRetention:Put",
    "s3:LifecycleExpiration:*",
    "s3:LifecycleExpiration:Delete",
    "s3:LifecycleExpiration:DeleteMarkerCreated",
    "s3:LifecycleTransition",
    "s3:IntelligentTiering",
    "s3:ReducedRedundancyLostObject",
    // Only Ceph sends these families.
    "s3:ObjectLifecycle:*",
    "s3:ObjectSynced:*",
];

/// In a rule, the short names that `mc` has mean what they mean there.
const SHORT_IN_RULES: &[(&str, &[&str])] = &[
    ("put", &["s3:ObjectCreated:*"]),
    ("delete", &["s3:ObjectRemoved:*"]),
    ("created", &["s3:ObjectCreated:*"]),
    ("removed", &["s3:ObjectRemoved:*"]),
    ("get", &["s3:ObjectAccessed:*"]),
    ("replica", &["s3:Replication:*"]),
    ("ilm", &["s3:ObjectRestore:*", "s3:ObjectTransition:*"]),
    ("scanner", &["s3:Scanner:ManyVersions", "s3:Scanner:BigPrefix"]),
    ("bucket-creation", &["s3:BucketCreated:*"]),
    ("bucket-removal", &["s3:BucketRemoved:*"]),
];

const SHORT_IN_EVENTS: &[(&str, &str)] = &[
    ("put", "s3:ObjectCreated:Put"),
    ("post", "s3:ObjectCreated:Post"),
    ("copy", "s3:ObjectCreated:Copy"),
    ("delete", DELETE),
    ("get", "s3:ObjectAccessed:Get"),
    ("head", "s3:ObjectAccessed:Head"),
];

/// The removal of an object, or of one of its versions.
pub const DELETE: &str = "s3:ObjectRemoved:Delete";
/// The same when a lifecycle rule does it, in every store but MinIO.
pub const EXPIRY: &str = "s3:LifecycleExpiration:Delete";
const EXPIRIES: &str = "s3:LifecycleExpiration:";
/// Covers every event. Only a listener can ask for it.
pub const ANY: &str = "*";
pub const BUCKET_REMOVED: &str = "s3:BucketRemoved:*";
/// The deletion of an object that did not exist.
pub const NO_OP: &str = "s3:ObjectRemoved:NoOP";

fn known(text: &str) -> Option<&'static &'static str> {
    KNOWN.iter().find(|name| name.eq_ignore_ascii_case(text) || name["s3:".len()..].eq_ignore_ascii_case(text))
}

/// The full names that one item of a rule's `events` stands for.
pub fn for_rule(text: &str) -> Result<&'static [&'static str], Invalid> {
    let text = text.trim();
    let short = SHORT_IN_RULES.iter().find(|(short, _)| short.eq_ignore_ascii_case(text)).map(|(_, names)| *names);
    short.or_else(|| known(text).map(std::slice::from_ref)).ok_or_else(|| {
        Invalid::unknown("event", text, KNOWN.iter().chain(SHORT_IN_RULES.iter().map(|(short, _)| short)))
    })
}

/// The S3 API takes only full names.
pub fn for_s3(text: &str) -> Result<&'static str, Invalid> {
    KNOWN.iter().copied().find(|name| *name == text).ok_or_else(|| Invalid::unknown("event", text, KNOWN))
}

/// The full name of one event.
pub fn for_event(text: &str) -> Result<&'static str, Invalid> {
    let text = text.trim();
    let concrete = |name: &&&str| !name.ends_with('*') || is_about_bucket(name);
    let short = SHORT_IN_EVENTS.iter().find(|(short, _)| short.eq_ignore_ascii_case(text)).map(|(_, name)| name);
    short.or_else(|| known(text).filter(concrete)).copied().ok_or_else(|| {
        let choices = KNOWN.iter().filter(concrete).chain(SHORT_IN_EVENTS.iter().map(|(short, _)| short));
        Invalid::unknown("event", text, choices)
    })
}

/// The name in a store's record, as MinIO spells it or else AWS. One that is unknown only gains its `s3:`.
pub fn from_store(name: &str) -> Cow<'_, str> {
    const CEPH: [(&str, &str); 2] = [
        ("ObjectLifecycle:Expiration:Current", EXPIRY),
        ("ObjectLifecycle:Transition:Current", "s3:LifecycleTransition"),
    ];
    let of_ceph = || CEPH.iter().find(|(theirs, _)| theirs.eq_ignore_ascii_case(name)).map(|(_, ours)| ours);
    match known(name).or_else(of_ceph) {
        Some(known) => Cow::Borrowed(known),
        None if name.is_empty() || name.starts_with("s3:") => name.into(),
        None => format!("s3:{name}").into(),
    }
}

/// A wildcard covers its whole family, so a name that a newer store adds is not lost.
///
/// MinIO reports an expiry as a removal. So that a rule means the same for every store, removals cover expiries.
pub fn covers(pattern: &str, name: &str) -> bool {
    let fits =
        |pattern: &str, name: &str| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start));
    let as_removal = || Some(fits(pattern.strip_prefix("s3:ObjectRemoved:")?, name.strip_prefix(EXPIRIES)?));
    fits(pattern, name) || as_removal() == Some(true)
}

/// Whether such an event means nothing without a key.
pub fn is_about_object(name: &str) -> bool {
    ["s3:Object", "s3:Lifecycle"].iter().any(|start| name.starts_with(start))
}

/// Whether the event removes an entry from a `namespace` target. MinIO's other removals overwrite it, as in MinIO.
pub fn removes_from_namespace(name: &str) -> bool {
    const OVERWRITING: [&str; 4] = [
        "s3:ObjectRemoved:DeleteMarkerCreated",
        "s3:ObjectRemoved:DeleteAllVersions",
        "s3:LifecycleDelMarkerExpiration:Delete",
        NO_OP,
    ];
    is_removal(name) && !OVERWRITING.contains(&name)
}

/// Such an event has no object, and the star is part of its name.
pub fn is_about_bucket(name: &str) -> bool {
    name.starts_with("s3:Bucket")
}

pub fn is_removal(name: &str) -> bool {
    ["s3:ObjectRemoved:", EXPIRIES, "s3:LifecycleDelMarkerExpiration:"].iter().any(|family| name.starts_with(family))
}

pub fn changes_object(name: &str) -> bool {
    name.starts_with("s3:ObjectCreated:") || (is_removal(name) && name != NO_OP)
}

/// A metadata name as rules compare it: lower case, without `x-amz-meta-`.
pub fn metadata(name: &str) -> String {
    let name = name.to_lowercase();
    name.strip_prefix("x-amz-meta-").unwrap_or(&name).to_owned()
}

/// What follows `x-amz-meta-`, in any case.
pub fn own_metadata(name: &str) -> Option<&str> {
    const PREFIX: &str = "x-amz-meta-";
    name.split_at_checked(PREFIX.len()).filter(|(start, _)| start.eq_ignore_ascii_case(PREFIX)).map(|(_, rest)| rest)
}

/// MinIO keeps standard headers in lower case, and writes the user's own as `X-Amz-Meta-Like-This`.
pub fn spell_metadata(name: &str) -> String {
    const STANDARD: [&str; 6] =
        ["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"];
    let own = own_metadata(name);
    let of_amazon = name.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("x-amz-"));
    if own.is_none() && (of_amazon || STANDARD.iter().any(|standard| standard.eq_ignore_ascii_case(name))) {
        return name.to_lowercase();
    }
    let mut spelled = String::with_capacity(name.len() + 11);
    spelled.push_str("X-Amz-Meta-");
    for c in own.unwrap_or(name).to_lowercase().chars() {
        spelled.push(if spelled.ends_with('-') { c.to_ascii_uppercase() } else { c });
    }
    spelled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_names_are_normalised() {
        assert_eq!(for_rule("put").unwrap(), ["s3:ObjectCreated:*"]);
        assert_eq!(for_rule("ObjectCreated:*").unwrap(), ["s3:ObjectCreated:*"]);
        assert_eq!(for_rule("objecttagging:put").unwrap(), ["s3:ObjectTagging:Put"]);
        assert_eq!(for_rule("ilm").unwrap().len(), 2);
        assert_eq!(for_event("put").unwrap(), "s3:ObjectCreated:Put");
        assert_eq!(for_event("BucketCreated:*").unwrap(), "s3:BucketCreated:*");
    }

    #[test]
    fn wrong_names_get_the_nearest_right_one() {
        assert!(for_rule("s3:ObjectCreate:*").unwrap_err().message.ends_with("did you mean `s3:ObjectCreated:*`?"));
        assert!(for_event("s3:ObjectCreated:*").unwrap_err().message.ends_with("`s3:ObjectCreated:Put`?"));
        assert!(for_rule("s3:*").is_err());
    }

    #[test]
    fn wildcards_cover_one_family() {
        assert!(covers("s3:ObjectCreated:*", "s3:ObjectCreated:PutTagging"));
        assert!(covers("s3:BucketCreated:*", "s3:BucketCreated:*"));
        assert!(!covers("s3:ObjectCreated:*", "s3:ObjectRemoved:Delete"));
        assert!(!covers("s3:ObjectCreated:Put", "s3:ObjectCreated:PutTagging"));
    }

    #[test]
    fn removals_cover_the_expiries_of_the_same_name() {
        assert!(covers("s3:ObjectRemoved:*", EXPIRY) && covers(DELETE, EXPIRY));
        assert!(covers("s3:ObjectRemoved:*", "s3:LifecycleExpiration:DeleteMarkerCreated"));
        assert!(!covers(DELETE, "s3:LifecycleExpiration:DeleteMarkerCreated"));
        assert!(!covers("s3:LifecycleExpiration:*", DELETE));
        assert!(!covers("s3:ObjectRemoved:*", "s3:LifecycleDelMarkerExpiration:Delete"));
    }
}
