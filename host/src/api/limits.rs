//! What one tenant may use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Invalid,
    nullable::{ByteCount, Count, Nullable},
    size,
};

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;
const DAY: u64 = 86_400;

macro_rules! limits {
    (
        $($(#[$size:meta])* $name:ident: $default:expr, at most $max:expr;)*
        @nullable
        $($nullable:ident: $nullable_default:expr, read as $unit:ident;)*
    ) => {
        /// The limits in force for a tenant.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct Limits {
            $(pub $name: u64,)*
            $(pub $nullable: Option<u64>,)*
        }

        impl Default for Limits {
            fn default() -> Self {
                Self { $($name: $default,)* $($nullable: $nullable_default,)* }
            }
        }

        impl Limits {
            pub const HIGHEST: Self = Self { $($name: $max,)* $($nullable: None,)* };

            /// The defaults for a trusted tenant, whom a nullable limit binds only if it is set on that tenant.
            pub fn for_trusted(&self) -> Self {
                Self { $($nullable: None,)* ..*self }
            }
        }

        /// The limits that the operator changed, for a tenant or for all.
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct LimitOverrides {
            $(
                #[serde(skip_serializing_if = "Option::is_none")]
                #[schemars(extend("maximum" = Limits::HIGHEST.$name))]
                $(#[$size])*
                $name: Option<u64>,
            )*
            $(
                #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "Nullable::even_null")]
                $nullable: Option<Nullable<$unit>>,
            )*
        }

        impl LimitOverrides {
            pub fn over(&self, defaults: &Limits) -> Result<Limits, Invalid> {
                Ok(Limits {
                    $($name: bounded(stringify!($name), self.$name.unwrap_or(defaults.$name), $max)?,)*
                    $($nullable: self.$nullable.map_or(defaults.$nullable, Nullable::get),)*
                })
            }
        }
    };
}

limits! {
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    module_bytes: 16 * MIB, at most 256 * MIB;
    compile_seconds: 60, at most 600;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    memory_bytes: 32 * MIB, at most 2 * GIB;
    fuel: 20_000_000, at most 1 << 40;
    configure_fuel: 500_000_000, at most 1 << 40;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    output_bytes: 256 * KIB, at most 16 * MIB;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    params_bytes: 64 * KIB, at most MIB;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    log_bytes: 4 * KIB, at most MIB;
    filters_per_rule: 8, at most 64;
    // An outbox position has 16 bits for the deliveries of one event.
    rules: 1_000, at most 65_535;
    targets: 100, at most 65_535;
    modules: 100, at most 65_535;
    sources: 100, at most 65_535;
    keys: 100, at most 65_535;
    alerts: 10, at most 65_535;
    listeners: 20, at most 65_535;
    polls: 100, at most 65_535;
    connections: 3_200, at most 1 << 32;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    backlog_bytes: GIB, at most 1 << 50;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    dead_letter_bytes: 256 * MIB, at most 1 << 50;
    #[serde(deserialize_with = "size::optional")]
    #[schemars(schema_with = "size::schema")]
    journal_bytes: 64 * MIB, at most 1 << 50;
    journal_seconds: 3 * DAY, at most 36_500 * DAY;
    dry_runs_per_second: 50, at most 1_000_000;
    uploads_per_minute: 30, at most 1_000_000;

    @nullable
    stored_bytes: Some(2 * GIB), read as ByteCount;
    total_backlog_bytes: Some(10 * GIB), read as ByteCount;
    writes_per_minute: Some(6_000), read as Count;
    match_cost: Some(250_000), read as Count;
    events_per_second: None, read as Count;
    deliveries_per_second: None, read as Count;
}

impl Limits {
    pub fn check_module_size(&self, size: usize) -> Result<(), Invalid> {
        check_size("the module has", size, "module_bytes", self.module_bytes)
    }

    pub fn check_params_size(&self, size: usize) -> Result<(), Invalid> {
        check_size("the params have", size, "params_bytes", self.params_bytes)
    }
}

fn check_size(subject: &str, size: usize, name: &str, limit: u64) -> Result<(), Invalid> {
    if size as u64 > limit {
        return Err(Invalid::whole(format!("{subject} {size} bytes, and the limit `{name}` is {limit}")));
    }
    Ok(())
}

fn bounded(name: &str, value: u64, max: u64) -> Result<u64, Invalid> {
    if value > max { Err(Invalid::new(name, format!("must be at most {max}"))) } else { Ok(value) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nullable_limit_is_left_out_set_or_lifted() {
        let read = |given| crate::api::from_json::<LimitOverrides>(given).unwrap();
        let overrides =
            read(serde_json::json!({"stored_bytes": "1 MiB", "match_cost": null, "total_backlog_bytes": "none"}));
        assert_eq!(read(serde_json::json!(overrides)), overrides);

        let limits = overrides.over(&Limits::default()).unwrap();
        assert_eq!((limits.stored_bytes, limits.match_cost, limits.total_backlog_bytes), (Some(MIB), None, None));
        assert_eq!(limits.writes_per_minute, Some(6_000));

        let trusted = overrides.over(&Limits::default().for_trusted()).unwrap();
        assert_eq!((trusted.stored_bytes, trusted.writes_per_minute), (Some(MIB), None));
    }
}
