//! Finding the daemon, and greeting it.

use std::{
    env, fs,
    io::{self, ErrorKind},
    path::PathBuf,
};

use interprocess::local_socket::{
    GenericFilePath,
    tokio::{Stream, prelude::*},
};
use jsonrpsee::core::client::{Client, ClientT};
use loopx_proto::{Home, Initialize, Initialized, Method, PROTOCOL, ROLE_VARIABLE};

use crate::{Error, Json, PATIENCE, Result, transport};

#[derive(Debug, Clone)]
pub struct Options {
    /// The client's name, for the daemon's log.
    pub name: String,
    pub home: Home,
    /// Instead of the path in the home's `endpoint` file.
    pub socket: Option<PathBuf>,
    /// Present the owner's key. Never set this for a connection that an agent drives.
    pub owner: bool,
    /// The `loopxd` to start when none runs, unless the home has a service. Without one, neither is started.
    pub daemon: Option<PathBuf>,
    /// Talk even to a daemon of another protocol, for instance to stop it.
    pub any_protocol: bool,
}

pub(crate) struct Connection {
    pub(crate) rpc: Client,
    pub(crate) greeting: Initialized,
}

impl Options {
    /// An agent's connection to a daemon that is already running in `home`.
    pub fn new(name: impl Into<String>, home: Home) -> Self {
        Self { name: name.into(), home, socket: None, owner: false, daemon: None, any_protocol: false }
    }

    /// An agent's connection by `LOOPX_HOME` and `LOOPX_SOCKET`, which starts the daemon if need be.
    pub fn from_env(name: impl Into<String>) -> Result<Self> {
        let home = Home::from_env().map_err(Error::file("LOOPX_HOME"))?;
        // A daemon that one of its own children started would be killed with that child.
        let daemon = env::var_os(ROLE_VARIABLE).is_none().then(Self::daemon_program);
        Ok(Self { socket: loopx_proto::socket_override(), daemon, ..Self::new(name, home) })
    }

    /// The `loopxd` beside this program, or else the one on `PATH`.
    pub fn daemon_program() -> PathBuf {
        let beside =
            env::current_exe().map(|program| program.with_file_name(format!("loopxd{}", env::consts::EXE_SUFFIX)));
        beside.ok().filter(|daemon| daemon.is_file()).unwrap_or_else(|| "loopxd".into())
    }

    pub(crate) async fn connect(&self, resuming: bool) -> Result<Connection> {
        // A daemon that crashed leaves its endpoint behind. One that was told to stop does not, and a waiting client
        // must not undo that.
        let stopped = || !self.home.endpoint().exists();
        match (self.greet().await, self.daemon.as_ref().filter(|_| !(resuming && stopped()))) {
            // Codex's sandbox says this of itself. A daemon started in it could serve nobody.
            (Err(Error::NotRunning), _) if env::var_os("CODEX_SANDBOX_NETWORK_DISABLED").is_some() => {
                Err(Error::Sandboxed(self.home.path().into()))
            }
            (Err(Error::NotRunning | Error::Disconnected), Some(daemon)) => {
                tokio::time::timeout(PATIENCE, self.start(daemon)).await.map_err(|_| Error::Unresponsive)?
            }
            (result, _) => result,
        }
    }

    pub(crate) async fn greet(&self) -> Result<Connection> {
        let rpc = transport::client(self.dial().await?);
        let key = self.home.owner_key();
        let owner_key = self.owner.then(|| fs::read_to_string(&key)).transpose().map_err(Error::file(key))?;
        let greeting = rpc.request(Initialize::NAME, Json::new(&Initialize { client: self.name.clone(), owner_key })?);
        let greeting: Initialized =
            tokio::time::timeout(PATIENCE, greeting).await.map_err(|_| Error::Unresponsive)??;
        if greeting.protocol != PROTOCOL && !self.any_protocol {
            return Err(Error::ProtocolMismatch { version: greeting.version, protocol: greeting.protocol });
        }
        Ok(Connection { rpc, greeting })
    }

    fn socket_path(&self) -> io::Result<PathBuf> {
        self.socket.clone().map_or_else(|| Ok(fs::read_to_string(self.home.endpoint())?.trim_end().into()), Ok)
    }

    async fn dial(&self) -> Result<Stream> {
        let failed = |path: PathBuf, cause: io::Error| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::ConnectionRefused => Error::NotRunning,
            ErrorKind::PermissionDenied => Error::Sandboxed(path),
            // The daemon's backlog is full.
            ErrorKind::WouldBlock => Error::Disconnected,
            _ => Error::File { path, cause },
        };
        let path = self.socket_path().map_err(|cause| failed(self.home.endpoint(), cause))?;
        let dialled = async {
            let stream = Stream::connect(path.as_path().to_fs_name::<GenericFilePath>()?).await?;
            Ok((stream.peer_creds()?, stream))
        };
        match dialled.await {
            Ok((peer, stream)) if loopx_os::is_same_user(&peer) => Ok(stream),
            // The key must not go to whoever has taken over a stale path.
            Ok(_) => Err(Error::ForeignSocket(path)),
            Err(cause) => Err(failed(path, cause)),
        }
    }
}
