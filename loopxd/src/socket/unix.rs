//! A Unix socket in a directory that only this user can enter.

use std::{
    fs,
    os::unix::{
        fs::{FileTypeExt, PermissionsExt},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};
use interprocess::local_socket::{ListenerOptions, PeerCreds, tokio::Listener};
use loopx_proto::Home;

use crate::private;

/// `sun_path` holds 104 bytes on macOS and 108 on Linux.
const LONGEST_PATH: usize = 100;

pub(super) fn default_path(home: &Home) -> anyhow::Result<PathBuf> {
    let mut path = home.path().join("run/loopxd.sock");
    if path.as_os_str().len() > LONGEST_PATH {
        let name = &blake3::hash(home.path().as_os_str().as_encoded_bytes()).to_hex()[..16];
        path = format!("/tmp/loopx-{}/{name}.sock", loopx_os::user()?).into();
    }
    let directory = path.parent().unwrap_or(&path);
    private::directory(directory).with_context(|| format!("cannot make {}", directory.display()))?;
    Ok(path)
}

pub(super) fn listen(options: ListenerOptions<'_>, path: &Path) -> anyhow::Result<Listener> {
    clear_stale(path)?;
    let listener = options.create_tokio()?;
    fs::set_permissions(path, PermissionsExt::from_mode(0o600))?;
    Ok(listener)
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

/// `LOOPX_SOCKET` may be in a directory that others can reach.
pub(super) fn is_stranger(peer: &PeerCreds) -> bool {
    !loopx_os::is_same_user(peer)
}

pub(super) fn pid(peer: &PeerCreds) -> Option<i32> {
    peer.pid()
}
