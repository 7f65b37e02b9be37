//! The few packets that a publisher writes and reads, in MQTT 3.1.1 and 5. It does no I/O.

use bytes::{Buf, BufMut};

use crate::targets::Message;

pub const CONNACK: u8 = 2;
pub const PUBACK: u8 = 4;
pub const PUBREC: u8 = 5;
pub const PUBCOMP: u8 = 7;
pub const DISCONNECT: u8 = 14;

/// Nothing is sent to keep a connection alive. It outlasts a lane's idle time, and one that has ended is made anew.
const KEEP_ALIVE_SECONDS: u16 = 120;

/// Each variant's value is the number that stands for it on the wire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    V3 = 4,
    V5 = 5,
}

/// Callers keep `text` within 65,535 bytes.
fn put_text(bytes: &mut Vec<u8>, text: &str) {
    bytes.put_u16(text.len() as u16);
    bytes.put_slice(text.as_bytes());
}

fn put_length(bytes: &mut Vec<u8>, mut length: usize) {
    while length >= 0x80 {
        bytes.put_u8(length as u8 | 0x80);
        length >>= 7;
    }
    bytes.put_u8(length as u8);
}

fn put_packet(bytes: &mut Vec<u8>, first: u8, head: &[u8], payload: &[u8]) {
    bytes.put_u8(first);
    put_length(bytes, head.len() + payload.len());
    bytes.put_slice(head);
    bytes.put_slice(payload);
}

/// A `CONNECT` packet that asks for a clean session.
pub fn connect(version: Version, client_id: &str, login: Option<(String, String)>) -> Vec<u8> {
    let (user, password) = login.unzip();
    let password = password.filter(|password| !password.is_empty());
    let mut head = Vec::new();
    put_text(&mut head, "MQTT");
    head.put_u8(version as u8);
    head.put_u8(u8::from(user.is_some()) << 7 | u8::from(password.is_some()) << 6 | 0b10);
    head.put_u16(KEEP_ALIVE_SECONDS);
    if version == Version::V5 {
        put_length(&mut head, 0);
    }
    put_text(&mut head, client_id);
    user.iter().chain(&password).for_each(|text| put_text(&mut head, text));
    let mut bytes = Vec::new();
    put_packet(&mut bytes, 0x10, &head, &[]);
    bytes
}

pub fn put_publish(bytes: &mut Vec<u8>, version: Version, qos: u8, packet_id: u16, message: &Message) {
    const CONTENT_TYPE: u8 = 0x03;
    const USER_PROPERTY: u8 = 0x26;
    let mut head = Vec::with_capacity(128);
    put_text(&mut head, message.destination());
    head.put_u16(packet_id);
    if version == Version::V5 {
        let mut properties = Vec::with_capacity(64);
        let id = message.id.to_string();
        if let Some(content_type) = message.unusual_content_type() {
            properties.put_u8(CONTENT_TYPE);
            put_text(&mut properties, content_type);
        }
        let headers = message.headers.iter().map(|(name, value)| (name.as_str(), value));
        for (name, value) in [("bucketsieve-id", &id)].into_iter().chain(headers) {
            properties.put_u8(USER_PROPERTY);
            put_text(&mut properties, name);
            put_text(&mut properties, value);
        }
        put_length(&mut head, properties.len());
        head.append(&mut properties);
    }
    put_packet(bytes, 0x30 | qos << 1, &head, &message.body);
}

pub fn put_release(bytes: &mut Vec<u8>, packet_id: u16) {
    put_packet(bytes, 0x62, &packet_id.to_be_bytes(), &[]);
}

/// Takes a length of one to four bytes from the front.
pub fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    let end = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..=end)?;
    Some(digits.iter().rev().fold(0, |length, byte| length << 7 | usize::from(byte & 0x7f)))
}

/// What a broker says of itself in version 5.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub in_flight: Option<u16>,
    pub qos: Option<u8>,
    pub packet_bytes: Option<u32>,
}

impl Limits {
    /// From the properties of a `CONNACK`.
    pub fn read(mut bytes: &[u8]) -> Option<Self> {
        fn skip_text(bytes: &mut &[u8]) -> Option<()> {
            let length = bytes.try_get_u16().ok()?;
            bytes.split_off(..usize::from(length)).map(drop)
        }
        let mut limits = Self::default();
        take_length(&mut bytes)?;
        while let Ok(property) = bytes.try_get_u8() {
            match property {
                0x21 => limits.in_flight = Some(bytes.try_get_u16().ok().filter(|count| *count > 0)?),
                0x24 => limits.qos = Some(bytes.try_get_u8().ok()?),
                0x27 => limits.packet_bytes = Some(bytes.try_get_u32().ok()?),
                // The others, by the type of their value.
                0x25 | 0x28..=0x2a => _ = bytes.try_get_u8().ok()?,
                0x13 | 0x22 => _ = bytes.try_get_u16().ok()?,
                0x11 => _ = bytes.try_get_u32().ok()?,
                0x12 | 0x15 | 0x16 | 0x1a | 0x1c | 0x1f => skip_text(&mut bytes)?,
                0x26 => skip_text(&mut bytes).and_then(|()| skip_text(&mut bytes))?,
                _ => return None,
            }
        }
        Some(limits)
    }
}

/// A reason code in words. Those below 0x80 are 3.1.1's refusals of a connection.
pub fn reason(code: u8) -> String {
    let words = match code {
        0x01 | 0x84 => "unsupported protocol version",
        0x02 | 0x85 => "client id not valid",
        0x03 | 0x88 => "server unavailable",
        0x04 | 0x86 => "bad user name or password",
        0x05 | 0x87 => "not authorized",
        0x89 => "server busy",
        0x8a => "banned",
        0x8b => "server shutting down",
        0x90 => "topic name invalid",
        0x95 => "packet too large",
        0x96 => "message rate too high",
        0x97 => "quota exceeded",
        0x99 => "payload format invalid",
        _ => return format!("reason code {code:#04x}"),
    };
    words.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_read_back_at_each_boundary() {
        for length in [0, 127, 128, 16_383, 16_384, 268_435_455] {
            let mut bytes = Vec::new();
            put_length(&mut bytes, length);
            assert_eq!(take_length(&mut &bytes[..]), Some(length));
        }
        assert_eq!(take_length(&mut &[0x80, 0x80, 0x80, 0x80, 1][..]), None);
    }

    #[test]
    fn limits_are_found_among_other_properties_and_noise_is_refused() {
        let properties = [18, 0x26, 0, 1, b'a', 0, 0, 0x21, 0, 20, 0x25, 1, 0x27, 0, 0, 1, 0, 0x24, 1];
        assert_eq!(
            Limits::read(&properties),
            Some(Limits { in_flight: Some(20), qos: Some(1), packet_bytes: Some(256) })
        );
        for noise in [&[][..], &[3, 0x21, 0, 0], &[3, 0x12, 0xff, 0xff], &[1, 0x7f]] {
            assert_eq!(Limits::read(noise), None);
        }
    }
}
