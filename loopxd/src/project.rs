//! Which project a path belongs to. A checkout, its linked worktrees and its subdirectories are one.

use std::{
    fs,
    path::{Path, PathBuf},
};

use loopx_kernel::Project;
use loopx_proto::Refusal;

pub(crate) struct Place {
    directory: PathBuf,
    checkout: Option<Checkout>,
}

struct Checkout {
    top: PathBuf,
    /// The git directory that all of a repository's worktrees share.
    repository: PathBuf,
}

impl Place {
    /// `field` names the param for errors.
    pub(crate) fn find(field: &str, path: &str) -> Result<Self, Refusal> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Refusal::invalid(format!("{field}: {}: {cause}", loopx_kernel::shorten(path, 200)))
                .hint("Give the absolute path of a directory that exists.")
        };
        if !Path::new(path).is_absolute() {
            return Err(refuse(&"not an absolute path"));
        }
        let directory = loopx_os::canonicalize(path).map_err(|error| refuse(&error))?;
        if !directory.is_dir() || directory.to_str().is_none() {
            return Err(refuse(&"not a directory with a UTF-8 name"));
        }
        let checkout =
            directory.ancestors().find_map(|top| Some(Checkout { top: top.into(), repository: repository(top)? }));
        Ok(Self { directory, checkout })
    }

    pub(crate) fn project(&self) -> Project {
        Project { directory: text(&self.directory), root: text(self.root()) }
    }

    fn root(&self) -> &Path {
        self.checkout.as_ref().map_or(&self.directory, |checkout| &checkout.repository)
    }

    /// The top of its checkout, and the git directory that all of that repository's worktrees share.
    pub(crate) fn checkout(&self) -> Option<(&Path, &Path)> {
        self.checkout.as_ref().map(|checkout| (&*checkout.top, &*checkout.repository))
    }

    /// Its path within its checkout.
    pub(crate) fn inner(&self) -> &Path {
        self.checkout().and_then(|(top, _)| self.directory.strip_prefix(top).ok()).unwrap_or(Path::new(""))
    }

    pub(crate) fn belongs_to(&self, project: &Project) -> bool {
        self.root() == Path::new(&project.root) || self.directory.starts_with(&project.directory)
    }

    /// Where a turn that works here has its checks run: the project directory, or its twin in a linked worktree.
    /// Never a subdirectory of the agent's choosing, where `./test.sh` could be anything.
    pub(crate) fn workspace_in(&self, project: &Project) -> Result<String, Refusal> {
        let home = Self::find("project", &project.directory)?;
        match (&self.checkout, &home.checkout) {
            (Some(here), Some(there)) if here.repository == there.repository => {
                Ok(text(&here.top.iter().chain(home.inner()).collect::<PathBuf>()))
            }
            _ if self.directory.starts_with(&home.directory) => Ok(project.directory.clone()),
            _ => Err(Refusal::invalid(format!("workspace: {} is outside the project", self.directory.display()))
                .hint(format!("Work in {}, or in one of its linked worktrees.", project.directory))),
        }
    }
}

/// In a linked worktree `.git` is a file that names this directory. An empty `.git`, as sandboxes leave in `/tmp`, is none.
pub(crate) fn git_directory(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let link = dot_git.is_file().then(|| fs::read_to_string(&dot_git).ok()).flatten();
    link.map_or(Some(dot_git), |link| Some(top.join(link.strip_prefix("gitdir:")?.trim())))
        .filter(|own| own.join("HEAD").exists())
}

fn repository(top: &Path) -> Option<PathBuf> {
    let own = git_directory(top)?;
    let common = fs::read_to_string(own.join("commondir")).unwrap_or_default();
    loopx_os::canonicalize(own.join(common.trim())).ok()
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
