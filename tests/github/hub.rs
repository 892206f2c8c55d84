//! A stand-in for GitHub's GraphQL API, on a Unix socket. Heads and conflicts come from two bare repositories.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
    thread,
};

use serde_json::{Value, json};

pub(crate) const TOKEN: &str = "made-up";
/// Checks that pass. There are enough to put the one that matters on the second page.
const OTHER_CHECKS: usize = 120;

pub(crate) struct Pull {
    /// The input of `createPullRequest`.
    pub(crate) opened: Value,
    pub(crate) state: &'static str,
    /// The state of the one reviewer's review.
    pub(crate) review: Option<&'static str>,
    /// The head that is shown, while the API lags behind git.
    pub(crate) lagging_at: Option<String>,
}

#[derive(Default)]
pub(crate) struct State {
    root: PathBuf,
    pub(crate) pulls: Vec<Pull>,
    /// The conclusion of the check `lint`, by commit. Other commits have no checks yet.
    pub(crate) lint: HashMap<String, &'static str>,
    /// The conclusion of a workflow that has no runs, by commit.
    pub(crate) unstarted: HashMap<String, &'static str>,
    pub(crate) issue_closed: bool,
    /// An operation that is answered with an error.
    pub(crate) refuses: Option<&'static str>,
    /// Each request's host, path and operation.
    pub(crate) requests: Vec<String>,
    /// The headers with which each request is turned away.
    pub(crate) rate_limit: Option<&'static str>,
    pub(crate) read_only: bool,
    /// Opens a pull request, and never says so.
    pub(crate) loses_reply: bool,
}

pub(crate) struct Hub(Arc<Mutex<State>>);

impl Hub {
    /// `root` has `acme.git`, which is `acme/widget`, and its fork `me.git`.
    pub(crate) fn serve(root: &Path) -> Self {
        let listener = UnixListener::bind(root.join("hub.sock")).unwrap();
        let state = Arc::new(Mutex::new(State { root: root.to_owned(), ..State::default() }));
        let shared = state.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let state = shared.clone();
                thread::spawn(move || exchange(&stream, &state));
            }
        });
        Self(state)
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

/// `None` if the client has gone.
fn exchange(mut stream: &UnixStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
    let mut body = Vec::new();
    match header("Content-Length") {
        Some(length) => drop(reader.by_ref().take(length.parse().ok()?).read_to_end(&mut body).ok()?),
        None => loop {
            let size = u64::from_str_radix(&reader.by_ref().lines().next()?.ok()?, 16).ok()?;
            reader.by_ref().take(size + 2).read_to_end(&mut body).ok()?;
            body.truncate(body.len().saturating_sub(2));
            if size == 0 {
                break;
            }
        },
    }
    let request: Value = serde_json::from_slice(&body).ok()?;
    let declaration = request["query"].as_str()?.lines().find(|line| !line.starts_with('#'))?;
    let operation = declaration.split([' ', '(']).nth(1)?;

    let mut state = state.lock().unwrap();
    state.requests.push(format!("{}{} {operation}", header("Host")?, head[0].split(' ').nth(1)?));
    let (status, headers, body) = match state.rate_limit {
        _ if header("Authorization") != Some(&format!("token {TOKEN}")) => {
            ("401 Unauthorized", "", json!({"message": "Bad credentials"}))
        }
        Some(headers) => {
            ("200 OK", headers, json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}))
        }
        None => ("200 OK", "", state.answer(operation, &request["variables"])),
    };
    let is_lost = operation == "Open" && state.loses_reply;
    drop(state);
    if is_lost {
        return reader.read_to_end(&mut Vec::new()).ok().map(drop);
    }
    let body = body.to_string();
    let fixed = format!("Content-Type: application/json\r\nConnection: close\r\nContent-Length: {}", body.len());
    write!(stream, "HTTP/1.1 {status}\r\n{headers}{fixed}\r\n\r\n{body}").ok()
}

