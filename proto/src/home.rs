//! The state directory, and the files in it through which a client finds the daemon.

use std::{
    env, io,
    path::{self, Path, PathBuf},
};

/// `loopxd` exits with this status when another daemon holds its home.
pub const EXIT_ALREADY_RUNNING: u8 = 75;

/// Set in everything that the daemon starts. A client that finds it acts as an agent.
pub const ROLE_VARIABLE: &str = "LOOPX_ROLE";

#[derive(Debug, Clone)]
pub struct Home(PathBuf);

impl Home {
    pub fn at(directory: impl AsRef<Path>) -> io::Result<Self> {
        path::absolute(directory).map(Self)
    }

    /// `LOOPX_HOME`, or the standard one.
    pub fn from_env() -> io::Result<Self> {
        path_variable("LOOPX_HOME").map_or_else(Self::standard, Self::at)
    }

    /// `loopx` in the platform's data directory.
    pub fn standard() -> io::Result<Self> {
        let data = dirs::data_local_dir();
        Self::at(data.ok_or_else(|| io::Error::other("this user has no data directory; set LOOPX_HOME"))?.join("loopx"))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Holds the path of the socket. A daemon that stops cleanly removes it.
    pub fn endpoint(&self) -> PathBuf {
        self.0.join("endpoint")
    }

    pub fn owner_key(&self) -> PathBuf {
        self.0.join("owner.key")
    }

    /// Says how to start the daemon, if it is installed as a service.
    pub fn service(&self) -> PathBuf {
        self.0.join("service.json")
    }

    /// Where a daemon that a client or a service manager started writes its log.
    pub fn log(&self) -> PathBuf {
        self.0.join("loopxd.log")
    }
}

/// `LOOPX_SOCKET`, which overrides the socket's path for the daemon and its clients.
pub fn socket_override() -> Option<PathBuf> {
    path_variable("LOOPX_SOCKET").and_then(|socket| path::absolute(socket).ok())
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
