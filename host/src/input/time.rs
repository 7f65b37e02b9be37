//! An instant, as scripts and stores spell it.

use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    fmt::rfc2822,
    tz::TimeZone,
};

use super::guesses;
use crate::printable::printable;

/// Refuses a time that does not say which zone it is in.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let time = text.parse().ok().or_else(|| other_spelling(text));
    // Times before 1970 are refused, since the earliest of them have no RFC 3339 form.
    time.filter(|time| time.as_second() >= 0).ok_or_else(|| {
        let cause = if text.parse::<DateTime>().is_ok() { "has no time zone" } else { "is not a time since 1970" };
        format!("`{}` {cause}; write it like 2026-03-04T05:06:07Z", printable(text, 60))
    })
}

/// For a field that is in UTC by definition.
pub fn parse_utc(text: &str) -> Result<Timestamp, String> {
    let in_utc = || text.trim().parse::<DateTime>().and_then(|time| TimeZone::UTC.to_timestamp(time)).ok();
    parse(text).or_else(|error| in_utc().filter(|time| time.as_second() >= 0).ok_or(error))
}

/// For the bounds of a search or a replay. A date stands for its start in `zone`.
pub fn parse_time_or_date(text: &str, zone: &TimeZone) -> Result<Timestamp, &'static str> {
    let as_date = |_| Ok(Date::strptime("%F", text)?.to_zoned(zone.clone())?.timestamp());
    text.parse().or_else(as_date).map_err(|_: jiff::Error| "must be a date, or a time such as 2030-01-01T09:00:00Z")
}

fn other_spelling(text: &str) -> Option<Timestamp> {
    let with_offset = || match text.split(' ').collect::<Vec<_>>()[..] {
        [time, "UTC" | "GMT"] => format!("{time}Z").parse().ok(),
        [day, time, "UTC" | "GMT"] => format!("{day}T{time}Z").parse().ok(),
        // Go adds the zone's name.
        [day, time, offset] | [day, time, offset, _] => format!("{day}T{time}{offset}").parse().ok(),
        _ => None,
    };
    let as_in_mail = || rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    guesses::powershell_time(text).or_else(|| guesses::time_since_1970(text)).or_else(with_offset).or_else(as_in_mail)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_instant_is_read() {
        for text in [
            "2026-03-04T05:06:07Z",
            "2026-03-04 06:06:07+01:00",
            "2026-03-04t05:06:07.0000000z",
            "20260304T050607Z",
            "2026-03-04 05:06:07 UTC",
            "2026-03-04 06:06:07 +0100 CET",
            "Wed, 04 Mar 2026 05:06:07 GMT",
            "1772600767",
            "1772600767.0",
            "1772600767000",
            "1772600767000000000",
            "/Date(1772600767000)/",
        ] {
            assert_eq!(parse(text), Ok(Timestamp::constant(1_772_600_767, 0)), "{text}");
        }
    }

    #[test]
    fn a_doubtful_time_is_refused() {
        assert!(parse("2026-03-04 05:06:07").unwrap_err().contains("no time zone"));
        assert_eq!(parse_utc("2026-03-04 05:06:07"), parse("1772600767"));
        for text in ["03/04/2026 05:06", "20260304", "46085.2", "yesterday"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
