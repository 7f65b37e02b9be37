//! A source's credential for its store.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{Invalid, Secret, SecretPath, SourceKind, StoreSettings, StoreView, from_json, schema},
    aws::is_region,
    net::{Endpoint, HTTP, TlsSettings},
};

const MAX_SETTINGS_BYTES: usize = 64 << 10;
const MAX_ARNS: usize = 64;

pub struct Store {
    pub endpoint: Endpoint,
    pub region: String,
    pub saved: SavedStore,
}

/// What is stored of a [`Store`]. All of it is encrypted.
#[derive(Serialize, Deserialize)]
pub struct SavedStore {
    /// The secret key has been moved out of these settings.
    #[serde(serialize_with = "without_secret")]
    pub settings: StoreSettings,
    pub secret_key: String,
    /// It changes with every setting.
    pub saved_at: Timestamp,
    /// Since when this store's buckets are kept subscribed.
    pub subscribing_since: Timestamp,
}

fn without_secret<S: serde::Serializer>(settings: &StoreSettings, serializer: S) -> Result<S::Ok, S::Error> {
    let mut fields = json!(settings);
    fields["secret_key"] = Value::Null;
    fields.serialize(serializer)
}

impl Store {
    /// A secret key that `given` leaves out is that of the `old` store, but never for another server or access key.
    /// If `is_strict`, it does not follow to another `ca` either.
    pub fn parse(mut given: Value, kind: SourceKind, old: Option<&Self>, is_strict: bool) -> Result<Self, Invalid> {
        if given.to_string().len() > MAX_SETTINGS_BYTES {
            return Err(Invalid::whole(format!("a store's settings take at most {MAX_SETTINGS_BYTES} bytes")));
        }
        if let Some(fields) = given.as_object_mut() {
            let read_only = schema::read_only_fields::<StoreView, StoreSettings>();
            fields.retain(|field, _| !read_only.contains(field));
        }
        let mut settings: StoreSettings = from_json(given)?;
        tidy(&mut settings)?;
        check_notify(&settings.notify, kind)?;
        let origin = endpoint_of(&settings)?.origin();
        let old = old.filter(|old| old.endpoint.origin() == origin).map(|old| &old.saved);

        let is_same_login = |old: &&SavedStore| {
            old.settings.access_key == settings.access_key && (!is_strict || old.settings.ca == settings.ca)
        };
        let kept = old.filter(is_same_login).map(|old| old.secret_key.clone());
        let secret_key = std::mem::replace(&mut settings.secret_key, Secret::new(None)).expose().clone().or(kept);
        let secret_key = secret_key.ok_or_else(|| {
            Invalid::new("secret_key", "is required, and must be given again when the server or `access_key` changes")
        })?;
        let now = Timestamp::now();
        let unchanged = old.filter(|old| old.settings == settings && old.secret_key == secret_key);
        let subscribing = old.filter(|old| !old.settings.notify.is_empty());
        Self::new(SavedStore {
            saved_at: unchanged.map_or(now, |old| old.saved_at),
            subscribing_since: subscribing.or(unchanged).map_or(now, |old| old.subscribing_since),
            settings,
            secret_key,
        })
    }

    pub fn new(saved: SavedStore) -> Result<Self, Invalid> {
        let endpoint = endpoint_of(&saved.settings)?;
        let given = saved.settings.region.as_deref().filter(|region| !region.is_empty());
        let region = given.or_else(|| endpoint.host.split('.').find(|label| is_region(label)));
        Ok(Self { region: region.unwrap_or("us-east-1").to_owned(), endpoint, saved })
    }

    pub fn notify(&self) -> &[String] {
        &self.saved.settings.notify
    }

    pub fn view(&self) -> StoreView {
        let StoreSettings { url, region, access_key, ca, notify, .. } = self.saved.settings.clone();
        let secrets = SecretPath::all_in::<StoreSettings>();
        StoreView { url, region, access_key, ca, notify: notify.0, secrets, saved_at: self.saved.saved_at }
    }
}

fn tidy(settings: &mut StoreSettings) -> Result<(), Invalid> {
    let StoreSettings { url, region, access_key, secret_key, .. } = settings;
    for (field, text) in [
        ("url", Some(url)),
        ("region", region.as_mut()),
        ("access_key", Some(access_key)),
        ("secret_key", secret_key.expose_mut().as_mut()),
    ] {
        let Some(text) = text else { continue };
        // One that was read from a file ends in a line break.
        *text = text.trim().to_owned();
        if text.is_empty() && field != "region" {
            return Err(Invalid::new(field, "must not be empty"));
        }
        // The others go into a header.
        if field != "secret_key" && !text.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Invalid::new(field, "must be ASCII without spaces"));
        }
    }
    Ok(())
}

fn endpoint_of(settings: &StoreSettings) -> Result<Endpoint, Invalid> {
    let tls = TlsSettings { ca: settings.ca.clone(), ..TlsSettings::default() };
    let endpoint = Endpoint::new(&settings.url, HTTP, &tls).map_err(|error| match &*error.field {
        "url" => error,
        _ => Invalid::new("ca", error.message),
    })?;
    if endpoint.credentials().is_some() || endpoint.url.query().is_some() || !endpoint.path().is_empty() {
        return Err(Invalid::new("url", "must name only the server, without a password, bucket or query"));
    }
    Ok(endpoint)
}

fn check_notify(arns: &[String], kind: SourceKind) -> Result<(), Invalid> {
    if !arns.is_empty() && !kind.can_subscribe() {
        return Err(Invalid::new("notify", "is only for the kinds `minio` and `ceph`"));
    }
    let is_arn = |arn: &String| {
        let is_text = arn.len() <= 512 && arn.bytes().all(|byte| byte.is_ascii_graphic());
        is_text
            && matches!(arn.split(':').collect::<Vec<_>>()[..], ["arn", _, "sqs" | "sns", _, _, last] if !last.is_empty())
    };
    if arns.len() > MAX_ARNS || !arns.iter().all(is_arn) {
        let example =
            if kind == SourceKind::Ceph { "arn:aws:sns:ZONEGROUP::TOPIC" } else { "arn:minio:sqs::ID:webhook" };
        return Err(Invalid::new("notify", format!("takes up to {MAX_ARNS} ARNs, each as {example}")));
    }
    Ok(())
}
