//! Closed cards and ended turns.

use loopx_kernel::{ClosedCard, EndedTurn};
use loopx_proto::{CardId, CardStatus, GoalId, ListTurns, Time};
use sqlx::{QueryBuilder, Sqlite};

use super::{Result, Store, to_json};

pub(super) const TURNS: &str = "turn";

pub(super) fn shelf(status: CardStatus) -> &'static str {
    match status {
        CardStatus::Open => "open",
        CardStatus::Done => "done",
        CardStatus::Superseded => "superseded",
        CardStatus::Cancelled => "cancelled",
    }
}

impl Store {
    pub(crate) async fn closed_cards(&self, goal: &GoalId, ids: &[CardId]) -> Result<Vec<ClosedCard>> {
        let query = "SELECT body FROM archive WHERE stream = ? AND shelf IN ('done', 'superseded', 'cancelled')
            AND id IN (SELECT value FROM json_each(?))";
        let ids: Vec<_> = ids.iter().map(|id| id.0).collect();
        decode(sqlx::query_scalar(query).bind(goal.as_str()).bind(to_json(&ids)).fetch_all(&self.readers).await?)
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
        // Each shelf is in the order of its ids, so SQLite merges them and stops at the limit.
        let query = "
            SELECT body, id FROM archive WHERE stream = ?1 AND shelf = ?2 AND id > ?5 AND revision <= ?6 UNION ALL
            SELECT body, id FROM archive WHERE stream = ?1 AND shelf = ?3 AND id > ?5 AND revision <= ?6 UNION ALL
            SELECT body, id FROM archive WHERE stream = ?1 AND shelf = ?4 AND id > ?5 AND revision <= ?6
            ORDER BY id LIMIT ?7";
        let mut query = sqlx::query_scalar(query).bind(goal.as_str());
        for closed in [CardStatus::Done, CardStatus::Superseded, CardStatus::Cancelled] {
            query = query.bind(status.is_none_or(|status| status == closed).then(|| shelf(closed)));
        }
        let query = query.bind(cursor.map_or(0, |id| id.0)).bind(revision as i64).bind(limit as i64);
        decode(query.fetch_all(&self.readers).await?)
    }

    /// The newest cards that were done after one revision and by another.
    pub(crate) async fn done_between(
        &self,
        goal: &GoalId,
        after: u64,
        by: u64,
        limit: usize,
    ) -> Result<Vec<ClosedCard>> {
        let query = "SELECT body FROM archive INDEXED BY archive_done
                     WHERE stream = ? AND shelf = 'done' AND revision > ? AND revision <= ? ORDER BY revision DESC LIMIT ?";
        let query = sqlx::query_scalar(query).bind(goal.as_str()).bind(after as i64).bind(by as i64);
        decode(query.bind(limit as i64).fetch_all(&self.readers).await?)
    }

    pub(crate) async fn count_done_between(&self, goal: &GoalId, after: u64, by: u64) -> Result<u64> {
        let query = "SELECT count(*) FROM archive INDEXED BY archive_done
                     WHERE stream = ? AND shelf = 'done' AND revision > ? AND revision <= ?";
        let query = sqlx::query_scalar(query).bind(goal.as_str()).bind(after as i64).bind(by as i64);
        Ok(query.fetch_one(&self.readers).await?)
    }

    /// The turns that started last before the cursor, each with the time at which it ended.
    pub(crate) async fn ended_turns(
        &self,
        wanted: &ListTurns,
        with_evidence: bool,
        limit: usize,
    ) -> Result<Vec<(EndedTurn, Time)>> {
        let index = match (wanted.todo, &wanted.agent) {
            (Some(_), _) => "INDEXED BY archive_by_card",
            (None, Some(_)) => "INDEXED BY archive_by_agent",
            (None, None) => "",
        };
        let mut sql = QueryBuilder::<Sqlite>::new(format!(
            "SELECT body, record ->> 'at' FROM archive {index} JOIN events USING (stream, revision) WHERE shelf = 'turn'"
        ));
        sql.push(" AND stream = ").push_bind(wanted.goal.as_str());
        sql.push(" AND id < ").push_bind(wanted.cursor.as_ref().map_or(i64::MAX, |turn| turn.revision as i64));
        if let Some(agent) = &wanted.agent {
            sql.push(" AND agent = ").push_bind(agent.as_str());
        }
        if let Some(todo) = wanted.todo {
            sql.push(" AND card = ").push_bind(todo.0);
        }
        if with_evidence {
            sql.push(" AND body -> '$.report.evidence' IS NOT NULL");
        }
        sql.push(" ORDER BY id DESC LIMIT ").push_bind(limit as i64);
        let rows: Vec<(String, String)> = sql.build_query_as().fetch_all(&self.readers).await?;
        rows.iter().map(|(body, at)| Ok((serde_json::from_str(body)?, at.parse().unwrap_or_default()))).collect()
    }

    pub(crate) async fn ended_turn(&self, goal: &GoalId, revision: u64) -> Result<Option<EndedTurn>> {
        let query = sqlx::query_scalar("SELECT body FROM archive WHERE stream = ? AND shelf = ? AND id = ?");
        let query = query.bind(goal.as_str()).bind(TURNS).bind(revision as i64);
        Ok(decode(query.fetch_all(&self.readers).await?)?.pop())
    }
}

fn decode<T: serde::de::DeserializeOwned>(bodies: Vec<String>) -> Result<Vec<T>> {
    bodies.iter().map(|body| Ok(serde_json::from_str(body)?)).collect()
}
