//! The dashboard and content-ops in headless Chromium: `cargo test --test browser`, with `chromium` and `chromedriver`
//! on `PATH`, and Debian's `python3-jsonschema`.

mod answers;
mod chromium;
#[path = "../content_ops/mod.rs"]
mod content_ops;
mod explore;
mod live;
mod publishing;
mod safety;
mod schemas;
mod served;
#[path = "../support/mod.rs"]
mod support;
mod views;

use chromium::Chromium;
use serde_json::{Value, json};
use served::Served;
use support::{Sandbox, Wire};

/// The page also reads again as time passes, which would hide a fault in its live updates. So its long timers run only
/// when a test calls `passTime`.
const STOPPED_CLOCK: &str = "{
    const [real, now, held] = [setTimeout, Date.now, []];
    window.setTimeout = (run, delay) => (delay < 15_000 ? real(run, delay) : void held.push(run));
    window.passTime = (hours) => {
        Date.now = () => now() + hours * 3_600_000;
        held.splice(0).forEach((run) => run());
    };
}";

/// The goal `g` with the agent `a1`, a dashboard, and a browser that has not opened it yet.
struct Scene {
    browser: Chromium,
    served: Served,
    owner: Wire,
    sandbox: Sandbox,
}

impl Scene {
    fn new() -> Self {
        let mut sandbox = Sandbox::under(&std::env::temp_dir());
        sandbox.start(&[]);
        let owner = sandbox.goal("g", json!({"policy": {"backoff": "0s"}}));
        let browser = Chromium::start().expect("chromium and chromedriver are on PATH");
        browser.run_first(STOPPED_CLOCK);
        Self { browser, served: Served::start(&sandbox, &["--no-open"]), owner, sandbox }
    }

    /// Follows the link, to a view such as `goals/g/turns`.
    fn open(&mut self, view: &str) {
        self.browser.go(&format!("{}/#/{view}?ticket={}", self.served.origin, self.served.ticket()));
        self.served.next_link();
        self.browser.sees(".connection", "Live");
    }

    fn go(&self, view: &str) {
        self.browser.go(&format!("{}/#/{view}", self.served.origin));
    }

    /// The owner's call about `g`.
    #[track_caller]
    fn call(&mut self, method: &str, mut params: Value) -> Value {
        params["goal"] = "g".into();
        self.owner.ok(method, params)
    }

    fn card(&mut self, id: &str) -> Value {
        self.call("getCard", json!({"card": id}))
    }

    /// A whole turn of `a1` on a todo.
    fn turn(&mut self, todo: &str, mut receipt: Value) {
        receipt["turn"] = self.call("claim", json!({"agent": "a1", "todo": todo}))["turn"]["id"].take();
        self.owner.ok("submitReceipt", receipt);
    }

    #[track_caller]
    fn assert_clean_console(&self) {
        assert_eq!(self.browser.complaints(), [Value::Null; 0]);
    }
}

/// The selector of a part of what asks the owner about a card of `g`.
fn need(card: &str, part: &str) -> String {
    format!(".need form[aria-label$='in g {card}'] {part}")
}
