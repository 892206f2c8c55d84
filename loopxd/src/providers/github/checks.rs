//! A commit's checks, of both kinds: apps' check runs, and the older commit statuses.

use std::collections::BTreeMap;

use loopx_packs::issue_fix::{Commit, Verdict};
use loopx_proto::Repository;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Result, Site, api::Nodes};

const MORE_CHECKS: &str =
    concat!(include_str!("queries/more_checks.graphql"), include_str!("queries/contexts.graphql"));
/// Of a hundred each. To judge by a part of them could call a red commit green.
const MOST_PAGES: usize = 30;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Checked {
    pub(super) oid: Commit,
    /// Null until the first check has been announced.
    status_check_rollup: Option<Rollup>,
    check_suites: Option<Nodes<Suite>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Suite {
    id: String,
    database_id: Option<u64>,
    status: String,
    conclusion: Option<String>,
    /// Its app, workflow and event, which are only compared.
    #[serde(flatten)]
    origin: Value,
}

#[derive(Deserialize)]
struct SuiteId {
    id: String,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Page,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    page_info: PageInfo,
    #[serde(flatten)]
    contexts: Nodes<Context>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
enum Context {
    CheckRun {
        id: String,
        database_id: Option<u64>,
        name: String,
        status: String,
        conclusion: Option<String>,
        /// Its app, workflow and event, which are only compared.
        check_suite: Value,
        suite: Option<SuiteId>,
    },
    StatusContext {
        id: String,
        context: String,
        state: String,
    },
}

#[derive(Deserialize)]
struct More {
    object: Checked,
}

impl Site<'_> {
    /// The id and verdict of each check's latest run.
    pub(super) async fn checks(&self, repository: &Repository, mut page: Checked) -> Result<Vec<(String, Verdict)>> {
        let (mut contexts, suites) = (Vec::new(), page.check_suites.take().into_iter().flatten().collect());
        for _ in 0..MOST_PAGES {
            let Some(Rollup { contexts: Page { page_info, contexts: more } }) = page.status_check_rollup else {
                return Ok(judge(contexts, suites));
            };
            contexts.extend(more);
            if !page_info.has_next_page {
                return Ok(judge(contexts, suites));
            }
            let next = json!({"commit": page.oid, "after": page_info.end_cursor});
            page = self.ask_about::<More>(repository, MORE_CHECKS, next).await?.object;
        }
        Err(format!("found more than {MOST_PAGES} pages of checks").into())
    }
}

/// A workflow that awaits approval or failed to start has no run, so only its suite tells of it.
fn unstarted(mut suites: Vec<Suite>, contexts: &[Context]) -> Vec<(String, Verdict)> {
    suites.sort_by_key(|suite| suite.database_id);
    let latest: BTreeMap<_, _> = suites.into_iter().map(|suite| (suite.origin.to_string(), suite)).collect();
    let has_runs = |id: &str| {
        contexts.iter().any(|it| matches!(it, Context::CheckRun { suite: Some(suite), .. } if suite.id == id))
    };
    let ended = latest.into_values().filter(|suite| suite.status == "COMPLETED" && !has_runs(&suite.id));
    ended
        .filter_map(|suite| match suite.conclusion.as_deref()? {
            word @ ("ACTION_REQUIRED" | "STARTUP_FAILURE") => Some((suite.id, verdict(word))),
            _ => None,
        })
        .collect()
}

/// A run that has been repeated is still listed, beside the one that replaces it.
fn judge(contexts: Vec<Context>, suites: Vec<Suite>) -> Vec<(String, Verdict)> {
    let unstarted = unstarted(suites, &contexts);
    let mut runs: Vec<_> = contexts
        .into_iter()
        .map(|context| match context {
            Context::CheckRun { id, database_id, name, status, conclusion, check_suite, .. } => {
                let word = conclusion.filter(|_| status == "COMPLETED").unwrap_or(status);
                (database_id, (name, check_suite.to_string()), (id, verdict(&word)))
            }
            Context::StatusContext { id, context, state } => (None, (context, String::new()), (id, verdict(&state))),
        })
        .collect();
    runs.sort_by_key(|(order, ..)| *order);
    let latest: BTreeMap<_, _> = runs.into_iter().map(|(_, check, run)| (check, run)).collect();
    latest.into_values().chain(unstarted).collect()
}

fn verdict(word: &str) -> Verdict {
    match word {
        "SUCCESS" | "NEUTRAL" | "SKIPPED" => Verdict::Passed,
        "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => Verdict::Failed,
        "CANCELLED" | "ACTION_REQUIRED" | "STALE" => Verdict::Halted,
        // A word that is new to us neither vouches for the commit nor costs a turn.
        _ => Verdict::Pending,
    }
}

#[cfg(test)]
mod tests {
    use Verdict::*;

    use super::*;

    fn run(order: u64, workflow: &str, status: &str, conclusion: Option<&str>) -> Value {
        json!({"__typename": "CheckRun", "id": "", "databaseId": order, "name": "test", "status": status,
               "conclusion": conclusion, "checkSuite": {"workflowRun": {"workflow": {"name": workflow}}}})
    }

    #[test]
    fn a_suite_counts_only_if_it_is_its_workflows_latest_and_never_started() {
        let suite = |order: u64, workflow: &str, conclusion: Option<&str>| {
            json!({"id": order.to_string(), "databaseId": order, "status": conclusion.map_or("QUEUED", |_| "COMPLETED"),
                   "conclusion": conclusion, "workflowRun": {"workflow": {"name": workflow}}})
        };
        let waiting = |order| suite(order, "ci", Some("ACTION_REQUIRED"));
        let mut passed = run(1, "docs", "COMPLETED", Some("SUCCESS"));
        passed["suite"] = json!({"id": "9"});
        for (suites, expected) in [
            (vec![waiting(1), suite(2, "docs", None)], vec![Passed, Halted]),
            (vec![suite(1, "ci", Some("STARTUP_FAILURE"))], vec![Passed, Failed]),
            (vec![suite(1, "ci", Some("CANCELLED"))], vec![Passed]),
            (vec![suite(2, "ci", None), waiting(1)], vec![Passed]),
            (vec![waiting(9)], vec![Passed]),
        ] {
            let judged =
                judge(serde_json::from_value(json!([passed])).unwrap(), serde_json::from_value(json!(suites)).unwrap());
            assert_eq!(judged.into_iter().map(|(_, verdict)| verdict).collect::<Vec<_>>(), expected, "{suites:?}");
        }
    }

    #[test]
    fn each_check_is_judged_by_its_latest_run() {
        let ended = |conclusion| run(1, "ci", "COMPLETED", Some(conclusion));
        let status = |state| json!({"__typename": "StatusContext", "id": "", "context": "test", "state": state});
        for (contexts, expected) in [
            (vec![ended("SKIPPED")], vec![Passed]),
            (vec![ended("NEUTRAL")], vec![Passed]),
            (vec![ended("TIMED_OUT")], vec![Failed]),
            (vec![ended("STARTUP_FAILURE")], vec![Failed]),
            (vec![ended("CANCELLED")], vec![Halted]),
            (vec![ended("ACTION_REQUIRED")], vec![Halted]),
            (vec![ended("STALE")], vec![Halted]),
            (vec![ended("UNHEARD_OF")], vec![Pending]),
            (vec![run(1, "ci", "IN_PROGRESS", Some("FAILURE"))], vec![Pending]),
            (vec![status("EXPECTED")], vec![Pending]),
            (vec![status("ERROR"), ended("SUCCESS")], vec![Failed, Passed]),
            (vec![run(2, "ci", "QUEUED", None), ended("FAILURE")], vec![Pending]),
            (vec![run(2, "docs", "COMPLETED", Some("SUCCESS")), ended("FAILURE")], vec![Failed, Passed]),
        ] {
            let judged = judge(serde_json::from_value(json!(contexts)).unwrap(), Vec::new());
            assert_eq!(judged.into_iter().map(|(_, verdict)| verdict).collect::<Vec<_>>(), expected, "{contexts:?}");
        }
    }

    #[test]
    fn no_fuzzed_answer_passes_without_a_word_that_says_so() {
        let status = json!({"__typename": "StatusContext", "id": "", "context": "test", "state": "ERROR"});
        let suite = json!({"id": "9", "databaseId": 1, "status": "COMPLETED", "conclusion": "STARTUP_FAILURE"});
        let seed =
            json!([[run(1, "ci", "COMPLETED", Some("FAILURE")), run(2, "docs", "QUEUED", None), status], [suite]]);
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            if let Ok((contexts, suites)) = serde_json::from_value(fuzzer.json(&seed)) {
                assert!(judge(contexts, suites).iter().all(|(_, verdict)| *verdict != Passed));
            }
        });
    }
}
