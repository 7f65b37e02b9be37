//! Reads the result of a jq program, a script or a WASI command, by the param `mode`.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json, value::RawValue};

use super::{Fault, Verdict};
use crate::{
    api::{FaultKind, Invalid, from_json},
    event::Attributes,
    printable::printable,
};

const TEXT_TYPE: &[u8] = b"text/plain; charset=utf-8";
const MESSAGE_FIELDS: [&str; 5] = ["body", "content_type", "route", "key", "headers"];

/// What a result other than `null`, `false` or `true` is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// The payload.
    #[default]
    Emit,
    /// A changed envelope.
    Rewrite,
    /// The payload and its attributes.
    Message,
}

fn failure(message: impl Into<String>) -> Fault {
    Fault::new(FaultKind::Fail, message)
}

impl Mode {
    /// Params that are no object have no mode.
    pub fn of(params: &[u8]) -> Result<Self, Fault> {
        #[derive(Deserialize)]
        struct Given<T> {
            mode: Option<T>,
        }
        let given = params.starts_with(b"{").then(|| serde_json::from_slice::<Given<Value>>(params).ok());
        let read = from_json::<Given<Self>>(json!({"mode": given.flatten().and_then(|given| given.mode)}));
        read.map(|given| given.mode.unwrap_or_default()).map_err(|error| failure(error.under("params").to_string()))
    }

    /// `result` is one JSON value without space around it.
    pub fn read(self, result: Bytes, attributes: &mut Attributes) -> Result<Verdict, Fault> {
        match (&*result, self) {
            (b"null" | b"false", _) => Ok(Verdict::Drop),
            (b"true", _) => Ok(Verdict::Keep),
            (_, Self::Emit) => Ok(Verdict::Emit(result)),
            ([b'{', ..], Self::Rewrite) => Ok(Verdict::Rewrite(result)),
            ([b'{', ..], Self::Message) => {
                message(&result, attributes).map_err(|why| failure(format!("the message: {why}")))
            }
            (_, Self::Rewrite) => Err(failure("in rewrite mode the result must be the envelope, true, false or null")),
            (_, Self::Message) => Err(failure("in message mode the result must be an object, true, false or null")),
        }
    }
}

/// The result that a command has printed. No output is the same as `null`.
pub fn of_output(output: Vec<u8>) -> Result<Bytes, Fault> {
    let mut values = serde_json::Deserializer::from_slice(&output).into_iter::<IgnoredAny>();
    let not_json = |cause: &dyn std::fmt::Display| {
        failure(format!(
            "its standard output is not JSON ({cause}); log to standard error, and send text as a message's `body`"
        ))
    };
    str::from_utf8(&output).map_err(|error| not_json(&error))?;
    let mut next = || values.next().transpose().map_err(|error| not_json(&error));
    match (next()?, next()?) {
        (None, _) => Ok(Bytes::from_static(b"null")),
        (Some(_), None) => Ok(Bytes::copy_from_slice(output.trim_ascii())),
        (Some(_), Some(_)) => Err(failure("it printed more than one JSON value; collect them in an array")),
    }
}

fn message(result: &Bytes, attributes: &mut Attributes) -> Result<Verdict, String> {
    let mut verdict = Verdict::Keep;
    let mut is_text = false;
    for (field, value) in members(result)? {
        match &*field {
            "body" if value.get().starts_with('"') => {
                is_text = true;
                verdict = Verdict::Emit(text("body", value)?.unwrap_or_default().into());
            }
            "body" => verdict = Verdict::Emit(Bytes::copy_from_slice(value.get().as_bytes())),
            "headers" if value.get() == "null" => {}
            "headers" => {
                let headers = members(value.get().as_bytes()).map_err(|_| "`headers` must be an object")?;
                for (name, value) in headers {
                    set(attributes, &format!("header:{name}"), value)?;
                }
            }
            "content_type" => set(attributes, "content-type", value)?,
            "route" | "key" => set(attributes, &field, value)?,
            unknown => return Err(Invalid::unknown("field", unknown, MESSAGE_FIELDS).message),
        }
    }
    if is_text && attributes.content_type.is_none() {
        attributes.set(b"content-type", TEXT_TYPE)?;
    }
    Ok(verdict)
}

