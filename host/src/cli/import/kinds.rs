//! MinIO's kinds of target, and the names that their settings have had.

use std::fmt;

use strum::{IntoStaticStr, VariantArray};

use crate::{
    printable::printable,
    targets::{Availability, KindName},
};

/// The id of a target that was given none.
pub const UNNAMED: &str = "_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Amqp,
    Elasticsearch,
    Kafka,
    Mqtt,
    Mysql,
    Nats,
    Nsq,
    Postgresql,
    Redis,
    Webhook,
}

/// Spellings that differ from today's by more than case and separators.
const ALIASES: [(&str, &str); 12] = [
    ("state", "enable"),
    ("user", "username"),
    ("secure", "tls"),
    ("tls_enable", "tls"),
    ("sasl_enable", "sasl"),
    ("streaming_enable", "streaming"),
    ("jetstream_enable", "jetstream"),
    ("tls_client_tls_cert", "client_tls_cert"),
    ("tls_client_tls_key", "client_tls_key"),
    ("publishing_confirms", "publisher_confirms"),
    ("producer_compression_codec", "compression_codec"),
    ("producer_compression_level", "compression_level"),
];

impl Kind {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        Self::VARIANTS.iter().copied()
    }

    /// Its name in an ARN, in `config.json` and here.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Its name in variables and in `mc admin config`.
    pub fn word(self) -> &'static str {
        if self == Self::Postgresql { "postgres" } else { self.name() }
    }

    pub fn named(text: &str) -> Option<Self> {
        Self::all().find(|kind| [kind.name(), kind.word()].iter().any(|name| name.eq_ignore_ascii_case(text)))
    }

    /// Its settings in every release, under one spelling each.
    pub fn keys(self) -> impl Iterator<Item = &'static str> {
        let own = match self {
            Self::Amqp => {
                "url exchange exchange_type routing_key mandatory immediate durable internal no_wait auto_deleted \
                 delivery_mode publisher_confirms"
            }
            Self::Elasticsearch => "url index format username password",
            Self::Kafka => {
                "brokers topic version tls tls_skip_verify tls_client_auth client_tls_cert client_tls_key sasl \
                 sasl_username sasl_password sasl_mechanism batch_size batch_commit_timeout compression_codec \
                 compression_level"
            }
            Self::Mqtt => "broker topic qos client_id username password keep_alive_interval reconnect_interval",
            Self::Mysql => "dsn_string table format host port username password database max_open_connections",
            Self::Nats => {
                "address subject username password token user_credentials nkey_seed tls tls_skip_verify \
                 tls_handshake_first cert_authority client_cert client_key ping_interval jetstream streaming \
                 streaming_cluster_id streaming_client_id streaming_async streaming_max_pub_acks_in_flight"
            }
            Self::Nsq => "nsqd_address topic tls tls_skip_verify",
            Self::Postgresql => {
                "connection_string table format host port username password database max_open_connections"
            }
            Self::Redis => "address key format username password",
            Self::Webhook => "endpoint auth_token client_cert client_key",
        };
        own.split(' ').chain(["enable", "queue_dir", "queue_limit", "comment"])
    }

    /// The key that `spelling` stands for, be it `routingKey`, `ROUTING_KEY` or `tls.skipVerify`.
    pub fn key(self, spelling: &str) -> Option<&'static str> {
        let letters = |text: &str| text.replace(['_', '.', '-'], "").to_ascii_lowercase();
        let spelling = letters(spelling);
        let alias = ALIASES.iter().find(|(alias, _)| letters(alias) == spelling).map(|(_, key)| *key);
        self.keys().find(|key| letters(key) == spelling || Some(*key) == alias)
    }

    pub fn needs_trust(self) -> bool {
        let ours = KindName::VARIANTS.iter().find(|kind| kind.to_string() == self.name());
        ours.is_some_and(|kind| kind.profile().available_to == Availability::TrustedTenants)
    }
}

/// What tells one of MinIO's targets from the others: an ARN without its region.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TargetId {
    pub kind: Kind,
    pub id: String,
}

impl TargetId {
    /// The target and the region.
    pub fn from_arn(arn: &str) -> Option<(Self, &str)> {
        let (region, rest) = arn.strip_prefix("arn:minio:sqs:")?.split_once(':')?;
        let (id, kind) = rest.split_once(':')?;
        Some((Self { kind: Kind::named(kind)?, id: id.to_owned() }, region))
    }

    pub fn arn(&self, region: &str) -> String {
        format!("arn:minio:sqs:{region}:{}:{}", self.id, self.kind.name())
    }
}

impl fmt::Display for TargetId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind.name(), printable(&self.id, 80))
    }
}
