//! The server's settings. A flag wins over its variable, and that over the file.

use std::{
    collections::BTreeMap,
    io::IsTerminal,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueEnum};
use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::references::References;
use crate::{
    api::{LimitOverrides, Limits, List, Name, from_json, networks, parse_network, size},
    budget::MemoryBudget,
    catalog::Policy,
    input::{text, variables},
    net::Proxy,
    storage::postgres::Address,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Json,
    Text,
}

/// The flags that say where a server's data is. The database's URL may hold a password, so there is no `Debug`.
#[derive(Clone, Default, Args)]
pub struct DataArgs {
    /// A TOML file with a key for each flag of `serve`, such as `data_dir`
    #[arg(long, env = "BUCKETSIEVE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where the database and the generated secrets are kept [default: bucketsieve-data]
    #[arg(long, env = "BUCKETSIEVE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// The PostgreSQL that a cluster shares: postgres://USER:PASSWORD@HOST,HOST/DATABASE [default: SQLite, in the data directory]
    #[arg(long, env = "BUCKETSIEVE_DATABASE", hide_env_values = true, value_name = "POSTGRES_URL")]
    pub database: Option<String>,
}

impl DataArgs {
    /// The data directory, and the database if there is one.
    pub fn resolve(self) -> Result<(PathBuf, Option<Address>)> {
        let args = ServeArgs { data: self, ..ServeArgs::default() };
        // A backup, a restore or a migration may run where the server's other secrets are out of reach.
        let variable = |name: &str| {
            variables::from_environment(name).filter(|_| {
                let others = ["BUCKETSIEVE_ADMIN_TOKEN", "BUCKETSIEVE_SECRET_KEYS", "BUCKETSIEVE_EGRESS_PROXY"];
                !others.iter().any(|other| name.starts_with(other))
            })
        };
        let config = Config::read(args, variable, |key| ["data_dir", "database"].contains(&key))?;
        Ok((config.data_dir, config.database))
    }
}

