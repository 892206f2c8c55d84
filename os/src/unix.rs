//! Linux and macOS.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    fs::{self, DirBuilder, File, Metadata, OpenOptions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    process::Command,
};

use interprocess::local_socket::PeerCreds;
use nix::unistd::geteuid;

/// What programs need even in an environment that is otherwise empty.
pub const ESSENTIAL_VARIABLES: &[&str] = &["PATH"];

/// This process's user, as a number.
pub fn user() -> io::Result<String> {
    Ok(geteuid().to_string())
}

pub fn is_same_user(peer: &PeerCreds) -> bool {
    peer.euid() == Some(geteuid().as_raw())
}

/// With its parents. One that is there already is left as it is.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes sure that a directory is this user's, and that nobody else can enter it.
pub fn close_to_others(directory: &Path) -> io::Result<()> {
    let found = directory.symlink_metadata()?;
    if found.uid() != geteuid().as_raw() {
        return Err(io::Error::other(format!("{} belongs to another user", directory.display())));
    }
    if is_open_to_others(&found) {
        fs::set_permissions(directory, PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}

pub fn is_open_to_others(file: &Metadata) -> bool {
    file.mode() & 0o077 != 0
}

/// Options that create a missing file, for this user alone.
pub fn private_file() -> OpenOptions {
    File::options().create(true).truncate(false).mode(0o600).clone()
}

/// Makes a rename in it durable.
pub fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Unlike the time of modification, a program cannot set this back.
pub fn changed_at(file: &Metadata) -> impl Ord + use<> {
    (file.ctime(), file.ctime_nsec())
}

/// A path as git prints it.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// A command line that the owner typed goes to their own shell, as it would have at the prompt.
pub fn shell(line: String) -> Vec<String> {
    let is_usable = |shell: &String| !shell.is_empty() && !shell.ends_with("/nologin") && !shell.ends_with("/false");
    let shell = env::var("SHELL").ok().filter(is_usable).unwrap_or_else(|| "/bin/sh".to_owned());
    vec![shell, "-c".to_owned(), line]
}

/// Prepares a daemon that outlives this process. It does the rest itself, after it has been started.
pub fn detach(daemon: &mut Command) {
    daemon.arg("--detach").current_dir("/");
}

pub(crate) fn command(
    program: &OsStr,
    arguments: &[impl AsRef<OsStr>],
    _: Option<&BTreeMap<String, String>>,
) -> Command {
    let mut command = Command::new(program);
    command.args(arguments);
    command
}