fn members(object: &[u8]) -> Result<BTreeMap<String, &RawValue>, String> {
    serde_json::from_slice(object).map_err(|error| error.to_string())
}

fn set(attributes: &mut Attributes, name: &str, value: &RawValue) -> Result<(), String> {
    text(name, value)?.map_or(Ok(()), |text| attributes.set(name.as_bytes(), text.as_bytes()))
}

/// A number or a boolean counts as its text, and `null` as not given.
fn text(name: &str, value: &RawValue) -> Result<Option<String>, String> {
    let name = || printable(name, 80);
    match value.get().as_bytes() {
        b"null" => Ok(None),
        [b'"', ..] => serde_json::from_str(value.get()).map_err(|_| format!("`{}` is not valid Unicode", name())),
        [b'{' | b'[', ..] => Err(format!("`{}` must be a string", name())),
        _ => Ok(Some(value.get().to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mode: Mode, result: &'static str) -> Result<(Verdict, Attributes), String> {
        let mut attributes = Attributes::default();
        let verdict = mode.read(result.into(), &mut attributes).map_err(|fault| fault.message)?;
        Ok((verdict, attributes))
    }

    #[test]
    fn null_and_false_drop_and_true_keeps_in_every_mode() {
        for mode in [Mode::Emit, Mode::Rewrite, Mode::Message] {
            let verdicts = ["null", "false", "true"].map(|result| read(mode, result).unwrap().0);
            assert_eq!(verdicts, [Verdict::Drop, Verdict::Drop, Verdict::Keep]);
        }
    }

    #[test]
    fn a_string_body_is_text_and_any_other_is_json() {
        for (result, body, content_type) in [
            (r#"{"body":"a\n\"é"}"#, "a\n\"é", Some("text/plain; charset=utf-8")),
            (r#"{"content_type":"text/csv","body":""}"#, "", Some("text/csv")),
            (r#"{"body":{"b":1.50,"a":[]}}"#, r#"{"b":1.50,"a":[]}"#, None),
            (r#"{"body":null,"content_type":null}"#, "null", None),
        ] {
            let (verdict, attributes) = read(Mode::Message, result).unwrap();
            assert_eq!((verdict, attributes.content_type.as_deref()), (Verdict::Emit(body.into()), content_type));
        }
    }

    #[test]
    fn a_message_without_a_body_keeps_the_event() {
        let (verdict, attributes) =
            read(Mode::Message, r#"{"route":"a.b","key":7,"headers":{"X-N":1,"x":null}}"#).unwrap();
        assert_eq!(verdict, Verdict::Keep);
        let headers = [("x-n".to_owned(), "1".to_owned())].into();
        assert_eq!(
            attributes,
            Attributes { route: Some("a.b".into()), key: Some("7".into()), content_type: None, headers }
        );
    }

    #[test]
    fn a_result_of_the_wrong_shape_says_what_is_wrong() {
        for (mode, result, expected) in [
            (Mode::Rewrite, "[]", "must be the envelope"),
            (Mode::Message, r#""hi""#, "must be an object"),
            (Mode::Message, r#"{"header":{}}"#, "did you mean `headers`?"),
            (Mode::Message, r#"{"headers":[]}"#, "`headers` must be an object"),
            (Mode::Message, r#"{"route":[]}"#, "`route` must be a string"),
            (Mode::Message, r#"{"body":"\ud800"}"#, "not valid Unicode"),
            (Mode::Message, r#"{"headers":{"a":"1\r\nb: 2"}}"#, "printable ASCII"),
            (Mode::Message, r#"{"headers":{"Authorization":"x"}}"#, "reserved"),
        ] {
            let error = read(mode, result).unwrap_err();
            assert!(error.contains(expected), "{result}: {error}");
        }
    }

    #[test]
    fn a_command_prints_one_value_or_none() {
        let read = |output: &str| of_output(output.into()).map_err(|fault| fault.message);
        assert_eq!([read(" \n"), read("{\"a\": 1}\n")], [Ok("null".into()), Ok("{\"a\": 1}".into())]);
        assert!(read("1\n2\n").unwrap_err().contains("more than one"));
        assert!(read("hello").unwrap_err().contains("not JSON"));
    }
}
