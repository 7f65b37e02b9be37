//! Writes jaq's values, which go beyond JSON, as JSON.

use jaq_json::{Num, Val};
use serde::{Serialize, Serializer, ser::Error};

/// Serializes as jq would: NaN is `null`, infinities are clamped, and whole floats have no `.0`.
pub struct Strict<'a>(pub &'a Val);

/// Above this, a float no longer holds every whole number.
const EXACT: f64 = (1_u64 << 53) as f64;

impl Serialize for Strict<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Val::Null => out.serialize_unit(),
            Val::Bool(value) => out.serialize_bool(*value),
            Val::Num(Num::Int(number)) => number.serialize(out),
            Val::Num(Num::Float(number)) => float(*number, out),
            Val::Num(Num::BigInt(number)) if let Ok(number) = i128::try_from(&**number) => out.serialize_i128(number),
            Val::Num(number) => float(number.to_string().parse().map_err(S::Error::custom)?, out),
            Val::TStr(bytes) | Val::BStr(bytes) => out.serialize_str(&String::from_utf8_lossy(bytes)),
            Val::Arr(items) => out.collect_seq(items.iter().map(Strict)),
            Val::Obj(members) => out.collect_map(members.iter().map(|(name, value)| (Strict(name), Strict(value)))),
        }
    }
}

fn float<S: Serializer>(number: f64, out: S) -> Result<S::Ok, S::Error> {
    if number.fract() == 0.0 && number.abs() <= EXACT {
        out.serialize_i64(number as i64)
    } else {
        out.serialize_f64(number.clamp(f64::MIN, f64::MAX))
    }
}

/// A value for people to read: a string without its quotes.
pub fn raw(value: &Val) -> String {
    match value {
        Val::TStr(bytes) => String::from_utf8_lossy(bytes).into(),
        other => other.to_string(),
    }
}
