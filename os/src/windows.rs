//! Windows. A file takes its access list from its directory, and other users cannot enter a user's profile.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    fs::{self, File, Metadata, OpenOptions},
    io,
    os::windows::{fs::MetadataExt, io::AsRawHandle, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use interprocess::local_socket::PeerCreds;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use windows_sys::Win32::{
    Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation},
    System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW},
};

use crate::program;

/// What programs need even in an environment that is otherwise empty.
pub const ESSENTIAL_VARIABLES: &[&str] = &["PATH", "PATHEXT", "SystemRoot", "ComSpec", "TEMP", "TMP"];

/// No AutoRun commands; the line is what stands between the first quote and the last; run it.
const CMD_FLAGS: [&str; 3] = ["/D", "/S", "/C"];

/// This process's user, as a SID.
pub fn user() -> io::Result<String> {
    user_of(std::process::id()).ok_or_else(|| io::Error::other("cannot tell which user this is"))
}

/// A pipe gives only its peer's process id. A process that cannot be looked into counts as another user's.
pub fn is_same_user(peer: &PeerCreds) -> bool {
    peer.pid().and_then(user_of).is_some_and(|theirs| user().is_ok_and(|ours| ours == theirs))
}

fn user_of(pid: u32) -> Option<String> {
    let (mut system, pid) = (System::new(), Pid::from_u32(pid));
    let wanted = ProcessRefreshKind::nothing().with_user(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
    Some(system.process(pid)?.user_id()?.to_string())
}

/// With its parents. One that is there already is left as it is.
pub fn create_private_directory(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// Access lists are left as they are inherited.
pub fn close_to_others(_directory: &Path) -> io::Result<()> {
    Ok(())
}

/// Access lists are not examined.
pub fn is_open_to_others(_file: &Metadata) -> bool {
    false
}

/// Options that create a missing file.
pub fn private_file() -> OpenOptions {
    File::options().create(true).truncate(false).clone()
}

/// A directory cannot be opened as a file. NTFS journals a rename.
pub fn sync_directory(_path: &Path) -> io::Result<()> {
    Ok(())
}

/// A copy keeps the original's time of writing, but is created anew.
pub fn changed_at(file: &Metadata) -> impl Ord + use<> {
    file.last_write_time().max(file.creation_time())
}

/// A path as git prints it, which is in UTF-8.
pub fn path_from_bytes(bytes: &[u8]) -> PathBuf {
    String::from_utf8_lossy(bytes).into_owned().into()
}

/// A command line that the owner typed goes to `SHELL`, which Git Bash sets, or else to `cmd`.
pub fn shell(line: String) -> Vec<String> {
    if let Some(shell) = env::var("SHELL").ok().filter(|shell| program::is_executable(Path::new(shell))) {
        return vec![shell, "-c".to_owned(), line];
    }
    let cmd = env::var("ComSpec").unwrap_or_else(|_| "cmd.exe".to_owned());
    [cmd].into_iter().chain(CMD_FLAGS.map(str::to_owned)).chain([line]).collect()
}

/// Prepares a daemon that outlives this process. Its console is hidden, not absent, so that no child opens a window.
pub fn detach(daemon: &mut Command) {
    // A child inherits every handle that allows it, and whoever reads our output would wait for the daemon to end.
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        #[expect(unsafe_code, reason = "std has no stable way to keep a handle from a child")]
        // SAFETY: the call touches no memory of ours, and merely fails on a handle that is null or closed.
        unsafe {
            SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0)
        };
    }
    daemon.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP).current_dir("/");
}

pub(crate) fn command(
    name: &OsStr,
    arguments: &[impl AsRef<OsStr>],
    env: Option<&BTreeMap<String, String>>,
) -> Command {
    let found = name.to_str().and_then(|name| program::locate(name, env));
    let mut command = Command::new(found.unwrap_or_else(|| name.into()));
    match arguments.split_last() {
        // `cmd` does not undo the quoting that other programs expect.
        Some((line, flags)) if flags.iter().map(AsRef::as_ref).eq(CMD_FLAGS) => {
            command.args(flags).raw_arg(OsString::from_iter([OsStr::new("\""), line.as_ref(), OsStr::new("\"")]))
        }
        _ => command.args(arguments),
    };
    command
}
