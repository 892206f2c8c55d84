//! The real Codex and Claude Code against a scripted model. `LOOPX_TEST_HOSTS` is a folder that `install` has filled.

mod headless;
mod interactive;
mod model;
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../support/shell.rs"]
mod shell;
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../support/mod.rs"]
mod support;

use std::{fs, path::Path};

use model::Model;
use support::Sandbox;

/// Declares a test for each host.
macro_rules! on_both_hosts {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn codex() {
                super::$test("codex");
            }

            #[test]
            fn claude() {
                super::$test("claude");
            }
        }
    )*};
}
use on_both_hosts;

/// A user with both hosts, and a git project whose test fails.
struct Desk {
    sandbox: Sandbox,
    codex: Model,
    claude: Model,
}

const CHECK: &str = "sh tests/add.sh";
const FIX: &str = "echo 'echo $(($1 + $2))' > add.sh";

fn installed() -> String {
    std::env::var("LOOPX_TEST_HOSTS").expect("LOOPX_TEST_HOSTS is a folder that tests/hosts/install has filled")
}

impl Desk {
    fn new() -> Self {
        // Both hosts' sandboxes may write under /tmp, which would hide what they keep a command from.
        let mut sandbox = Sandbox::under(Path::new("/var/tmp"));
        let (codex, claude) = (Model::start(), Model::start());
        sandbox.env = vec![
            ("PATH", format!("{}/bin:/usr/bin:/bin", installed())),
            ("SCRIPTED_KEY", "none".into()),
            ("ANTHROPIC_API_KEY", "none".into()),
            ("ANTHROPIC_BASE_URL", claude.url.clone()),
            ("CLAUDE_CODE_MAX_RETRIES", "0".into()),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1".into()),
            ("DISABLE_TELEMETRY", "1".into()),
            ("DISABLE_ERROR_REPORTING", "1".into()),
            ("DISABLE_AUTOUPDATER", "1".into()),
        ];
        fs::create_dir(sandbox.path(".codex")).unwrap();
        fs::write(sandbox.path(".codex/config.toml"), include_str!("codex.toml").replace("URL", &codex.url)).unwrap();
        sandbox.sh("mkdir tests && echo 'echo $(($1 - $2))' > add.sh");
        sandbox.sh("echo '[ $(sh add.sh 2 3) = 5 ] || { echo the sum is $(sh add.sh 2 3); exit 1; }' > tests/add.sh");
        sandbox.git_init();
        sandbox.start(&[]);
        Self { sandbox, codex, claude }
    }

    fn model(&self, host: &str) -> &Model {
        if host == "codex" { &self.codex } else { &self.claude }
    }

    fn await_closure(&self) {
        support::eventually("the goal to close", || {
            (self.sandbox.owner().ok("getGoal", serde_json::json!({"goal": "g"}))["status"] == "closed").then_some(())
        });
    }
}

impl Drop for Desk {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for arguments in [&["history"][..], &["status"], &["turn", "logs"]] {
                eprintln!("{}", self.sandbox.loopx(arguments).stdout);
            }
        }
    }
}
