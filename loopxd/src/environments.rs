//! Each goal's environment, in a private file. It may hold credentials, so it never enters the log.

use std::{io, path::PathBuf};

use loopx_proto::{Env, GoalId};

use crate::private;

#[derive(Clone)]
pub(crate) struct Environments {
    directory: PathBuf,
}

impl Environments {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// The hash keeps names apart that differ only in case.
    fn path(&self, goal: &GoalId) -> PathBuf {
        self.directory.join(format!("{goal}.{}.json", &blake3::hash(goal.as_str().as_bytes()).to_hex()[..8]))
    }

    pub(crate) fn save(&self, goal: &GoalId, env: &Env) -> io::Result<()> {
        private::directory(&self.directory)?;
        private::replace(&self.path(goal), &serde_json::to_vec(env)?)
    }

    pub(crate) fn load(&self, goal: &GoalId) -> io::Result<Option<Env>> {
        match std::fs::read(self.path(goal)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            json => Ok(Some(serde_json::from_slice(&json?)?)),
        }
    }

    pub(crate) fn remove(&self, goal: &GoalId) {
        if let Err(error) = std::fs::remove_file(self.path(goal))
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(%goal, %error, "cannot remove the goal's environment");
        }
    }
}
