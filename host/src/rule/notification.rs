//! A bucket's notification configuration in S3's XML.

use quick_xml::{
    Reader,
    escape::{escape, resolve_xml_entity},
    events::{BytesRef, Event},
};

pub const MAX_XML_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;
const MAX_ELEMENTS: usize = 50_000;
const MAX_VALUE_BYTES: usize = 1024;
pub const NAMESPACE: &str = "http://s3.amazonaws.com/doc/2006-03-01/";

/// One `QueueConfiguration`. What it leaves out is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub id: String,
    pub events: Vec<String>,
    pub prefix: String,
    pub suffix: String,
    pub arn: String,
}

#[derive(Debug, PartialEq, Eq)]
pub enum XmlError {
    Malformed(String),
    /// It is well-formed, but says something that cannot be.
    Invalid(String),
    Unsupported(String),
}

impl std::fmt::Display for XmlError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Malformed(message) | Self::Invalid(message) | Self::Unsupported(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for XmlError {}

fn malformed(cause: impl ToString) -> XmlError {
    let cause: String = cause.to_string().chars().filter(|c| !c.is_control()).take(200).collect();
    XmlError::Malformed(format!("the XML cannot be read: {cause}"))
}

/// Whether XML 1.0 can hold this text.
pub fn fits_xml(text: &str) -> bool {
    text.chars().all(|c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..))
}

#[derive(Default)]
struct Element {
    name: String,
    text: String,
    children: Vec<Element>,
}

impl Element {
    /// An element without a name, which holds the document's.
    fn read(xml: &str) -> Result<Self, XmlError> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut parents = Vec::new();
        let mut current = Self::default();
        let mut count = 0;
        loop {
            match reader.read_event().map_err(malformed)? {
                Event::Start(_) if parents.len() == MAX_DEPTH => {
                    return Err(malformed(format_args!("it is nested more than {MAX_DEPTH} levels deep")));
                }
                Event::Start(_) if count == MAX_ELEMENTS => {
                    return Err(malformed(format_args!("it has more than {MAX_ELEMENTS} elements")));
                }
                Event::Start(start) => {
                    let child = Self { name: start.local_name().as_ref().to_owned(), ..Self::default() };
                    parents.push(std::mem::replace(&mut current, child));
                    count += 1;
                }
                Event::End(_) => {
                    let parent = parents.pop().ok_or_else(|| malformed("an element ends that never started"))?;
                    let child = std::mem::replace(&mut current, parent);
                    current.children.push(child);
                }
                Event::Text(text) => current.text.push_str(&text.xml10_content()),
                Event::CData(text) => current.text.push_str(&text.xml10_content()),
                Event::GeneralRef(reference) => current.text.push_str(&resolve(&reference)?),
                Event::DocType(_) => return Err(malformed("a DOCTYPE, with its entity definitions, is not allowed")),
                Event::Eof if parents.is_empty() => return Ok(current),
                Event::Eof => return Err(malformed("it ends inside an element")),
                _ => {}
            }
        }
    }

    fn all(&self, name: &'static str) -> impl Iterator<Item = &Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    /// The text of a child that may occur once.
    fn value(&self, name: &'static str) -> Result<&str, XmlError> {
        let mut found = self.all(name);
        match (found.next(), found.next()) {
            (None, _) => Ok(""),
            (Some(only), None) => only.leaf(),
            _ => Err(malformed(format_args!("a {} has more than one {name}", self.name))),
        }
    }

    fn leaf(&self) -> Result<&str, XmlError> {
        if !self.children.is_empty() || !fits_xml(&self.text) {
            return Err(malformed(format_args!("{} must hold plain text", self.name)));
        }
        if self.text.len() > MAX_VALUE_BYTES {
            return Err(XmlError::Invalid(format!("{} takes at most {MAX_VALUE_BYTES} bytes", self.name)));
        }
        Ok(&self.text)
    }
}

fn resolve(reference: &BytesRef<'_>) -> Result<String, XmlError> {
    let character = reference.resolve_char_ref().map_err(malformed)?.map(String::from);
    character
        .or_else(|| resolve_xml_entity(&reference.xml10_content()).map(str::to_owned))
        .ok_or_else(|| malformed("it uses an entity that XML does not define"))
}

/// Elements that it does not know are passed over, as MinIO does.
pub fn parse(xml: &[u8]) -> Result<Vec<Entry>, XmlError> {
    if xml.len() > MAX_XML_BYTES {
        return Err(malformed(format_args!("it is longer than {MAX_XML_BYTES} bytes")));
    }
    let xml = str::from_utf8(xml).map_err(|_| malformed("it is not UTF-8"))?;
    let document = Element::read(xml.trim_start_matches('\u{feff}'))?;
    let root = match &document.children[..] {
        [root] if root.name == "NotificationConfiguration" && document.text.trim().is_empty() => root,
        _ => return Err(malformed("it must be one NotificationConfiguration")),
    };
    for kind in ["TopicConfiguration", "CloudFunctionConfiguration", "LambdaFunctionConfiguration"] {
        if root.all(kind).next().is_some() {
            let advice = "use a QueueConfiguration with the ARN of one of your targets";
            return Err(XmlError::Unsupported(format!("a {kind} is not supported; {advice}")));
        }
    }
    root.all("QueueConfiguration").map(entry).collect()
}

