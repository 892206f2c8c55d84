//! What the daemon keeps on this machine for each goal, outside the log.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use loopx_proto::{AgentId, Env, GoalId, Home};

use crate::{config, private};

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
    pub(crate) fn secrets(&self) -> Vec<PathBuf> {
        let own = ["env", "owner.key"].map(|name| self.root.join(name));
        own.into_iter().chain(config::files(&self.root).filter(|file| file.exists())).collect()
    }

    pub(crate) fn home(&self) -> &Path {
        &self.root
    }

    /// It may hold credentials. `None` keeps the one that it has, or else stands for the daemon's.
    pub(crate) fn save_env(&self, goal: &GoalId, env: Option<&Env>) -> io::Result<()> {
        if env.is_none() && self.has_env(goal) {
            return Ok(());
        }
        let env = env.map(|env| BTreeMap::from_iter(env.iter().filter(|(name, _)| *name != config::URL_VARIABLE)));
        private::directory(&self.root.join("env"))?;
        private::replace(&self.path("env", goal), &serde_json::to_vec(&env)?)
    }

    /// On a shared store, this is what shows that the machine's own owner has joined it to the goal.
    pub(crate) fn has_env(&self, goal: &GoalId) -> bool {
        self.path("env", goal).exists()
    }

    pub(crate) fn forget_env(&self, goal: &GoalId) {
        warn_unless_gone(goal, std::fs::remove_file(self.path("env", goal)));
    }

    pub(crate) fn env(&self, goal: &GoalId) -> Result<Option<Env>, String> {
        let read = || match std::fs::read(self.path("env", goal)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            json => Ok::<_, io::Error>(serde_json::from_slice(&json?)?),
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
        for directory in [self.path("turns", goal), self.jobs(goal)] {
            warn_unless_gone(goal, std::fs::remove_dir_all(directory));
        }
        self.forget_env(goal);
    }
}

fn warn_unless_gone(goal: &GoalId, removed: io::Result<()>) {
    if let Some(error) = removed.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!(%goal, %error, "cannot remove the goal's files");
    }
}