#[derive(Clone, Default, Args)]
pub struct ServeArgs {
    #[command(flatten)]
    pub data: DataArgs,
    /// The address to serve on [default: 127.0.0.1:9400]
    #[arg(long, env = "BUCKETSIEVE_LISTEN", value_name = "ADDR")]
    pub listen: Option<String>,
    /// Serve HTTPS with this PEM certificate chain. It is read again when it changes
    #[arg(long, env = "BUCKETSIEVE_TLS_CERT", value_name = "FILE")]
    pub tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, env = "BUCKETSIEVE_TLS_KEY", value_name = "FILE")]
    pub tls_key: Option<PathBuf>,
    /// Beyond this many, the client with the most connections loses one [default: 8192, or 3/8 of the limit on open files]
    #[arg(long, env = "BUCKETSIEVE_MAX_CONNECTIONS", value_name = "COUNT")]
    pub max_connections: Option<NonZeroUsize>,
    /// To the S3 API, the host BUCKET.DOMAIN names a bucket [default: localhost]
    #[arg(long, env = "BUCKETSIEVE_DOMAIN", value_delimiter = ',')]
    pub domain: Vec<String>,
    /// Events are refused while the data directory's disk has less free space than this [default: 256MiB]
    #[arg(long, env = "BUCKETSIEVE_MIN_FREE_BYTES", value_name = "SIZE", value_parser = size::parse)]
    pub min_free_bytes: Option<u64>,
    /// The memory that the server divides among its tenants [default: a quarter of the machine's or the cgroup's]
    #[arg(long, env = "BUCKETSIEVE_MEMORY_BUDGET", value_name = "SIZE", value_parser = size::parse)]
    pub memory_budget: Option<u64>,
    /// Networks that only trusted tenants may reach, whatever a tenant's allow_egress says [default: none]
    #[arg(long, env = "BUCKETSIEVE_DENY_EGRESS", value_name = "NETWORK", value_delimiter = ',', value_parser = parse_network)]
    pub deny_egress: Vec<IpNet>,
    /// The proxy for connections to targets, queues and stores: http://USER:PASSWORD@HOST:PORT, or socks5:// [default: none]
    #[arg(long, env = "BUCKETSIEVE_EGRESS_PROXY", hide_env_values = true, value_name = "URL")]
    pub egress_proxy: Option<String>,
    /// Domains, addresses and networks that are reached without that proxy [default: none]
    #[arg(long, env = "BUCKETSIEVE_EGRESS_NO_PROXY", value_name = "HOST", value_delimiter = ',')]
    pub egress_no_proxy: Vec<String>,
    /// A saved secret follows only to the same whole URL, not to any on the same server [default: false]
    #[arg(long, env = "BUCKETSIEVE_STRICT_SECRETS", value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    pub strict_secrets: Option<bool>,
    /// Origins that may show the console in a frame, such as https://portal.example.com [default: none]
    #[arg(long, env = "BUCKETSIEVE_FRAME_ANCESTORS", value_name = "ORIGIN", value_delimiter = ',')]
    pub frame_ancestors: Vec<String>,
    /// The region in native events and in targets' ARNs [default: none]
    #[arg(long, env = "BUCKETSIEVE_REGION")]
    pub region: Option<String>,
    /// [default: text on a terminal, otherwise json]
    #[arg(long, env = "BUCKETSIEVE_LOG_FORMAT", value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// error, warn, info, debug or trace [default: info]
    #[arg(long, env = "BUCKETSIEVE_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    listen: Option<String>,
    data_dir: Option<PathBuf>,
    database: Option<String>,
    #[serde(default, deserialize_with = "size::optional")]
    min_free_bytes: Option<u64>,
    #[serde(default, deserialize_with = "size::optional")]
    memory_budget: Option<u64>,
    #[serde(default, deserialize_with = "networks")]
    deny_egress: Vec<IpNet>,
    egress_proxy: Option<String>,
    #[serde(default)]
    egress_no_proxy: List,
    strict_secrets: Option<bool>,
    region: Option<String>,
    #[serde(default)]
    frame_ancestors: List,
    log_format: Option<LogFormat>,
    log_level: Option<String>,
    tls_cert: Option<PathBuf>,
    tls_key: Option<PathBuf>,
    max_connections: Option<NonZeroUsize>,
    domain: Option<List>,
    admin_token: Option<List>,
    secret_keys: Option<List>,
    #[serde(default)]
    limits: LimitOverrides,
    #[serde(default)]
    sources: BTreeMap<Name, Value>,
    #[serde(default)]
    targets: BTreeMap<Name, Value>,
    #[serde(default)]
    modules: BTreeMap<Name, PathBuf>,
}

/// The shared resources in the file, each as its route takes it. A source also has its `token`.
pub struct Declared {
    pub sources: BTreeMap<Name, Value>,
    pub targets: BTreeMap<Name, Value>,
    pub modules: BTreeMap<Name, PathBuf>,
}

/// It holds secrets, so it has no `Debug`.
pub struct Config {
    pub listen: String,
    pub data_dir: PathBuf,
    pub database: Option<Address>,
    pub min_free_bytes: u64,
    pub memory_budget: MemoryBudget,
    pub deny_egress: Vec<IpNet>,
    pub egress_proxy: Option<Arc<Proxy>>,
    pub strict_secrets: bool,
    pub frame_ancestors: Vec<String>,
    pub region: String,
    pub log_format: LogFormat,
    pub log_level: tracing::Level,
    /// The certificate and its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    pub max_connections: Option<NonZeroUsize>,
    pub domains: Vec<String>,
    pub default_limits: Limits,
    pub declared: Declared,
    /// One or more tokens, separated by commas.
    pub admin_token: Option<String>,
    /// One or more keys, separated by commas.
    pub secret_keys: Option<String>,
}

impl Config {
    pub fn policy(&self) -> Arc<Policy> {
        Arc::new(Policy {
            default_limits: self.default_limits,
            deny_egress: self.deny_egress.as_slice().into(),
            egress_proxy: self.egress_proxy.clone(),
            strict_secrets: self.strict_secrets,
            settings_bytes: Some(self.memory_budget.settings_of_tenant()),
        })
    }

    /// The admin token and the secret keys have no flag, since other users can read a command line. `variable` looks
    /// them up in the environment.
    pub fn resolve(args: ServeArgs, variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        Self::read(args, variable, |_| true)
    }