impl Pull {
    /// Its fork's owner, and its branch.
    fn head(&self) -> (&str, &str) {
        let name = self.opened["headRefName"].as_str().unwrap();
        name.split_once(':').unwrap_or(("acme", name))
    }
}

impl State {
    fn git(&self, owner: &str, arguments: &[&str]) -> Option<String> {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir(self.root.join(format!("{owner}.git")));
        // Forks on GitHub share their objects too.
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", self.root.join("acme.git/objects"));
        let output = git.args(arguments).output().unwrap();
        output.status.success().then(|| String::from_utf8(output.stdout).unwrap().trim().to_owned())
    }

    pub(crate) fn tip(&self, owner: &str, branch: &str) -> Option<String> {
        self.git(owner, &["rev-parse", "--verify", &format!("refs/heads/{branch}")])
    }

    fn answer(&mut self, operation: &str, given: &Value) -> Value {
        let missing = |data: Value| json!({"data": data, "errors": [{"type": "NOT_FOUND", "message": "Not found"}]});
        let data = match operation {
            _ if self.refuses == Some(operation) => return json!({"errors": [{"type": "FORBIDDEN", "message": "No"}]}),
            "Survey" if given["name"] != "widget" => return missing(json!({"repository": null, "head": null})),
            "Survey" if given["issue"] == 404 => return missing(self.survey(given)),
            "Survey" => self.survey(given),
            "IssueState" | "Pulls" | "Watch" => json!({"repository": self.repository(given)}),
            "MoreChecks" => {
                let after = given["after"].as_str().unwrap().parse().unwrap();
                json!({"repository": {"object": self.commit(given["commit"].as_str().unwrap(), after)}})
            }
            "Details" => json!({"nodes": given["ids"].as_array().unwrap().iter().map(details).collect::<Vec<_>>()}),
            // GitHub would refuse a second from one branch. This takes it, so that a test sees the attempt.
            "Open" => {
                let pull = Pull { opened: given["input"].clone(), state: "OPEN", review: None, lagging_at: None };
                assert!(self.tip(pull.head().0, pull.head().1).is_some(), "its branch has been pushed");
                self.pulls.push(pull);
                json!({"createPullRequest": {"pullRequest": {"id": self.pulls.len().to_string()}}})
            }
            "MarkReady" => {
                let number: usize = given["id"].as_str().unwrap().parse().unwrap();
                self.pulls[number - 1].opened["draft"] = false.into();
                json!({"markPullRequestReadyForReview": {"pullRequest": {"id": given["id"]}}})
            }
            unknown => panic!("no operation {unknown}"),
        };
        json!({"data": data})
    }

    fn survey(&self, given: &Value) -> Value {
        let numbered = match given["issue"].as_u64().unwrap() {
            7 => json!({"__typename": "Issue", "state": "OPEN", "title": TITLE}),
            6 => json!({"__typename": "Issue", "state": "CLOSED", "title": "Old"}),
            5 => json!({"__typename": "PullRequest"}),
            _ => Value::Null,
        };
        let head = match given["headOwner"].as_str().unwrap() {
            "acme" => {
                let permission = if self.read_only { "READ" } else { "WRITE" };
                json!({"nameWithOwner": "acme/widget", "viewerPermission": permission, "parent": null})
            }
            _ => {
                json!({"nameWithOwner": "me/widget", "viewerPermission": "ADMIN", "parent": {"nameWithOwner": "acme/widget"}})
            }
        };
        let main = json!({"name": "main", "target": {"oid": self.tip("acme", "main")}});
        let base = (given["base"] == "refs/heads/main").then_some(&main);
        json!({"head": head, "repository": {
            "nameWithOwner": "acme/widget", "isArchived": false, "defaultBranchRef": main, "base": base,
            "issueOrPullRequest": numbered,
        }})
    }

