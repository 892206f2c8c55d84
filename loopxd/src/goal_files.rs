//! What the daemon keeps on this machine for each goal, outside the log.

use std::{
    io,
    path::{Path, PathBuf},
};

use loopx_proto::{AgentId, Env, GoalId, Home};

use crate::private;

#[derive(Clone)]
pub(crate) struct GoalFiles {
    root: PathBuf,
}

impl GoalFiles {
    pub(crate) fn new(home: &Home) -> Self {
        // Workspaces are compared with canonical paths.
        Self { root: loopx_os::canonicalize(home.path()).unwrap_or_else(|_| home.path().to_owned()) }
    }

    /// The hash keeps names apart that differ only in case.
    fn path(&self, kind: &str, goal: &GoalId) -> PathBuf {
        self.root.join(kind).join(format!("{goal}.{}", &blake3::hash(goal.as_str().as_bytes()).to_hex()[..8]))
    }

    /// What no sandboxed command has any business reading.
    pub(crate) fn secrets(&self) -> [PathBuf; 2] {
        [self.root.join("env"), self.root.join("owner.key")]
    }

    pub(crate) fn home(&self) -> &Path {
        &self.root
    }

    /// It may hold credentials.
    pub(crate) fn save_env(&self, goal: &GoalId, env: &Env) -> io::Result<()> {
        private::directory(&self.root.join("env"))?;
        private::replace(&self.path("env", goal), &serde_json::to_vec(env)?)
    }

    pub(crate) fn env(&self, goal: &GoalId) -> Result<Option<Env>, String> {
        let read = || match std::fs::read(self.path("env", goal)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            json => Ok::<_, io::Error>(Some(serde_json::from_slice(&json?)?)),
        };
        read().map_err(|error| format!("the goal's environment cannot be read: {error}"))
    }

    /// Transcripts, and what the daemon remembers of each host's conversation.
    pub(crate) fn turns(&self, goal: &GoalId) -> io::Result<PathBuf> {
        let path = self.path("turns", goal);
        private::directory(&path).map(|()| path)
    }

    pub(crate) fn jobs(&self, goal: &GoalId) -> PathBuf {
        self.path("jobs", goal)
    }

    pub(crate) fn worktrees(&self, goal: &GoalId) -> PathBuf {
        self.path("worktrees", goal)
    }

    /// The agent in whose worktree a path is.
    pub(crate) fn worktree_of(&self, goal: &GoalId, path: &str) -> Option<AgentId> {
        Path::new(path).strip_prefix(self.worktrees(goal)).ok()?.iter().next()?.to_str()?.parse().ok()
    }

    /// Worktrees are git's to remove.
    pub(crate) fn forget(&self, goal: &GoalId) {
        for removed in [self.path("turns", goal), self.jobs(goal)]
            .map(std::fs::remove_dir_all)
            .into_iter()
            .chain([std::fs::remove_file(self.path("env", goal))])
        {
            if let Err(error) = removed
                && error.kind() != io::ErrorKind::NotFound
            {
                tracing::warn!(%goal, %error, "cannot remove the goal's files");
            }
        }
    }
}