    /// A key of the file whose value has a `${…}` is left out unless it is `needed`.
    fn read(args: ServeArgs, variable: impl Fn(&str) -> Option<String>, needed: fn(&str) -> bool) -> Result<Self> {
        let read = |path: &PathBuf| {
            File::read(path, &variable, needed).with_context(|| format!("cannot use {}", path.display()))
        };
        let file = args.data.config.as_ref().map(read).transpose()?.unwrap_or_default();
        let secret = |name: &str, in_file: Option<String>| {
            let given = variables::secret(name, &variable)?.into_iter().chain(in_file);
            anyhow::Ok(given.map(|text| text.trim().to_owned()).find(|text| !text.is_empty()))
        };

        let region = args.region.or(file.region).unwrap_or_default();
        ensure!(
            region.len() <= 63 && region.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
            "region: use letters, digits, - and _"
        );
        let level = args.log_level.or(file.log_level).unwrap_or_else(|| "info".to_owned());
        let by_terminal = if std::io::stderr().is_terminal() { LogFormat::Text } else { LogFormat::Json };
        let admin_token = secret("BUCKETSIEVE_ADMIN_TOKEN", file.admin_token.map(|tokens| tokens.join(",")))?;
        ensure!(
            admin_token.iter().all(|token| token.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n'))),
            "the admin token must be printable ASCII"
        );
        let cert = args.tls_cert.or(file.tls_cert);
        let key = args.tls_key.or(file.tls_key);
        ensure!(cert.is_some() == key.is_some(), "give both tls_cert and tls_key, or neither");
        let domains = [args.domain, file.domain.unwrap_or_default().0].into_iter().find(|given| !given.is_empty());
        let memory_budget = args.memory_budget.or(file.memory_budget).map(|bytes| MemoryBudget(bytes as usize));
        ensure!(
            memory_budget.is_none_or(|budget| budget.0 >= MemoryBudget::SMALLEST.0),
            "memory_budget: must be at least {} MiB",
            MemoryBudget::SMALLEST.0 >> 20
        );
        // A URL may hold a password, so it may also come from a file. `given` is the flag, or else the variable.
        let url = |name: &str, given: Option<String>, in_file: Option<String>| {
            let url = match given {
                Some(url) if !url.trim().is_empty() || variable(&format!("{name}_FILE")).is_none() => Some(url),
                _ => secret(name, in_file)?,
            };
            anyhow::Ok(url.filter(|url| !url.trim().is_empty()))
        };
        let database = url("BUCKETSIEVE_DATABASE", args.data.database, file.database)?;
        let proxy = url("BUCKETSIEVE_EGRESS_PROXY", args.egress_proxy, file.egress_proxy)?;
        let no_proxy = if args.egress_no_proxy.is_empty() { file.egress_no_proxy.0 } else { args.egress_no_proxy };
        let ancestors = if args.frame_ancestors.is_empty() { file.frame_ancestors.0 } else { args.frame_ancestors };
        Ok(Self {
            database: database.map(|url| Address::parse(url.trim())).transpose().context("database")?,
            tls: cert.zip(key),
            egress_proxy: proxy.map(|url| Proxy::new(url.trim(), &no_proxy).map(Arc::new)).transpose()?,
            memory_budget: memory_budget.unwrap_or_else(MemoryBudget::of_machine),
            deny_egress: if args.deny_egress.is_empty() { file.deny_egress } else { args.deny_egress },
            frame_ancestors: ancestors
                .iter()
                .filter(|text| !text.trim().is_empty())
                .map(|text| origin(text))
                .collect::<Result<_>>()?,
            strict_secrets: args.strict_secrets.or(file.strict_secrets).unwrap_or(false),
            max_connections: args.max_connections.or(file.max_connections),
            domains: domains.map_or_else(
                || vec!["localhost".to_owned()],
                |given| given.iter().map(|name| name.to_lowercase()).collect(),
            ),
            default_limits: file.limits.over(&Limits::default()).map_err(|error| error.under("limits"))?,
            declared: Declared { sources: file.sources, targets: file.targets, modules: file.modules },
            listen: listen_address(args.listen.or(file.listen)),
            min_free_bytes: args.min_free_bytes.or(file.min_free_bytes).unwrap_or(256 << 20),
            data_dir: args.data.data_dir.or(file.data_dir).unwrap_or_else(|| "bucketsieve-data".into()),
            region,
            log_format: args.log_format.or(file.log_format).unwrap_or(by_terminal),
            log_level: level
                .parse()
                .map_err(|_| anyhow!("log_level: `{level}` is none of error, warn, info, debug and trace"))?,
            admin_token,
            secret_keys: secret("BUCKETSIEVE_SECRET_KEYS", file.secret_keys.map(|keys| keys.join(",")))?,
        })
    }
}

/// The origin as a content security policy spells it. The host may start with `*.`.
fn origin(given: &str) -> Result<String> {
    let is_bare =
        |url: &Url| url.path() == "/" && url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
    let is_host =
        |host: &str| host.trim_start_matches("*.").chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c));
    let url = Url::parse(given.trim())
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && is_bare(url) && url.host_str().is_some_and(is_host));
    let url =
        url.with_context(|| format!("frame_ancestors: `{given}` is not an origin such as https://portal.example.com"))?;
    Ok(url.origin().ascii_serialization())
}

