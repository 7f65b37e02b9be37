//! The part of the S3 API that is about notifications, and the few calls that clients make on the way there.

mod error;
mod notifications;

use std::sync::Arc;

use axum::{
    extract::Request,
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::Timestamp;
use md5::{Digest, Md5};
use percent_encoding::percent_decode_str;

use self::error::DECLARATION;
pub use self::{
    error::S3Error,
    notifications::{get_notifications, put_notifications},
};
use super::{
    Problem, Services,
    account::Account,
    auth::{self, Caller},
    body, listen,
    query::RawQuery,
    run_to_completion,
    sigv4::Signed,
};
use crate::{
    api::{ListenQuery, Role},
    catalog::Tenant,
    control::ControlError,
    event::names,
    rule::notification::{self, MAX_XML_BYTES, NAMESPACE},
    stores::check_bucket_name,
};

type Result<T> = std::result::Result<T, S3Error>;

/// `mc alias set` tries its credentials on a bucket whose name starts with this, and expects not to find it.
const PROBE: &str = "probe-bsign-";

pub async fn answer(app: &Services, request: Request) -> Result<Response> {
    // RustFS sends this request to learn whether its webhook's server is up.
    if request.method() == Method::HEAD
        && request.uri() == "/"
        && !request.headers().contains_key(header::AUTHORIZATION)
    {
        return Ok(StatusCode::OK.into_response());
    }
    let (parts, body) = request.into_parts();
    let query = RawQuery::of(&parts.uri);
    let (bucket, has_key) = locate(&parts, &query, &app.domains);
    let signed = authenticate(app, &parts);
    let request = Request::from_parts(parts, body);
    let call = async {
        let (request, (tenant, caller, signed)) = body::admit(request, signed).await?;
        let account = Account::of(&caller, &app.budgets);
        let tenant = auth::newest(app, &tenant).await?;
        let call = Call { app, tenant, caller, account, signed };
        if has_key {
            Err(body::refuse(request, unsupported()).await)
        } else {
            let response = call.run(request, bucket.as_deref(), &query).await?;
            Ok(call.account.charge(response).await)
        }
    };
    call.await.map_err(|error| error.about(bucket.as_deref()))
}

fn unsupported() -> S3Error {
    let message = "bucketsieve answers only the calls for bucket notifications; send this one to the store";
    S3Error::new(StatusCode::NOT_IMPLEMENTED, "NotImplemented", message)
}

/// The bucket, from the host or the path, and whether the path goes on to an object.
fn locate(parts: &Parts, query: &RawQuery, domains: &[String]) -> (Option<String>, bool) {
    let host =
        parts.headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default().to_ascii_lowercase();
    let host = host.split(':').next().unwrap_or_default();
    let path = percent_decode_str(parts.uri.path().strip_prefix('/').unwrap_or_default()).decode_utf8_lossy();
    let hosted = domains
        .iter()
        .filter_map(|domain| host.strip_suffix(domain.as_str())?.strip_suffix('.'))
        .min_by_key(|name| name.len());
    // These two calls need a bucket, so without one in the path it must be in the host, whatever the domain.
    let is_name = host.parse::<std::net::Ipv4Addr>().is_err();
    let implied = is_name && path.is_empty() && (query.has("notification") || query.has("location"));
    let hosted = hosted.or(host.split_once('.').map(|(first, _)| first).filter(|_| implied));
    match hosted.filter(|_| domains.iter().all(|domain| domain != host)) {
        Some(bucket) => (Some(bucket.to_owned()), !path.is_empty()),
        None => {
            let (bucket, key) = path.split_once('/').unwrap_or((&path, ""));
            ((!bucket.is_empty()).then(|| bucket.to_owned()), !key.is_empty())
        }
    }
}

fn authenticate(app: &Services, parts: &Parts) -> Result<(Arc<Tenant>, Caller, Signed)> {
    let signed = Signed::read(parts, Timestamp::now())?;
    let (tenant, key) =
        app.control.signer(&signed.access_key, |secret| signed.is_by(secret)).ok_or_else(|| {
            match app.catalog.holders(&signed.access_key).is_empty() {
                true => S3Error::denied("InvalidAccessKeyId", "no key has this access key"),
                false => S3Error::denied(
                    "SignatureDoesNotMatch",
                    "the signature does not fit the request and the secret key",
                ),
            }
        })?;
    let caller = Caller::with_key(Arc::clone(&tenant), key)?;
    caller.require(if matches!(parts.method, Method::GET | Method::HEAD) { Role::Read } else { Role::Write })?;
    Ok((tenant, caller, signed))
}

fn xml(body: String) -> Response {
    ([(header::CONTENT_TYPE, "application/xml")], format!("{DECLARATION}{body}")).into_response()
}

struct Call<'a> {
    app: &'a Services,
    tenant: Arc<Tenant>,
    caller: Caller,
    account: Account,
    signed: Signed,
}

