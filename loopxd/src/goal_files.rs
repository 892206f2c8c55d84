//! What the daemon keeps on this machine for each goal, outside the log.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use loopx_proto::{AgentId, Env, GoalId, Home, Time};

use crate::{config, private};

#[derive(Clone)]
pub(crate) struct GoalFiles {
    root: PathBuf,
    /// Keeps the goals of a shared store apart from those of the same names in SQLite.
    salt: &'static str,
}

impl GoalFiles {
    pub(crate) fn new(home: &Home) -> Self {
        // Workspaces are compared with canonical paths.
        Self { root: loopx_os::canonicalize(home.path()).unwrap_or_else(|_| home.path().to_owned()), salt: "" }
    }

    pub(crate) fn shared(self, is_shared: bool) -> Self {
        Self { salt: if is_shared { "@shared" } else { "" }, ..self }
    }

    /// The hash keeps names apart that differ only in case.
    fn path(&self, kind: &str, goal: &GoalId) -> PathBuf {
        self.root
            .join(kind)
            .join(format!("{goal}.{}", &blake3::hash(format!("{goal}{}", self.salt).as_bytes()).to_hex()[..8]))
    }

    /// What no sandboxed command has any business reading.
    pub(crate) fn secrets(&self) -> Vec<PathBuf> {
        let own = ["env", "owner.key"].map(|name| self.root.join(name));
        own.into_iter().chain(config::files(&self.root).filter(|file| file.exists())).collect()
    }

    pub(crate) fn home(&self) -> &Path {
        &self.root
    }

    /// It may hold credentials.
    pub(crate) fn save_env(&self, goal: &GoalId, env: &Env) -> io::Result<()> {
        let env = BTreeMap::from_iter(env.iter().filter(|(name, _)| *name != config::URL_VARIABLE));
        private::directory(&self.root.join("env"))?;
        private::replace(&self.path("env", goal), &serde_json::to_vec(&env)?)
    }

    /// Notes that this machine's own owner has joined it to the goal of this name that was created at this time.
    pub(crate) fn save_consent(&self, goal: &GoalId, created: Time) -> io::Result<()> {
        private::directory(&self.root.join("joined"))?;
        private::replace(&self.path("joined", goal), created.to_string().as_bytes())
    }

    pub(crate) fn has_consent(&self, goal: &GoalId, created: Time) -> bool {
        std::fs::read_to_string(self.path("joined", goal)).is_ok_and(|noted| noted.parse() == Ok(created))
    }

    /// What this machine needs only while it runs the goal's commands.
    pub(crate) fn leave(&self, goal: &GoalId) {
        for kind in ["joined", "env"] {
            warn_unless_gone(goal, std::fs::remove_file(self.path(kind, goal)));
        }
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
        for directory in [self.path("turns", goal), self.jobs(goal)] {
            warn_unless_gone(goal, std::fs::remove_dir_all(directory));
        }
        self.leave(goal);
    }
}

fn warn_unless_gone(goal: &GoalId, removed: io::Result<()>) {
    if let Some(error) = removed.err().filter(|error| error.kind() != io::ErrorKind::NotFound) {
        tracing::warn!(%goal, %error, "cannot remove the goal's files");
    }
}
