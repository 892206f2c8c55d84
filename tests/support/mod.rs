//! The real binaries in a temporary directory with a cleared environment, and a bare client for the socket.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};

pub(crate) const LOOPX: &str = env!("CARGO_BIN_EXE_loopx");
pub(crate) const LOOPXD: &str = env!("CARGO_BIN_EXE_loopxd");

/// Only a test that has hung waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

pub(crate) struct Sandbox {
    root: tempfile::TempDir,
    pub(crate) home: PathBuf,
    pub(crate) project: PathBuf,
    pub(crate) daemon: Option<Child>,
    /// Added to the environment of each command.
    pub(crate) env: Vec<(&'static str, String)>,
}

impl Sandbox {
    /// No daemon runs in it yet.
    pub(crate) fn under(parent: &Path) -> Self {
        let root = tempfile::Builder::new().prefix("loopx-").tempdir_in(parent.canonicalize().unwrap()).unwrap();
        let (home, project) = (root.path().join("home"), root.path().join("project"));
        fs::create_dir(&project).unwrap();
        Self { root, home, project, daemon: None, env: Vec::new() }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        // `LOOPX_BINARIES` names a directory with other builds of the two, such as installed ones.
        let others = std::env::var_os("LOOPX_BINARIES").filter(|_| [LOOPX, LOOPXD].contains(&program));
        let other = others.map(|others| Path::new(&others).join(Path::new(program).file_name().unwrap()));
        let mut command = Command::new(other.unwrap_or_else(|| program.into()));
        command.env_clear().current_dir(&self.project).stdin(Stdio::null());
        command.env("PATH", "/usr/local/bin:/usr/bin:/bin").env("HOME", self.root.path()).env("TZ", "UTC");
        command
            .env("LOOPX_HOME", &self.home)
            .env("LOOPX_NOTIFY__DESKTOP", "false")
            .env("LOOPX_RUNNER__KEEP_AWAKE", "false");
        command.envs(self.env.iter().cloned());
        command
    }

    pub(crate) fn start(&mut self, settings: &[&str]) {
        let mut command = self.command(LOOPXD);
        command.args(settings.iter().flat_map(|setting| ["--set", setting]));
        self.start_as(command);
    }

    /// Returns when the daemon answers.
    pub(crate) fn start_as(&mut self, mut command: Command) {
        let log = fs::OpenOptions::new().create(true).append(true).open(self.path("daemon.log")).unwrap();
        self.daemon = Some(command.stderr(log).spawn().unwrap());
        eventually("the daemon to answer", || self.try_connect()).ok("listGoals", json!({"project": "/"}));
    }

    pub(crate) fn kill(&mut self) {
        let mut daemon = self.daemon.take().unwrap();
        daemon.kill().unwrap();
        daemon.wait().unwrap();
    }

    pub(crate) fn stop(&mut self) {
        self.owner().ok("shutdown", json!({}));
        assert!(self.daemon.take().unwrap().wait().unwrap().success());
    }

    pub(crate) fn socket(&self) -> Option<PathBuf> {
        fs::read_to_string(self.home.join("endpoint")).ok().map(PathBuf::from)
    }

    fn try_connect(&self) -> Option<Wire> {
        let stream = UnixStream::connect(self.socket()?).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Some(Wire { stream: BufReader::new(stream), line: String::new() })
    }

    pub(crate) fn agent(&self) -> Wire {
        self.try_connect().expect("the daemon is running")
    }

    pub(crate) fn owner(&self) -> Wire {
        let mut wire = self.agent();
        let key = fs::read_to_string(self.home.join("owner.key")).unwrap();
        wire.ok("initialize", json!({"client": "test", "owner_key": key}));
        wire
    }

    /// A goal in the project with the agent `a1`, and these settings on top.
    pub(crate) fn goal(&self, name: &str, settings: Value) -> Wire {
        let mut params = json!({"goal": name, "objective": "Ship it", "project": self.project, "agents": ["a1"]});
        params.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let mut owner = self.owner();
        owner.ok("createGoal", params);
        owner
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.daemon.is_some() {
            self.kill();
        } else if self.try_connect().is_some() {
            // The command line started this one.
            let _ = self.command(LOOPX).args(["daemon", "stop"]).output();
        }
        if std::thread::panicking() {
            eprintln!("{}", fs::read_to_string(self.path("daemon.log")).unwrap_or_default());
        }
    }
}

pub(crate) fn eventually<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = found() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

pub(crate) fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string() + "\n"
}

pub(crate) struct Wire {
    pub(crate) stream: BufReader<UnixStream>,
    line: String,
}

impl Wire {
    pub(crate) fn send(&mut self, text: impl AsRef<[u8]>) {
        self.stream.get_mut().write_all(text.as_ref()).unwrap();
    }

    pub(crate) fn line(&mut self) -> &str {
        self.line.clear();
        assert!(self.stream.read_line(&mut self.line).unwrap() > 0, "the daemon closed the connection");
        &self.line
    }

    pub(crate) fn receive(&mut self) -> Value {
        serde_json::from_str(self.line()).unwrap()
    }

    /// The whole response.
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(request(method, params));
        self.receive()
    }

    #[track_caller]
    pub(crate) fn ok(&mut self, method: &str, params: Value) -> Value {
        let mut response = self.call(method, params);
        assert!(response.get("result").is_some(), "{method}: {response}");
        response["result"].take()
    }

    /// Sends the calls as batches, and returns their results.
    pub(crate) fn all(&mut self, method: &str, params: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let calls: Vec<_> = params.into_iter().map(|params| request(method, params).trim_end().to_owned()).collect();
        let mut results = Vec::new();
        for batch in calls.chunks(1_000) {
            self.send(format!("[{}]\n", batch.join(",")));
            for mut response in serde_json::from_str::<Vec<Value>>(self.line()).unwrap() {
                assert!(response.get("result").is_some(), "{method}: {response}");
                results.push(response["result"].take());
            }
        }
        results
    }
}
