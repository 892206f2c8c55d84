//! GitHub's GraphQL API, through `gh api`, which holds the credentials.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::{Result, Site};
use crate::process::{self, End, Failed, Limits, Spec};

// GitHub's limits are on the user, so all goals share these two.
/// After a restart every monitor is due, and GitHub turns away those who ask much at once.
static AT_ONCE: Semaphore = Semaphore::const_new(4);
/// The hosts that have asked to be left alone, and until when. To go on asking may get the user banned.
static HOLDS: Mutex<BTreeMap<String, SystemTime>> = Mutex::new(BTreeMap::new());

const DEFAULT_HOLD: Duration = Duration::from_secs(60);
/// The limit is hourly, so more than this is a clock that is wrong.
const LONGEST_HOLD: Duration = Duration::from_secs(3_600);
const LONGEST_ANSWER: usize = 8 << 20;
/// The status with which `gh` says that it has no credentials.
const SIGNED_OUT: i32 = 4;
/// The owner's environment may ask for colours, a pager or a log of each request.
const PLAIN: [(&str, &str); 7] = [
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_FORCE_TTY", ""),
    ("GH_DEBUG", "0"),
    ("GH_PAGER", ""),
    ("NO_COLOR", "1"),
    ("CLICOLOR_FORCE", "0"),
];

/// A list in an answer. What could not be read is null in it.
#[derive(Deserialize)]
pub(super) struct Nodes<T> {
    nodes: Vec<Option<T>>,
}

impl<T> IntoIterator for Nodes<T> {
    type Item = T;
    type IntoIter = std::iter::Flatten<std::vec::IntoIter<Option<T>>>;

    fn into_iter(self) -> Self::IntoIter {
        self.nodes.into_iter().flatten()
    }
}

#[derive(Deserialize)]
pub(super) struct User {
    pub(super) login: String,
}

/// The answer to a query about one repository.
#[derive(Deserialize)]
struct InRepository<T> {
    repository: Option<T>,
}

impl Site<'_> {
    /// For a query that takes `$owner` and `$name`, and asks for `repository`.
    pub(super) async fn ask_about<T: DeserializeOwned>(
        &self,
        repository: &loopx_proto::Repository,
        query: &str,
        mut variables: Value,
    ) -> Result<T> {
        (variables["owner"], variables["name"]) = (json!(repository.owner), json!(repository.name));
        let answer: InRepository<T> = self.ask(&repository.host, query, variables).await?;
        answer.repository.ok_or_else(|| format!("cannot see the repository {repository}").into())
    }

    /// The request goes in on stdin, so nothing in it can be taken for an option or a file's name.
    pub(super) async fn ask<T: DeserializeOwned>(&self, host: &str, query: &str, variables: Value) -> Result<T> {
        let _slot = self.stop.run_until_cancelled(AT_ONCE.acquire()).await.ok_or("was stopped")?;
        if holds().get(host).is_some_and(|until| *until > SystemTime::now()) {
            return Err(limited(host));
        }
        // Older servers give `mergeStateStatus` only to those who ask for its preview.
        let accept = "Accept: application/vnd.github.merge-info-preview+json";
        let argv = ["gh", "api", "graphql", "--hostname", host, "--include", "--header", accept, "--input", "-"];
        let input = json!({"query": query, "variables": variables}).to_string();
        let mut spec = Spec { argv: argv.map(str::to_owned).into(), input, ..self.spec.clone() };
        spec.variables.extend(PLAIN.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let limits = Limits { time: self.limit, flood: LONGEST_ANSWER as u64, keep: LONGEST_ANSWER };
        let ran = process::run(&spec, limits, self.stop.cancelled()).await;

        let response = Response::read(&ran.stdout);
        if let Some(hold) = response.hold(SystemTime::now()) {
            holds().insert(host.to_owned(), SystemTime::now() + hold);
            return Err(limited(host));
        }
        if ran.end == End::Exited(SIGNED_OUT) || response.status == "401" {
            return Err(format!("is not signed in to {host}: run `gh auth login --hostname {host}`").into());
        }
        let data = response.data().ok_or_else(|| ran.failure().within("gh"))?;
        T::deserialize(data).map_err(|error| format!("cannot read what {host} answered: {error}").into())
    }
}

fn holds() -> MutexGuard<'static, BTreeMap<String, SystemTime>> {
    HOLDS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn limited(host: &str) -> Failed {
    format!("has met the rate limit of {host}, and asks nothing until that has been reset").into()
}

/// What `gh api --include` prints.
struct Response<'a> {
    status: &'a str,
    headers: Vec<(&'a str, &'a str)>,
    body: Value,
}

