//! Files and directories that only this user can read.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

/// Creates a directory for the daemon's own files, or makes sure that the one there is ours and closed to others.
pub(crate) fn directory(path: &Path) -> io::Result<()> {
    loopx_os::create_private_directory(path)?;
    loopx_os::close_to_others(path)
}

/// Opens a file for writing, and creates it if need be.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    loopx_os::private_file().write(true).open(path)
}

/// Replaces a file whole, durably. One that is so already is left, which needs no room on the disk.
pub(crate) fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == contents) {
        return Ok(());
    }
    let directory = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(directory)?;
    file.write_all(contents)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    loopx_os::sync_directory(directory)
}
