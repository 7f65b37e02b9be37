//! The results of cases as JUnit XML, which CI systems show.

use std::io;

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use super::cases::{Results, Tested};
use crate::cli::problems::{Problem, Problems};

type Xml = Writer<Vec<u8>>;

/// Each problem is a test with an error. The cases of each file are a suite.
pub fn report(results: &Results, problems: &Problems) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    group(&mut xml, "testsuites", &results.file, &results.cases, &problems.0, |xml| {
        for cases in results.cases.chunk_by(|one, next| one.file == next.file) {
            group(xml, "testsuite", &cases[0].file, cases, &[], |xml| cases.iter().try_for_each(|it| case(xml, it)))?;
        }
        if results.cases.is_empty() || !problems.0.is_empty() {
            let write = |xml: &mut Xml| problems.0.iter().try_for_each(|it| problem(xml, &results.file, it));
            group(xml, "testsuite", &results.file, &[], &problems.0, write)?;
        }
        Ok(())
    })?;
    Ok([xml.into_inner(), b"\n".to_vec()].concat())
}

fn group(
    xml: &mut Xml,
    tag: &str,
    name: &str,
    cases: &[Tested],
    problems: &[Problem],
    content: impl FnOnce(&mut Xml) -> io::Result<()>,
) -> io::Result<()> {
    let totals = [
        ("name", clean(name)),
        ("tests", (cases.len() + problems.len()).to_string()),
        ("failures", cases.iter().filter(|case| !case.passed).count().to_string()),
        ("errors", problems.len().to_string()),
        ("time", format!("{:.3}", cases.iter().fold(0.0, |sum, case| sum + case.seconds))),
    ];
    let attributes = totals.iter().map(|(name, value)| (*name, value.as_str()));
    xml.create_element(tag).with_attributes(attributes).write_inner_content(content).map(drop)
}

fn problem(xml: &mut Xml, suite: &str, problem: &Problem) -> io::Result<()> {
    let (file, at) = problem.place.as_ref().map_or((suite, None), |(file, at)| (file, Some(at)));
    let file = clean(file);
    let name = at.map_or_else(|| file.clone(), |at| format!("{file}:{}:{}", at.line, at.column));
    let line = at.map(|at| at.line.to_string());
    let element =
        xml.create_element("testcase").with_attributes([("name", &*name), ("classname", &file), ("file", &file)]);
    let error = |xml: &mut Xml| {
        let error = xml.create_element("error").with_attribute(("message", &*clean(&problem.message)));
        error.write_text_content(BytesText::new(&clean(&problem.to_string()))).map(drop)
    };
    element.with_attributes(line.as_deref().map(|line| ("line", line))).write_inner_content(error).map(drop)
}

fn case(xml: &mut Xml, case: &Tested) -> io::Result<()> {
    let file = &*clean(&case.file);
    let line = case.at.line.to_string();
    let name = clean(&case.name);
    let time = format!("{:.3}", case.seconds);
    let element = xml.create_element("testcase").with_attributes([
        ("name", &*name),
        ("classname", file),
        ("time", &time),
        ("file", file),
        ("line", &line),
    ]);
    // The first line names the event, unless it is the only one.
    let Some(gist) = case.differences.iter().take(2).next_back() else { return element.write_empty().map(drop) };
    let failure = |xml: &mut Xml| {
        let failure = xml.create_element("failure").with_attribute(("message", &*clean(gist)));
        failure.write_text_content(BytesText::new(&clean(&case.differences.join("\n")))).map(drop)
    };
    element.write_inner_content(failure).map(drop)
}

/// Without the characters that XML cannot hold, even escaped.
fn clean(text: &str) -> String {
    text.replace(|c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
