//! No request's head panics the signature reader, or passes for signed with a secret that the fuzzer does not have.
#![no_main]

use bucketsieve::fuzz_support::Signed;

/// The time in the seeds: 2030-01-01.
const NOW: jiff::Timestamp = jiff::Timestamp::constant(1_893_456_000, 0);

// The first line is the URI, and each further one a header.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut lines = input.split(|byte| *byte == b'\n');
    let mut request = hyper::Request::builder().uri(lines.next().unwrap_or_default());
    for line in lines {
        if let Some(colon) = line.iter().position(|byte| *byte == b':') {
            request = request.header(&line[..colon], &line[colon + 1..]);
        }
    }
    if let Ok(request) = request.body(())
        && let Ok(signed) = Signed::read(&request.into_parts().0, NOW)
    {
        assert!(!signed.is_by(b"secret"));
    }
});
