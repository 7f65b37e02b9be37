//! What each kind of target must say about itself, and the macro that registers the kinds.

use std::collections::BTreeSet;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Common, Kind, sharing::Separation};
use crate::api::{Invalid, Name, SecretPath};

/// What is known of a kind of target before any target of that kind exists.
pub(super) trait Definition: Kind + Sized + 'static {
    /// The settings besides the [`Common`] ones. Each that must not be read back is a [`Secret`](crate::api::Secret).
    type Settings: Serialize + DeserializeOwned + JsonSchema + PartialEq;

    const AVAILABLE_TO: Availability;

    /// A valid `url` that leads nowhere, for a dry run of a target whose own is not at hand. It is empty for a
    /// kind without a `url`.
    const STAND_IN_URL: &'static str;

    /// The settings besides `url` that say which servers get the secrets.
    const SERVER_FIELDS: &'static [&'static str] = &[];

    /// Checks the settings. It contacts no server.
    fn new(settings: &Self::Settings, common: &Common, tenant: &Name) -> Result<Self, Invalid>;

    /// How the messages of several tenants are told apart. It fails if these settings make that impossible.
    fn separation(settings: &Self::Settings) -> Result<Separation<'_>, Invalid>;

    /// The servers that [`Self::SERVER_FIELDS`] name in settings that have yet to be checked. Two texts are equal only
    /// for the same server, reached in the same way.
    fn servers(_given: &Map<String, Value>) -> BTreeSet<String> {
        BTreeSet::new()
    }

    /// The names of the secret headers, which an answer may show.
    fn header_names(_settings: &Self::Settings) -> Option<Vec<String>> {
        None
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Availability {
    EveryTenant,
    /// The kind's client is not proven against a hostile server, so only a trusted tenant may choose the server.
    TrustedTenants,
}

macro_rules! kinds {
    ($($name:ident => $kind:ty,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, VariantArray)]
        #[serde(rename_all = "lowercase")]
        #[schemars(rename = "TargetKind")]
        pub enum KindName {
            $($name,)+
        }

        impl KindName {
            pub fn profile(self) -> &'static Profile {
                match self {
                    $(Self::$name => {
                        static PROFILE: LazyLock<Profile> = LazyLock::new(Profile::of::<$kind>);
                        &PROFILE
                    })+
                }
            }
        }

        /// The settings that a target has because of its kind.
        #[derive(PartialEq, Serialize)]
        #[serde(untagged)]
        enum KindSettings {
            $($name(<$kind as Definition>::Settings),)+
        }

        impl KindSettings {
            /// The kind is read first, since serde's tagged enums lose the field's path in an error.
            fn read(kind: KindName, own: Own) -> Result<Self, Invalid> {
                match kind {
                    $(KindName::$name => own.read().map(Self::$name),)+
                }
            }

            fn build(&self, common: &Common, tenant: &Name) -> Result<Box<dyn Kind>, Invalid> {
                match self {
                    $(Self::$name(settings) => Ok(Box::new(<$kind>::new(settings, common, tenant)?)),)+
                }
            }

            fn separation(&self) -> Result<Separation<'_>, Invalid> {
                match self {
                    $(Self::$name(settings) => <$kind>::separation(settings),)+
                }
            }

            fn header_names(&self) -> Option<Vec<String>> {
                match self {
                    $(Self::$name(settings) => <$kind>::header_names(settings),)+
                }
            }
        }
    };
}

pub(super) use kinds;

/// A kind's [`Definition`], as a value.
pub struct Profile {
    pub available_to: Availability,
    pub stand_in_url: &'static str,
    /// The schema of the kind's own settings.
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    /// The secrets among the kind's own settings and the common ones.
    pub secrets: Vec<SecretPath>,
    pub server_fields: &'static [&'static str],
    pub(super) servers: fn(&Map<String, Value>) -> BTreeSet<String>,
}

impl Profile {
    pub(super) fn of<K: Definition>() -> Self {
        // `url` comes first in an answer's `secrets`, and `tls.key` last.
        let (nested, mut secrets): (Vec<_>, Vec<_>) =
            SecretPath::all_in::<Common>().into_iter().partition(SecretPath::is_nested);
        secrets.extend(SecretPath::all_in::<K::Settings>());
        secrets.extend(nested);
        Self {
            available_to: K::AVAILABLE_TO,
            stand_in_url: K::STAND_IN_URL,
            schema: K::Settings::json_schema,
            secrets,
            server_fields: K::SERVER_FIELDS,
            servers: K::servers,
        }
    }

    /// Whether the kind reaches a server at all.
    pub fn has_url(&self) -> bool {
        !self.stand_in_url.is_empty()
    }

    /// The settings that only say how a target is reached. No message depends on them.
    pub fn connection_fields(&self) -> impl Iterator<Item = &str> {
        self.secrets.iter().map(SecretPath::root).chain(self.server_fields.iter().copied())
    }
}
