//! Building JSON objects from parts.

use serde_json::{Map, Value};

/// The fields of several objects in one, in order.
pub fn merged<const N: usize>(parts: [Value; N]) -> Map<String, Value> {
    let fields =
        parts.into_iter().filter_map(|part| if let Value::Object(fields) = part { Some(fields) } else { None });
    fields.flatten().collect()
}
