//! The jobs on worktrees: getting one ready, holding a turn's changes to its authority, landing work and tidying up.

use std::{path::Path, sync::Arc};

use loopx_kernel::{Finding, Landed, Landing, Merge, Tidied, Verification, tail};
use loopx_proto::{AgentId, FailureKind, GoalId, Refusal};
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::{
    git,
    process::{self, End, Limits, Spec},
    protected::{self, Globs},
    worktree::{BRANCH_WORKTREE, Worktree},
};

/// A host runs what these name outside its sandbox, so one agent must not write them for the next.
fn host_settings(worktree: &Worktree) -> git::Result<Globs> {
    let globs = ["**/.claude", "**/.codex", "**/.mcp.json"].map(str::to_owned);
    Globs::new(&worktree.project, &globs).map_err(|refusal| refusal.message)
}

impl Runner {
    /// Waits until nobody else uses the worktree. It may not exist yet.
    pub(super) async fn worktree(&self, goal: &GoalId, name: &str, project: &str) -> git::Result<Worktree> {
        let top = self.files.worktrees(goal).join(name);
        let lock = {
            let mut locks = self.worktree_locks.lock().map_err(|error| error.to_string())?;
            locks.retain(|_, lock| Arc::strong_count(lock) > 1);
            locks.entry(top.clone()).or_default().clone()
        };
        let author = if name == BRANCH_WORKTREE { "LoopX".to_owned() } else { format!("{name} (LoopX)") };
        let _lock = lock.lock_owned().await;
        Ok(Worktree { goal: goal.clone(), top, project: project.into(), env: self.files.env(goal)?, author, _lock })
    }

    /// Creates the worktree and runs the goal's set-up command in it, unless that has been done.
    pub(super) async fn get_ready(&self, worktree: &Worktree, stop: impl Future<Output = ()>) -> git::Result<()> {
        if worktree.is_ready() {
            return Ok(());
        }
        let setup = self.read(&worktree.goal, |view| Ok((view.goal.setup().cloned(), view.check_limit())));
        let (setup, time) = setup.await.map_err(|refusal| refusal.message)?;
        {
            // Two worktrees that are made at once would both try to move the branch.
            let _alone = self.creating_worktree.lock().await;
            worktree.create().await?;
        }
        if let Some(argv) = setup {
            let spec = Spec { merge_output: true, ..self.spec_for(&worktree.goal, argv, worktree.workspace())? };
            let ran = process::run(&spec, Limits { time, flood: u64::MAX, keep: 1_000 }, stop).await;
            if ran.end != End::Exited(0) {
                return Err(format!("the set-up command {}: {}", ran.end, tail(ran.stdout.trim(), 1_000)));
            }
        }
        worktree.mark_ready()
    }

    pub(super) async fn land(&self, goal: &GoalId, landing: &Landing, stop: &CancellationToken) -> Result<(), Refusal> {
        let project = self.project(goal).await?.directory;
        let merged = async {
            let worktree = self.worktree(goal, BRANCH_WORKTREE, &project).await?;
            let Some(tip) = worktree.fast_forward(&landing.commit).await? else { return Ok(Merge::Merged) };
            self.get_ready(&worktree, stop.cancelled()).await?;
            worktree.merge(&tip, &landing.commit).await
        };
        let merge = merged.await.unwrap_or_else(Merge::Failed);
        if stop.is_cancelled() {
            return Ok(());
        }
        self.report(Landed { goal: goal.clone(), landing: landing.clone(), merge }, stop).await
    }

    pub(super) async fn tidy(
        &self,
        goal: &GoalId,
        agents: &[AgentId],
        ended: bool,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let project = self.project(goal).await?.directory;
        let names = agents.iter().map(AgentId::as_str).chain(ended.then_some(BRANCH_WORKTREE));
        self.remove_worktrees(goal, &project, names.map(str::to_owned).collect(), false).await;
        self.report(Tidied { goal: goal.clone(), agents: agents.to_vec() }, stop).await
    }

