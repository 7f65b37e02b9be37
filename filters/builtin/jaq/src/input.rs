//! Reads an envelope into jaq's values. Unlike jaq's own reader it copies no strings, which matters
//! because reading is most of the cost of a short program.

use std::fmt;

use jaq_json::{Map, Num, Val};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

pub fn parse(json: &'static str) -> serde_json::Result<Val> {
    Borrowing.deserialize(&mut serde_json::Deserializer::from_str(json))
}

struct Borrowing;

impl DeserializeSeed<'static> for Borrowing {
    type Value = Val;

    fn deserialize<D: Deserializer<'static>>(self, input: D) -> Result<Val, D::Error> {
        input.deserialize_any(self)
    }
}

impl Visitor<'static> for Borrowing {
    type Value = Val;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Val, E> {
        Ok(Val::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Val, E> {
        Ok(Val::Bool(value))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Val, E> {
        Ok(Val::Num(Num::from_integral(number)))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Val, E> {
        Ok(Val::Num(Num::from_integral(number)))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Val, E> {
        Ok(number.into())
    }

    fn visit_borrowed_str<E>(self, text: &'static str) -> Result<Val, E> {
        Ok(Val::utf8_str(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<Val, E> {
        Ok(text.to_owned().into())
    }

    fn visit_seq<A: SeqAccess<'static>>(self, mut items: A) -> Result<Val, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(Self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'static>>(self, mut members: A) -> Result<Val, A::Error> {
        // Few objects in a record have more members, so few tables are rebuilt.
        let mut map = Map::with_capacity_and_hasher(7, Default::default());
        while let Some((name, value)) = members.next_entry_seed(Self, Self)? {
            map.insert(name, value);
        }
        Ok(Val::obj(map))
    }
}
