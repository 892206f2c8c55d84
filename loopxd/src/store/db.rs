//! One connection to either database. Above this, the two differ only in the SQL that cannot be the same.

use std::{borrow::Cow, sync::Arc, time::Duration};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use serde::de::DeserializeOwned;
use sqlx::{
    ConnectOptions, Connection as _, PgConnection, Postgres, Row as _, SqlSafeStr, SqlStr, Sqlite, SqliteConnection,
    postgres::{PgConnectOptions, PgRow},
    sqlite::{SqliteConnectOptions, SqliteRow},
};

use super::{Error, Result, postgres, to_json};

/// How long PostgreSQL may take to answer. A network that drops packets reports no error for minutes.
const PATIENCE: Duration = Duration::from_secs(10);
/// The same for statements that work through whole streams.
const LONG_PATIENCE: Duration = Duration::from_secs(600);

/// A statement and its arguments, `$1` onwards.
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::store::db::Sql::new($text, vec![$($argument.into()),*])
    };
}
pub(super) use sql;

/// A statement that tests a column against a list, for [`Origin::pick`].
macro_rules! among {
    ($before:literal, $list:literal $(, $after:literal)?) => {
        [
            concat!($before, " IN (SELECT value FROM json_each(", $list, "))" $(, $after)?),
            concat!($before, " = ANY(", $list, ")" $(, $after)?),
        ]
    };
}
pub(super) use among;

pub(super) struct Sql<'a>(SqlStr, Vec<Argument<'a>>);

/// SQLite gets a list as JSON, and PostgreSQL as an array.
pub(super) enum Argument<'a> {
    Number(Option<i64>),
    Text(Option<Cow<'a, str>>),
    Numbers(Vec<Option<i64>>),
    Texts(Vec<Option<&'a str>>),
}

macro_rules! arguments {
    ($($value:ident: $from:ty => $argument:expr;)*) => {
        $(impl<'a> From<$from> for Argument<'a> {
            fn from($value: $from) -> Self {
                $argument
            }
        })*
    };
}

arguments! {
    number: i64 => Self::Number(Some(number));
    number: u64 => Self::Number(Some(number.try_into().unwrap_or(i64::MAX)));
    number: usize => (number as u64).into();
    number: u32 => i64::from(number).into();
    text: &'a str => Self::Text(Some(text.into()));
    text: String => Self::Text(Some(text.into()));
    text: Option<&'a str> => Self::Text(text.map(Cow::from));
}

pub(super) fn numbers<'a>(all: impl IntoIterator<Item = impl Into<Option<i64>>>) -> Argument<'a> {
    Argument::Numbers(all.into_iter().map(Into::into).collect())
}

pub(super) fn texts<'a>(all: impl IntoIterator<Item = impl Into<Option<&'a str>>>) -> Argument<'a> {
    Argument::Texts(all.into_iter().map(Into::into).collect())
}

impl<'a> Sql<'a> {
    pub(super) fn new(text: impl SqlSafeStr, arguments: Vec<Argument<'a>>) -> Self {
        Self(text.into_sql_str(), arguments)
    }

    fn send<'c>(&self, connection: &'c mut Connection) -> BoxStream<'c, sqlx::Result<Row>> {
        match connection {
            Connection::Sqlite(connection) => {
                let query = self.1.iter().fold(sqlx::query::<Sqlite>(self.0.clone()), |query, next| match next {
                    Argument::Number(number) => query.bind(number),
                    Argument::Text(text) => query.bind(text.as_deref()),
                    Argument::Numbers(numbers) => query.bind(to_json(numbers)),
                    Argument::Texts(texts) => query.bind(to_json(texts)),
                });
                // A statement that is kept also keeps its last arguments.
                let is_large = |it: &Argument<'_>| matches!(it, Argument::Text(Some(text)) if text.len() > 1 << 20);
                query.persistent(!self.1.iter().any(is_large)).fetch(connection).map_ok(Row::Sqlite).boxed()
            }
            Connection::Postgres(connection) => {
                let query = self.1.iter().fold(sqlx::query::<Postgres>(self.0.clone()), |query, next| match next {
                    Argument::Number(number) => query.bind(number),
                    Argument::Text(text) => query.bind(text.as_deref().map(without_nul)),
                    Argument::Numbers(numbers) => query.bind(numbers),
                    Argument::Texts(texts) => query.bind(Vec::from_iter(texts.iter().map(|it| it.map(without_nul)))),
                });
                query.fetch(connection).map_ok(Row::Postgres).boxed()
            }
        }
    }
}

