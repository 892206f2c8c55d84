//! Gives a check no more reach than the sandboxed agent whose code it runs.

use std::path::{Path, PathBuf};

use loopx_kernel::Sandbox;
use loopx_proto::Argv;

use crate::{
    config,
    process::{self, End, Limits, Spec},
    project::Place,
};

/// Under the user's home. Claude Code's sandbox hides such places too.
const CREDENTIALS: [&str; 15] = [
    ".aws",
    ".azure",
    ".claude",
    ".claude.json",
    ".codex",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".ssh",
];

/// No network, no other process, no socket under `/tmp` or `/run`, and a file system that is read-only.
const BUBBLEWRAP: &str = "bwrap --die-with-parent --unshare-net --unshare-pid --unshare-ipc --cap-drop ALL \
    --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --setenv TMPDIR /tmp \
    --tmpfs /run --ro-bind-try /run/current-system /run/current-system";

fn words(text: &str) -> Argv {
    text.split_whitespace().map(str::to_owned).collect()
}

/// What goes before the command of `spec`. `home` is the daemon's.
pub(super) fn wrapper(sandbox: &Sandbox, spec: &Spec, home: &Path) -> Argv {
    let Sandbox::Codex { program } = sandbox else { return bubblewrap(spec, home) };
    // Unlike a permission profile, this takes in the user's own settings for the sandbox, as `codex exec` does.
    [vec![program.clone()], words(r#"sandbox -c sandbox_mode="workspace-write" --"#)].concat()
}

fn bubblewrap(spec: &Spec, home: &Path) -> Argv {
    let mut argv = words(BUBBLEWRAP);
    let mut mount = |how: &str, from: Option<&Path>, at: &Path| {
        argv.push(how.to_owned());
        argv.extend(from.into_iter().chain([at]).map(|path| path.to_string_lossy().into_owned()));
    };
    let user = process::variable("HOME", spec.env.as_ref()).map(PathBuf::from);
    let hidden = user.iter().flat_map(|user| CREDENTIALS.map(|name| user.join(name)));
    let hidden = hidden.chain(config::files(home).filter(|file| !file.starts_with(home))).chain([home.to_owned()]);
    for path in hidden.filter_map(|path| path.canonicalize().ok()) {
        if path.is_dir() {
            mount("--tmpfs", None, &path)
        } else {
            mount("--ro-bind", Some(Path::new("/dev/null")), &path)
        }
    }
    // The checkout and its repository may be in a place that has just been hidden.
    let (workspace, place) = (Path::new(&spec.directory), Place::find("workspace", &spec.directory));
    let checkout = place.as_ref().ok().and_then(Place::checkout);
    checkout.iter().for_each(|(top, _)| mount("--ro-bind", Some(top), top));
    mount("--bind", Some(workspace), workspace);
    // What git or a host would later run outside the sandbox.
    let settings = [".git", ".claude", ".mcp.json"].map(|name| workspace.join(name));
    for path in settings.iter().map(PathBuf::as_path).chain(checkout.map(|(_, repository)| repository)) {
        mount("--ro-bind-try", Some(path), path);
    }
    mount("--chdir", None, workspace);
    [argv, vec!["--".to_owned()]].concat()
}

/// Why the sandbox cannot run even a command that does nothing, if it cannot.
pub(super) async fn fault(wrapper: &[String], spec: &Spec) -> Option<String> {
    let spec = Spec { argv: [wrapper, &words("true")].concat(), merge_output: true, ..spec.clone() };
    let limits = Limits { time: loopx_proto::Dur::seconds(30), flood: u64::MAX, keep: 500 };
    let ran = process::run(&spec, limits, std::future::pending()).await;
    (ran.end != End::Exited(0)).then(|| format!("its sandbox ({}) {}: {}", wrapper[0], ran.end, ran.stdout.trim()))
}

/// Whether Claude Code's own sandbox, and ours for its checks, can run here. Many containers forbid them.
pub(super) async fn has_bubblewrap(spec: &Spec) -> bool {
    let installed = ["bwrap", "socat"].iter().all(|program| process::on_path(program, spec.env.as_ref()));
    cfg!(target_os = "linux") && installed && fault(&words(BUBBLEWRAP), spec).await.is_none()
}
