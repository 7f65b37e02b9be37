//! Usage, summed over a period by tenant and by day.

use std::{collections::HashMap, ops::Range};

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, header},
};
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date, tz::TimeZone};

use super::{CSV, accepted_format, csv_name, start_of_hour, whose};
use crate::{
    api::{DayUsage, Invalid, TenantUsage, Usage, UsageFormat, UsagePeriod, UsageSum, UsageTotals},
    catalog::public_id,
    http::{
        App, Result,
        account::Account,
        auth::Access,
        query::{Query, time_in},
        signature::{Csv, Encoded},
    },
    storage::{LEDGER_DAYS, SummedUsage},
};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// Whole hours of UTC. Each end is rounded down, so two periods that meet have no hour in common.
struct Period {
    zone: TimeZone,
    hours: Range<Timestamp>,
}

impl Period {
    fn new(given: &UsagePeriod, now: Timestamp) -> Result<Self, Invalid> {
        let zone =
            given.zone.as_deref().map_or(Ok(TimeZone::UTC), TimeZone::get).ok().filter(|zone| !zone.is_unknown());
        let zone =
            zone.ok_or_else(|| Invalid::new("zone", "must be the name of a time zone, such as Europe/Berlin"))?;
        let from = time_in(&zone, "from", given.from.as_deref())?;
        let to = time_in(&zone, "to", given.to.as_deref())?;
        let times = match (&given.month, from, to) {
            (None, Some(from), to) => from..to.unwrap_or(from.max(now + HOUR)),
            (None, None, Some(_)) => return Err(Invalid::new("from", "is required with `to`")),
            (month, None, None) => {
                let this_month = || Ok(zone.to_datetime(now).date().first_of_month());
                let first = month.as_ref().map_or_else(this_month, |month| Date::strptime("%F", format!("{month}-01")));
                let times = first
                    .and_then(|first| Ok(start_of(first, &zone)?..start_of(first.checked_add(1.month())?, &zone)?));
                times.map_err(|_| Invalid::new("month", "must be a month such as 2030-01"))?
            }
            _ => return Err(Invalid::new("month", "cannot be given together with `from` or `to`")),
        };
        if times.start.as_second() < 0 || times.start > times.end {
            return Err(Invalid::new("from", "must be between 1970 and `to`"));
        }
        Ok(Self { hours: start_of_hour(times.start)..start_of_hour(times.end), zone })
    }

    /// Its calendar days that can have usage, each with its hours in the period.
    fn days(&self, now: Timestamp) -> impl Iterator<Item = (Date, Range<Timestamp>)> {
        let first = self.hours.start.max(now - HOUR * 24 * (LEDGER_DAYS as i32 + 1));
        let end = self.hours.end.min(now + HOUR * 24);
        let of_day = move |day: Date| {
            let [start, next] =
                [day, day.tomorrow().ok()?].map(|day| start_of(day, &self.zone).ok().map(start_of_hour));
            Some((day, start?.max(self.hours.start)..next?.min(self.hours.end)))
        };
        let days = self.zone.to_datetime(first).date().series(1.day()).map_while(of_day);
        days.take_while(move |(_, hours)| hours.start < end).filter(|(_, hours)| !hours.is_empty())
    }
}

fn start_of(day: Date, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    Ok(day.to_zoned(zone.clone())?.timestamp())
}

pub async fn get(
    State(app): App,
    Access(tenant): Access,
    account: Account,
    headers: HeaderMap,
    Query(given): Query<UsagePeriod>,
) -> Result<Encoded<(Json<UsageTotals>, Csv)>> {
    let now = Timestamp::now();
    let period = Period::new(&given, now)?;
    app.bill_filter_time().await;
    let mut total = UsageSum::default();
    let mut tenants = HashMap::new();
    let mut days = Vec::new();
    // A day at a time, so that no statement takes long however many tenants there are.
    for (day, hours) in Vec::from_iter(period.days(now)) {
        let mut of_day = UsageSum::default();
        for SummedUsage { id, tenant, first_hour, last_hour, sum } in
            app.storage.usage_sums(whose(&tenant), hours).await?
        {
            of_day += sum;
            let of_tenant = tenants.entry(id).or_insert_with(|| TenantUsage {
                tenant,
                tenant_id: public_id(id),
                deleted: app.catalog.by_id(id).is_none(),
                first_hour,
                last_hour,
                sum: UsageSum::default(),
            });
            of_tenant.last_hour = last_hour;
            of_tenant.sum += sum;
        }
        total += of_day;
        days.extend((of_day != UsageSum::default()).then_some(DayUsage { day, sum: of_day }));
    }
    let mut tenants = Vec::from_iter(tenants.into_values());
    tenants.sort_by(|one, other| {
        (&one.tenant, one.first_hour, !one.deleted).cmp(&(&other.tenant, other.first_hour, !other.deleted))
    });
    let zone = period.zone.iana_name().unwrap_or("UTC").to_owned();
    let totals = UsageTotals { from: period.hours.start, to: period.hours.end, zone, total, tenants, days };
    Ok(match given.format.unwrap_or_else(|| accepted_format(&headers)) {
        UsageFormat::Csv => Encoded::new(([(header::CONTENT_TYPE, CSV)], csv(&totals))),
        UsageFormat::Json => Encoded::new(account.encode(totals).await),
    })
}

fn csv(UsageTotals { from, to, zone, tenants, .. }: &UsageTotals) -> String {
    let row = |TenantUsage { tenant, tenant_id, deleted, sum, .. }: &TenantUsage| {
        let UsageSum { used: Usage { events, deliveries, bytes, fuel }, filter_microseconds } = sum;
        let tenant = csv_name(tenant);
        format!(
            "{from},{to},{zone},{tenant},{tenant_id},{deleted},{events},{deliveries},{bytes},{fuel},{filter_microseconds}\r\n"
        )
    };
    let head = "from,to,zone,tenant,tenant_id,deleted,events,deliveries,bytes,fuel,filter_microseconds\r\n".to_owned();
    std::iter::once(head).chain(tenants.iter().map(row)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn days(month: &str, zone: &str) -> Vec<(Date, Range<Timestamp>)> {
        let now = "2030-12-15T00:00:00Z".parse().unwrap();
        let given =
            UsagePeriod { month: Some(month.into()), from: None, to: None, zone: Some(zone.into()), format: None };
        Period::new(&given, now).unwrap().days(now).collect()
    }

    #[test]
    fn a_day_on_which_the_clocks_change_has_its_own_hours() {
        let october = days("2030-10", "Europe/Berlin");
        assert_eq!(october[0].1.start.to_string(), "2030-09-30T22:00:00Z");
        assert_eq!(october[30].1.end.to_string(), "2030-10-31T23:00:00Z");
        assert_eq!((october.len(), october[26].1.end.duration_since(october[26].1.start)), (31, HOUR * 25));
    }

    #[test]
    fn months_meet_without_a_gap_or_an_overlap_also_in_a_zone_of_half_hours() {
        let all = [days("2030-01", "Asia/Kolkata"), days("2030-02", "Asia/Kolkata")].concat();
        assert_eq!((all.len(), all[0].1.start.to_string()), (59, "2029-12-31T18:00:00Z".to_owned()));
        assert!(all.windows(2).all(|pair| pair[0].1.end == pair[1].1.start));
    }
}
