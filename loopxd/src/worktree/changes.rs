//! What a turn has changed in its worktree: committing it, listing it and putting it back.
//!
//! A repository inside the worktree may have settings that an agent wrote, and git runs commands that settings name. So
//! nothing here lets git look into one, which `git add` would do.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::Path,
};

use super::{Worktree, write};
use crate::git::{Git, Result};

/// The pathspecs are caches that tools leave even in a project that does not ignore them.
const STATUS: [&str; 12] = [
    "--no-optional-locks",
    "status",
    "--porcelain",
    "-z",
    "--untracked-files=all",
    "--no-renames",
    "--ignore-submodules=dirty",
    "--",
    ".",
    ":(exclude,glob)**/__pycache__/**",
    ":(exclude,glob)**/.pytest_cache/**",
    ":(exclude,glob)**/.DS_Store",
];

impl Worktree {
    /// Commits what a turn has left, once. Returns the commit if the turn changed anything.
    pub(crate) async fn save(&self, message: &str) -> Result<Option<String>> {
        let unsaved = self.note("loopx-unsaved")?;
        let Ok(start) = fs::read_to_string(&unsaved) else { return Ok(None) };
        let mut head = self.head().await?;
        if self.stage().await? || self.note("MERGE_HEAD")?.exists() {
            head = self.commit(message).await?;
        } else if head != start {
            self.keep(&head).await?;
        }
        fs::remove_file(unsaved).map_err(|error| error.to_string())?;
        write(&self.note("loopx-clean")?, &head)?;
        Ok((head != start).then_some(head))
    }

    /// Returns whether there is anything to commit.
    async fn stage(&self) -> Result<bool> {
        let status = loop {
            let status = self.git().bytes(&STATUS, b"").await?.unwrap_or_default();
            // A new repository, as scaffolders leave one, would be committed as a link to a commit that nobody has.
            let new =
                status.split(|&byte| byte == 0).filter_map(|entry| entry.strip_prefix(b"?? ")?.strip_suffix(b"/"));
            let nested: Vec<_> = new.map(|path| self.top.join(loopx_os::path_from_bytes(path)).join(".git")).collect();
            if nested.is_empty() {
                break status;
            }
            nested.iter().try_for_each(|repository| remove(repository))?;
        };
        let (mut gone, mut there) = (Vec::new(), Vec::new());
        for entry in status.split_inclusive(|&byte| byte == 0) {
            match entry {
                [_, b' ', ..] => {}
                [staged, b'D', _, path @ ..] if *staged != b'U' => gone.extend(path),
                [_, _, _, path @ ..] => there.extend(path),
                _ => {}
            }
        }
        for (how, paths) in [("--force-remove", gone), ("--remove", there)] {
            if !paths.is_empty() {
                let update = ["update-index", "--add", "--replace", how, "-z", "--stdin"];
                self.git().bytes(&update, &paths).await?.ok_or("git could not stage the changes")?;
            }
        }
        Ok(!status.is_empty())
    }

    async fn commit(&self, message: &str) -> Result<String> {
        let commit = ["commit", "--quiet", "--allow-empty", "--cleanup=whitespace", "--file=-"];
        self.git().feed(&commit, &message.replace('\0', "")).await?.ok_or("git could not commit the changes")?;
        let head = self.head().await?;
        self.keep(&head).await.map(|()| head)
    }

    /// Makes a commit the unfinished work of the turn's todo.
    async fn keep(&self, commit: &str) -> Result<()> {
        let work = fs::read_to_string(self.note("loopx-work")?).map_err(|error| error.to_string())?;
        self.git().run(&["update-ref", &work, commit]).await.map(drop)
    }

    /// The last commit, and the paths in which it differs from where it left the branch. What the commit that the turn
    /// `merges` has brought is not the turn's doing.
    pub(crate) async fn changes(&self, merges: Option<&str>) -> Result<(String, Vec<String>)> {
        let range = format!("{}...HEAD", self.branch());
        let mut paths = match self.diff(&range).await {
            Err(_) if self.tip().await.is_ok() => self.diff(&range).await?,
            paths => paths?,
        };
        if let Some(commit) = merges {
            let (brought, differing) = (self.brought(commit).await?, self.diff(&format!("{commit}..HEAD")).await?);
            paths.retain(|path| !brought.contains(path));
            paths.extend(brought.intersection(&differing).cloned());
        }
        Ok((self.head().await?, paths.into_iter().collect()))
    }

