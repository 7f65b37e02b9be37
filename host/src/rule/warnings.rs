//! Conditions that are valid, but probably not what was meant.

use crate::{api::RuleSpec, printable::printable};

const MAX_WARNINGS: usize = 20;

impl RuleSpec {
    /// Each warning starts with the name of its field.
    pub fn warnings(&self) -> Vec<String> {
        let lists =
            [("prefix", &self.prefix), ("suffix", &self.suffix), ("glob", &self.glob), ("exclude", &self.exclude)];
        let items = lists.into_iter().flat_map(|(field, list)| list.iter().map(move |item| (field, item)));
        let warnings = items.filter_map(|(field, item)| {
            Some(printable(&format!("{field}: `{item}` {}", doubt(field, item, &self.bucket)?), 1000))
        });
        let by_name = [("metadata", &self.metadata), ("tags", &self.tags)].into_iter();
        let values = by_name.flat_map(|(field, all)| all.iter().map(move |(name, values)| (field, name, values)));
        let blanks = values.filter_map(|(field, name, values)| {
            let doubt = match &**values {
                [] => "has no value, so any value meets it",
                [only] if only.trim().is_empty() => "has a blank value, which only a blank value meets",
                _ => return None,
            };
            Some(printable(&format!("{field}: `{name}` {doubt}"), 1000))
        });
        warnings.chain(blanks).take(MAX_WARNINGS).collect()
    }
}

fn doubt(field: &str, item: &str, bucket: &str) -> Option<String> {
    let is_literal = matches!(field, "prefix" | "suffix");
    let meant = |text: &str| match text {
        "" => "you probably meant to leave it out".to_owned(),
        text => format!("did you mean `{text}`?"),
    };
    let in_url = item.strip_prefix("s3://").and_then(|rest| rest.strip_prefix(bucket)?.strip_prefix('/'));
    if field != "suffix" && item.starts_with('/') {
        let bare = item.trim_start_matches('/');
        let bare = if is_literal { bare.trim_end_matches('*') } else { bare };
        Some(format!("starts with `/`, which keys seldom do; {}", meant(bare)))
    } else if let Some(key) = in_url.filter(|_| field != "suffix") {
        Some(format!("is compared with the key alone; {}", meant(key)))
    } else if is_literal && item.contains('*') {
        let bare = if field == "prefix" { item.trim_end_matches('*') } else { item.trim_start_matches(['*', '/']) };
        let advice = if bare.contains('*') { "patterns belong in `glob`".to_owned() } else { meant(bare) };
        Some(format!("is literal, so its `*` matches only a `*`; {advice}"))
    } else if field == "suffix"
        && item.starts_with('.')
        && [",.", ", .", "|.", ";."].iter().any(|gap| item.contains(gap))
    {
        let list: Vec<_> = item.split([',', '|', ';']).map(str::trim).collect();
        Some(format!("is one suffix; did you mean the list {list:?}?"))
    } else if field == "prefix" && item.contains('\\') {
        Some(format!("has a `\\`, but the parts of a key are set off by `/`; {}", meant(&item.replace('\\', "/"))))
    } else if item.trim() != item {
        Some(format!("starts or ends with white space; {}", meant(item.trim())))
    } else if is_literal {
        None
    } else if item.ends_with('/') {
        Some(format!(
            "must match the whole key, so it misses what is in that directory; {}",
            meant(&format!("{item}**"))
        ))
    } else if !item.is_empty() && !item.contains(['*', '?', '[', '{', '.']) {
        Some(format!("matches only that very key; for a directory, {}", meant(&format!("{item}/**"))))
    } else if item.starts_with("*.") && !item.contains('/') && !item.contains("**") {
        Some(format!("matches no key in a directory, since `*` does not match `/`; {}", meant(&format!("**/{item}"))))
    } else {
        None
    }
}
