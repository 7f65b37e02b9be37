//! No form panics the reader of SQS's query protocol, or swells in it.
#![no_main]

use bucketsieve::fuzz_support::read_sqs_form;

libfuzzer_sys::fuzz_target!(|form: &[u8]| {
    match read_sqs_form(form) {
        // A control character takes six bytes in JSON, and so does the punctuation of a field. The last field has no `&`.
        Ok(arguments) => assert!(serde_json::Value::from(arguments).to_string().len() <= 6 * (form.len() + 1) + 2),
        Err(cause) => assert!(cause.len() < 200 && !cause.contains(char::is_control), "{cause}"),
    }
});
