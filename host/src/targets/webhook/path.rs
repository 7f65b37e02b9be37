//! The path and query of a webhook's URL, which may have placeholders.

use hyper::Uri;
use percent_encoding::utf8_percent_encode;
use url::{Position, Url};

use crate::{
    api::{Invalid, Name},
    net::ALL_BUT_UNRESERVED,
    targets::{
        Outgoing,
        template::{IN_URL, Template},
    },
};

pub enum Path {
    Fixed(Uri),
    Varying { segments: Vec<Template>, query: Option<Template> },
}

impl Path {
    /// `text` is a valid URL.
    pub fn new(text: &str, tenant: &Name) -> Result<Self, Invalid> {
        let unfit = || Invalid::new("url", "its path has characters that must be percent-encoded");
        // A parsed URL no longer tells `{bucket}` from `%7Bbucket%7D`, so the placeholders pass the parser in disguise.
        let disguise = |name: &str| format!("%00{name}%00");
        let disguised =
            IN_URL.iter().fold(text.to_owned(), |text, name| text.replace(&format!("{{{name}}}"), &disguise(name)));
        let url =
            Url::parse(&disguised).map_err(|_| Invalid::new("url", "takes placeholders only in its path and query"))?;
        let whole = &url[Position::BeforePath..Position::AfterQuery];
        let fixed = whole.parse().map_err(|_| unfit())?;
        if !IN_URL.iter().any(|name| whole.contains(&disguise(name))) {
            return Ok(Self::Fixed(fixed));
        }
        let template = |part: &str| {
            let literal = part.replace('{', "%7B").replace('}', "%7D");
            let text = IN_URL.iter().fold(literal, |text, name| text.replace(&disguise(name), &format!("{{{name}}}")));
            Template::parse_with("url", &text, tenant, &IN_URL)
        };
        let segments = url.path().split('/').map(template).collect::<Result<_, _>>()?;
        Ok(Self::Varying { segments, query: url.query().map(template).transpose()? })
    }

    /// `None` if it is the same for every message.
    pub fn render(&self, outgoing: &Outgoing<'_>) -> Option<String> {
        let Self::Varying { segments, query } = self else { return None };
        let fill = |template: &Template| {
            template.render_with(outgoing, |value, text| text.extend(utf8_percent_encode(value, ALL_BUT_UNRESERVED)))
        };
        let segment = |template: &Template| {
            let text = fill(template);
            // Servers read these as no step, or as a step up, however they are encoded.
            let is_step = matches!(&*text.to_ascii_lowercase().replace("%2e", "."), "" | "." | "..");
            if is_step && template.varies() { "_".to_owned() } else { text }
        };
        let path = Vec::from_iter(segments.iter().map(segment)).join("/");
        Some(query.iter().fold(path, |path, query| format!("{path}?{}", fill(query))))
    }

    /// Whether some part of it fulfils `test`.
    pub fn any(&self, test: impl Fn(&Template) -> bool) -> bool {
        matches!(self, Self::Varying { segments, query } if segments.iter().chain(query).any(test))
    }
}
