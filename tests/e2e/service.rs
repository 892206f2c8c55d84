//! The service, and handing over to a new daemon. Whatever installs a service has only stand-ins on its `PATH`.

use std::{
    fs,
    io::{BufRead, BufReader, Lines},
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixDatagram,
    },
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    assert_has, run, running, sandbox,
    support::{LOOPX, LOOPXD, Sandbox, Wire, eventually},
};

/// All that means something in a unit, a property list or a template.
const AWKWARD: &str = r#"a b %h $HOME ${X} <&> {{log}} é"#;
const QUOTES: &str = r#"it's "x" \n"#;

/// The `PATH` holds these stand-ins and nothing else.
fn managed_by(programs: &[&str]) -> Sandbox {
    let mut sandbox = sandbox();
    let python = run(std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"])).ok();
    for directory in ["bin", "manager"] {
        fs::create_dir(sandbox.path(directory)).unwrap();
    }
    for program in programs {
        let file = sandbox.path("bin").join(program);
        fs::write(&file, format!("#!{python}{}", include_str!("../support/manager.py"))).unwrap();
        fs::set_permissions(file, PermissionsExt::from_mode(0o755)).unwrap();
    }
    sandbox.env.push(("PATH", sandbox.path("bin").display().to_string()));
    sandbox
}

fn under_systemd() -> Sandbox {
    managed_by(&["systemctl", "loginctl"])
}

impl Sandbox {
    fn pid(&self) -> u64 {
        self.json(&["daemon", "status"])["pid"].as_u64().unwrap()
    }

    #[track_caller]
    fn assert_the_service_runs(&self) {
        assert_eq!(self.pid().to_string(), fs::read_to_string(self.path("manager/pid")).unwrap());
    }

    #[track_caller]
    fn assert_nothing_is_installed(&self) {
        let units = fs::read_dir(self.path(".config/systemd/user")).into_iter().flatten();
        assert_eq!(units.count(), 0);
        assert!(!self.home.join("service.json").exists() && !self.path("manager/enabled").exists());
    }

    fn touch(&self, name: &str) {
        fs::write(self.path(name), "").unwrap();
    }

    /// Both binaries in a directory of this name. Returns the `loopx` there.
    fn binaries_in(&self, name: &str) -> String {
        let directory = self.path(name);
        fs::create_dir(&directory).unwrap();
        // By another process: a file that this one writes cannot be run while a child of another test holds it open.
        run(std::process::Command::new("cp").arg(LOOPX).arg(&directory)).ok();
        symlink(LOOPXD, directory.join("loopxd")).unwrap();
        directory.join("loopx").to_str().unwrap().to_owned()
    }

    fn install_with(&self, loopx: &str) -> PathBuf {
        let printed = run(self.command(loopx).args(["daemon", "install", "--format", "json"])).ok();
        serde_json::from_str::<Value>(&printed).unwrap()["file"].as_str().unwrap().into()
    }

    fn restart_in_background(&self) -> (Child, Lines<BufReader<ChildStdout>>) {
        let mut restart = self.command(LOOPX).args(["daemon", "restart"]).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(restart.stdout.take().unwrap()).lines();
        (restart, lines)
    }

    /// Two todos for `a1`, whose turns last until the file `go` exists and whose checks until `pass` does.
    fn start_a_slow_turn(&self) -> Wire {
        let mut owner = self.goal("g", json!({"env": {"PATH": "/usr/bin:/bin"}}));
        let check = ["sh", "-c", "until [ -e ../pass ]; do sleep 0.01; done"];
        owner.all("addTodo", ["One", "Two"].map(|text| json!({"goal": "g", "text": text, "check": check})));
        let receipt = r#"{"outcome": "done", "evidence": ["test:'$LOOPX_TURN'"]}"#;
        owner.host("g", &format!("echo >> ../turns; until [ -e ../go ]; do sleep 0.01; done; echo '{receipt}'"));
        self.lines("turns", 1);
        owner
    }
}

fn await_line(lines: &mut Lines<BufReader<ChildStdout>>, wanted: &str) {
    assert!(lines.any(|line| line.unwrap().contains(wanted)), "it never said `{wanted}`");
}

fn a_restart_waits_for_a_turn_and_its_check_and_keeps_leases(sandbox: &Sandbox) {
    let lease = sandbox.goal("other", json!({})).ok("claim", json!({"goal": "other", "agent": "a1"}))["turn"].take();
    let (old, _owner) = (sandbox.pid(), sandbox.start_a_slow_turn());
    let (mut restart, mut said) = sandbox.restart_in_background();
    await_line(&mut said, "a1's turn in g");
    assert_has(&sandbox.loopx(&["daemon", "status"]).ok(), &["draining"]);

    sandbox.touch("go");
    await_line(&mut said, "Waiting for a check in g.");
    assert_eq!(sandbox.pid(), old);
    sandbox.touch("pass");
    assert!(restart.wait().unwrap().success());

    assert_ne!(sandbox.pid(), old);
    assert!(sandbox.owner().changes("g", "turn_ended", 2).iter().all(|turn| turn["ending"] == "accepted"));
    assert_eq!(sandbox.json(&["turn", "show", "-g", "other"])["turn"], lease);
}

#[test]
fn a_restart_loses_nothing() {
    let sandbox = sandbox();
    sandbox.loopx(&["daemon", "restart"]).ok();
    a_restart_waits_for_a_turn_and_its_check_and_keeps_leases(&sandbox);
}

#[test]
fn a_restart_loses_nothing_under_a_manager() {
    let sandbox = under_systemd();
    sandbox.install_with(LOOPX);
    a_restart_waits_for_a_turn_and_its_check_and_keeps_leases(&sandbox);
    sandbox.assert_the_service_runs();
}

#[test]
fn a_drained_daemon_starts_no_turn_until_that_connection_closes() {
    let sandbox = running();
    let (mut owner, mut drainer) = (sandbox.start_a_slow_turn(), sandbox.owner());
    assert_eq!(sandbox.agent().refusal("drain", json!({})), "owner_required");
    assert_eq!(drainer.ok("drain", json!({})), json!({"running": [{"goal": "g", "work": "turn", "agent": "a1"}]}));
    sandbox.touch("go");
    sandbox.touch("pass");
    eventually("nothing to run", || (drainer.ok("drain", json!({})) == json!({})).then_some(()));
    let decision = owner.ok("shouldRun", json!({"goal": "g", "agent": "a1"}));
    assert_eq!((&decision["todo"]["text"], &decision["quota"]["turns"]), (&json!("Two"), &json!(1)));
    drop(drainer);
    sandbox.lines("turns", 2);
}

#[test]
fn a_restart_can_be_given_up_or_told_not_to_wait() {
    let sandbox = sandbox();
    sandbox.loopx(&["daemon", "start"]).ok();
    let (old, mut owner) = (sandbox.pid(), sandbox.start_a_slow_turn());
    sandbox.loopx(&["daemon", "restart", "--timeout", "1ms"]).fails_with(&["gave up waiting for a1's turn in g"]);
    let (mut restart, mut said) = sandbox.restart_in_background();
    await_line(&mut said, "a1's turn in g");
    restart.kill().unwrap();
    restart.wait().unwrap();
    eventually("the drain to end", || (owner.ok("getDaemon", json!({}))["draining"] == false).then_some(()));
    assert_eq!(sandbox.pid(), old);

    assert_ne!(sandbox.json(&["daemon", "restart", "--now"])["pid"], old);
    assert_eq!(sandbox.owner().changes("g", "turn_ended", 1)[0]["ending"], "interrupted");
    sandbox.lines("turns", 2);
}

/// The field case "version skew".
#[test]
fn the_old_daemon_stays_if_the_new_one_would_not_start() {
    let sandbox = running();
    let (old, loopx) = (sandbox.pid(), sandbox.binaries_in("new"));
    let restart = || run(sandbox.command(&loopx).args(["daemon", "restart"]).env("PATH", sandbox.path("new")));
    fs::write(sandbox.home.join("config.toml"), "lease = '4h'").unwrap();
    restart().fails_with(&["would not start", "lease"]);
    fs::remove_file(sandbox.home.join("config.toml")).unwrap();

    sandbox.add_a_future_migration();
    restart().fails_with(&["would not start", "newer version"]);
    fs::remove_file(sandbox.path("new/loopxd")).unwrap();
    restart().fails_with(&["would not start", "loopxd"]);
    sandbox.script("new/loopxd", "echo loopxd 0.0.1");
    restart().fails_with(&["would not start", "0.0.1"]);
    assert_eq!(sandbox.pid(), old);
}

#[test]
fn settings_that_break_during_the_wait_leave_the_old_daemon_at_work() {
    let sandbox = running();
    let (old, _owner) = (sandbox.pid(), sandbox.start_a_slow_turn());
    let (mut restart, mut said) = sandbox.restart_in_background();
    await_line(&mut said, "a1's turn in g");
    fs::write(sandbox.home.join("config.toml"), "lease = '4h'").unwrap();
    sandbox.touch("go");
    sandbox.touch("pass");
    assert_eq!(restart.wait().unwrap().code(), Some(1));
    sandbox.lines("turns", 2);
    assert_eq!(sandbox.pid(), old);
}

#[test]
fn the_manager_hears_of_readiness_life_and_the_stop_and_children_cannot_speak_to_it() {
    let mut sandbox = sandbox();
    let manager = UnixDatagram::bind(sandbox.path("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(90))).unwrap();
    let mut heard = std::iter::repeat_with(|| {
        let mut message = [0; 64];
        let length = manager.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).trim().to_owned()
    });
    let mut daemon = sandbox.command(LOOPXD);
    daemon.env("NOTIFY_SOCKET", sandbox.path("notify")).env("WATCHDOG_USEC", "400000");
    sandbox.start_as(daemon);
    assert_eq!(heard.by_ref().take(3).collect::<Vec<_>>(), ["READY=1", "WATCHDOG=1", "WATCHDOG=1"]);

    let check = json!({"project": sandbox.project, "check": ["env"], "timeout": "1m"});
    let seen = sandbox.owner().ok("tryCheck", check)["output"].to_string();
    assert!(seen.contains("LOOPX_NOTIFY__DESKTOP") && !seen.contains("NOTIFY_SOCKET") && !seen.contains("WATCHDOG"));
    sandbox.owner().send(crate::support::request("shutdown", json!({})));
    assert_eq!(heard.find(|message| message != "WATCHDOG=1").unwrap(), "STOPPING=1");
}

#[test]
fn the_service_takes_over_and_clients_then_leave_the_start_to_it() {
    let sandbox = under_systemd();
    assert_has(&sandbox.loopx(&["doctor"]).ok(), &["ok   service        not installed"]);
    let lease = sandbox.goal("g", json!({})).ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"].take();
    assert_has(
        &sandbox.loopx(&["daemon", "install"]).ok(),
        &["enable-linger", "does not see", "LOOPX_NOTIFY__DESKTOP"],
    );
    sandbox.assert_the_service_runs();
    assert_has(&sandbox.loopx(&["doctor"]).ok(), &["ok   service        installed", "warn service", "enable-linger"]);
    sandbox.touch("manager/linger");
    assert!(!sandbox.loopx(&["doctor"]).ok().contains("warn"));

    sandbox.loopx(&["daemon", "stop"]).ok();
    assert_eq!(sandbox.loopx(&["daemon", "status"]).status, 3);
    assert_eq!(sandbox.json(&["turn", "show"])["turn"], lease);
    sandbox.assert_the_service_runs();
    sandbox.loopx(&["daemon", "install"]).ok();
    sandbox.assert_the_service_runs();

    run(sandbox.command(LOOPX).args(["daemon", "uninstall"]).env("LOOPX_ROLE", "agent")).fails_with(&["owner"]);
    sandbox.loopx(&["daemon", "uninstall"]).ok();
    sandbox.assert_nothing_is_installed();
    assert_eq!(sandbox.loopx(&["daemon", "status"]).status, 3);
    assert_eq!(sandbox.json(&["turn", "show"])["turn"], lease);
}

/// The field case "hidden start failure".
#[test]
fn a_service_that_cannot_start_says_why_and_no_other_daemon_is_started() {
    for programs in [["systemctl"], ["launchctl"]] {
        let sandbox = managed_by(&programs);
        sandbox.install_with(LOOPX);
        sandbox.loopx(&["daemon", "stop"]).ok();
        fs::write(sandbox.home.join("config.toml"), "lease = '4h'").unwrap();
        sandbox.loopx(&["status"]).fails_with(&["unknown field", "lease"]);
        fs::remove_file(sandbox.home.join("config.toml")).unwrap();

        for verb in ["start", "kickstart", "disable", "bootout"] {
            sandbox.touch(&format!("manager/refuse-{verb}"));
        }
        sandbox.loopx(&["status"]).fails_with(&["refuses", "loopx daemon uninstall"]);
        assert_eq!(sandbox.loopx(&["daemon", "status"]).status, 3);
        sandbox.loopx(&["daemon", "uninstall"]).ok();
        sandbox.loopx(&["status"]).ok();
    }
}

#[test]
fn doctor_notices_a_service_that_is_disabled_or_bypassed() {
    let mut sandbox = under_systemd();
    sandbox.install_with(LOOPX);
    sandbox.loopx(&["daemon", "stop"]).ok();
    sandbox.start(&[]);
    assert_has(&sandbox.loopx(&["doctor"]).stdout, &["FAIL service", "not the service's"]);
    fs::remove_file(sandbox.path("manager/enabled")).unwrap();
    assert_has(&sandbox.loopx(&["doctor"]).stdout, &["FAIL service", "not enabled"]);
}

#[test]
fn an_install_that_fails_leaves_nothing_behind_and_a_daemon_running() {
    managed_by(&[]).loopx(&["daemon", "install"]).fails_with(&["no service manager"]);
    for (verb, cause) in [("show", "no manager for this user"), ("enable", "not installed"), ("start", "not installed")]
    {
        let sandbox = under_systemd();
        sandbox.loopx(&["daemon", "start"]).ok();
        let old = sandbox.pid();
        sandbox.touch(&format!("manager/refuse-{verb}"));
        sandbox.loopx(&["daemon", "install"]).fails_with(&[cause, &format!("refuses {verb}")]);
        sandbox.assert_nothing_is_installed();
        assert_eq!(sandbox.pid() == old, verb != "start");
    }
    let mut sandbox = under_systemd();
    sandbox.home = sandbox.path("two\nlines");
    sandbox.loopx(&["daemon", "install"]).fails_with(&["control character"]);
    sandbox.assert_nothing_is_installed();
}

#[test]
#[cfg(target_os = "linux")]
fn systemd_accepts_the_unit_and_reads_its_paths_as_they_are() {
    for name in [AWKWARD, QUOTES] {
        let mut sandbox = under_systemd();
        sandbox.home = sandbox.path(&format!("home {name}"));
        let unit = sandbox.install_with(&sandbox.binaries_in(name));
        sandbox.assert_the_service_runs();

        // It reads the file, and reaches no manager.
        let verify = |level| {
            let mut command = sandbox.command("/usr/bin/systemd-analyze");
            command.env("XDG_RUNTIME_DIR", sandbox.path("manager")).env("SYSTEMD_LOG_LEVEL", level);
            run(command.args(["verify", "--user", "--man=no"]).arg(&unit))
        };
        let verified = verify("info");
        assert_eq!((verified.status, &*verified.stderr), (0, ""));
        let home = sandbox.home.display();
        let read = [format!("Environment: LOOPX_HOME={home}\n"), format!("ToAppend: {home}/loopxd.log\n")];
        assert_has(&verify("debug").ok(), &[&read[0], &read[1], "Type: notify"]);
    }
}

#[test]
fn the_standard_home_gets_the_plain_name() {
    let mut sandbox = under_systemd();
    sandbox.home = sandbox.path(if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" });
    sandbox.home.push("loopx");
    assert_eq!(sandbox.install_with(LOOPX).file_name().unwrap(), Path::new("loopxd.service"));
}

/// The stand-in reads the property list with Python's `plistlib`.
#[test]
fn a_launchd_agent_is_installed_restarted_and_removed() {
    let mut sandbox = managed_by(&["launchctl"]);
    let name = format!("{AWKWARD} {QUOTES}");
    sandbox.home = sandbox.path(&format!("home {name}"));
    let loopx = sandbox.binaries_in(&name);
    sandbox.loopx(&["daemon", "start"]).ok();
    let file = sandbox.install_with(&loopx);
    assert!(file.starts_with(sandbox.path("Library/LaunchAgents")));
    for command in ["restart", "install"] {
        let old = sandbox.pid();
        sandbox.loopx(&["daemon", command]).ok();
        assert_ne!(sandbox.pid(), old);
        sandbox.assert_the_service_runs();
    }
    sandbox.loopx(&["daemon", "uninstall"]).ok();
    assert!(!file.exists() && !sandbox.path("manager/loaded").exists());
}
