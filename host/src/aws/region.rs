//! AWS's regions.

/// Whether it has the shape of `eu-north-1` or `us-gov-west-1`, which `s3-eu-west-1` has not.
pub fn is_region(text: &str) -> bool {
    let is = |part: &str, test: fn(&u8) -> bool| (1..=16).contains(&part.len()) && part.as_bytes().iter().all(test);
    text.rsplit_once('-').is_some_and(|(words, number)| {
        words.contains('-')
            && words.split('-').all(|word| is(word, u8::is_ascii_lowercase))
            && is(number, u8::is_ascii_digit)
    })
}
