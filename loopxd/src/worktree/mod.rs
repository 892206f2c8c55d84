//! The git worktrees that the daemon keeps: one for each agent that has its own, and one for the goal's branch.
//!
//! All are detached, and nothing here writes to the owner's checkout. A todo's unfinished work is a commit under
//! `refs/loopx/GOAL/`, so a worktree holds nothing between turns, and any agent can go on with it.

mod changes;

use std::{
    fs,
    path::{Path, PathBuf},
};

use loopx_kernel::Merge;
use loopx_proto::{Env, Envelope, GoalId};

use crate::{
    git::{Git, Result},
    private,
    project::{self, Place},
};

/// The name of the worktree in which merges are made and closing checks run. No agent can have it.
pub(crate) const BRANCH_WORKTREE: &str = ".branch";

/// Whoever has one of these has the worktree to itself.
pub(crate) struct Worktree {
    pub(crate) goal: GoalId,
    pub(crate) top: PathBuf,
    /// The goal's project directory.
    pub(crate) project: PathBuf,
    pub(crate) env: Option<Env>,
    pub(crate) author: String,
    pub(crate) _lock: tokio::sync::OwnedMutexGuard<()>,
}

impl Worktree {
    fn git(&self) -> Git<'_> {
        Git { directory: &self.top, env: self.env.as_ref(), author: &self.author }
    }

    fn repository(&self) -> Git<'_> {
        Git { directory: &self.project, ..self.git() }
    }

    fn branch(&self) -> String {
        format!("refs/heads/{}", self.goal.branch())
    }

    fn work_refs(&self) -> String {
        format!("refs/loopx/{}/", self.goal)
    }

    /// The git directory of a checkout, if it is inside the project's own. An agent could point it elsewhere.
    fn own_git_directory(&self, top: &Path) -> Option<PathBuf> {
        let place = Place::find("project", &self.project.to_string_lossy()).ok()?;
        let directory = loopx_os::canonicalize(project::git_directory(top)?).ok()?;
        directory.starts_with(place.checkout()?.1).then_some(directory)
    }

    /// A file of ours in the worktree's git directory, which goes when the worktree does.
    fn note(&self, name: &str) -> Result<PathBuf> {
        let directory = self.own_git_directory(&self.top);
        Ok(directory.ok_or_else(|| format!("{} is not a worktree of the project", self.top.display()))?.join(name))
    }

    /// The project directory's path within a checkout.
    pub(crate) fn inner(&self) -> PathBuf {
        Place::find("project", &self.project.to_string_lossy())
            .map(|place| place.inner().to_owned())
            .unwrap_or_default()
    }

    /// The twin of the project directory.
    pub(crate) fn workspace(&self) -> String {
        self.top.iter().chain(&self.inner()).collect::<PathBuf>().to_string_lossy().into_owned()
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.note("loopx-ready").is_ok_and(|ready| ready.exists())
    }

    /// It starts at the owner's last commit, so that the set-up command, which has no sandbox, runs no agent's code.
    pub(crate) async fn create(&self) -> Result<()> {
        self.remove().await?;
        private::directory(self.top.parent().unwrap_or(&self.top)).map_err(|error| error.to_string())?;
        let (repository, (tip, checked_out)) = (self.repository(), self.tip().await?);
        if checked_out.is_none() && repository.succeeds(&["merge-base", "--is-ancestor", &tip, "HEAD"]).await? {
            repository.run(&["update-ref", &self.branch(), "HEAD", &tip]).await?;
        }
        repository.run(&["worktree", "add", "--force", "--detach", &self.top.to_string_lossy(), "HEAD"]).await.map(drop)
    }

    pub(crate) fn mark_ready(&self) -> Result<()> {
        write(&self.note("loopx-ready")?, "")
    }

    pub(crate) async fn remove(&self) -> Result<()> {
        if self.top.exists() {
            let removed = self.git().run(&["worktree", "remove", "--force", "--force", "."]).await;
            // Its repository may have moved or gone.
            removed.map(drop).or_else(|_| fs::remove_dir_all(&self.top).map_err(|error| error.to_string()))?;
        }
        Ok(())
    }

    /// Forgets the goal's work that is on its branch or, with `all`, the unfinished work too. The branch stays.
    pub(crate) async fn drop_work(&self, all: bool) -> Result<()> {
        let (refs, landed) = (self.work_refs(), format!("--merged={}", self.branch()));
        let list = ["for-each-ref", "--format=delete %(refname)", &refs, &landed];
        let commands = self.repository().run(if all { &list[..3] } else { &list }).await?;
        self.repository()
            .feed(&["update-ref", "--stdin"], &commands.lines().flat_map(|line| [line, "\n"]).collect::<String>())
            .await
            .map(drop)
    }

    /// The branch's commit, and the checkout that has it checked out, if one has. `filter` is for `git for-each-ref`.
    async fn find_branch(&self, filter: &str) -> Result<Option<(String, Option<String>)>> {
        let find = ["for-each-ref", "--format=%(objectname) %(worktreepath)", filter, &self.branch()];
        let line = self.repository().run(&find).await?;
        let (commit, checkout) = line.split_once(' ').unwrap_or((&line, ""));
        Ok((!commit.is_empty()).then(|| (commit.to_owned(), (!checkout.is_empty()).then(|| checkout.to_owned()))))
    }

    /// A branch that is not there, as after the owner has merged and deleted it, starts at their last commit.
    async fn tip(&self) -> Result<(String, Option<String>)> {
        if let Some(found) = self.find_branch("--count=1").await? {
            return Ok(found);
        }
        let created = self.repository().run(&["update-ref", &self.branch(), "HEAD", ""]).await;
        // A peer may have been first.
        self.find_branch("--count=1").await?.ok_or_else(|| created.err().unwrap_or_default())
    }

    /// Ignored files stay, so that builds are warm.
    async fn reset_to(&self, commit: &str) -> Result<()> {
        self.git().run(&["checkout", "--quiet", "--force", "--detach", commit, "--"]).await?;
        self.git().run(&["clean", "--quiet", "-ffd"]).await.map(drop)
    }

    pub(crate) async fn reset_to_branch(&self) -> Result<()> {
        self.reset_to(&self.tip().await?.0).await
    }

    async fn head(&self) -> Result<String> {
        let read = || fs::read_to_string(self.note("HEAD")?).map_err(|error| error.to_string());
        // An agent may have checked out a branch, which our commits must not move.
        if read()?.starts_with("ref:") {
            self.git().run(&["update-ref", "--no-deref", "HEAD", "HEAD"]).await?;
        }
        Ok(read()?.trim().to_owned())
    }

    /// Something other than a turn is about to run here, so the next turn cannot take the files as they are.
    pub(crate) fn mark_used(&self) -> Result<()> {
        write(&self.note("loopx-clean")?, "")
    }

    /// Sets the worktree up for a turn: the branch, with any unfinished work on top. Returns whether there was some.
    pub(crate) async fn begin(&self, envelope: &Envelope, merge: Option<&str>) -> Result<bool> {
        // A git that was killed leaves its lock, and a daemon that was killed leaves a turn unsaved.
        let _ = fs::remove_file(self.note("index.lock")?);
        self.save("Work that was interrupted").await?;
        let clean_at = fs::read_to_string(self.note("loopx-clean")?).ok();
        self.mark_used()?;

        let (name, has_past) = match &envelope.todo {
            Some(todo) => (todo.id.to_string(), envelope.turn.epoch > 1),
            None => (format!("plan-{}", envelope.agent.as_str().replace('.', "_")), true),
        };
        let (git, work, (tip, _)) = (self.git(), self.work_refs() + &name, self.tip().await?);
        let resumes = has_past && !git.run(&["for-each-ref", "--no-merged", &tip, &work]).await?.is_empty();
        if resumes {
            self.reset_to(&work).await?;
            // A conflict can wait until the work is accepted, and then becomes a todo.
            if !git.succeeds(&["merge", "--quiet", "--ff", "--no-edit", &self.branch()]).await? {
                self.reset_to(&work).await?;
            }
        } else if clean_at.as_ref() != Some(&tip) || self.head().await? != tip {
            self.reset_to(&tip).await?;
        }
        if let Some(commit) = merge {
            git.succeeds(&["merge", "--quiet", "--no-commit", "--no-ff", commit]).await?;
        }
        write(&self.note("loopx-work")?, &work)?;
        write(&self.note("loopx-unsaved")?, &self.head().await?).map(|()| resumes)
    }

    /// Moves the branch to `commit` if that needs no merge. `Some` is the tip to merge with if it does.
    pub(crate) async fn fast_forward(&self, commit: &str) -> Result<Option<String>> {
        // One process answers the usual case.
        let behind = self.find_branch(&format!("--merged={commit}")).await?;
        let (tip, checked_out) = match &behind {
            Some(found) => found.clone(),
            None => self.tip().await?,
        };
        if let Some(checkout) = checked_out {
            return Err(format!(
                "it is checked out in {checkout}, which LoopX will not change; run `git switch --detach` there"
            ));
        }
        if behind.is_none() {
            return Ok(Some(tip));
        }
        self.repository().run(&["update-ref", &self.branch(), commit, &tip]).await.map(|_| None)
    }

    pub(crate) async fn merge(&self, tip: &str, commit: &str) -> Result<Merge> {
        self.reset_to(tip).await?;
        if self
            .git()
            .succeeds(&[
                "merge",
                "--quiet",
                "--ff",
                "-m",
                &format!("Merge {commit} into {}", self.goal.branch()),
                commit,
            ])
            .await?
        {
            return self.git().run(&["update-ref", &self.branch(), "HEAD", tip]).await.map(|_| Merge::Merged);
        }
        let paths =
            self.git().run(&["diff", "--name-only", "-z", "--diff-filter=U", "--ignore-submodules=dirty"]).await?;
        Ok(Merge::Conflict(paths.split_terminator('\0').map(str::to_owned).collect()))
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}
