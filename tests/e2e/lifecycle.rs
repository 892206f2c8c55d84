//! Starting, stopping and configuring the daemon, and what it leaves on disk.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    os::unix::{fs::PermissionsExt, net::UnixListener},
    process::Stdio,
};

use serde_json::{Value, json};
use sqlx::{ConnectOptions, Connection, sqlite::SqliteConnectOptions};

use crate::{
    assert_has, run, running, sandbox,
    support::{LOOPX, LOOPXD, Sandbox, request},
};

impl Sandbox {
    /// As a newer version would leave the store.
    pub(crate) fn add_a_future_migration(&self) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let mut store = SqliteConnectOptions::new().filename(self.home.join("loopx.db")).connect().await.unwrap();
            let future = "INSERT INTO _sqlx_migrations VALUES (9999, 'future', CURRENT_TIMESTAMP, 1, x'00', 0)";
            sqlx::query(future).execute(&mut store).await.unwrap();
            store.close().await.unwrap();
        });
    }
}

#[test]
fn commands_that_race_to_start_the_daemon_all_reach_the_same_one() {
    let sandbox = sandbox();
    assert_eq!(sandbox.loopx(&["daemon", "status"]).status, 3);
    let start =
        || sandbox.command(LOOPX).args(["daemon", "start", "--format", "json"]).stdout(Stdio::piped()).spawn().unwrap();
    let racers: Vec<_> = (0..6).map(|_| start()).collect();
    let pid = |racer: std::process::Child| {
        serde_json::from_slice::<Value>(&racer.wait_with_output().unwrap().stdout).unwrap()["pid"].take()
    };
    let pids: Vec<_> = racers.into_iter().map(pid).collect();
    assert!(pids[0].is_number() && pids.iter().all(|pid| *pid == pids[0]), "{pids:?}");

    let second = run(&mut sandbox.command(LOOPXD));
    assert_eq!(second.status, 75, "{second:?}");
    assert_eq!(sandbox.json(&["daemon", "status"])["pid"], pids[0]);
}

#[test]
fn no_acknowledged_write_is_lost_to_kill_9() {
    let mut sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let add = |n| json!({"goal": "g", "text": format!("Todo {n}"), "idempotency_key": format!("k{n}")});
    owner.send((1..=500).map(|n| request("addTodo", add(n))).collect::<String>());
    for _ in 0..50 {
        assert!(owner.receive().get("result").is_some());
    }
    sandbox.kill();
    sandbox.start(&[]);
    let mut owner = sandbox.owner();
    assert!(owner.ok("listTodos", json!({"goal": "g"}))["total"].as_u64() >= Some(50));
    // Sending them all again adds those that were lost, and no other.
    let ids = owner.all("addTodo", (1..=500).map(add));
    assert!(ids.iter().zip(1..).all(|(added, n)| added["id"] == format!("t{n}")));
}

#[test]
fn sigterm_stops_the_daemon_cleanly_and_keeps_leases() {
    let mut sandbox = running();
    let turn = sandbox.goal("g", json!({})).ok("claim", json!({"goal": "g", "agent": "a1"}))["turn"].take();
    let (mut daemon, socket) = (sandbox.daemon.take().unwrap(), sandbox.socket().unwrap());
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(daemon.id().cast_signed()), nix::sys::signal::SIGTERM).unwrap();
    assert!(daemon.wait().unwrap().success());
    assert!(!socket.exists());
    assert_eq!(sandbox.json(&["turn", "show"])["turn"], turn);
}