impl Call<'_> {
    async fn run(&self, request: Request, bucket: Option<&str>, query: &RawQuery) -> Result<Response> {
        let Self { app, tenant, caller, account, .. } = self;
        let (request, ()) = body::admit(request, bucket.map_or(Ok(()), |bucket| self.check_bucket(bucket))).await?;
        let permit = tenant.quotas.requests.take(1).await;
        account.wait_for_readers().await?;
        // The key may have been revoked during these waits.
        caller.check_again(app)?;
        match (request.method().clone(), bucket) {
            (Method::GET, _) if query.has("events") => {
                query
                    .all("events")
                    .chain(query.all("events").next().is_none().then_some(""))
                    .try_for_each(|name| names::for_s3(name).map(drop))?;
                let query = ListenQuery { bucket: bucket.map(str::to_owned), ..query.read()? };
                Ok(listen::start(app, tenant, caller, query).await?)
            }
            (Method::GET, Some(_)) if query.has("location") => {
                Ok(xml(format!(r#"<LocationConstraint xmlns="{NAMESPACE}">{}</LocationConstraint>"#, app.region)))
            }
            (Method::GET, Some(bucket)) if query.has("notification") => {
                Ok(xml(notifications::render(app, account, tenant, bucket).await.0))
            }
            (Method::PUT, Some(bucket)) if query.has("notification") => {
                let entries =
                    account.parse(self.read_body(request).await?, |xml| Ok(notification::parse(xml))).await??;
                let control = caller.control(app);
                let tenant = Arc::clone(tenant);
                let bucket = bucket.to_owned();
                let stores = Arc::clone(&app.stores);
                let put = async move {
                    let _permit = permit;
                    control.put_notifications(&tenant, &bucket, entries).await?;
                    stores.subscribe_for_rules(tenant.id, &bucket).await;
                    Ok::<_, ControlError>(())
                };
                run_to_completion(put).await?.map_err(Problem::from)?;
                Ok(().into_response())
            }
            (Method::HEAD, Some(_)) => Ok(().into_response()),
            _ => Err(body::refuse(request, unsupported()).await),
        }
    }

    fn check_bucket(&self, bucket: &str) -> Result<()> {
        check_bucket_name(bucket).map_err(|error| S3Error::bad("InvalidBucketName", error.message))?;
        if bucket.starts_with(PROBE) || !self.app.catalog.has_bucket(&self.tenant, bucket) {
            return Err(S3Error::new(StatusCode::NOT_FOUND, "NoSuchBucket", "this tenant has no such bucket"));
        }
        Ok(())
    }

    /// The body, if it is the one that was signed.
    async fn read_body(&self, request: Request) -> Result<bytes::Bytes> {
        let md5 = request.headers().get("content-md5").cloned();
        let body = body::read(&self.account, request, MAX_XML_BYTES, "for XML").await?;
        match &*self.signed.payload {
            _ if body.is_empty() => {
                Err(S3Error::new(StatusCode::LENGTH_REQUIRED, "MissingContentLength", "the request has no body"))
            }
            chunked if chunked.starts_with("STREAMING-") => {
                Err(S3Error::new(StatusCode::NOT_IMPLEMENTED, "NotImplemented", "send the body in one piece"))
            }
            hash if hash != "UNSIGNED-PAYLOAD" && !hash.eq_ignore_ascii_case(&crate::aws::sigv4::sha256_hex(&body)) => {
                Err(S3Error::bad(
                    "XAmzContentSHA256Mismatch",
                    "the body does not have the hash in X-Amz-Content-SHA256",
                ))
            }
            _ if md5.is_some_and(|md5| md5 != STANDARD.encode(Md5::digest(&body))) => {
                Err(S3Error::bad("BadDigest", "the body does not have the hash in Content-MD5"))
            }
            _ => Ok(body),
        }
    }
}