/// PostgreSQL's text cannot hold NUL. No stored name has a control character, so one that is asked for matches none.
fn without_nul(text: &str) -> Cow<'_, str> {
    if text.contains('\0') { text.replace('\0', "\u{1}").into() } else { text.into() }
}

pub(super) enum Row {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl Row {
    fn get<'r, T>(&'r self, column: usize) -> Result<T>
    where
        T: sqlx::Decode<'r, Sqlite> + sqlx::Type<Sqlite> + sqlx::Decode<'r, Postgres> + sqlx::Type<Postgres>,
    {
        Ok(match self {
            Self::Sqlite(row) => row.try_get(column)?,
            Self::Postgres(row) => row.try_get(column)?,
        })
    }

    pub(super) fn signed(&self, column: usize) -> Result<i64> {
        self.get(column)
    }

    pub(super) fn optional_signed(&self, column: usize) -> Result<Option<i64>> {
        self.get(column)
    }

    pub(super) fn number(&self, column: usize) -> Result<u64> {
        self.signed(column).map(i64::cast_unsigned)
    }

    pub(super) fn text(&self, column: usize) -> Result<&str> {
        self.get(column)
    }

    pub(super) fn optional_text(&self, column: usize) -> Result<Option<&str>> {
        self.get(column)
    }

    /// For a column that damage may have left as any bytes.
    pub(super) fn lossy_text(&self, column: usize) -> Result<Cow<'_, str>> {
        match self {
            Self::Sqlite(row) => Ok(String::from_utf8_lossy(row.try_get_unchecked(column)?)),
            Self::Postgres(_) => self.text(column).map(Cow::from),
        }
    }

    pub(super) fn json<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        Ok(serde_json::from_str(self.text(column)?)?)
    }
}

/// Where connections come from.
#[derive(Clone)]
pub(super) enum Origin {
    Sqlite(Arc<SqliteConnectOptions>),
    Postgres(Arc<PgConnectOptions>),
}

impl Origin {
    /// The first for SQLite, the second for PostgreSQL.
    pub(super) fn pick<T>(&self, [sqlite, postgres]: [T; 2]) -> T {
        if matches!(self, Self::Sqlite(_)) { sqlite } else { postgres }
    }
}

pub(super) enum Connection {
    Sqlite(SqliteConnection),
    Postgres(PgConnection),
}

/// It connects when it is first used. After any error of PostgreSQL's it connects afresh, so no lock is left behind.
pub(super) struct Db {
    pub(super) origin: Origin,
    connection: Option<Connection>,
    /// A statement was sent and not read to its end, so there is no telling what state the connection is in.
    unfinished: bool,
    /// No statement may be sent again by itself.
    in_transaction: bool,
    patience: Duration,
}

impl Db {
    pub(super) fn to(origin: Origin) -> Self {
        Self { origin, connection: None, unfinished: false, in_transaction: false, patience: PATIENCE }
    }

    pub(super) async fn connection(&mut self) -> Result<&mut Connection> {
        if std::mem::take(&mut self.unfinished) {
            self.connection = None;
        }
        match &mut self.connection {
            Some(connection) => Ok(connection),
            None if self.in_transaction => Err(Error::Postgres("the connection was lost".to_owned())),
            none => Ok(none.insert(match &self.origin {
                Origin::Sqlite(options) => Connection::Sqlite(options.connect().await?),
                Origin::Postgres(options) => Connection::Postgres(Box::pin(postgres::connect(options)).await?),
            })),
        }
    }

