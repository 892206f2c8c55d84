//! Headless Chromium, driven through ChromeDriver.

use std::{
    env,
    fs::{self, File},
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, geteuid},
};
use serde_json::{Value, json};

use crate::support::eventually;

const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,1400",
];

/// WebDriver's name for the field that holds an element's id.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

fn on_path(names: &[&str]) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    env::split_paths(&path).flat_map(|folder| names.iter().map(move |name| folder.join(name))).find(|it| it.is_file())
}

pub(crate) struct Chromium {
    driver: Child,
    session: String,
    http: ureq::Agent,
    _home: tempfile::TempDir,
}

impl Chromium {
    /// `None` unless both programs are on `PATH`.
    pub(crate) fn start() -> Option<Self> {
        let (browser, driver) = (on_path(&["chromium", "chromium-browser"])?, on_path(&["chromedriver"])?);
        let home = tempfile::tempdir().unwrap();
        let log = home.path().join("driver.log");
        let mut command = Command::new(driver);
        command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.path()).env("TMPDIR", home.path());
        command.arg("--port=0").stdout(File::create(&log).unwrap()).stderr(Stdio::null()).process_group(0);
        let driver = command.spawn().unwrap();
        let port = eventually("ChromeDriver to listen", || {
            let said = fs::read_to_string(&log).unwrap();
            Some(said.split_once("successfully on port ")?.1.split_once('.')?.0.to_owned())
        });

        let http = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().into();
        let mut chromium = Self { driver, session: format!("http://127.0.0.1:{port}/session"), http, _home: home };
        // Chromium does not start as root with its sandbox on.
        let flags: Vec<_> = FLAGS.into_iter().chain(geteuid().is_root().then_some("--no-sandbox")).collect();
        let wanted =
            json!({"goog:chromeOptions": {"binary": browser, "args": flags}, "goog:loggingPrefs": {"browser": "ALL"}});
        let started = chromium.command("", json!({"capabilities": {"alwaysMatch": wanted}}));
        chromium.session += &format!("/{}", started["sessionId"].as_str().unwrap());
        Some(chromium)
    }

    #[track_caller]
    pub(crate) fn command(&self, path: &str, body: Value) -> Value {
        let mut response = self.http.post(format!("{}{path}", self.session)).send(body.to_string()).unwrap();
        let mut answer: Value = serde_json::from_str(&response.body_mut().read_to_string().unwrap()).unwrap();
        assert!(response.status().is_success(), "{path} {body}: {}", answer["value"]["message"]);
        answer["value"].take()
    }

    /// Has this window run a script before each page's own.
    pub(crate) fn run_first(&self, source: &str) {
        self.command(
            "/goog/cdp/execute",
            json!({"cmd": "Page.addScriptToEvaluateOnNewDocument", "params": {"source": source}}),
        );
    }

    pub(crate) fn go(&self, url: &str) {
        self.command("/url", json!({"url": url}));
    }

    /// The value of a JavaScript expression, awaited if it is a promise.
    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        self.command("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Waits until there is one.
    pub(crate) fn find(&self, selector: &str) -> Value {
        let query = format!("document.querySelector({})", json!(selector));
        eventually(selector, || Some(self.eval(&query)).filter(|element| !element.is_null()))
    }

    fn act_on(&self, selector: &str, action: &str, body: Value) {
        self.command(&format!("/element/{}/{action}", self.find(selector)[ELEMENT].as_str().unwrap()), body);
    }

    /// Like a person, it lets a button that has just moved come to rest.
    pub(crate) fn click(&self, selector: &str) {
        self.act_on(&format!("{selector}:not([data-moved])"), "click", json!({}));
    }

    pub(crate) fn type_into(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({"text": text}));
    }

    /// Presses keys, wherever the focus is.
    pub(crate) fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>()});
        self.command("/actions", json!({"actions": [keyboard]}));
    }

    /// Moves the pointer onto an element, and clicks so many times.
    pub(crate) fn point_at(&self, selector: &str, clicks: usize) {
        let mut actions = vec![json!({"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0})];
        let click = ["pointerDown", "pointerUp"].map(|kind| json!({"type": kind, "button": 0}));
        actions.extend((0..clicks).flat_map(|_| click.clone()));
        self.command("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": actions}]}));
    }

    /// Waits until an element that matches has this text in it.
    pub(crate) fn sees(&self, selector: &str, text: &str) {
        let (all, wanted) = (json!(selector), json!(text));
        let test = format!("[...document.querySelectorAll({all})].some((it) => it.textContent.includes({wanted}))");
        eventually(&format!("{wanted} in {selector}"), || (self.eval(&test) == true).then_some(()));
    }

    /// The console's errors and warnings since the last call. A breach of the content policy is one.
    pub(crate) fn complaints(&self) -> Vec<Value> {
        let mut entries: Vec<Value> =
            serde_json::from_value(self.command("/se/log", json!({"type": "browser"}))).unwrap();
        entries.retain(|entry| entry["level"] == "SEVERE" || entry["level"] == "WARNING");
        entries
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = self.http.delete(&self.session).call();
        let _ = killpg(Pid::from_raw(self.driver.id().cast_signed()), Signal::SIGKILL);
        let _ = self.driver.wait();
    }
}
