//! A goal's store, in SQLite or in one JSON file. Both hold the same head: its todos, leases and acceptance.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use loopx_proto::Criterion;
use sqlx::{Connection, SqliteConnection, sqlite::SqliteConnectOptions};

use super::{
    Todo, checks,
    fields::{Fields, Parsed},
    files, sha256,
};
use crate::{python::Result, transfer::unusable};

const BOOKKEEPING: [&str; 5] =
    ["goal_acceptance_lifecycle", "handoff_mode", "partitions", "schema_version", "source_authority"];
const COPY_ATTEMPTS: usize = 5;

#[derive(Default)]
pub(super) struct Head {
    pub(super) todos: Vec<Todo>,
    /// If it has been revised since the goal began.
    pub(super) objective: Option<String>,
    pub(super) acceptance: Vec<Criterion>,
    pub(super) rest: Vec<String>,
}

#[derive(serde::Deserialize)]
struct Selection {
    provider: String,
}

/// The history before the head is skipped as it is read.
#[derive(serde::Deserialize)]
struct FileStore {
    head: Fields,
}

/// Whether the goal's todos have been moved from its Markdown into a store.
pub(super) fn took_over(runtime: &Path, goal: &str) -> bool {
    let fence = format!("legacy-writer-fence-{:.16}.json", sha256(goal));
    runtime.join("authority-transition").join("file-v0").join(fence).exists()
}

/// `None` if the goal has no store, or one that was never filled. A move between stores leaves the old one behind, and
/// a selection that names the new.
pub(super) async fn read(runtime: &Path, goal: &str) -> Result<Option<(PathBuf, Head)>> {
    let (root, digest) = (runtime.join("authority"), sha256(goal));
    let selection = root.join(format!("provider-{digest}.json"));
    let sqlite = root.join("sqlite-v0").join(format!("authority-{digest}.sqlite"));
    let file = root.join("file-v0").join(format!("authority-store-{digest:.16}.json"));
    let is_sqlite = match files::json::<Selection>(&selection)?.as_ref().map(|it| it.provider.as_str()) {
        Some("sqlite") => true,
        Some("file") => false,
        Some(_) => return Err(unusable(&selection, "the goal's store is neither SQLite nor a file")),

        None => !file.exists(),
    };
    let (head, path) = if is_sqlite {
        (from_sqlite(&sqlite).await.map_err(|error| unusable(&sqlite, format!("not a whole store: {error}")))?, sqlite)
    } else {
        (files::json::<FileStore>(&file)?.map(|store| store.head), file)
    };
    let head = head.map(|head| Head::parse(head, goal)).transpose().map_err(|cause| unusable(&path, cause))?;
    Ok(head.map(|head| (path, head)))
}

/// Reads a copy. Opening it in place would write beside it, and opening it as immutable would miss what its
/// write-ahead log holds.
async fn from_sqlite(path: &Path) -> anyhow::Result<Option<Fields>> {
    if !path.try_exists()? {
        return Ok(None);
    }
    let scratch = tempfile::tempdir()?;
    let copy = scratch.path().join("store.sqlite");
    copy_with_log(path, &copy)?;
    // Pages are a multiple of 512 bytes, and SQLite would fill a cut one with zeros.
    anyhow::ensure!(copy.metadata()?.len() % 512 == 0, "it is cut short, or not a database");
    let mut database = SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(&copy)).await?;
    let verdict = sqlx::query_scalar::<_, String>("PRAGMA quick_check(1)").fetch_one(&mut database).await;
    let head = sqlx::query_scalar::<_, String>("SELECT projection FROM head").fetch_optional(&mut database).await;
    database.close().await?;
    anyhow::ensure!(verdict? == "ok", "it is malformed");
    Ok(head?.map(|head| serde_json::from_str(&head)).transpose()?)
}

fn copy_with_log(from: &Path, to: &Path) -> anyhow::Result<()> {
    anyhow::ensure!(from.is_file(), "not a regular file");
    let pairs = ["sqlite", "sqlite-wal"].map(|ending| (from.with_extension(ending), to.with_extension(ending)));
    let stamps = || pairs.each_ref().map(|(from, _)| from.metadata().ok().map(|it| (it.len(), it.modified().ok())));
    for _ in 0..COPY_ATTEMPTS {
        let before = stamps();
        for (from, to) in &pairs {
            // `fs::copy` would make the copy of a read-only file read-only.
            let mut to = File::create(to)?;
            if from.is_file() {
                io::copy(&mut File::open(from)?, &mut to)?;
            }
        }
        if stamps() == before {
            return Ok(());
        }
    }
    anyhow::bail!("it keeps changing; stop the Python LoopX first")
}

impl Head {
    fn parse(mut head: Fields, goal: &str) -> Parsed<Self> {
        if head.required("goal_id")? != goal || !head.0.contains_key("todos") {
            return Err(format!("not the store of goal {goal}"));
        }
        let mut leases = BTreeMap::new();
        for mut lease in head.objects("leases")? {
            if let (Some("active"), Some(end)) = (lease.word("status")?.as_deref(), lease.parse("expires_at")?) {
                leases.insert(lease.required("todo_id")?, (lease.required("owner")?, end));
            }
        }
        let mut todos = Vec::new();
        for (mut fields, number) in head.objects("todos")?.into_iter().zip(1..) {
            let id = fields.required("todo_id").map_err(|cause| format!("todo {number}: {cause}"))?;
            let todo = Todo::parse(&id, fields).map_err(|cause| format!("{id}: {cause}"))?;
            todos.push(Todo { lease: leases.remove(&id), ..todo });
        }
        if let Some(count) = head.object("todo_read_model")?.count("todo_count")?.filter(|&n| n != todos.len() as u64) {
            return Err(format!("it counts {count} todos, and holds {}", todos.len()));
        }

        let revision = head.object("goal_objective")?.objects("revisions")?.pop();
        let objective = revision.map(|mut revision| revision.required("objective")).transpose()?;
        let mut document = head.object("goal_acceptance")?.object("document")?;
        let (mut acceptance, mut rest) = (Vec::new(), head.rest(&BOOKKEEPING));
        for mut criterion in document.objects("criteria")? {
            let (text, check) = (criterion.required("description")?, criterion.take("validation_argv"));
            acceptance.push(Criterion { text, check: check.map(checks::argv).transpose()? });
            let left = criterion.rest(&["id", "validation_timeout_seconds"]);
            rest.extend(left.into_iter().map(|field| format!("a criterion's {field}")));
        }
        rest.extend(document.rest(&[]).into_iter().map(|field| format!("the acceptance's {field}")));
        rest.sort_unstable();
        rest.dedup();
        Ok(Self { todos, objective, acceptance, rest })
    }
}
