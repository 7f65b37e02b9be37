//! The README and the pages under `docs/`, taken apart.

use std::path::PathBuf;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::repository;

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    /// What a link to each heading ends in.
    pub anchors: Vec<String>,
    pub links: Vec<String>,
    pub blocks: Vec<Block>,
}

#[derive(Default)]
pub struct Block {
    /// The anchor of the heading above it.
    pub section: String,
    /// Empty if it is indented instead of fenced.
    pub language: String,
    pub text: String,
    /// Whether `<!-- skip: WHY -->` stands before it.
    pub skipped: bool,
}

impl Block {
    /// The file that it shows, if its first line is a comment that names one.
    pub fn file_name(&self) -> Option<&str> {
        let comment = match &*self.language {
            "toml" | "yaml" => "# ",
            "js" => "// ",
            _ => return None,
        };
        self.text.lines().next()?.strip_prefix(comment)
    }
}

impl Page {
    pub fn all() -> Vec<Self> {
        let files = ["", "docs"].iter().flat_map(|dir| repository().join(dir).read_dir().unwrap());
        let paths = files.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()));
        paths.map(Self::read).collect()
    }

    pub fn named(name: &str) -> Self {
        Self::read(repository().join(format!("docs/{name}.md")))
    }

    pub fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    fn read(path: PathBuf) -> Self {
        let source = std::fs::read_to_string(&path).unwrap();
        let mut page = Self { path, ..Self::default() };
        let mut text = String::new();
        let mut block = Block::default();
        for event in Parser::new_ext(&source, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string())
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    if let CodeBlockKind::Fenced(language) = kind {
                        block.language = language.into_string();
                    }
                }
                Event::Text(more) | Event::Code(more) => text.push_str(&more),
                Event::Html(html) => block.skipped = html.trim_start().starts_with("<!-- skip: "),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::CodeBlock) => {
                    let section = page.anchors.last().unwrap().clone();
                    page.blocks.push(Block { section, text: text.clone(), ..std::mem::take(&mut block) });
                }
                _ => {}
            }
        }
        page
    }
}

fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "").replace(' ', "-")
}
