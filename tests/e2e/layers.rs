//! In `host/src/`, imports point down the list in `docs/architecture.md`.

use std::path::{Path, PathBuf};

use bucketsieve_tests::repository;

fn files(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first name of each path that follows `root`, also inside braces.
fn names_after<'a>(root: &str, source: &'a str) -> Vec<&'a str> {
    let word = |text: &'a str| text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
    let mut names = Vec::new();
    for rest in source.split(root).skip(1) {
        let mut depth = 0;
        names.push(word(rest));
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn imports_point_down_and_only_the_sandbox_uses_wasmtime() {
    let page = std::fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let rows = page.split_once("| module | job |").unwrap().1.split_once("\n\n").unwrap().0.lines();
    let order: Vec<_> =
        rows.filter_map(|row| row.split('|').nth(1)).flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    let rank = |module: &str| order.iter().position(|known| *known == module);

    let source_dir = repository().join("host/src");
    for file in files(&source_dir).iter().filter(|file| file.extension() == Some("rs".as_ref())) {
        let path = file.strip_prefix(&source_dir).unwrap().to_str().unwrap().trim_end_matches(".rs");
        let module = path.split('/').next().unwrap();
        let source = std::fs::read_to_string(file).unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        assert!(rank(module).is_some(), "`{module}` is missing from the list");
        let to_root = "super::".repeat(path.trim_end_matches("/mod").split('/').count());
        for used in [names_after("crate::", &source), names_after(&to_root, &source)].concat() {
            assert!(rank(used).is_none() || rank(used) >= rank(module), "{path} imports from `{used}`");
        }
        assert!(module == "sandbox" || !source.contains("wasmtime::"), "{path} uses wasmtime");
    }
}

#[test]
fn nested_imports_are_seen() {
    let source = "use crate::{a::{b, c}, d::E,\n    f,\n};\nfn g() { crate::h::i(j, k) }";
    assert_eq!(names_after("crate::", source), ["a", "d", "f", "h"]);
}
