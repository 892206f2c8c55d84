//! Reads the files that a goal's protected globs match.

use std::{collections::BTreeMap, fs, io, path::Path, sync::Arc};

use globset::{Glob, GlobSet, GlobSetBuilder};
use loopx_kernel::{Digest, Manifest};
use loopx_proto::{ErrorCode, Refusal, limits};
use walkdir::WalkDir;

/// What tools write beside sources by themselves. Running the tests must not count as changing them.
/// A glob that starts inside one of these still reaches it.
const TOOL_OUTPUT: [&str; 10] = [
    ".git",
    ".DS_Store",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".venv",
    "__pycache__",
    "node_modules",
    "target",
];

pub(crate) async fn scan(directory: String, globs: Vec<String>) -> Result<Manifest, Refusal> {
    if globs.is_empty() {
        return Ok(Manifest::default());
    }
    let scan = tokio::task::spawn_blocking(move || walk(Path::new(&directory), &globs));
    scan.await.map_err(|_| Refusal::new(ErrorCode::Overloaded, "the daemon is stopping"))?
}

/// Protected globs or write scopes, over paths within the project directory.
pub(crate) struct Globs {
    included: Vec<String>,
    include: GlobSet,
    exclude: GlobSet,
}

impl Globs {
    pub(crate) fn new(directory: &Path, globs: &[String]) -> Result<Self, Refusal> {
        let (excluded, included): (Vec<_>, Vec<_>) = globs.iter().partition(|glob| glob.starts_with('!'));
        let included = included.into_iter().map(|glob| relative(directory, glob)).collect::<Result<Vec<_>, _>>()?;
        let excluded =
            excluded.into_iter().map(|glob| relative(directory, &glob[1..])).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            include: matcher(&included)?,
            exclude: matcher(&excluded)?,
            included: included.into_iter().map(str::to_owned).collect(),
        })
    }

    pub(crate) fn is_match(&self, path: &Path) -> bool {
        self.include.is_match(path) && !self.exclude.is_match(path)
    }
}

fn walk(directory: &Path, globs: &[String]) -> Result<Manifest, Refusal> {
    let Globs { included, include, exclude } = Globs::new(directory, globs)?;
    let mut files = BTreeMap::new();
    for glob in included {
        let literal = glob.split('/').take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
        let start = literal.fold(directory.to_owned(), |path, part| path.join(part));
        let inner = |entry: &walkdir::DirEntry| entry.path().strip_prefix(directory).unwrap_or(entry.path()).to_owned();
        let wanted = |entry: &walkdir::DirEntry| {
            let tool_output = entry.depth() > 0 && TOOL_OUTPUT.iter().any(|name| entry.file_name() == *name);
            !tool_output && !exclude.is_match(inner(entry))
        };
        for entry in WalkDir::new(start).into_iter().filter_entry(wanted) {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) if error.io_error().is_some_and(is_absent) => continue,
                Err(error) => return Err(Refusal::invalid(format!("protected: {error}"))),
            };
            let path = inner(&entry);
            if entry.file_type().is_dir() || !include.is_match(&path) {
                continue;
            }
            // With slashes, as git gives it.
            let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            match digest(entry.path()) {
                Ok(digest) => drop(files.insert(name, digest)),
                Err(error) if is_absent(&error) => {}
                Err(error) => return Err(Refusal::invalid(format!("protected: {}: {error}", path.display()))),
            }
            if files.len() > limits::PROTECTED_FILES {
                let message = format!("protected: the globs match more than {} files", limits::PROTECTED_FILES);
                return Err(
                    Refusal::new(ErrorCode::LimitExceeded, message).hint("Narrow them, or exclude with `!GLOB`.")
                );
            }
        }
    }
    Ok(Manifest(Arc::new(files)))
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

/// `./tests/`, `tests` and `/the/project/tests` all name the same thing.
fn relative<'a>(directory: &Path, glob: &'a str) -> Result<&'a str, Refusal> {
    let inner = Path::new(glob).strip_prefix(directory).ok().and_then(Path::to_str).unwrap_or(glob);
    let inner = inner.trim_start_matches("./").trim_end_matches('/');
    if inner.starts_with('/') || inner.split('/').any(|part| part == "..") {
        return Err(Refusal::invalid(format!("the glob {} is outside the project", loopx_kernel::shorten(glob, 200))));
    }
    Ok(if inner.is_empty() || inner == "." { "**" } else { inner })
}

/// A glob that matches a directory matches all that is in it.
fn matcher(globs: &[&str]) -> Result<GlobSet, Refusal> {
    let build = || {
        let mut set = GlobSetBuilder::new();
        for glob in globs {
            set.add(Glob::new(glob)?).add(Glob::new(&format!("{glob}/**"))?);
        }
        set.build()
    };
    build().map_err(|error| Refusal::invalid(error.to_string()))
}

/// Of where a link points, and of a regular file's contents. Reading a pipe or a device might never end.
fn digest(path: &Path) -> io::Result<Digest> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(fs::read_link(path).unwrap_or_default().as_os_str().as_encoded_bytes()).update(&[0]);
    if path.is_file() {
        hasher.update_reader(fs::File::open(path)?)?;
    }
    Ok(hasher.finalize().into())
}
