//! The listening socket, and who may connect. Where it lives is in `unix.rs` and `windows.rs`.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Context;
use interprocess::local_socket::{
    GenericFilePath, ListenerOptions,
    tokio::{Listener, prelude::*},
};
use loopx_proto::Home;

use crate::rpc::{self, Server};

/// Only the holder of the home's lock may call this: it replaces a socket that nobody answers on.
pub(crate) fn bind(home: &Home) -> anyhow::Result<(Listener, PathBuf)> {
    let path = loopx_proto::socket_override().map_or_else(|| system::default_path(home), Ok)?;
    let bound = || system::listen(ListenerOptions::new().name(path.as_path().to_fs_name::<GenericFilePath>()?), &path);
    Ok((bound().with_context(|| format!("cannot listen on {}", path.display()))?, path))
}

pub(crate) async fn accept_forever(listener: Listener, server: Arc<Server>) {
    loop {
        match listener.accept().await.and_then(|stream| Ok((stream.peer_creds()?, stream))) {
            Ok((peer, _)) if system::is_stranger(&peer) => tracing::warn!(?peer, "refused another user"),
            Ok((peer, stream)) => {
                let server = server.clone();
                tokio::spawn(async move { rpc::serve(&server, &stream, &stream, system::pid(&peer)).await });
            }
            Err(error) => {
                // Most likely out of file descriptors, which trying again at once would not mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}
