//! The results of cases as JUnit XML, which CI systems show.

use std::io;

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

use super::cases::{Results, Tested};

pub fn report(results: &Results) -> io::Result<Vec<u8>> {
    let mut xml = Writer::new_with_indent(Vec::new(), ' ', 2);
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let file = clean(&results.file);
    let tests = results.cases.len().to_string();
    let failures = results.failed.to_string();
    let time = format!("{:.3}", results.cases.iter().map(|case| case.seconds).sum::<f64>());
    let totals = [("name", &*file), ("tests", &tests), ("failures", &failures), ("errors", "0"), ("time", &time)];
    xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
        let suite = xml.create_element("testsuite").with_attributes(totals);
        suite.write_inner_content(|xml| results.cases.iter().try_for_each(|it| case(xml, &file, it))).map(drop)
    })?;
    Ok([xml.into_inner(), b"\n".to_vec()].concat())
}

fn case(xml: &mut Writer<Vec<u8>>, file: &str, case: &Tested) -> io::Result<()> {
    let name = clean(&case.name);
    let time = format!("{:.3}", case.seconds);
    let element =
        xml.create_element("testcase").with_attributes([("name", &*name), ("classname", file), ("time", &time)]);
    // The first line names the event, unless it is the only one.
    let Some(gist) = case.differences.iter().take(2).next_back() else { return element.write_empty().map(drop) };
    let failure = |xml: &mut Writer<Vec<u8>>| {
        let failure = xml.create_element("failure").with_attribute(("message", &*clean(gist)));
        failure.write_text_content(BytesText::new(&clean(&case.differences.join("\n")))).map(drop)
    };
    element.write_inner_content(failure).map(drop)
}

/// Without the characters that XML cannot hold, even escaped.
fn clean(text: &str) -> String {
    text.replace(|c: char| (c.is_control() && c != '\n') || matches!(c, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
