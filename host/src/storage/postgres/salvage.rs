//! Clearing damage out of a lane. [`format::salvage`](crate::storage::format::salvage) has the plan.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{
    Node, catalog,
    columns::chunk_at,
    connection::{Batch, Connection, values},
    history,
    parameters::{ChunkRow, SegmentKey},
    rows, trim,
    writer::{Done, Job},
};
use crate::storage::{
    LaneKey, Result,
    damage::Row,
    format::{
        attempt_log,
        salvage::{self, Obstacle, Survey},
    },
};

const ROWS: &str = "
    SELECT last, run, objects, entries FROM outbox WHERE tenant = $1 AND target = $2 AND last > $3 ORDER BY last LIMIT 1000";

const OUTCOMES: &str = "
    SELECT packed FROM endings WHERE tenant = $1 AND first >= $2::bigint << 16
        AND first < (SELECT (last + 1) << 16 FROM runs WHERE tenant = $1 AND run = $2)";

const OUTSIDE_THE_JOURNAL: &str = "
    SELECT run FROM runs WHERE tenant = $1 AND run = ANY ($2)
        AND (kind = 2 OR run <= (SELECT trimmed_to FROM tenants WHERE tenant = $1))";

impl Node {
    pub(super) async fn clear(&self, lane: &LaneKey, obstacle: Obstacle) -> Result<()> {
        match obstacle {
            Obstacle::Row => self.replace_damaged_rows(lane, None).await?,
            Obstacle::Events(positions) => {
                let settlements = salvage::settlements(positions, Timestamp::now().as_millisecond());
                self.writer.write(Job::SetAside(lane.clone(), settlements)).await?
            }
        };
        Ok(())
    }

    /// Replaces every damaged row of the lane by dead letters, and returns what became of the job `first`. That is done
    /// first, so that an entry that is known to have been delivered does not become a dead letter.
    pub(super) async fn replace_damaged_rows(&self, lane: &LaneKey, first: Option<Job>) -> Result<Done> {
        let db = self.editors.get(self).await?;
        let now = Timestamp::now().as_millisecond();
        let tenant = lane.tenant.0;
        let target = lane.target.to_string();
        let mut batch = db.begin();
        let count = "SELECT entries FROM lanes WHERE tenant = $1 AND target = $2";
        batch.add(catalog::LOCK, values![tenant]).add(count, values![tenant, target.clone()]);
        let [counted] = db.last(&mut batch).await?;

        let mut survey = survey(&db, lane).await?;
        let damaged_segments = Vec::from_iter(survey.damaged_segments());
        for &id in &damaged_segments {
            let key = SegmentKey { tenant, segment: id };
            let Some(segment) = history::load(&db, &[key]).await?.remove(&key) else { continue };
            let outcomes = db.query(OUTCOMES, values![tenant, id]).await?;
            let ended =
                HashSet::from_iter(outcomes.iter().flat_map(|row| attempt_log::ended(row.get(0)).unwrap_or_default()));
            survey.restore(id, &segment, &target, &ended);
        }
        survey.make_up_for(counted.first().map_or(0, |row| row.get(0)), now);

        for &(last, _) in &survey.damaged {
            db.damage.note(lane.tenant, Row::Outbox { target: target.clone(), last });
        }
        let damaged = Vec::from_iter(survey.damaged.iter().map(|(last, _)| *last));
        // The plus keeps it from searching the index, which has the key as it was before the damage.
        let delete = "DELETE FROM outbox WHERE tenant = $1 AND target = $2 AND last + 0 = ANY ($3)";
        let recount = "UPDATE lanes SET entries = $3, bytes = $4 WHERE tenant = $1 AND target = $2";
        let restored = survey.restored.iter().filter_map(|chunk| ChunkRow::of(lane, chunk));
        batch.add(delete, values![tenant, target.clone(), damaged]).each(rows::CHUNKS, restored);
        batch.add(recount, values![tenant, target.clone(), survey.entries, survey.bytes]);
        let [outside] = db.last(batch.add(OUTSIDE_THE_JOURNAL, values![tenant, damaged_segments])).await?;
        let released = outside.iter().map(|row| SegmentKey { tenant, segment: row.get(0) }).collect();
        trim::after(&db, Batch::default(), Vec::new(), released).await?;

        let jobs = first.into_iter().chain([Job::SetAside(lane.clone(), survey.settlements(now))]).collect();
        Ok(self.commit(&db, jobs).await?.into_iter().next().unwrap_or(Done::Applied))
    }
}

async fn survey(db: &Connection, lane: &LaneKey) -> Result<Survey> {
    let mut survey = Survey::default();
    let mut after = i64::MIN;
    loop {
        let rows = db.query(ROWS, values![lane.tenant.0, lane.target.to_string(), after]).await?;
        let before = after;
        for row in &rows {
            match chunk_at(row, 0) {
                Ok(chunk) => survey.count(&chunk),
                Err(_) => survey.damaged.push((row.get(0), row.get(1))),
            }
            after = row.get(0);
        }
        if after <= before {
            return Ok(survey);
        }
    }
}