#[test]
fn a_client_that_is_watching_does_not_undo_a_stop() {
    let mut sandbox = running();
    sandbox.goal("g", json!({}));
    let mut watch = sandbox
        .command(LOOPX)
        .args(["watch", "--after", "0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut shown = BufReader::new(watch.stdout.take().unwrap()).lines();
    shown.next();
    sandbox.stop();
    assert_eq!(watch.wait().unwrap().code(), Some(1));
    assert_eq!(sandbox.loopx(&["daemon", "status"]).status, 3);
}

/// The field case "hidden start failure".
#[test]
fn a_daemon_that_cannot_start_says_why_through_the_command_that_started_it() {
    let sandbox = sandbox();
    fs::write(sandbox.path("precious"), "keep").unwrap();
    let elsewhere = |socket: &str| run(sandbox.command(LOOPX).arg("status").env("LOOPX_SOCKET", sandbox.path(socket)));
    elsewhere("missing/socket").fails_with(&["cannot listen on", "missing/socket"]);
    elsewhere("precious").fails_with(&["other than a socket"]);
    assert_eq!(fs::read_to_string(sandbox.path("precious")).unwrap(), "keep");

    fs::write(sandbox.home.join("loopx.db"), "This is not a database, and it is long enough to show it.".repeat(9))
        .unwrap();
    sandbox.loopx(&["status"]).fails_with(&["loopx.db", "not a database"]);
}

#[test]
fn later_sources_of_settings_win_and_an_unknown_key_is_an_error() {
    let sandbox = sandbox();
    let check = |variable: Option<(&str, &str)>, flags: &[&str]| {
        run(sandbox.command(LOOPXD).arg("--check-config").args(flags).envs(variable))
    };
    let user =
        sandbox.path(if cfg!(target_os = "macos") { "Library/Application Support/loopx" } else { ".config/loopx" });
    for directory in [&user, &sandbox.home] {
        fs::create_dir_all(directory).unwrap();
    }
    // 0 is not allowed, so whether the settings pass shows which source won.
    fs::write(user.join("config.toml"), "\u{feff}[runner]\r\nmax_turns = 0\r\n").unwrap();
    check(None, &[]).fails_with(&["max_turns", "config.toml"]);
    fs::write(sandbox.home.join("config.toml"), "runner.max_turns = 1").unwrap();
    check(None, &[]).ok();
    check(Some(("LOOPX_RUNNER__MAX_TURNS", "0")), &[]).fails_with(&["MAX_TURNS"]);
    check(Some(("LOOPX_RUNNER__MAX_TURNS", "0")), &["--set", "runner.max_turns=2"]).ok();

    check(Some(("LOOPX_RUNNER__MAX_TRUNS", "2")), &[]).fails_with(&["max_truns"]);
    check(None, &["--set", "log.level=loud"]).fails_with(&["log.level"]);
    check(None, &["--set", "backup.every=0s"]).fails_with(&["backup.keep"]);
    fs::write(sandbox.home.join("config.toml"), "[notify]\nwebhook = \"https://hooks.example/T0K3N\n").unwrap();
    let unclosed = check(None, &[]);
    assert!(!unclosed.stderr.contains("T0K3N"), "{unclosed:?}");
    unclosed.fails_with(&["line 2", "config.toml"]);
    let file = sandbox.home.join("config.toml");
    fs::write(&file, "[notify]\ncommand = 'hunter2'\n").unwrap();
    let mistyped = check(None, &[]);
    assert!(!mistyped.stderr.contains("hunter2"), "{mistyped:?}");
    mistyped.fails_with(&[&format!("bad setting notify.command in {}: expected", file.display())]);
    fs::write(sandbox.home.join("config.toml"), "lease = '4h'").unwrap();
    sandbox.loopx(&["status"]).fails_with(&["unknown field", "lease"]);
    assert_has(&sandbox.loopx(&["doctor"]).stdout, &["FAIL settings", "lease"]);
}

#[test]
fn other_users_can_read_nothing_and_reach_nothing() {
    let mut sandbox = sandbox();
    fs::create_dir(&sandbox.home).unwrap();
    let mut careless = sandbox.command("sh");
    careless.args(["-c", &format!("umask 0; exec {LOOPXD}")]);
    sandbox.start_as(careless);
    sandbox.goal("g", json!({"env": {"TOKEN": "x"}}));
    let inside = sandbox.sh("find ../home -mindepth 1");
    assert_has(&inside, &["owner.key", "loopx.db-wal", "loopxd.sock", "env/"]);
    for path in inside.lines() {
        assert_eq!(fs::metadata(sandbox.project.join(path)).unwrap().permissions().mode() & 0o077, 0, "{path}");
    }
}

#[test]
fn a_home_too_long_for_a_socket_path_works() {
    let mut sandbox = sandbox();
    sandbox.home = sandbox.path(&"long/".repeat(40));
    assert_has(&sandbox.loopx(&["doctor"]).ok(), &["ok   daemon"]);
}

/// The field case "version skew".
#[test]
fn a_store_from_a_newer_version_is_left_untouched() {
    let mut sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.stop();
    let path = sandbox.home.join("loopx.db");
    sandbox.add_a_future_migration();
    let before = fs::read(&path).unwrap();
    sandbox.loopx(&["status"]).fails_with(&["newer version"]);
    assert!(fs::read(&path).unwrap() == before);
}

/// The field case "version skew".
#[test]
fn a_daemon_of_another_protocol_gives_a_typed_error() {
    let sandbox = sandbox();
    let listener = UnixListener::bind(sandbox.path("old.sock")).unwrap();
    let old_daemon = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let line = BufReader::new(&stream).lines().next().unwrap().unwrap();
        let id = serde_json::from_str::<Value>(&line).unwrap()["id"].take();
        writeln!(
            stream,
            "{}",
            json!({"jsonrpc": "2.0", "id": id, "result": {"protocol": 0, "version": "0.0.1", "role": "agent"}})
        )
        .unwrap();
        stream
    });
    let mut command = sandbox.command(LOOPX);
    command.args(["quota", "should-run", "-g", "g", "-a", "a1"]).env("LOOPX_SOCKET", sandbox.path("old.sock"));
    run(&mut command).fails_with(&["0.0.1", "protocol 0", "loopx daemon restart"]);
    old_daemon.join().unwrap();
}

/// The field case "sandbox".
#[test]
fn inside_a_sandbox_no_daemon_is_started() {
    let sandbox = sandbox();
    run(sandbox.command(LOOPX).arg("status").env("CODEX_SANDBOX_NETWORK_DISABLED", "1")).fails_with(&["sandbox"]);
    assert!(!sandbox.home.exists());
}
