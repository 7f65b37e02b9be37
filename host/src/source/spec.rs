//! Checks a source's settings.

use strum::VariantArray;

use crate::{
    api::{Invalid, SourceKind, SourceSpec, fields_of},
    aws::is_region,
};

const MAX_TOPICS: usize = 100;

impl SourceSpec {
    pub fn check(&self) -> Result<(), Invalid> {
        let fields = fields_of(self);
        if let Some(field) = fields.keys().find(|field| !self.kind.takes(field)) {
            let kinds = SourceKind::VARIANTS.iter().filter(|kind| kind.takes(field));
            let kinds: Vec<_> = kinds.map(|kind| format!("`{kind}`")).collect();
            let plural = if kinds.len() > 1 { "s" } else { "" };
            return Err(Invalid::new(field, format!("is only for the kind{plural} {}", kinds.join(" and "))));
        }
        if self.topic_arn.len() > MAX_TOPICS || !self.topic_arn.iter().all(|arn| is_topic(arn)) {
            let message = format!("takes up to {MAX_TOPICS} topics, each as arn:aws:sns:REGION:ACCOUNT:NAME");
            return Err(Invalid::new("topic_arn", message));
        }
        match &self.buckets_path {
            Some(path) if !path.starts_with('/') || path.len() > 1024 || path.contains(char::is_control) => {
                Err(Invalid::new("buckets_path", "must be an absolute path such as /buckets"))
            }
            _ => Ok(()),
        }
    }
}

fn is_topic(arn: &str) -> bool {
    let is_word = |text: &str| {
        (1..=256).contains(&text.len())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    };
    matches!(arn.split(':').collect::<Vec<_>>()[..], ["arn", partition, "sns", region, account, name]
        if is_region(region) && [partition, account, name].into_iter().all(is_word))
}