    /// For a goal that has been deleted.
    pub(crate) async fn remove_all_worktrees(&self, goal: &GoalId, project: &str) {
        let Ok(entries) = std::fs::read_dir(self.files.worktrees(goal)) else { return };
        let names = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        self.remove_worktrees(goal, project, names.chain([BRANCH_WORKTREE.to_owned()]).collect(), true).await;
        let _ = std::fs::remove_dir(self.files.worktrees(goal));
    }

    async fn remove_worktrees(&self, goal: &GoalId, project: &str, names: Vec<String>, deleted: bool) {
        for name in names {
            let removed = async {
                let worktree = self.worktree(goal, &name, project).await?;
                if worktree.is_ready() && !deleted {
                    worktree.save("Work that was interrupted").await?;
                }
                worktree.remove().await?;
                if name == BRANCH_WORKTREE { worktree.drop_work(deleted).await } else { Ok(()) }
            };
            if let Err(cause) = removed.await {
                tracing::warn!(%goal, "cannot remove the worktree {name}: {cause}");
            }
        }
    }
}

/// Puts back what the turn was not to change. If it changed only what it may, this passes with its commit.
pub(super) async fn inspect(
    worktree: &Worktree,
    job: &Verification,
    write_scopes: &[String],
    merges: Option<&str>,
) -> git::Result<Finding> {
    worktree.save("Work that was interrupted").await?;
    let (head, changed) = worktree.changes(merges).await?;
    let globs = |globs: &[String]| Globs::new(&worktree.project, globs).map_err(|refusal| refusal.message);
    let (protected, scopes) = (globs(&job.protected)?, globs(write_scopes)?);
    let host_settings = host_settings(worktree)?;

    let inner = worktree.inner();
    let within =
        |globs: &Globs, path: &str| Path::new(path).strip_prefix(&inner).is_ok_and(|path| globs.is_match(path));
    let (tampered, rest): (Vec<_>, Vec<_>) = changed
        .iter()
        .cloned()
        .partition(|path| within(&protected, path) || job.sandbox.is_some() && host_settings.is_match(Path::new(path)));
    let outside: Vec<_> = rest.into_iter().filter(|path| !write_scopes.is_empty() && !within(&scopes, path)).collect();
    let kind = if tampered.is_empty() { FailureKind::OutOfScope } else { FailureKind::ProtectedPathsChanged };
    let mut strayed = [tampered, outside].concat();
    let submodules = worktree.put_back_submodules(&changed).await?;
    let new_links = submodules.iter().filter(|path| changed.contains(path));
    let undone: Vec<_> = strayed.iter().chain(new_links).cloned().collect();
    if !undone.is_empty() {
        worktree.put_back(&undone, merges).await?;
    }
    strayed.extend(submodules.iter().map(|path| format!("{path} (a submodule, in which no change can be kept)")));
    if !strayed.is_empty() {
        return Ok(Finding::Strayed(kind, strayed));
    }
    // A file that git ignores could still change what a check does.
    if !job.protected.is_empty() && !job.checks.is_empty() {
        let files = protected::scan(worktree.workspace(), job.protected.clone()).await;
        worktree.remove_ignored(files.map_err(|refusal| refusal.message)?.0.keys()).await?;
    }
    if let Some(commit) = merges {
        let unresolved = worktree.unresolved(&changed).await?;
        if !unresolved.is_empty() || !worktree.contains(commit).await? {
            return Ok(Finding::Strayed(FailureKind::CheckFailed, unresolved));
        }
    }
    // A merge has to reach the branch even if it changes no file.
    Ok(Finding::Passed((!changed.is_empty() || merges.is_some()).then_some(head)))
}

/// Unfinished work may come from a turn that gave no receipt, and so has never been inspected.
pub(super) async fn put_back_host_settings(worktree: &Worktree, merges: Option<&str>) -> git::Result<()> {
    let settings = host_settings(worktree)?;
    let (_, mut changed) = worktree.changes(merges).await?;
    changed.retain(|path| settings.is_match(Path::new(path)));
    if changed.is_empty() { Ok(()) } else { worktree.put_back(&changed, merges).await }
}