/// `:9400` means every interface, as it does to MinIO.
fn listen_address(given: Option<String>) -> String {
    match given {
        Some(port) if port.starts_with(':') => format!("0.0.0.0{port}"),
        Some(address) => address,
        None => "127.0.0.1:9400".to_owned(),
    }
}

impl File {
    fn read(path: &Path, variable: &dyn Fn(&str) -> Option<String>, needed: fn(&str) -> bool) -> Result<Self> {
        let mut document = text::parse_toml(&text::decode_file(&std::fs::read(path)?)?)?;
        let references = References { dir: path.parent().unwrap_or(path), variable };
        if let Some(keys) = document.as_object_mut() {
            keys.retain(|key, value| needed(key) || !value.to_string().contains("${"));
            keys.iter_mut().try_for_each(|(key, value)| references.resolve(value, key))?;
        }
        let mut file: Self = from_json(document)?;
        // Relative to the file, so that it means the same from any working directory.
        for named in [&mut file.data_dir, &mut file.tls_cert, &mut file.tls_key]
            .into_iter()
            .flatten()
            .chain(file.modules.values_mut())
        {
            *named = path.parent().unwrap_or(path).join(&named);
        }
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(toml: &str, args: ServeArgs) -> Result<(Config, tempfile::TempDir)> {
        let dir = tempfile::tempdir().unwrap();
        let config = dir.path().join("b.toml");
        std::fs::write(&config, toml).unwrap();
        let variable = |name: &str| (name == "BUCKETSIEVE_ADMIN_TOKEN").then(|| "from-variable".to_owned());
        Ok((
            Config::resolve(
                ServeArgs { data: DataArgs { config: Some(config), ..DataArgs::default() }, ..args },
                variable,
            )?,
            dir,
        ))
    }

    #[test]
    fn flags_and_variables_win_over_the_file() {
        let toml = "listen = ':1'\nregion = 'file'\ndata_dir = 'data'\nadmin_token = 'file'\nsecret_keys = ['a', 'b']";
        let (config, dir) =
            resolve(toml, ServeArgs { region: Some("flag".to_owned()), ..ServeArgs::default() }).unwrap();
        assert_eq!((&*config.listen, &*config.region), ("0.0.0.0:1", "flag"));
        assert_eq!(
            (config.admin_token.as_deref(), config.secret_keys.as_deref()),
            (Some("from-variable"), Some("a,b"))
        );
        assert_eq!(config.data_dir, dir.path().join("data"));
    }

    #[test]
    fn frame_ancestors_are_origins_and_nothing_else() {
        let given = "frame_ancestors = ['https://Portal.example.com/', 'http://*.example.com:8080']";
        let (config, _) = resolve(given, ServeArgs::default()).unwrap();
        assert_eq!(config.frame_ancestors, ["https://portal.example.com", "http://*.example.com:8080"]);
        for wrong in ["*", "portal.example.com", "https://a.example/portal", "https://a;b", "data:x", "https://*"] {
            assert!(origin(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_mistake_is_named_without_quoting_a_secret() {
        let error = |toml| format!("{:#}", resolve(toml, ServeArgs::default()).err().unwrap());
        assert!(error("data-dir = 'x'").ends_with("did you mean `data_dir`?"));
        let unquoted = error("\nadmin_token = hunter2");
        assert!(unquoted.contains("line 2") && !unquoted.contains("hunter2"), "{unquoted}");
    }
}