impl<'a> Response<'a> {
    fn read(printed: &'a str) -> Self {
        let (head, body) = printed.split_once("\n\r\n").or_else(|| printed.split_once("\n\n")).unwrap_or_default();
        Self {
            status: head.split(' ').nth(1).unwrap_or_default(),
            headers: head.lines().filter_map(|line| line.split_once(':')).collect(),
            body: serde_json::from_str(body).unwrap_or_default(),
        }
    }

    fn number(&self, header: &str) -> Option<u64> {
        self.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case(header))?.1.trim().parse().ok()
    }

    fn errors(&self) -> impl Iterator<Item = &Value> {
        self.body["errors"].as_array().into_iter().flatten()
    }

    /// An answer may be in part. What does not exist is null in it, but any other gap could pass for a fact.
    fn data(&self) -> Option<&Value> {
        let is_whole = self.errors().all(|error| error["type"] == "NOT_FOUND");
        Some(&self.body["data"]).filter(|data| data.is_object() && is_whole)
    }

    /// How long GitHub wants to be left alone. It may say so with any status, 200 among them.
    fn hold(&self, now: SystemTime) -> Option<Duration> {
        let mut messages = self.errors().chain([&self.body]).filter_map(|it| it["message"].as_str());
        if self.status != "429" && !messages.any(|message| message.to_ascii_lowercase().contains("rate limit")) {
            return None;
        }
        let reset = self.number("x-ratelimit-reset").filter(|_| self.number("x-ratelimit-remaining") == Some(0));
        let reset = reset.and_then(|at| Duration::from_secs(at).checked_sub(now.duration_since(UNIX_EPOCH).ok()?));
        Some(self.number("retry-after").map(Duration::from_secs).or(reset).unwrap_or(DEFAULT_HOLD).min(LONGEST_HOLD))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(status: &str, headers: &str, body: Value) -> String {
        format!("HTTP/2.0 {status}\nServer: GitHub.com\r\n{headers}\r\n{body}")
    }

    #[test]
    fn a_rate_limit_lasts_as_long_as_github_says() {
        let now = UNIX_EPOCH + Duration::from_secs(1_000);
        let primary = || json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]});
        let secondary = || json!({"message": "You have exceeded a secondary rate limit"});
        let spent = "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1300\r\n";
        for (status, headers, body, seconds) in [
            ("200 OK", spent, primary(), Some(300)),
            ("403 Forbidden", "Retry-After: 7\r\n", secondary(), Some(7)),
            ("403 Forbidden", "X-Ratelimit-Remaining: 9\r\nX-Ratelimit-Reset: 1300\r\n", secondary(), Some(60)),
            ("429 Too Many Requests", "Retry-After: 999999\r\n", json!({}), Some(3_600)),
            ("200 OK", spent, json!({"data": {"message": "rate limit"}}), None),
            ("403 Forbidden", "", json!({"message": "Resource not accessible"}), None),
        ] {
            let hold = Response::read(&printed(status, headers, body)).hold(now);
            assert_eq!(hold, seconds.map(Duration::from_secs), "{status} {headers}");
        }
    }

    #[test]
    fn an_answer_with_gaps_is_no_answer() {
        let has_data = |kind: &str| {
            let body = json!({"data": {"repository": null}, "errors": [{"type": kind}]});
            Response::read(&printed("200 OK", "", body)).data().is_some()
        };
        assert!(has_data("NOT_FOUND") && !has_data("FORBIDDEN") && !has_data("RESOURCE_LIMITS_EXCEEDED"));
    }

    #[test]
    fn a_fuzzed_response_gives_only_its_own_data_and_a_bounded_hold() {
        let spent = "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1300\r\n";
        let seeds = [
            printed(
                "200 OK",
                spent,
                json!({"errors": [{"type": "RATE_LIMITED", "message": "API rate limit exceeded"}]}),
            ),
            printed("429 Too Many Requests", "Retry-After: 7\r\n", json!({})),
            printed("200 OK", "", json!({"data": {"repository": null}, "errors": [{"type": "NOT_FOUND"}]})),
        ];
        loopx_fuzz::fuzz(3_000, |fuzzer| {
            let printed = fuzzer.text(&seeds);
            let response = Response::read(&printed);
            assert!(response.hold(UNIX_EPOCH + Duration::from_secs(1_000)) <= Some(LONGEST_HOLD));
            assert!(response.data().is_none() || printed.contains("\"data\"") && printed.trim_end().ends_with('}'));
        });
    }
}
