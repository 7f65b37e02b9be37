//! What the web APIs in `web/` leave to compiled code, because it would cost too much fuel in JavaScript.

use hmac::{Hmac, KeyInit, Mac};
use rquickjs::{Ctx, Exception, Function, Object, Result, TypedArray};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded, quirks};

type Bytes<'js> = TypedArray<'js, u8>;

/// No script sees this object. Each file of `web/` gets it as its argument.
pub fn object<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let natives = Object::new(ctx.clone())?;
    natives.set("encode", Function::new(ctx.clone(), encode)?)?;
    natives.set("decode", Function::new(ctx.clone(), decode)?)?;
    natives.set("sha256", Function::new(ctx.clone(), sha256)?)?;
    natives.set("hmacSha256", Function::new(ctx.clone(), hmac_sha256)?)?;
    natives.set("hex", Function::new(ctx.clone(), hex)?)?;
    natives.set("parseUrl", Function::new(ctx.clone(), parse_url)?)?;
    natives.set("urlPart", Function::new(ctx.clone(), url_part)?)?;
    natives.set("withUrlPart", Function::new(ctx.clone(), with_url_part)?)?;
    natives.set("parseQuery", Function::new(ctx.clone(), parse_query)?)?;
    natives.set("encodeQueryPart", Function::new(ctx.clone(), encode_query_part)?)?;
    Ok(natives)
}

/// A buffer that was transferred has no bytes.
#[allow(unsafe_code, reason = "rquickjs cannot know that no script runs while the bytes are borrowed")]
fn bytes<'a>(array: &'a Bytes<'_>) -> &'a [u8] {
    // SAFETY: every caller only computes on the bytes, so no script can change or free them meanwhile.
    unsafe { array.as_bytes() }.unwrap_or_default()
}

fn encode(ctx: Ctx<'_>, text: String) -> Result<Bytes<'_>> {
    Bytes::new_copy(ctx, text)
}

fn decode(ctx: Ctx<'_>, array: Bytes<'_>, is_fatal: bool) -> Result<String> {
    if is_fatal && str::from_utf8(bytes(&array)).is_err() {
        return Err(Exception::throw_type(&ctx, "the data is not valid UTF-8"));
    }
    Ok(String::from_utf8_lossy(bytes(&array)).into_owned())
}

fn sha256<'js>(ctx: Ctx<'js>, data: Bytes<'js>) -> Result<Bytes<'js>> {
    Bytes::new_copy(ctx, Sha256::digest(bytes(&data)))
}

fn hmac_sha256<'js>(ctx: Ctx<'js>, key: Bytes<'js>, data: Bytes<'js>) -> Result<Bytes<'js>> {
    let hmac = Hmac::<Sha256>::new_from_slice(bytes(&key)).expect("HMAC takes a key of any length");
    Bytes::new_copy(ctx, hmac.chain_update(bytes(&data)).finalize().into_bytes())
}

fn hex(data: Bytes<'_>) -> String {
    let digits = bytes(&data).iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}

/// The URL in its normal form, unless it is invalid.
fn parse_url(text: String, base: Option<String>) -> Option<String> {
    let base = base.as_deref().map(Url::parse).transpose().ok()?;
    Url::options().base_url(base.as_ref()).parse(&text).ok().map(String::from)
}

fn url_part(href: String, part: String) -> Option<String> {
    let url = Url::parse(&href).ok()?;
    let text = match &*part {
        "origin" => return Some(quirks::origin(&url)),
        "protocol" => quirks::protocol(&url),
        "username" => quirks::username(&url),
        "password" => quirks::password(&url),
        "host" => quirks::host(&url),
        "hostname" => quirks::hostname(&url),
        "port" => quirks::port(&url),
        "pathname" => quirks::pathname(&url),
        "search" => quirks::search(&url),
        "hash" => quirks::hash(&url),
        _ => return None,
    };
    Some(text.to_owned())
}

/// `None` if the part cannot have that value, which the standard has a setter ignore.
fn with_url_part(href: String, part: String, value: String) -> Option<String> {
    let mut url = Url::parse(&href).ok()?;
    match &*part {
        "protocol" => quirks::set_protocol(&mut url, &value).ok()?,
        "username" => quirks::set_username(&mut url, &value).ok()?,
        "password" => quirks::set_password(&mut url, &value).ok()?,
        "host" => quirks::set_host(&mut url, &value).ok()?,
        "hostname" => quirks::set_hostname(&mut url, &value).ok()?,
        "port" => quirks::set_port(&mut url, &value).ok()?,
        "pathname" => quirks::set_pathname(&mut url, &value),
        "search" => quirks::set_search(&mut url, &value),
        "hash" => quirks::set_hash(&mut url, &value),
        _ => return None,
    }
    Some(url.into())
}

fn parse_query(query: String) -> Vec<Vec<String>> {
    form_urlencoded::parse(query.as_bytes()).map(|(name, value)| vec![name.into(), value.into()]).collect()
}

fn encode_query_part(text: String) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
