//! What can go wrong between a caller and the daemon.

use std::{io, path::PathBuf};

use jsonrpsee::core::ClientError;
use loopx_proto::{ErrorCode, ErrorData, Refusal};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The daemon said no, and changed nothing.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// A JSON-RPC error that is not a refusal, such as an unknown method.
    #[error("{message} ({code})")]
    Rpc { code: i32, message: String },
    #[error("the daemon is not running")]
    NotRunning,
    #[error("the daemon could not start: {0}")]
    StartFailed(String),
    #[error("the service {name} could not be started: {cause}")]
    ServiceFailed { name: String, cause: String },
    #[error("this process is not allowed to reach the daemon at {0}")]
    Sandboxed(PathBuf),
    #[error("the socket {0} belongs to another user")]
    ForeignSocket(PathBuf),
    #[error(
        "the daemon is version {version} and speaks protocol {protocol}; this client speaks {}",
        loopx_proto::PROTOCOL
    )]
    ProtocolMismatch { version: String, protocol: u32 },
    #[error("the connection to the daemon was lost")]
    Disconnected,
    #[error("the daemon does not answer")]
    Unresponsive,
    #[error("cannot use {path}: {cause}")]
    File { path: PathBuf, cause: io::Error },
    #[error("the daemon's answer cannot be read: {0}")]
    Json(serde_json::Error),
}

impl Error {
    pub fn code(&self) -> Option<ErrorCode> {
        if let Self::Refused(refusal) = self { Some(refusal.code) } else { None }
    }

    /// What a person can do about it.
    pub fn hint(&self) -> Option<&str> {
        Some(match self {
            Self::Refused(refusal) => &refusal.hint,
            Self::NotRunning => "Start it with `loopx daemon start`.",
            Self::ServiceFailed { .. } => {
                "`loopx daemon install` mends the service, and `loopx daemon uninstall` does without it."
            }
            Self::Sandboxed(_) => {
                "A sandbox is refusing the socket. Use the tools of the loopx MCP server instead (`loopx setup` installs it), or run this outside the sandbox."
            }
            Self::ProtocolMismatch { .. } => {
                "Run `loopx daemon restart` with the newer loopx. It lets running turns finish, and leases are kept."
            }
            Self::Disconnected | Self::Unresponsive => {
                "`loopx doctor` checks the daemon, and loopxd.log in LOOPX_HOME may say more."
            }
            _ => return None,
        })
    }

    pub(crate) fn file(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |cause| Self::File { path: path.into(), cause }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Json(error)
    }
}

impl From<ClientError> for Error {
    fn from(error: ClientError) -> Self {
        match error {
            ClientError::Call(error) => {
                let message = error.message().to_owned();
                match error.data().and_then(|data| serde_json::from_str(data.get()).ok()) {
                    Some(ErrorData { code, hint }) => Refusal { code, message, hint }.into(),
                    None => Self::Rpc { code: error.code(), message },
                }
            }
            ClientError::ParseError(error) => error.into(),
            _ => Self::Disconnected,
        }
    }
}
