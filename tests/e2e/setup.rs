//! `loopx setup`, on files that the user has written.

use std::fs;

use crate::{assert_has, sandbox, support::Sandbox};

const HOOKS: &str = "{\n\t\"hooks\": {\n\t\t\"Stop\": [\n\t\t\t{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}\n\t\t]\n\t}\n}\n";

/// Each client's file for servers, with what a user keeps in it, and its file for hooks.
const FILES: [(&str, &str, &str, &str); 2] = [
    (
        "codex",
        ".codex/config.toml",
        "# Mine\nkey   = 'secret' # why\n\n[mcp_servers.other]\ncommand = \"x\"\n",
        ".codex/hooks.json",
    ),
    (
        "claude",
        ".claude.json",
        "{\n    \"key\": \"secret\",\n    \"big\": 1.10000000000000000001\n}\n",
        ".claude/settings.json",
    ),
];

/// Every file under the user's home, by name.
fn home(sandbox: &Sandbox) -> String {
    sandbox.sh("cd && for file in $(find . -type f | sort); do echo $file; cat $file; done")
}

#[test]
fn it_can_be_run_twice_and_removing_it_leaves_the_files_as_they_were() {
    for ((client, servers, text, hooks), newline) in
        FILES.into_iter().flat_map(|files| [(files, "\n"), (files, "\r\n")])
    {
        let sandbox = sandbox();
        sandbox.sh("mkdir ~/.codex ~/.claude");
        fs::write(sandbox.path(servers), text.replace('\n', newline)).unwrap();
        fs::write(sandbox.path(hooks), HOOKS.replace('\n', newline)).unwrap();
        let before = home(&sandbox);

        let shown = sandbox.loopx(&["setup", client, "--dry-run"]).ok();
        assert!(shown.contains("+ hooks.Stop runs") && !shown.contains("secret"), "{shown}");
        assert_eq!(home(&sandbox), before);

        sandbox.loopx(&["setup", client]).ok();
        let installed = home(&sandbox);
        assert_has(&installed, &["\"mcp\"", "loopx hook", "skills/loopx/SKILL.md", "secret", "\"mine\""]);
        sandbox.loopx(&["setup", client]).ok();
        assert_eq!(home(&sandbox), installed);

        sandbox.loopx(&["setup", client, "--remove"]).ok();
        assert_eq!(home(&sandbox), before);
    }
}

#[test]
fn one_file_that_cannot_be_parsed_leaves_all_untouched() {
    for (client, servers, _, hooks) in FILES {
        for broken in [servers, hooks] {
            let sandbox = sandbox();
            sandbox.sh("mkdir ~/.codex ~/.claude");
            fs::write(sandbox.path(broken), "\n{\"key\": \"secret\",").unwrap();
            let before = home(&sandbox);
            let ran = sandbox.loopx(&["setup", client]);
            assert!(!ran.stderr.contains("secret"), "{ran:?}");
            ran.fails_with(&[broken, "line 2"]);
            assert_eq!(home(&sandbox), before);
        }
    }
}
