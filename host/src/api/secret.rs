//! Settings that can be written but never read back.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::schema;

/// A setting that no answer shows. It has no `Debug`, and it serialises only as whether it is set.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent, bound = "T: Deserialize<'de>")]
pub struct Secret<T>(T);

impl<T> Secret<T> {
    pub fn new(value: T) -> Self {
        Self(value)
    }

    pub fn expose(&self) -> &T {
        &self.0
    }

    pub fn expose_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: Serialize> Secret<T> {
    /// For `serialize_with`, in a request that a client sends.
    pub fn serialize_exposed<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

impl<T: Serialize> Serialize for Secret<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bool(is_set(&json!(self.0)))
    }
}

impl<T: JsonSchema> JsonSchema for Secret<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Secret{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let mut schema = generator.subschema_for::<T>();
        schema.insert(MARKER.to_owned(), true.into());
        schema
    }
}

/// The keyword by which a schema says that a field is a [`Secret`].
const MARKER: &str = "writeOnly";

pub fn is_secret(schema: &Value) -> bool {
    schema[MARKER] == true
}

/// Whether a setting has a value. `null`, `[]` and `{}` count as none.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
        _ => true,
    }
}

/// Where a secret lies in an object of settings, written as `url` or `sasl.password`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct SecretPath(String);

impl SecretPath {
    /// The paths of all secrets in a `T`, in the order of their declaration.
    pub fn all_in<T: JsonSchema>() -> Vec<Self> {
        let mut paths = Vec::new();
        Self::collect(schema::of_request::<T>().as_value(), "", &mut paths);
        paths
    }

    fn collect(object: &Value, prefix: &str, paths: &mut Vec<Self>) {
        for (name, property) in schema::properties(object) {
            if is_secret(property) {
                paths.push(Self(format!("{prefix}{name}")));
            } else {
                Self::collect(property, &format!("{prefix}{name}."), paths);
            }
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The field at the top that is or holds the secret.
    pub fn root(&self) -> &str {
        self.0.split('.').next().unwrap_or_default()
    }

    pub fn is_nested(&self) -> bool {
        self.0.contains('.')
    }

    pub fn get<'a>(&self, settings: &'a Map<String, Value>) -> Option<&'a Value> {
        self.0.split('.').skip(1).try_fold(settings.get(self.root())?, |object, name| object.get(name))
    }

    /// The secret's place, unless the object around it is missing.
    pub fn entry<'a>(&self, settings: &'a mut Map<String, Value>) -> Option<serde_json::map::Entry<'a>> {
        let mut names = self.0.split('.');
        let field = names.next_back()?;
        Some(names.try_fold(settings, |object, name| object.get_mut(name)?.as_object_mut())?.entry(field))
    }

    pub fn remove(&self, settings: &mut Map<String, Value>) -> Option<Value> {
        match self.entry(settings)? {
            serde_json::map::Entry::Occupied(entry) => Some(entry.shift_remove()),
            serde_json::map::Entry::Vacant(_) => None,
        }
    }

    /// Copies the secret from `saved` if `update` leaves it out, and says whether it did. A `null` in `update` stays,
    /// and so clears the secret.
    pub fn carry_over(&self, update: &mut Map<String, Value>, saved: &Map<String, Value>) -> bool {
        let Some(old) = self.get(saved).filter(|old| is_set(old)) else { return false };
        let Some(serde_json::map::Entry::Vacant(place)) = self.entry(update) else { return false };
        place.insert(old.clone());
        true
    }
}

impl fmt::Display for SecretPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The fields of `settings`, which must be a struct. Each [`Secret`] among them is only `true` or `false`.
pub fn fields_of(settings: &impl Serialize) -> Map<String, Value> {
    match json!(settings) {
        Value::Object(fields) => fields,
        _ => Map::new(),
    }
}

/// Takes the secrets at `paths` out of what [`fields_of`] gave, and returns the paths of those that are set.
pub fn take_secrets(fields: &mut Map<String, Value>, paths: &[SecretPath]) -> Vec<SecretPath> {
    paths.iter().filter(|path| path.remove(fields) == Some(true.into())).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Settings {
        host: String,
        #[serde(default)]
        token: Secret<Option<String>>,
        login: Option<Login>,
    }

    #[derive(Serialize, Deserialize, JsonSchema)]
    struct Login {
        password: Secret<String>,
    }

    #[test]
    fn a_secret_is_found_by_its_type_and_never_serialised() {
        let given = json!({"host": "h", "login": {"password": "hunter2"}});
        let mut fields = fields_of(&serde_json::from_value::<Settings>(given).unwrap());
        assert_eq!(json!(fields), json!({"host": "h", "token": false, "login": {"password": true}}));

        let paths = SecretPath::all_in::<Settings>();
        assert_eq!(json!(paths), json!(["token", "login.password"]));
        assert_eq!(json!(take_secrets(&mut fields, &paths)), json!(["login.password"]));
        assert_eq!(json!(fields), json!({"host": "h", "login": {}}));
    }

    #[test]
    fn an_absent_secret_is_carried_over_and_a_null_is_not() {
        let saved = fields_of(&json!({"token": "old", "login": {"password": "old"}}));
        let mut update = fields_of(&json!({"token": null, "login": {}}));
        let carried = SecretPath::all_in::<Settings>().into_iter().map(|path| path.carry_over(&mut update, &saved));
        assert_eq!(Vec::from_iter(carried), [false, true]);
        assert_eq!(json!(update), json!({"token": null, "login": {"password": "old"}}));
    }
}