    /// The paths that `commit` has changed and the branch has not, once it has been merged here.
    async fn brought(&self, commit: &str) -> Result<BTreeSet<String>> {
        if !self.contains(commit).await? {
            return Ok(BTreeSet::new());
        }
        let branch = self.branch();
        Ok(&self.diff(&format!("{branch}...{commit}")).await? - &self.diff(&format!("{commit}...{branch}")).await?)
    }

    async fn diff(&self, range: &str) -> Result<BTreeSet<String>> {
        let diff =
            ["diff", "--name-only", "-z", "--no-renames", "--no-relative", "--ignore-submodules=dirty", range, "--"];
        Ok(self.git().run(&diff).await?.split_terminator('\0').map(str::to_owned).collect())
    }

    pub(crate) async fn put_back(&self, paths: &[String], merges: Option<&str>) -> Result<()> {
        let mut ours = paths.to_vec();
        if let Some(commit) = merges {
            let brought = self.brought(commit).await?;
            let theirs: Vec<_> = ours.extract_if(.., |path| brought.contains(path)).collect();
            self.restore(commit, &theirs).await?;
        }
        self.restore(&self.git().run(&["merge-base", &self.branch(), "HEAD"]).await?, &ours).await?;
        self.commit("Put back files that the turn was not to change").await.map(drop)
    }

    async fn restore(&self, commit: &str, paths: &[String]) -> Result<()> {
        let restore = [
            "--literal-pathspecs",
            "restore",
            &format!("--source={commit}"),
            "--staged",
            "--worktree",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        ];
        if !paths.is_empty() {
            self.git().feed(&restore, &paths.join("\0")).await?.ok_or("git could not put the files back")?;
        }
        Ok(())
    }

    /// Undoes changes inside submodules, which no commit of ours could hold, and returns those submodules.
    pub(crate) async fn put_back_submodules(&self, changed: &[String]) -> Result<Vec<String>> {
        if !self.top.join(".gitmodules").exists() && !changed.iter().any(|path| self.top.join(path).is_dir()) {
            return Ok(Vec::new());
        }
        let (index, mut touched) = (self.git().run(&["ls-files", "--stage", "-z"]).await?, Vec::new());
        for (_, path) in index.split('\0').filter_map(|entry| entry.strip_prefix("160000 ")?.split_once('\t')) {
            let directory = self.top.join(path);
            if directory.is_symlink() || !fs::read_dir(&directory).is_ok_and(|mut entries| entries.next().is_some()) {
                continue;
            }
            let inner = Git { directory: &directory, ..self.git() };
            if self.own_git_directory(&directory).is_none() {
                remove(&directory)?;
                fs::create_dir(&directory).map_err(|error| error.to_string())?;
            } else if inner.run(&STATUS).await?.is_empty() {
                continue;
            } else {
                inner.run(&["checkout", "--quiet", "--force"]).await?;
                inner.run(&["clean", "--quiet", "-ffd"]).await?;
            }
            touched.push(path.to_owned());
        }
        Ok(touched)
    }

    /// Removes those of the workspace's `files` that git ignores, unless they are as the set-up command left them.
    pub(crate) async fn remove_ignored(&self, files: impl Iterator<Item = &String>) -> Result<()> {
        let workspace = self.top.join(self.inner());
        let tracked = Git { directory: &workspace, ..self.git() }.run(&["ls-files", "-z"]).await?;
        let tracked: HashSet<_> = tracked.split('\0').collect();
        let changed_at = |path: &Path| path.symlink_metadata().ok().map(|file| loopx_os::changed_at(&file));
        let set_up = changed_at(&self.note("loopx-ready")?);
        let ignored = files.filter(|file| !tracked.contains(file.as_str())).map(|file| workspace.join(file));
        ignored.filter(|path| changed_at(path) > set_up).try_for_each(|path| remove(&path))
    }

    /// The changed files in which a merge's conflict is still marked.
    pub(crate) async fn unresolved(&self, changed: &[String]) -> Result<Vec<String>> {
        let marked = self.git().feed(&["grep", "-l", "-z", "-E", "^<{7} HEAD"], "").await?.unwrap_or_default();
        Ok(changed.iter().filter(|path| marked.split('\0').any(|marked| marked == *path)).cloned().collect())
    }

    pub(crate) async fn contains(&self, commit: &str) -> Result<bool> {
        self.git().succeeds(&["merge-base", "--is-ancestor", commit, "HEAD"]).await
    }
}

fn remove(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    removed.map_err(|error| format!("{}: {error}", path.display()))
}