    /// In a `long` one, both sides may be silent for minutes.
    pub(super) async fn begin(&mut self, statement: [&'static str; 2], long: bool) -> Result<()> {
        self.run(sql!(self.origin.pick(statement))).await?;
        self.in_transaction = true;
        if long && matches!(self.origin, Origin::Postgres(_)) {
            self.patience = LONG_PATIENCE;
            let settings = "SELECT set_config('idle_in_transaction_session_timeout', '2min', true), set_config('tcp_user_timeout', '2min', true)";
            return self.run(sql!(settings)).await.inspect_err(|_| self.ended());
        }
        Ok(())
    }

    /// The transaction is over.
    pub(super) fn ended(&mut self) {
        (self.in_transaction, self.patience) = (false, PATIENCE);
    }

    pub(super) fn is_connected(&self) -> bool {
        self.connection.is_some()
    }

    pub(super) async fn close(&mut self) -> Result<()> {
        self.ended();
        match self.connection.take() {
            Some(Connection::Sqlite(connection)) => Ok(connection.close().await?),
            Some(Connection::Postgres(connection)) if !self.unfinished => within(PATIENCE, connection.close()).await,
            _ => Ok(()),
        }
    }

    /// In memory that does not grow with the result.
    pub(super) fn stream<'c>(&'c mut self, sql: Sql<'c>) -> BoxStream<'c, Result<Row>> {
        let opened = async move {
            self.connection().await?;
            let patience = self.patience();
            let rows = sql.send(self.connection.as_mut().expect("connected"));
            self.unfinished = patience.is_some();
            Result::Ok(stream::try_unfold((rows, &mut self.unfinished), move |(mut rows, unfinished)| async move {
                let row = match patience {
                    Some(patience) => within(patience, rows.try_next()).await?,
                    None => rows.try_next().await?,
                };
                *unfinished &= row.is_some();
                Ok(row.map(|row| (row, (rows, unfinished))))
            }))
        };
        stream::once(opened).try_flatten().boxed()
    }

    fn patience(&self) -> Option<Duration> {
        self.origin.pick([None, Some(self.patience)])
    }

    /// A connection that the server has closed meanwhile is replaced, so each statement has to be safe to send twice.
    pub(super) async fn all(&mut self, sql: Sql<'_>) -> Result<Vec<Row>> {
        let was_idle = self.connection.is_some() && !self.unfinished && !self.in_transaction;
        match self.once(&sql).await {
            Err(error) if was_idle && error.is_lost_connection() => self.once(&sql).await,
            done => done,
        }
    }

    async fn once(&mut self, sql: &Sql<'_>) -> Result<Vec<Row>> {
        let Some(patience) = self.patience() else {
            return Ok(sql.send(self.connection().await?).try_collect().await?);
        };
        self.connection().await?;
        self.unfinished = true;
        let rows = within(patience, sql.send(self.connection.as_mut().expect("connected")).try_collect()).await;
        self.unfinished = false;
        rows.inspect_err(|_| self.connection = None)
    }

    pub(super) async fn first(&mut self, sql: Sql<'_>) -> Result<Option<Row>> {
        Ok(self.all(sql).await?.into_iter().next())
    }

    /// The number in the first row, or 0 without one.
    pub(super) async fn number(&mut self, sql: Sql<'_>) -> Result<u64> {
        self.first(sql).await?.map_or(Ok(0), |row| row.number(0))
    }

    pub(super) async fn run(&mut self, sql: Sql<'_>) -> Result<()> {
        self.all(sql).await.map(drop)
    }
}

pub(super) async fn within<T>(patience: Duration, answer: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    match tokio::time::timeout(patience, answer).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(Error::Postgres(format!("no answer within {} s", patience.as_secs()))),
    }
}
