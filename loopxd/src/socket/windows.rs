//! A named pipe that only this user can open.

use std::path::{Path, PathBuf};

use interprocess::{
    local_socket::{ListenerOptions, PeerCreds, tokio::Listener},
    os::windows::{local_socket::ListenerOptionsExt, security_descriptor::SecurityDescriptor},
};
use loopx_proto::Home;
use widestring::U16CString;

/// All users share one directory of pipes, so another could take first a name that can be foreseen.
pub(super) fn default_path(_: &Home) -> anyhow::Result<PathBuf> {
    let random = getrandom::u64().map_err(|error| anyhow::anyhow!("no randomness: {error}"))?;
    Ok(format!(r"\\.\pipe\loopx-{random:016x}").into())
}

/// interprocess insists on creating the pipe's first instance, and has it reject clients on other machines.
pub(super) fn listen(options: ListenerOptions<'_>, _: &Path) -> anyhow::Result<Listener> {
    // Owned by this user, with a list that inherits nothing and allows all to this user alone.
    let descriptor = U16CString::from_str(format!("O:{0}D:P(A;;GA;;;{0})", loopx_os::user()?))?;
    Ok(options.security_descriptor(SecurityDescriptor::deserialize(&descriptor)?).create_tokio()?)
}

/// The pipe's access list has let nobody else connect.
pub(super) fn is_stranger(_: &PeerCreds) -> bool {
    false
}

pub(super) fn pid(peer: &PeerCreds) -> Option<i32> {
    peer.pid().map(u32::cast_signed)
}