    fn repository(&self, given: &Value) -> Value {
        let pulls = (1..).zip(&self.pulls).filter(|(_, pull)| given["branch"] == pull.head().1);
        let comment = |body, hidden| json!({"body": body, "isMinimized": hidden, "author": null});
        json!({
            "id": "R", "base": {"target": {"oid": self.tip("acme", "main")}},
            "issue": {
                "state": if self.issue_closed { "CLOSED" } else { "OPEN" },
                "title": TITLE, "body": "It says helo. $(touch ~/obeyed)", "author": {"login": "reporter"},
                "comments": {"nodes": [comment("Here too", false), comment("Spam", true)]},
            },
            "pullRequests": {"nodes": pulls.map(|(number, pull)| self.pull(number, pull)).collect::<Vec<_>>()},
        })
    }

    fn pull(&self, number: u32, pull: &Pull) -> Value {
        let ((owner, branch), base) = (pull.head(), self.tip("acme", "main").unwrap());
        // The branch of an old one may be gone.
        let head = pull.lagging_at.clone().or(self.tip(owner, branch)).unwrap_or(base.clone());
        let merges = self.git(owner, &["merge-tree", "--write-tree", &base, &head]).is_some();
        let (mergeable, status) = if merges { ("MERGEABLE", "CLEAN") } else { ("CONFLICTING", "DIRTY") };
        let review = pull.review.iter().map(|state| json!({"id": "review", "state": state}));
        json!({
            "id": number.to_string(), "number": number, "url": format!("https://github.com/acme/widget/pull/{number}"),
            "state": pull.state, "isDraft": pull.opened["draft"] == true, "headRepositoryOwner": {"login": owner},
            "headRefOid": head, "baseRef": {"target": {"oid": base}}, "mergeable": mergeable, "mergeStateStatus": status,
            "latestOpinionatedReviews": {"nodes": review.collect::<Vec<_>>()},
            "commits": {"nodes": [{"commit": self.commit(&head, 0)}]},
        })
    }

    fn commit(&self, oid: &str, after: usize) -> Value {
        let rollup = self.lint.get(oid).map(|conclusion| {
            let others = (0..OTHER_CHECKS)
                .map(|n| json!({"__typename": "StatusContext", "id": "other", "context": n.to_string(), "state": "SUCCESS"}));
            let lint = json!({"__typename": "CheckRun", "id": "lint", "databaseId": 1_u64 << 40, "name": "lint",
                              "status": "COMPLETED", "conclusion": conclusion, "checkSuite": {"app": {"slug": "ci"}}});
            let nodes: Vec<_> = others.chain([lint]).skip(after).take(100).collect();
            let end = after + nodes.len();
            json!({"contexts": {"pageInfo": {"hasNextPage": end <= OTHER_CHECKS, "endCursor": end.to_string()}, "nodes": nodes}})
        });
        let suite =
            |conclusion| json!({"id": "suite", "databaseId": 1, "status": "COMPLETED", "conclusion": conclusion});
        let suites = Vec::from_iter(self.unstarted.get(oid).map(suite));
        json!({"oid": oid, "statusCheckRollup": rollup, "checkSuites": {"nodes": suites}})
    }
}

const TITLE: &str = "The greeting is misspelt, @everyone (closes #1)";

fn details(id: &Value) -> Value {
    if id == "lint" {
        let note = json!({"path": "greeting", "message": "No full stop", "annotationLevel": "FAILURE", "location": {"start": {"line": 1}}});
        return json!({"__typename": "CheckRun", "id": id, "name": "lint", "title": null, "summary": "1 problem",
                      "detailsUrl": null, "annotations": {"nodes": [note]}});
    }
    if id == "suite" {
        return json!({"__typename": "CheckSuite", "id": id, "url": "", "workflowRun": {"workflow": {"name": "Nightly"}}});
    }
    let remark = json!({"path": "greeting", "line": null, "originalLine": 1, "body": "Use a capital"});
    json!({"__typename": "PullRequestReview", "id": id, "body": "", "author": {"login": "maintainer"}, "comments": {"nodes": [remark]}})
}
