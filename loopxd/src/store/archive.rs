//! Closed cards and ended turns.

use loopx_kernel::{ClosedCard, EndedTurn};
use loopx_proto::{CardId, CardStatus, GoalId, ListTurns, Time};
use serde::de::{DeserializeOwned, IgnoredAny};
use sqlx::AssertSqlSafe;

use super::{
    Db, Result, Row, Store,
    db::{numbers, sql},
};

pub(super) const TURNS: &str = "turn";

pub(super) fn shelf(status: CardStatus) -> &'static str {
    match status {
        CardStatus::Open => "open",
        CardStatus::Done => "done",
        CardStatus::Superseded => "superseded",
        CardStatus::Cancelled => "cancelled",
    }
}

/// From the columns body and checksum.
fn body<T: DeserializeOwned>(goal: &GoalId, row: &Row) -> Result<T> {
    Ok(serde_json::from_str(row.checked(0, goal.as_str(), 0)?)?)
}

fn each_body<T: DeserializeOwned>(goal: &GoalId, rows: Vec<Row>) -> Result<Vec<T>> {
    rows.iter().map(|row| body(goal, row)).collect()
}

pub(super) async fn closed_cards(db: &mut Db, goal: &GoalId, ids: &[CardId]) -> Result<Vec<ClosedCard>> {
    let query = db.origin.pick([
        "SELECT body, checksum FROM archive WHERE stream = $1 AND shelf IN ('done', 'superseded', 'cancelled')
         AND id IN (SELECT value FROM json_each($2))",
        "SELECT body, checksum FROM (SELECT DISTINCT unnest($2) AS card) AS asked, LATERAL (
             SELECT body, checksum FROM unnest('{done,superseded,cancelled}'::text[]) AS status, LATERAL (
                 SELECT body, checksum FROM archive WHERE stream = $1 AND shelf = status AND id = asked.card LIMIT 1) AS one) AS found",
    ]);
    each_body(goal, db.all(sql!(query, goal.as_str(), numbers(ids.iter().map(|id| i64::from(id.0))))).await?)
}

pub(super) async fn ended_turn(db: &mut Db, goal: &GoalId, revision: u64) -> Result<Option<EndedTurn>> {
    let query = "SELECT body, checksum FROM archive WHERE stream = $1 AND shelf = 'turn' AND id = $2";
    Ok(each_body(goal, db.all(sql!(query, goal.as_str(), revision)).await?)?.pop())
}

impl Store {
    /// SQLite keeps no statistics, so it is told which index to use.
    fn archive_by(&self, index: Option<&str>) -> String {
        let hint = self.origin.pick([index, None]);
        hint.map_or("archive".to_owned(), |index| format!("archive INDEXED BY archive_{index}"))
    }

    /// The oldest cards after `cursor` that had been closed by `revision`.
    pub(crate) async fn closed_page(
        &self,
        goal: &GoalId,
        status: Option<CardStatus>,
        cursor: Option<CardId>,
        revision: u64,
        limit: usize,
    ) -> Result<Vec<ClosedCard>> {
        // Each shelf is in the order of its ids, so they are merged up to the limit.
        let query = self.origin.pick([
            "SELECT body, checksum, id FROM archive WHERE stream = $1 AND shelf = $2 AND id > $5 AND revision <= $6 UNION ALL
             SELECT body, checksum, id FROM archive WHERE stream = $1 AND shelf = $3 AND id > $5 AND revision <= $6 UNION ALL
             SELECT body, checksum, id FROM archive WHERE stream = $1 AND shelf = $4 AND id > $5 AND revision <= $6
             ORDER BY id LIMIT $7",
            "SELECT body, checksum FROM unnest(ARRAY[$2, $3, $4]) AS asked, LATERAL (
                 SELECT body, checksum, id FROM archive WHERE stream = $1 AND shelf = asked AND id > $5 AND revision <= $6
                 ORDER BY id LIMIT $7) AS found ORDER BY id LIMIT $7",
        ]);
        let [done, superseded, cancelled] = [CardStatus::Done, CardStatus::Superseded, CardStatus::Cancelled]
            .map(|closed| status.is_none_or(|status| status == closed).then(|| shelf(closed)));
        let after = cursor.map_or(0, |id| id.0);
        each_body(
            goal,
            self.read(sql!(query, goal.as_str(), done, superseded, cancelled, after, revision, limit)).await?,
        )
    }

    fn done_in_range(&self) -> String {
        format!(
            "{} WHERE stream = $1 AND shelf = 'done' AND revision > $2 AND revision <= $3",
            self.archive_by(Some("done"))
        )
    }

    /// The newest cards that were done after one revision and by another.
    pub(crate) async fn done_between(
        &self,
        goal: &GoalId,
        after: u64,
        by: u64,
        limit: usize,
    ) -> Result<Vec<ClosedCard>> {
        let query = AssertSqlSafe(format!(
            "SELECT body, checksum FROM {} ORDER BY revision DESC LIMIT $4",
            self.done_in_range()
        ));
        each_body(goal, self.read(sql!(query, goal.as_str(), after, by, limit)).await?)
    }

    pub(crate) async fn count_done_between(&self, goal: &GoalId, after: u64, by: u64) -> Result<u64> {
        let query = AssertSqlSafe(format!("SELECT count(*) FROM {}", self.done_in_range()));
        self.reader().await.number(sql!(query, goal.as_str(), after, by)).await
    }

    /// The turns that started last before the cursor, each with the time at which it ended.
    pub(crate) async fn ended_turns(
        &self,
        wanted: &ListTurns,
        with_evidence: bool,
        limit: usize,
    ) -> Result<Vec<(EndedTurn, Time)>> {
        let (agent, card) = (wanted.agent.as_ref().map(|agent| agent.as_str()), wanted.todo.map(|todo| todo.0));
        let mut query = format!(
            "SELECT body, checksum, (SELECT record FROM events WHERE stream = $1 AND revision = archive.revision),
                 (SELECT checksum FROM events WHERE stream = $1 AND revision = archive.revision), revision FROM {}
             WHERE shelf = 'turn' AND stream = $1 AND id < $2",
            self.archive_by(card.map(|_| "by_card").or(agent.map(|_| "by_agent")))
        );
        // Within a JSON string a quote is escaped, so only the field itself looks like this.
        let evidence = with_evidence.then_some(r#" AND body LIKE '%"evidence":[%'"#);
        query
            .extend([agent.map(|_| " AND agent = $4"), card.map(|_| " AND card = $5"), evidence].into_iter().flatten());
        let (query, before) =
            (query + " ORDER BY id DESC LIMIT $3", wanted.cursor.as_ref().map_or(u64::MAX, |it| it.revision));
        let rows = self.read(sql!(AssertSqlSafe(query), wanted.goal.as_str(), before, limit, agent, card.unwrap_or(0)));
        rows.await?
            .iter()
            .map(|row| Ok((body(&wanted.goal, row)?, row.record::<IgnoredAny>(2, wanted.goal.as_str())?.at)))
            .collect()
    }
}
