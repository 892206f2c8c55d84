//! What others have written, cut to what an envelope can hold. An agent in a sandbox cannot go and read it.

use std::collections::BTreeMap;

use loopx_proto::Untrusted;
use serde::Deserialize;
use serde_json::json;

use super::{
    Result, Site,
    api::{Nodes, User},
    git::shown,
};

const BODY_BYTES: usize = 5_000;
const REMARK_BYTES: usize = 1_000;
/// The most that one query may name.
const MOST_IDS: usize = 100;

#[derive(Deserialize)]
pub(super) struct IssueText {
    pub(super) title: String,
    body: String,
    author: Option<User>,
    comments: Nodes<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    body: String,
    is_minimized: bool,
    author: Option<User>,
}

#[derive(Deserialize)]
struct Detail {
    id: String,
    #[serde(flatten)]
    said: Said,
}

#[derive(Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
enum Said {
    CheckRun {
        name: String,
        title: Option<String>,
        summary: Option<String>,
        details_url: Option<String>,
        annotations: Option<Nodes<Annotation>>,
    },
    CheckSuite {
        url: String,
        workflow_run: Option<WorkflowRun>,
    },
    StatusContext {
        context: String,
        description: Option<String>,
        target_url: Option<String>,
    },
    PullRequestReview {
        body: String,
        author: Option<User>,
        comments: Nodes<Remark>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Annotation {
    path: String,
    message: String,
    annotation_level: Option<String>,
    location: Span,
}

#[derive(Deserialize)]
struct WorkflowRun {
    workflow: Workflow,
}

#[derive(Deserialize)]
struct Workflow {
    name: String,
}

#[derive(Deserialize)]
struct Span {
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Remark {
    path: String,
    /// Null once that line has changed.
    line: Option<u32>,
    original_line: Option<u32>,
    body: String,
}

impl Site<'_> {
    /// What these checks and reviews say, by their ids.
    pub(super) async fn quotes(&self, host: &str, ids: &[&String]) -> Result<BTreeMap<String, Vec<Untrusted>>> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let ids = json!({"ids": ids[..ids.len().min(MOST_IDS)]});
        let details: Nodes<Detail> = self.ask(host, include_str!("queries/details.graphql"), ids).await?;
        Ok(details.into_iter().map(|detail| (detail.id, detail.said.quotes())).collect())
    }
}

impl IssueText {
    pub(super) fn quotes(self) -> Vec<Untrusted> {
        let issue = quote(&by("the issue", self.author), &format!("{}\n\n{}", self.title, self.body), BODY_BYTES);
        let comments = self.comments.into_iter().filter(|comment| !comment.is_minimized);
        [issue]
            .into_iter()
            .chain(comments.map(|it| quote(&by("a comment", it.author), &it.body, REMARK_BYTES)))
            .collect()
    }
}

impl Said {
    fn quotes(self) -> Vec<Untrusted> {
        let check = |lines: Vec<Option<String>>| {
            vec![quote("a failed check", &lines.into_iter().flatten().collect::<Vec<_>>().join("\n"), BODY_BYTES / 2)]
        };
        match self {
            Self::CheckRun { name, title, summary, details_url, annotations } => {
                let mut annotations: Vec<_> = annotations.into_iter().flatten().collect();
                annotations.sort_by_key(|it| it.annotation_level.as_deref() != Some("FAILURE"));
                let lines =
                    annotations.iter().map(|it| format!("{}:{}: {}", it.path, it.location.start.line, it.message));
                let summary = summary.map(|summary| shown(&summary, REMARK_BYTES));
                check([Some(name), details_url, title, summary].into_iter().chain(lines.map(Some)).collect())
            }
            Self::CheckSuite { url, workflow_run } => check(vec![
                workflow_run.map(|run| run.workflow.name),
                Some(url),
                Some("It failed to start.".to_owned()),
            ]),
            Self::StatusContext { context, description, target_url } => {
                check(vec![Some(context), target_url, description])
            }
            Self::PullRequestReview { body, author, comments } => {
                let source = by("a review", author);
                let remarks = comments.into_iter().map(|it| {
                    let line = it.line.or(it.original_line).map(|line| format!(":{line}")).unwrap_or_default();
                    quote(&source, &format!("{}{line}: {}", it.path, it.body), REMARK_BYTES)
                });
                let body = Some(quote(&source, &body, BODY_BYTES)).filter(|body| !body.text.is_empty());
                body.into_iter().chain(remarks).collect()
            }
        }
    }
}

fn by(what: &str, author: Option<User>) -> String {
    format!("{what} by {}", author.as_ref().map_or("a deleted account", |author| &author.login))
}

fn quote(source: &str, text: &str, bytes: usize) -> Untrusted {
    Untrusted { source: source.to_owned(), text: shown(text.trim(), bytes) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_details_are_quoted_short_and_without_control_characters() {
        let note = json!({"path": "a", "message": "No\x1b[0m", "annotationLevel": "FAILURE", "location": {"start": {"line": 1}}});
        let remark = json!({"path": "a", "line": null, "originalLine": 1, "body": "Use a capital"});
        let seed = json!({"nodes": [
            {"__typename": "CheckRun", "id": "1", "name": "lint", "summary": "1 problem", "annotations": {"nodes": [note]}},
            {"__typename": "CheckSuite", "id": "2", "url": "", "workflowRun": {"workflow": {"name": "Nightly"}}},
            {"__typename": "StatusContext", "id": "3", "context": "ci", "description": "Failed"},
            {"__typename": "PullRequestReview", "id": "4", "body": "No", "author": {"login": "m"}, "comments": {"nodes": [remark]}},
        ]});
        assert_eq!(Nodes::<Detail>::deserialize(&seed).unwrap().into_iter().count(), 4);
        loopx_fuzz::fuzz(1_000, |fuzzer| {
            let details = Nodes::<Detail>::deserialize(fuzzer.json(&seed)).into_iter().flatten();
            for Untrusted { text, .. } in details.flat_map(|detail| detail.said.quotes()) {
                assert!(
                    text.len() <= BODY_BYTES && !text.replace(['\n', '\t'], "").contains(char::is_control),
                    "{text}"
                );
            }
        });
    }
}
