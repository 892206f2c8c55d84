//! Finding the case's pull request: it is the one from its branch, whose name no earlier one has had.

use loopx_packs::issue_fix::{Head, PullState};
use loopx_proto::Repository;
use serde::Deserialize;
use serde_json::json;

use super::{
    Result, Site,
    api::{Nodes, User},
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Listed {
    pub(super) id: String,
    pub(super) number: u32,
    pub(super) url: String,
    pub(super) state: PullState,
    pub(super) is_draft: bool,
    head_repository_owner: Option<User>,
}

/// The pull requests from a branch of one name, in anybody's fork.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pulls {
    /// The repository's.
    pub(super) id: String,
    pub(super) pull_requests: Nodes<Listed>,
}

impl Site<'_> {
    pub(super) async fn pulls(&self, repository: &Repository, head: &Head) -> Result<Pulls> {
        self.ask_about(repository, include_str!("queries/pulls.graphql"), json!({"branch": head.branch})).await
    }
}

/// The open one from our fork, or else the latest.
pub(super) fn ours<T>(pulls: Nodes<T>, head: &Head, listed: impl Fn(&T) -> &Listed) -> Option<T> {
    let is_us = |owner: &User| owner.login.eq_ignore_ascii_case(&head.head_repository.owner);
    let ours = pulls.into_iter().filter(|pull| listed(pull).head_repository_owner.as_ref().is_some_and(is_us));
    ours.max_by_key(|pull| (listed(pull).state == PullState::Open, listed(pull).number))
}
