//! Fault runs on the real binaries, on Linux: `cargo test --test faults`. `docs/faults.md` has the full sizes.

mod crowd;
mod disk;
mod framing;
mod kills;
mod load;
mod methods;
mod pages;
mod proc;
#[allow(dead_code)]
#[path = "../support/shell.rs"]
mod shell;
mod soak;
#[allow(dead_code)]
#[path = "../support/mod.rs"]
mod support;

use std::{fs, os::unix::net::UnixStream, process::ExitStatus};

use serde_json::json;
use support::{LOOPXD, Sandbox, eventually};

fn sandbox() -> Sandbox {
    Sandbox::under(&std::env::temp_dir())
}

fn running() -> Sandbox {
    let mut sandbox = sandbox();
    sandbox.start(&[]);
    sandbox
}

impl Sandbox {
    /// Starts the daemon and does not wait for it. The log is of this start alone.
    fn launch(&mut self) {
        let log = fs::File::create(self.path("daemon.log")).unwrap();
        self.daemon = Some(self.command(LOOPXD).stderr(log).spawn().unwrap());
    }

    /// Waits until the daemon serves, or has ended with some last words.
    fn try_start(&mut self) -> Result<(), (ExitStatus, String)> {
        self.launch();
        let log = self.path("daemon.log");
        eventually("the daemon to start or end", || {
            if let Some(status) = self.daemon.as_mut()?.try_wait().unwrap() {
                self.daemon = None;
                return Some(Err((status, fs::read_to_string(&log).unwrap())));
            }
            let is_ready = fs::read_to_string(&log).unwrap().contains(" ready ");
            (is_ready && UnixStream::connect(self.socket()?).is_ok()).then_some(Ok(()))
        })
    }

    /// `kill -9`, which nothing that the daemon started may outlive.
    fn crash(&mut self) {
        self.kill();
        eventually("the children to end", || (self.processes() == 0).then_some(()));
    }

    /// Returns how many events the log has.
    #[track_caller]
    fn assert_sound(&self) -> u64 {
        let mut owner = self.owner();
        // A long log takes long.
        owner.stream.get_ref().set_read_timeout(None).unwrap();
        let verified = owner.ok("verifyStore", json!({}));
        assert_eq!(verified["faults"], json!([]));
        verified["events"].as_u64().unwrap()
    }
}
