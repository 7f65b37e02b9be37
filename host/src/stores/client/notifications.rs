//! A bucket's notification settings at its store. Others' entries are carried as they came, byte for byte.

use bytes::Bytes;
use hyper::Method;
use quick_xml::{Reader, escape::escape, events::Event};
use serde::Deserialize;

use super::{Client, StoreError, unreadable};
use crate::rule::notification::NAMESPACE;

const ROOT: &str = "NotificationConfiguration";
const MAX_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Configuration {
    pub entries: Vec<Entry>,
}

/// One child of the root, of whichever type.
pub struct Entry {
    pub id: String,
    pub arn: String,
    pub events: Vec<String>,
    /// Whether it covers only some keys.
    pub is_filtered: bool,
    xml: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Fields {
    id: String,
    #[serde(alias = "Topic")]
    queue: String,
    event: Vec<String>,
}

impl Entry {
    pub fn new(id: &str, arn: &str, events: &[&str]) -> Self {
        let kind = if arn.split(':').nth(2) == Some("sns") { "Topic" } else { "Queue" };
        let names: String = events.iter().map(|name| format!("<Event>{name}</Event>")).collect();
        let xml = format!(
            "<{kind}Configuration><Id>{}</Id><{kind}>{}</{kind}>{names}</{kind}Configuration>",
            escape(id),
            escape(arn)
        );
        let events = events.iter().map(|name| (*name).to_owned()).collect();
        Self { id: id.to_owned(), arn: arn.to_owned(), events, is_filtered: false, xml }
    }

    fn parse(xml: &str) -> Result<Self, StoreError> {
        let Fields { id, queue, event } = quick_xml::de::from_str(xml).map_err(unreadable)?;
        Ok(Self { id, arn: queue, events: event, is_filtered: xml.contains("<FilterRule"), xml: xml.to_owned() })
    }
}

impl Configuration {
    /// Fails unless the whole document has come, since what is missing would be deleted by the next write.
    fn parse(xml: &str) -> Result<Self, StoreError> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut entries = Vec::new();
        let mut is_inside = false;
        loop {
            let start = reader.buffer_position() as usize;
            match reader.read_event().map_err(unreadable)? {
                Event::Start(element) if is_inside => {
                    reader.read_to_end(element.name()).map_err(unreadable)?;
                    entries.push(Entry::parse(xml.get(start..reader.buffer_position() as usize).unwrap_or_default())?);
                }
                Event::Start(element) if element.local_name().as_ref() == ROOT => is_inside = true,
                Event::End(_) => return Ok(Self { entries }),
                Event::Start(_) | Event::Eof => return Err(unreadable(format!("expected a whole {ROOT}"))),
                _ => {}
            }
        }
    }

    fn render(&self) -> Bytes {
        let entries: String = self.entries.iter().map(|entry| &*entry.xml).collect();
        format!(r#"<{ROOT} xmlns="{NAMESPACE}">{entries}</{ROOT}>"#).into()
    }
}

impl Client {
    pub async fn notifications(&mut self, bucket: &str) -> Result<Configuration, StoreError> {
        let body = self.get(bucket, &[("notification", "")]).await?.body;
        if body.len() > MAX_BYTES {
            return Err(unreadable(format!("the bucket's notification settings have more than {MAX_BYTES} bytes")));
        }
        Configuration::parse(str::from_utf8(&body).map_err(unreadable)?)
    }

    pub async fn put_notifications(&mut self, bucket: &str, configuration: &Configuration) -> Result<(), StoreError> {
        self.call(Method::PUT, bucket, &[("notification", "")], configuration.render()).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_keep_their_bytes_and_a_cut_document_is_refused() {
        let others = "<QueueConfiguration><Event>a</Event><Id>x &amp; y</Id><Filter><S3Key><FilterRule><Name>prefix</Name>\
            <Value> é&#x9;</Value></FilterRule></S3Key></Filter><Event>b</Event><Queue>q</Queue></QueueConfiguration><New/>";
        let xml = format!("<?xml version=\"1.0\"?>\n<{ROOT}>{others}</{ROOT}>");
        let configuration = Configuration::parse(&xml).unwrap();
        let first = &configuration.entries[0];
        assert_eq!((&*first.id, &*first.arn, first.events.len(), first.is_filtered), ("x & y", "q", 2, true));
        assert!(str::from_utf8(&configuration.render()).unwrap().contains(others));
        assert!(Configuration::parse(&format!("<{ROOT}/>")).unwrap().entries.is_empty());
        for end in (0..xml.len()).filter(|end| xml.is_char_boundary(*end)) {
            assert!(Configuration::parse(&xml[..end]).is_err(), "{}", &xml[..end]);
        }
    }
}
