//! What can be checked of the manual without running it. `with_servers/manual/` runs its examples.

use bucketsieve_tests::{manual::Page, repository};

#[test]
fn every_link_leads_somewhere() {
    let pages = Page::all();
    let mut broken = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor = |path| {
                let is_it = |other: &&Page| other.path.canonicalize().unwrap() == path;
                pages.iter().find(is_it).is_some_and(|other| other.anchors.iter().any(|known| known == anchor))
            };
            if !path.canonicalize().is_ok_and(|path| anchor.is_empty() || has_anchor(path)) {
                broken.push(format!("{}: {link}", page.name()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_every_page() {
    let pages = Page::all();
    let readme = pages.iter().find(|page| page.name() == "README").unwrap();
    for page in pages.iter().filter(|page| page.name() != "README") {
        assert!(readme.links.iter().any(|link| repository().join(link) == page.path), "{}", page.name());
    }
}

#[test]
fn every_block_names_its_language_and_json_is_json() {
    for page in Page::all() {
        for block in &page.blocks {
            let place = format!("{}#{}", page.name(), block.section);
            match &*block.language {
                "json" => assert!(serde_json::from_str::<serde_json::Value>(&block.text).is_ok(), "{place}"),
                "console" => assert_eq!(page.name(), "rule-testing", "only that page's transcripts are compared"),
                language => {
                    assert!(
                        ["sh", "rust", "python", "js", "toml", "yaml", "ini", "nginx", "html", "text"]
                            .contains(&language),
                        "{place}"
                    )
                }
            }
        }
    }
}

#[test]
fn every_test_that_is_named_for_a_promise_exists() {
    let mut source = String::new();
    let mut paths = vec![repository().join("host/src"), repository().join("tests/e2e")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension() == Some("rs".as_ref()) {
            source += &std::fs::read_to_string(path).unwrap();
        }
    }
    for name in ["security", "delivery"] {
        let page = std::fs::read_to_string(Page::named(name).path).unwrap();
        let table = page.split_once("| promise | held by |").unwrap().1;
        let tests = Vec::from_iter(table.split('`').skip(1).step_by(2));
        assert!(tests.len() > 20, "{name}");
        assert_eq!(Vec::from_iter(tests.into_iter().filter(|test| !source.contains(&format!("fn {test}(")))), [""; 0]);
    }
}
