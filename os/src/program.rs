//! Finding and starting programs in an environment: a goal's, or with `None` this process's.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsStr,
    path::{self, Path, PathBuf},
    process::{Command, Stdio},
};

use crate::system;

type Env = BTreeMap<String, String>;

/// How systemd hears from a service. A child that had them would speak in its parent's name.
const MANAGER_VARIABLES: [&str; 3] = ["NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC"];

/// Windows ignores case in a variable's name, and usually spells `PATH` as `Path`.
pub fn variable(name: &str, env: Option<&Env>) -> Option<String> {
    let is_it = |other: &str| other == name || cfg!(windows) && other.eq_ignore_ascii_case(name);
    match env {
        Some(env) => env.iter().find(|(other, _)| is_it(other)).map(|(_, value)| value.clone()),
        None => env::var(name).ok(),
    }
}

/// On Windows the path may lack an extension that `PATHEXT` lists.
pub fn is_executable(path: &Path) -> bool {
    path::absolute(path).is_ok_and(|path| which::which(path).is_ok())
}

/// A relative entry of `PATH` is skipped: in a workspace it could name a file that an agent wrote.
pub fn locate(program: &str, env: Option<&Env>) -> Option<PathBuf> {
    let path = variable("PATH", env);
    env::split_paths(path.as_deref().unwrap_or("/usr/bin:/bin"))
        .filter(|directory| directory.is_absolute())
        .find_map(|directory| which::which(directory.join(program)).ok())
}

pub fn on_path(program: &str, env: Option<&Env>) -> bool {
    locate(program, env).is_some()
}

/// Whether a command that runs in `directory` would find this program.
pub fn can_run(program: &str, directory: &str, env: Option<&Env>) -> bool {
    if program.contains('/') { is_executable(&Path::new(directory).join(program)) } else { on_path(program, env) }
}

/// The first word of a shell's command, if that plainly names a program and the program cannot be run.
pub fn missing_program<'a>(argv: &'a [String], directory: &str, env: Option<&Env>) -> Option<&'a str> {
    const BUILT_IN: &str = ". case cd command eval exec exit export for if set source time trap type ulimit umask \
        unset until while";
    let [_, flag, line] = argv else { return None };
    let program = line.split_whitespace().find(|word| !word.contains('=')).filter(|_| flag == "-c")?;
    let plain = program.chars().all(|c| c.is_alphanumeric() || "._-+/".contains(c));
    let built_in = BUILT_IN.split(' ').any(|word| word == program);
    (plain && !built_in && !can_run(program, directory, env)).then_some(program)
}

/// A command that runs in `env`. Unlike [`Command::new`], it finds the `.cmd` shims that npm installs on Windows.
pub fn command(program: impl AsRef<OsStr>, arguments: &[impl AsRef<OsStr>], env: Option<&Env>) -> Command {
    let mut command = system::command(program.as_ref(), arguments, env);
    if let Some(env) = env {
        command.env_clear().envs(env);
    }
    for name in MANAGER_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Runs a command to its end. Returns what it printed, or else a sentence on why it failed.
pub fn ask(command: &mut Command) -> Result<String, String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|error| format!("{program}: {error}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    match text(&output.stderr) {
        _ if output.status.success() => Ok(text(&output.stdout)),
        complaint if complaint.is_empty() => Err(format!("{program} ended with {}", output.status)),
        complaint => Err(complaint),
    }
}
