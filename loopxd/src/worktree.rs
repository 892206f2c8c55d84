//! The git worktrees that the daemon keeps: one for each agent that has its own, and one for the goal's branch.
//!
//! All are detached, and nothing here writes to the owner's checkout. A todo's unfinished work is a commit under
//! `refs/loopx/GOAL/`, so a worktree holds nothing between turns, and any agent can go on with it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use loopx_kernel::Merge;
use loopx_proto::{CardId, Env, GoalId};

use crate::{
    git::{Git, Result},
    private,
    project::{self, Place},
};

/// The name of the worktree in which merges are made and closing checks run. No agent can have it.
pub(crate) const BRANCH_WORKTREE: &str = ".branch";

/// Caches that tools leave even in a project that does not ignore them.
const NEVER_COMMITTED: [&str; 3] =
    [":(exclude,glob)**/__pycache__/**", ":(exclude,glob)**/.pytest_cache/**", ":(exclude,glob)**/.DS_Store"];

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

    /// A file of ours in the worktree's git directory, which goes when the worktree does.
    fn note(&self, name: &str) -> Result<PathBuf> {
        Ok(project::git_directory(&self.top)
            .ok_or_else(|| format!("{} is not a worktree", self.top.display()))?
            .join(name))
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
        let (repository, branch) = (self.repository(), self.branch());
        let behind = match self.tip().await? {
            None => true,
            Some((tip, checked_out)) => {
                checked_out.is_none() && repository.succeeds(&["merge-base", "--is-ancestor", &tip, "HEAD"]).await?
            }
        };
        if behind {
            repository.run(&["update-ref", &branch, "HEAD"]).await?;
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

    /// Forgets the goal's unfinished work. Its branch stays.
    pub(crate) async fn drop_work(&self) -> Result<()> {
        let commands =
            self.repository().run(&["for-each-ref", "--format=delete %(refname)", &self.work_refs()]).await?;
        self.repository()
            .feed(&["update-ref", "--stdin"], &commands.lines().flat_map(|line| [line, "\n"]).collect::<String>())
            .await
            .map(drop)
    }

    /// The branch's commit, and the checkout that has the branch checked out, if one has.
    async fn tip(&self) -> Result<Option<(String, Option<String>)>> {
        let line =
            self.repository().run(&["for-each-ref", "--format=%(objectname) %(worktreepath)", &self.branch()]).await?;
        let (commit, checkout) = line.split_once(' ').unwrap_or((&line, ""));
        Ok((!commit.is_empty()).then(|| (commit.to_owned(), (!checkout.is_empty()).then(|| checkout.to_owned()))))
    }

    /// Ignored files stay, so that builds are warm.
    async fn reset_to(&self, commit: &str) -> Result<()> {
        self.git().run(&["checkout", "--quiet", "--force", "--detach", commit, "--"]).await?;
        self.git().run(&["clean", "--quiet", "-ffd"]).await.map(drop)
    }

    pub(crate) async fn reset_to_branch(&self) -> Result<()> {
        self.reset_to(&self.branch()).await
    }

    async fn head(&self) -> Result<String> {
        let read = || fs::read_to_string(self.note("HEAD")?).map_err(|error| error.to_string());
        // An agent may have checked out a branch, which our commits must not move.
        if read()?.starts_with("ref:") {
            self.git().run(&["update-ref", "--no-deref", "HEAD", "HEAD"]).await?;
        }
        Ok(read()?.trim().to_owned())
    }

    /// Sets the worktree up for a turn: the todo's unfinished work if it `has_past`, on top of the branch.
    pub(crate) async fn begin(&self, card: Option<CardId>, has_past: bool, merge: Option<&str>) -> Result<()> {
        // A git that was killed leaves its lock, and a daemon that was killed leaves a turn unsaved.
        let _ = fs::remove_file(self.note("index.lock")?);
        self.save("Work that was interrupted").await?;

        let (git, work) =
            (self.git(), self.work_refs() + &card.map_or_else(|| "plan".to_owned(), |card| card.to_string()));
        if has_past && card.is_some() && git.succeeds(&["rev-parse", "--verify", "--quiet", &work]).await? {
            self.reset_to(&work).await?;
            // A conflict can wait until the work is accepted, and then becomes a todo.
            if !git.succeeds(&["merge", "--quiet", "--ff", "--no-edit", &self.branch()]).await? {
                self.reset_to(&work).await?;
            }
        } else {
            self.reset_to_branch().await?;
            if let Some(commit) = merge {
                git.succeeds(&["merge", "--quiet", "--no-commit", "--no-ff", commit]).await?;
            }
        }
        write(&self.note("loopx-work")?, &work)?;
        write(&self.note("loopx-unsaved")?, &self.head().await?)
    }

    /// Commits what a turn has left, once. Returns the commit if the turn changed anything.
    pub(crate) async fn save(&self, message: &str) -> Result<Option<String>> {
        let unsaved = self.note("loopx-unsaved")?;
        let Ok(start) = fs::read_to_string(&unsaved) else { return Ok(None) };
        self.head().await?;
        self.git().run(&[&["add", "--all", "--", "."], &NEVER_COMMITTED[..]].concat()).await?;
        let head = self.commit(message).await?;
        fs::remove_file(unsaved).map_err(|error| error.to_string())?;
        Ok((head != start).then_some(head))
    }

    async fn commit(&self, message: &str) -> Result<String> {
        self.git().feed(&["commit", "--quiet", "--cleanup=whitespace", "--file=-"], &message.replace('\0', "")).await?;
        let (head, work) =
            (self.head().await?, fs::read_to_string(self.note("loopx-work")?).map_err(|error| error.to_string())?);
        self.git().run(&["update-ref", &work, &head]).await.map(|_| head)
    }

    /// The last commit, and the paths in which it differs from where it left the branch.
    pub(crate) async fn changes(&self) -> Result<(String, Vec<String>)> {
        let range = format!("{}...HEAD", self.branch());
        let paths =
            self.git().run(&["diff", "--name-only", "-z", "--no-renames", "--no-relative", &range, "--"]).await?;
        Ok((self.head().await?, paths.split_terminator('\0').map(str::to_owned).collect()))
    }

    pub(crate) async fn put_back(&self, paths: &[String]) -> Result<()> {
        let source = format!("--source={}", self.git().run(&["merge-base", &self.branch(), "HEAD"]).await?);
        let restore = [
            "--literal-pathspecs",
            "restore",
            &source,
            "--staged",
            "--worktree",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        self.git().feed(&restore, &paths.join("\0")).await?.ok_or("git could not put the files back")?;
        self.commit("Put back files that the turn was not to change").await.map(drop)
    }

    /// The changed files in which a merge's conflict is still marked.
    pub(crate) async fn unresolved(&self, changed: &[String]) -> Result<Vec<String>> {
        let marked = self.git().feed(&["grep", "-l", "-z", "-E", "^<{7} HEAD"], "").await?.unwrap_or_default();
        Ok(changed.iter().filter(|path| marked.split('\0').any(|marked| marked == *path)).cloned().collect())
    }

    /// Moves the branch to `commit` if that needs no merge. `Some` is the tip to merge with if it does.
    pub(crate) async fn fast_forward(&self, commit: &str) -> Result<Option<String>> {
        let (tip, checked_out) = self.tip().await?.ok_or("the branch has been deleted")?;
        if let Some(checkout) = checked_out {
            return Err(format!(
                "it is checked out in {checkout}, which LoopX will not change; run `git switch --detach` there"
            ));
        }
        if !self.repository().succeeds(&["merge-base", "--is-ancestor", &tip, commit]).await? {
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
        let paths = self.git().run(&["diff", "--name-only", "-z", "--diff-filter=U"]).await?;
        Ok(Merge::Conflict(paths.split_terminator('\0').map(str::to_owned).collect()))
    }
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).map_err(|error| format!("{}: {error}", path.display()))
}
