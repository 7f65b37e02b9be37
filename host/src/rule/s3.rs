//! What a rule that was made through the S3 API remembers of its entry, and what a prefix and suffix mean there.

use serde::{Deserialize, Serialize};

use super::notification::fits_xml;
use crate::api::{List, RuleSpec};

/// An entry's id, prefix and suffix, as the client has sent them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct S3Mark {
    pub id: String,
    pub prefix: String,
    pub suffix: String,
}

impl S3Mark {
    /// With a `*` or `?` in either, the two are one pattern over the whole key, as in MinIO. Both cross `/`.
    fn glob(&self) -> Option<String> {
        let translate = |c: char| match c {
            '*' => "**".to_owned(),
            '?' => "{?,/}".to_owned(),
            // An escaped slash keeps `**/` from also standing for no directory at all.
            '/' | '\\' | '[' | '{' | '}' | ',' => format!("\\{c}"),
            _ => c.to_string(),
        };
        let Self { prefix, suffix, .. } = self;
        [prefix, suffix]
            .iter()
            .any(|text| text.contains(['*', '?']))
            .then(|| format!("{prefix}*{suffix}").chars().map(translate).collect())
    }

    /// Puts this prefix and suffix in place of those of `earlier`.
    pub fn apply(&self, spec: &mut RuleSpec, earlier: &Self) {
        let glob = self.glob();
        let earlier_glob = earlier.glob();
        spec.glob.0.retain(|kept| Some(kept) != earlier_glob.as_ref());
        for (list, now, before) in
            [(&mut spec.prefix, &self.prefix, &earlier.prefix), (&mut spec.suffix, &self.suffix, &earlier.suffix)]
        {
            // A list that the XML could not show is a further condition, and stays unless the entry sets one.
            if !now.is_empty() || (!before.is_empty() && earlier_glob.is_none()) {
                *list = List((glob.is_none() && !now.is_empty()).then(|| now.clone()).into_iter().collect());
            }
        }
        spec.glob.0.extend(glob);
    }

    /// How the XML shows `spec`, which may have been changed through our own API since.
    pub fn updated_for(&self, spec: &RuleSpec) -> Self {
        if self.glob().is_some_and(|glob| spec.glob.contains(&glob)) {
            return self.clone();
        }
        let sole = |list: &List| match &list[..] {
            [only] if fits_xml(only) && !only.contains(['*', '?']) => only.clone(),
            _ => String::new(),
        };
        Self { id: self.id.clone(), prefix: sole(&spec.prefix), suffix: sole(&spec.suffix) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        event::{Event, key},
        rule::{Matcher, Subject},
    };

    fn mark(prefix: &str, suffix: &str) -> S3Mark {
        S3Mark { id: String::new(), prefix: prefix.to_owned(), suffix: suffix.to_owned() }
    }

    fn spec(mark: &S3Mark) -> RuleSpec {
        let mut spec = RuleSpec::parse(json!({"bucket": "photos", "target": "t"})).unwrap();
        mark.apply(&mut spec, &S3Mark::default());
        spec
    }

    #[test]
    fn wildcards_cross_slashes_and_all_else_is_literal() {
        for (prefix, suffix, hits, misses) in [
            ("raw/", "", &["raw/1"][..], &["RAW/1", "x/raw/1"][..]),
            ("xy", "yz", &["xyz", "xy-yz"], &["xy"]),
            ("x*z", "", &["xz", "x/y/z/1", "x*z"], &["xy"]),
            ("x?z", "", &["xéz", "x/z"], &["x", "xy", "xyyz"]),
            ("*/t", "", &["a/t", "/t"], &["t"]),
            ("x?", ".png", &["x1.png", "x1/2.png"], &["x", "x1", "x.png"]),
            ("[a]{b,c}\\*", "", &["[a]{b,c}\\1"], &["ab"]),
            ("a b+", "", &["a b+c"], &["a+b+", "a b "]),
        ] {
            let spec = spec(&mark(prefix, suffix));
            let matches = |plain: &&str| {
                let event = Event::sample("s3:ObjectCreated:Put", json!({"key": key::encode(plain)}));
                Matcher::new(&spec).unwrap().check(&spec, &Subject::new(&event, None), false).is_ok()
            };
            assert!(hits.iter().all(matches) && !misses.iter().any(matches), "{prefix} {suffix}");
            assert_eq!(mark(prefix, suffix).updated_for(&spec), mark(prefix, suffix));
        }
    }

    #[test]
    fn a_change_keeps_the_conditions_that_the_xml_cannot_show() {
        let mut spec = spec(&mark("a*", ""));
        spec.suffix = List(vec![".a".to_owned(), ".b".to_owned()]);
        mark("b/", "").apply(&mut spec, &mark("a*", ""));
        assert_eq!(json!([spec.prefix, spec.suffix, spec.glob]), json!([["b/"], [".a", ".b"], []]));
    }
}
