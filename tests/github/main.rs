//! Issue-Fix with the real `gh` and `git`, against a stand-in for GitHub: `cargo test --test github`.

mod flow;
mod hub;
#[allow(dead_code)]
#[path = "../support/shell.rs"]
mod shell;
mod start;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

use std::fs;

use hub::Hub;
use serde_json::{Value, json};
use support::{Sandbox, Wire, eventually};

const ISSUE: &str = "https://github.com/acme/widget/issues/7";
const BRANCH: &str = "loopx/g";

/// It keeps each envelope, and does what its todo and the quoted text ask. `~/idle` makes it change nothing,
/// and `~/tamper` a protected file, once.
const AGENT: &str = r#"envelope=$(cat)
printf '%s\n' "$envelope" >>~/turns
test -e ~/idle || case $envelope in
    *'"route":"replan"'*) echo '{"outcome": "done", "no_followup": "Merged"}'; exit;;
    *'"text":"Reproduce issue'*) echo 'grep -qi hello greeting' >test.sh;;
    *'"text":"Fix issue'*) echo hello >greeting;;
    *'"text":"Revise'*'Add a note'*) echo Fixed >NEWS;;
    *'"text":"Make the checks pass'*'greeting:1: No full stop'*) echo hello. >greeting;;
    *'"text":"Make the changes'*'greeting:1: Use a capital'*) echo Hello. >greeting;;
    *'"text":"Merge the base'*) grep -q '^<<<<<<<' greeting && echo 'Hello, world.' >greeting;;
esac
rm ~/tamper 2>/dev/null && echo mine >rules
echo '{"outcome": "done", "evidence": ["test:greeting"], "summary": "As asked"}'"#;

/// A clone of `acme/widget` as the project, and a maintainer's clone beside it.
struct Scene {
    hub: Hub,
    owner: Wire,
    sandbox: Sandbox,
}

impl Scene {
    fn new() -> Self {
        Self::on("github.com")
    }

    fn on(host: &str) -> Self {
        let mut sandbox = Sandbox::under(&std::env::temp_dir());
        // Git may use nothing but files, and gh nothing but the socket.
        sandbox.sh(&format!(
            r#"put() {{ git config --global "$@"; }}
            put protocol.allow never; put protocol.file.allow always; put init.defaultBranch main
            put user.name Test; put user.email test@example.invalid
            put url.$HOME/acme.git.insteadOf https://{host}/acme/widget.git
            put url.$HOME/me.git.insteadOf git@{host}:me/widget.git
            mkdir -p ~/.config/gh; echo "http_unix_socket: $HOME/hub.sock" >~/.config/gh/config.yml
            git init -q; echo helo >greeting; git add .; git commit -qm First
            git clone -q --bare . ~/acme.git; git clone -q --bare . ~/me.git; git clone -q ~/acme.git ~/maintainer
            git remote add origin https://{host}/acme/widget.git; git remote add fork git@{host}:me/widget.git"#
        ));
        let hub = Hub::serve(&sandbox.path(""));
        sandbox.start(&[]);
        // Only the goal's environment has it, not the daemon's.
        sandbox
            .env
            .push((if host == "github.com" { "GH_TOKEN" } else { "GH_ENTERPRISE_TOKEN" }, hub::TOKEN.to_owned()));
        Self { hub, owner: sandbox.owner(), sandbox }
    }

    fn start(&self, issue: &str, flags: &[&str]) -> String {
        let agent = self.sandbox.script("agent", AGENT);
        let usual = ["issue-fix", "start", issue, "-g", "g", "--check", "sh test.sh", "--no-try", "--every", "30ms"];
        self.sandbox.loopx(&[&usual, flags, &["--", &agent]].concat()).ok()
    }

    /// With the pull request open. Returns its head.
    fn published(&mut self, flags: &[&str]) -> String {
        self.start(ISSUE, flags);
        self.approve("github.open_pull_request");
        self.sees("no checks yet");
        self.head()
    }

    fn call(&mut self, method: &str, mut params: Value) -> Value {
        params["goal"] = "g".into();
        self.owner.ok(method, params)
    }

    /// So that an effect which fails soon asks the owner.
    fn retry_at_once(&mut self) {
        self.call("updateGoal", json!({"policy": {"backoff": "10ms"}}));
    }

    /// The open gate or blocker that has these words.
    #[track_caller]
    fn asked(&mut self, words: &str) -> Value {
        self.until(words, |scene| {
            let questions = scene.call("listQuestions", json!({}))["items"].take();
            questions.as_array()?.iter().find(|it| it["text"].as_str().unwrap().contains(words)).cloned()
        })
    }

    fn answer(&mut self, words: &str, decision: &str, note: Option<&str>) {
        let gate = self.asked(words)["id"].take();
        self.call("resolveGate", json!({"gate": gate, "decision": decision, "note": note}));
    }

    fn approve(&mut self, words: &str) {
        self.answer(words, "approve", None);
    }

    fn monitor(&mut self) -> Value {
        self.call("getCard", json!({"card": "t1"}))
    }

    /// Waits until the monitor's card has these words.
    fn sees(&mut self, words: &str) {
        self.until(words, |scene| scene.monitor().to_string().contains(words).then_some(()));
    }

    /// Shows the goal's cards if it waits in vain.
    fn until<T>(&mut self, what: &str, mut found: impl FnMut(&mut Self) -> Option<T>) -> T {
        let waited = std::panic::AssertUnwindSafe(|| eventually(what, || found(self)));
        std::panic::catch_unwind(waited).unwrap_or_else(|_| panic!("{:#}", self.call("listTodos", json!({}))))
    }

    /// Waits until a look that began after this call has been acted on.
    fn looks_again(&mut self) {
        let looks = |scene: &Self| scene.hub.state().requests.iter().filter(|it| it.ends_with("Watch")).count();
        let before = looks(self);
        self.until("more looks", |scene| (looks(scene) >= before + 3).then_some(()));
    }

    fn head(&self) -> String {
        self.hub.state().tip("acme", BRANCH).unwrap()
    }

    /// Waits until the pull request has a head other than `old`, and the monitor has seen it.
    fn next_head(&mut self, old: &str) -> String {
        let head = self.until("a push", |scene| Some(scene.head()).filter(|head| head != old));
        self.sees(&head[..10]);
        head
    }

    fn turns(&mut self) -> Value {
        self.call("getGoal", json!({}))["spent_in_all"]["turns"].take()
    }

    fn envelope(&self, turn: usize) -> Value {
        fs::read_to_string(self.sandbox.path("turns")).unwrap().lines().nth(turn - 1).unwrap().parse().unwrap()
    }
}
