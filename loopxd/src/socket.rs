//! The listening socket: where it lives, and who may connect.

use std::{
    fs,
    os::unix::{
        fs::{FileTypeExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, bail};
use interprocess::local_socket::{
    GenericFilePath, ListenerOptions,
    tokio::{Listener, prelude::*},
};
use loopx_proto::Home;

use crate::{
    private,
    rpc::{self, Server},
};

/// `sun_path` holds 104 bytes on macOS and 108 on Linux.
const LONGEST_PATH: usize = 100;

/// Only the holder of the home's lock may call this: it replaces a socket that nobody answers on.
pub(crate) fn bind(home: &Home) -> anyhow::Result<(Listener, PathBuf)> {
    let path = loopx_proto::socket_override().map_or_else(|| default_path(home), Ok)?;
    let bound = || {
        clear_stale(&path)?;
        let listener = ListenerOptions::new().name(path.as_path().to_fs_name::<GenericFilePath>()?).create_tokio()?;
        fs::set_permissions(&path, PermissionsExt::from_mode(0o600))?;
        anyhow::Ok(listener)
    };
    Ok((bound().with_context(|| format!("cannot listen on {}", path.display()))?, path))
}

fn default_path(home: &Home) -> anyhow::Result<PathBuf> {
    let mut path = home.path().join("run/loopxd.sock");
    if path.as_os_str().len() > LONGEST_PATH {
        let name = &blake3::hash(home.path().as_os_str().as_encoded_bytes()).to_hex()[..16];
        path = format!("/tmp/loopx-{}/{name}.sock", nix::unistd::geteuid()).into();
    }
    let directory = path.parent().unwrap_or(&path);
    private::directory(directory).with_context(|| format!("cannot make {}", directory.display()))?;
    Ok(path)
}

fn clear_stale(path: &Path) -> anyhow::Result<()> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if !found.file_type().is_socket() {
        bail!("something other than a socket is there");
    }
    if UnixStream::connect(path).is_ok() {
        bail!("another program is listening there");
    }
    Ok(fs::remove_file(path)?)
}

pub(crate) async fn accept_forever(listener: Listener, server: Arc<Server>) {
    let me = nix::unistd::geteuid().as_raw();
    loop {
        match listener.accept().await.and_then(|stream| Ok((stream.peer_creds()?, stream))) {
            // LOOPX_SOCKET may be in a directory that others can reach.
            Ok((peer, _)) if peer.euid() != Some(me) => tracing::warn!(uid = peer.euid(), "refused another user"),
            Ok((peer, stream)) => {
                let server = server.clone();
                tokio::spawn(async move { rpc::serve(&server, &stream, &stream, peer.pid()).await });
            }
            Err(error) => {
                // Most likely out of file descriptors, which trying again at once would not mend.
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}
