//! `builtin:sample`: keeps a stable fraction of the objects, chosen by key.

use bucketsieve_sdk::{Event, Result, Verdict};
use serde::Deserialize;
use sha2::{Digest, Sha256};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    fraction: f64,
    #[serde(default)]
    salt: String,
}

struct Sample {
    salted: Sha256,
    /// One more than a `u64` holds when everything is kept.
    threshold: u128,
}

fn configure(params: Params) -> Result<Sample> {
    if !(0.0..=1.0).contains(&params.fraction) {
        return Err("params.fraction: must be between 0 and 1".into());
    }
    Ok(Sample {
        salted: Sha256::new().chain_update(params.salt).chain_update([0]),
        threshold: (params.fraction * (1_u128 << 64) as f64) as u128,
    })
}

fn sample(event: &Event, sample: &Sample) -> Result<Verdict> {
    let digest = sample.salted.clone().chain_update(&*event.key()).finalize();
    let position = u64::from_be_bytes(digest[..8].try_into()?);
    Ok(Verdict::keep_if(u128::from(position) < sample.threshold))
}

bucketsieve_sdk::export!(sample, configure = configure);

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use bucketsieve_sdk::testing::{EventBuilder, Filter};

    use super::*;

    fn kept(params: &str, name: &str) -> BTreeSet<u32> {
        let filter = Filter::configured(sample, configure, params).unwrap();
        let event = |n| EventBuilder::new("logs", &format!("day/{n}.gz")).name(name);
        (0..2000).filter(|&n| filter.run(event(n)).verdict == Ok(Verdict::Keep)).collect()
    }

    const PUT: &str = "s3:ObjectCreated:Put";

    #[test]
    fn keeps_about_the_fraction_and_exactly_the_ends() {
        assert!((160..240).contains(&kept(r#"{"fraction":0.1}"#, PUT).len()));
        assert_eq!(kept(r#"{"fraction":0}"#, PUT).len(), 0);
        assert_eq!(kept(r#"{"fraction":1}"#, PUT).len(), 2000);
    }

    #[test]
    fn only_the_key_and_the_salt_decide() {
        let tenth = kept(r#"{"fraction":0.1}"#, PUT);
        assert_eq!(tenth, kept(r#"{"fraction":0.1}"#, "s3:ObjectRemoved:Delete"));
        assert!(tenth.is_subset(&kept(r#"{"fraction":0.3}"#, PUT)));
        let salted = kept(r#"{"fraction":0.1,"salt":"b"}"#, PUT);
        assert!(tenth.intersection(&salted).count() < 50);
    }

    #[test]
    fn refuses_a_bad_fraction() {
        for params in ["{}", r#"{"fraction":1.5}"#, r#"{"fraction":-0.1}"#, r#"{"fraction":"1"}"#] {
            let error = Filter::configured(sample, configure, params).err().unwrap();
            assert!(error.contains("fraction"), "{error}");
        }
    }
}
