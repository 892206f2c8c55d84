//! Opening the browser without putting the link on a command line, where every user of the machine could read it.

use std::{
    io::{self, Write},
    path::Path,
};

use tempfile::TempPath;

/// Opens a private file that leads on to `link`. The file lasts as long as the result.
pub(super) fn open(home: &Path, link: &str) -> io::Result<TempPath> {
    let mut file = tempfile::Builder::new().prefix("dashboard-").suffix(".html").tempfile_in(home)?;
    // Nothing in the link needs escaping: a goal's name has no markup in it.
    write!(
        file,
        r#"<!doctype html><meta charset="utf-8"><title>LoopX</title>
<meta http-equiv="refresh" content="0;url={link}"><a href="{link}">Open the dashboard</a>"#
    )?;
    let path = file.into_temp_path();
    // Its error is the launcher's debug output.
    open::that_detached(path.as_os_str()).map_err(|_| io::Error::other("no browser could be started"))?;
    Ok(path)
}