fn entry(element: &Element) -> Result<Entry, XmlError> {
    let events = element.all("Event").map(|event| Ok(event.leaf()?.trim().to_owned()));
    let events: Vec<_> = events.collect::<Result<_, XmlError>>()?;
    if events.is_empty() {
        return Err(malformed("a QueueConfiguration has no Event"));
    }
    let mut prefix = None;
    let mut suffix = None;
    for rule in element.all("Filter").flat_map(|filter| filter.all("S3Key")).flat_map(|key| key.all("FilterRule")) {
        let name = rule.value("Name")?.trim().to_ascii_lowercase();
        let place = match &*name {
            "prefix" => &mut prefix,
            "suffix" => &mut suffix,
            _ => return Err(XmlError::Invalid("the Name of a FilterRule is `prefix` or `suffix`".to_owned())),
        };
        if place.replace(rule.value("Value")?).is_some() {
            return Err(XmlError::Invalid(format!("a Filter takes one {name}")));
        }
    }
    let [id, prefix, suffix, arn] =
        [element.value("Id")?, prefix.unwrap_or_default(), suffix.unwrap_or_default(), element.value("Queue")?.trim()]
            .map(str::to_owned);
    Ok(Entry { id, events, prefix, suffix, arn })
}

/// `<name>text</name>`. What XML cannot hold is left out.
pub fn tag(name: &str, text: &str) -> String {
    let text: String = text.chars().filter(|c| fits_xml(c.encode_utf8(&mut [0; 4]))).collect();
    // A reader would turn a bare carriage return into a line feed.
    format!("<{name}>{}</{name}>", escape(text).replace('\r', "&#13;"))
}

pub fn render(entries: &[Entry]) -> String {
    let mut xml = format!(r#"<NotificationConfiguration xmlns="{NAMESPACE}">"#);
    for Entry { id, events, prefix, suffix, arn } in entries {
        let rules = [("prefix", prefix), ("suffix", suffix)].into_iter().filter(|(_, value)| !value.is_empty());
        let rules: String = rules
            .map(|(name, value)| ["<FilterRule>", &tag("Name", name), &tag("Value", value), "</FilterRule>"].concat())
            .collect();
        let filter = if rules.is_empty() { rules } else { format!("<Filter><S3Key>{rules}</S3Key></Filter>") };
        let events: String = events.iter().map(|event| tag("Event", event)).collect();
        xml +=
            &format!("<QueueConfiguration>{}{filter}{events}{}</QueueConfiguration>", tag("Id", id), tag("Queue", arn));
    }
    xml + "</NotificationConfiguration>"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(inside: &str) -> Result<Vec<Entry>, XmlError> {
        let xml = format!(
            "<NotificationConfiguration><QueueConfiguration><Event>e</Event>{inside}</QueueConfiguration></NotificationConfiguration>"
        );
        parse(xml.as_bytes())
    }

    #[test]
    fn awkward_values_survive_the_round_trip() {
        let entry = Entry {
            id: "<&>\"'".to_owned(),
            events: vec!["a".to_owned(), "b".to_owned()],
            prefix: " é\r\n]]> ".to_owned(),
            suffix: String::new(),
            arn: "arn".to_owned(),
        };
        assert_eq!(parse(render(std::slice::from_ref(&entry)).as_bytes()), Ok(vec![entry]));
    }

    #[test]
    fn every_spelling_of_a_value_is_read() {
        let filter = "<s:Filter xmlns:s='x'><S3Key><FilterRule><Name>PreFix</Name>
            <Value>a<!-- b -->&#x20;<![CDATA[<c>]]>&amp;</Value></FilterRule></S3Key></s:Filter><Other/>";
        assert_eq!(queue(filter).unwrap()[0].prefix, "a <c>&");
        assert_eq!(parse("\u{feff}<?xml version='1.0'?>\r\n<NotificationConfiguration/>\n".as_bytes()), Ok(vec![]));
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for inside in ["<Id>&x;</Id>", "<Id>&#1;</Id>", "<Id>a<b/></Id>", "<Queue/><Queue/>", "<a>", &"<a>".repeat(99)]
        {
            assert!(matches!(queue(inside), Err(XmlError::Malformed(_))), "{inside}");
        }
        for xml in ["", "text", "<a/>", "<NotificationConfiguration/><a/>", "<!DOCTYPE a><NotificationConfiguration/>"]
        {
            assert!(matches!(parse(xml.as_bytes()), Err(XmlError::Malformed(_))), "{xml}");
        }
    }
}
