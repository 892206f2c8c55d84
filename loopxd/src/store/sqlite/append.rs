//! A batch's rows as SQLite takes them fastest: one query, with an INSERT of many rows for each table.

use sqlx::{QueryBuilder, Sqlite, SqliteConnection, query_builder::Separated};

use crate::store::{Result, Rows, checksum};

/// Rows in one INSERT. SQLite allows 32,766 variables.
const ROWS_PER_STATEMENT: usize = 1_000;

/// Each trip to SQLite's thread costs about as much as a statement, so a transaction that is `alone` goes with it.
pub(in crate::store) async fn append(db: &mut SqliteConnection, rows: Rows, alone: bool) -> Result<()> {
    let (small, mut sql) = (rows.len() <= 256, QueryBuilder::new(if alone { "BEGIN IMMEDIATE;" } else { "" }));
    push(&mut sql, rows);
    let appended =
        sql.push(if alone { "COMMIT" } else { "SELECT 1" }).build().persistent(small).execute(&mut *db).await;
    if alone && appended.is_err() {
        // This fails in its turn if SQLite has rolled back by itself.
        let _ = sqlx::query("ROLLBACK").execute(db).await;
    }
    Ok(appended.map(drop)?)
}

fn push(sql: &mut QueryBuilder<Sqlite>, rows: Rows) {
    insert(
        sql,
        "events (cursor, stream, revision, checksum, record, format)",
        rows.events,
        |mut values, (cursor, row)| {
            values.push_bind(cursor as i64).push_bind(row.stream).push_bind(row.revision as i64);
            values.push_bind(row.checksum).push_bind(row.json).push(row.format);
        },
    );
    insert(
        sql,
        "archive (stream, shelf, id, revision, body, agent, card, checksum)",
        rows.archive,
        |mut values, row| {
            let sum = checksum(row.stream.as_str(), 0, &row.body);
            values.push_bind(row.stream.as_str()).push_bind(row.shelf).push_bind(row.id as i64);
            values.push_bind(row.revision as i64).push_bind(row.body);
            let (agent, card) = row.about.unzip();
            values.push_bind(agent).push_bind(card.flatten()).push_bind(sum);
        },
    );
    insert(sql, "outbox (cursor, body)", rows.outbox, |mut values, (cursor, body)| {
        values.push_bind(cursor as i64).push_bind(body);
    });
    insert(sql, "requests (key, digest, stream, at, reply)", rows.requests, |mut values, row| {
        values.push_bind(row.key).push_bind(row.request.digest).push_bind(row.stream);
        values.push_bind(row.at.0).push_bind(row.request.reply);
    });
}

fn insert<T>(
    sql: &mut QueryBuilder<Sqlite>,
    table: &str,
    rows: Vec<T>,
    bind: impl Fn(Separated<'_, Sqlite, &'static str>, T),
) {
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        sql.push(format_args!("INSERT INTO {table} "))
            .push_values(rows.by_ref().take(ROWS_PER_STATEMENT), &bind)
            .push(";");
    }
}
