//! Running git for the daemon's own purposes.

use std::{path::Path, process::Stdio};

use loopx_proto::Env;
use tokio::{io::AsyncWriteExt, process::Command};

/// An error is a sentence for the owner.
pub(crate) type Result<T> = std::result::Result<T, String>;

/// The daemon is not sandboxed, so git is to run nothing that an agent may have written, nor wait for a passphrase.
const SETTINGS: [&str; 5] = [
    "core.fsmonitor=false",
    "commit.gpgSign=false",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// A goal that was started from a git hook has these, and they would point at the owner's own checkout.
pub(crate) const HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_AUTHOR_DATE"];

/// The arguments that come before any of git's commands.
pub(crate) fn options(program: &Path) -> Vec<String> {
    // No hook can be beneath a file. On Windows anyone could make `/dev/null` a directory.
    let no_hooks = format!("core.hooksPath={}", program.display());
    SETTINGS.into_iter().chain([no_hooks.as_str()]).flat_map(|setting| ["-c", setting]).map(str::to_owned).collect()
}

pub(crate) struct Git<'a> {
    pub(crate) directory: &'a Path,
    /// The goal's environment. Without one, the daemon's.
    pub(crate) env: Option<&'a Env>,
    /// Whom commits are by.
    pub(crate) author: &'a str,
}

/// A directory in which the daemon asks git, and commits nothing.
pub(crate) struct Workdir {
    pub(crate) directory: String,
    pub(crate) env: Option<Env>,
}

impl Workdir {
    pub(crate) fn git(&self) -> Git<'_> {
        Git { directory: Path::new(&self.directory), env: self.env.as_ref(), author: "" }
    }
}

impl Git<'_> {
    pub(crate) async fn run(&self, arguments: &[&str]) -> Result<String> {
        self.feed(arguments, "")
            .await?
            .ok_or_else(|| format!("`git {}` failed in {}", arguments.join(" "), self.directory.display()))
    }

    /// For a command whose status 1 is an answer: nothing to commit, a conflict, not an ancestor.
    pub(crate) async fn succeeds(&self, arguments: &[&str]) -> Result<bool> {
        Ok(self.feed(arguments, "").await?.is_some())
    }

    /// Its output, or `None` for the status 1.
    pub(crate) async fn feed(&self, arguments: &[&str], input: &str) -> Result<Option<String>> {
        let output = self.bytes(arguments, input.as_bytes()).await?;
        Ok(output.map(|output| String::from_utf8_lossy(&output).trim_end().to_owned()))
    }

    pub(crate) async fn bytes(&self, arguments: &[&str], input: &[u8]) -> Result<Option<Vec<u8>>> {
        let program = crate::process::locate("git", self.env).ok_or("git is not on the goal's PATH")?;
        let mut git = Command::from(loopx_os::program::command(&program, &options(&program), self.env));
        for name in HOOK_VARIABLES {
            git.env_remove(name);
        }
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), self.author).env(format!("GIT_{role}_EMAIL"), "loopx@localhost");
        }
        git.env_remove(crate::config::URL_VARIABLE);
        git.args(arguments).current_dir(self.directory);
        git.env("GIT_TERMINAL_PROMPT", "0").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());

        let failed = |error| format!("git cannot be run in {}: {error}", self.directory.display());
        let mut child = git.spawn().map_err(failed)?;
        let stdin = child.stdin.take();
        let write = async { stdin?.write_all(input).await.ok() };
        let (_, output) = tokio::join!(write, child.wait_with_output());
        let output = output.map_err(failed)?;
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) => Ok(None),
            _ => Err(format!("`git {}` said: {}", arguments[0], String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    /// The project directory is in a checkout, and in its last commit.
    pub(crate) async fn can_branch(&self) -> bool {
        self.succeeds(&["cat-file", "-e", "HEAD:./"]).await.unwrap_or(false)
    }

    /// Whether the repository has a commit for each of these hashes.
    pub(crate) async fn has_commits(&self, hashes: &[&str]) -> Result<Vec<bool>> {
        // Anything else could be `HEAD`, which always exists.
        let is_hash = |text: &str| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let asked = hashes.iter().map(|hash| format!("{}^{{commit}}\n", if is_hash(hash) { hash } else { "0" }));
        let answers = self.feed(&["cat-file", "--batch-check=%(objecttype)"], &asked.collect::<String>()).await?;
        Ok(answers.unwrap_or_default().lines().map(|answer| answer == "commit").collect())
    }
}
