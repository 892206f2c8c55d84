//! The note that `loopx daemon install` leaves in a home, so that clients leave the daemon's start to its manager.

use std::{fs, path::PathBuf};

use loopx_proto::{Argv, Env, Home};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Service {
    /// Its name to its manager.
    pub name: String,
    /// The unit, property list or script.
    pub file: PathBuf,
    /// The `loopxd` that it runs.
    pub program: PathBuf,
    /// Has the manager start it, unless it runs. Empty where it is only started at login, and has no manager.
    pub start: Argv,
    /// What that command needs to find the manager. An MCP server is given few variables of its own.
    pub variables: Env,
}

impl Service {
    /// One whose file has been removed by hand is not installed.
    pub fn of(home: &Home) -> Option<Self> {
        serde_json::from_slice::<Self>(&fs::read(home.service()).ok()?).ok().filter(|service| service.file.exists())
    }

    pub fn is_managed(&self) -> bool {
        !self.start.is_empty()
    }
}
