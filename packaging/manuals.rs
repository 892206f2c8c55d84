//! Writes the manual pages of `loopx`, each of its subcommands and `loopxd` into a directory.

use std::{fs, io, path::Path};

use clap::Command;
use clap_mangen::Man;

fn main() -> io::Result<()> {
    let directory = std::env::args_os().nth(1).ok_or_else(|| io::Error::other("usage: manuals DIRECTORY"))?;
    fs::create_dir_all(&directory)?;
    for command in [loopx_cli::command(), loopx_daemon::command()] {
        let mut command = command.disable_help_subcommand(true);
        command.build();
        write(&command, directory.as_ref())?;
    }
    Ok(())
}

fn write(command: &Command, directory: &Path) -> io::Result<()> {
    let page = Man::new(command.clone()).source(format!("LoopX {}", loopx_proto::VERSION)).manual("LoopX Manual");
    page.generate_to(directory)?;
    command.get_subcommands().filter(|inner| !inner.is_hide_set()).try_for_each(|inner| write(inner, directory))
}
