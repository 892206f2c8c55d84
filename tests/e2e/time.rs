//! The daemon's own clock, on the real one: waits, probes, notifications and housekeeping.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    process::Stdio,
};

use loopx_proto::Time;
use serde_json::{Value, json};

use crate::{
    assert_has, running, sandbox,
    support::{LOOPX, eventually},
};

#[test]
fn wait_and_watch_carry_on_across_a_killed_daemon() {
    let mut sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addGate", json!({"goal": "g", "question": "Go?", "scope": "global"}));
    assert_eq!(sandbox.loopx(&["wait", "--timeout", "10ms"]).status, 3);

    // As children of a daemon do, these two leave it to another to start it again.
    let spawn = |arguments: &[&str]| {
        sandbox.command(LOOPX).args(arguments).env("LOOPX_ROLE", "agent").stdout(Stdio::piped()).spawn().unwrap()
    };
    let (wait, mut watch) =
        (spawn(&["wait", "-g", "g", "-a", "a1"]), spawn(&["watch", "--after", "2", "--format", "json"]));
    let mut changes = BufReader::new(watch.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(changes.next().unwrap()["cursor"], 3);
    sandbox.loopx(&["status"]).ok();
    sandbox.kill();
    sandbox.start(&[]);
    sandbox.loopx(&["gate", "approve", "t1"]).ok();

    assert_eq!(changes.next().unwrap()["cursor"], 4);
    watch.kill().unwrap();
    watch.wait().unwrap();
    let woken = wait.wait_with_output().unwrap();
    assert!(woken.status.success());
    assert_has(&String::from_utf8(woken.stdout).unwrap(), &["yes: replan"]);
}

#[test]
fn a_time_and_a_lease_come_due_across_a_restart_and_not_before() {
    let mut sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    let expires_at = owner.ok("claim", json!({"goal": "g", "agent": "a1", "lease": "1s"}))["turn"]["expires_at"].take();
    sandbox.loopx(&["todo", "add", "Later", "--resume-at", "2s"]).ok();
    let resume_at = sandbox.json(&["todo", "show", "t1"])["resume_at"].take();
    sandbox.kill();
    sandbox.start(&[]);

    let mut owner = sandbox.owner();
    assert_eq!(owner.ok("wait", json!({"goal": "g", "agent": "a1", "timeout": "1m"}))["todo"]["id"], "t1");
    let time = |value: &Value| serde_json::from_value::<Option<Time>>(value.clone()).unwrap();
    assert!(time(&owner.changes("g", "turn_ended", 1)[0]["at"]) >= time(&expires_at));
    assert!(time(&owner.changes("g", "card_due", 1)[0]["at"]) >= time(&resume_at));
}

/// The field cases "polling by model" and "lost wake".
#[test]
fn a_probe_waits_for_free_across_a_restart_and_its_change_starts_one_turn() {
    let mut sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    sandbox.sh("echo pending > ../ci");
    let probe = "echo look >> ../looks; cat ../ci";
    sandbox.loopx(&["monitor", "add", "CI", "--every", "10ms", "--probe", probe, "--until", "green"]).ok();
    sandbox.loopx(&["todo", "add", "Merge", "--after", "t1"]).ok();
    owner.host("g", r#"cat >> ../envelopes; echo '{"outcome": "done", "evidence": ["x"], "no_followup": "Merged"}'"#);
    owner.changes("g", "monitor_observed", 1);
    let quiet = owner.ok("getDaemon", json!({}))["cursor"].take();
    sandbox.lines("looks", 10);
    sandbox.kill();
    sandbox.start(&[]);
    sandbox.lines("looks", 20);

    let mut owner = sandbox.owner();
    assert_eq!(owner.ok("getDaemon", json!({}))["cursor"], quiet);
    sandbox.sh("echo green > ../next && mv ../next ../ci");
    owner.changes("g", "goal_closed", 1);
    let envelopes = sandbox.lines("envelopes", 1);
    assert_eq!(envelopes.len(), 1);
    assert_has(&envelopes[0], &[r#""value":"green""#]);
}

#[test]
fn a_probe_that_hangs_or_floods_is_ended_and_delays_no_other() {
    let sandbox = running();
    let monitor = |goal: &str, probe: &str| {
        sandbox.loopx(&["monitor", "add", "x", "-g", goal, "--every", "10ms", "--probe", probe]).ok()
    };
    let mut owner = sandbox.goal("patient", json!({"policy": {"probe_limit": "1h"}}));
    for probe in ["sleep 600", "yes", "echo look >> ../looks"] {
        monitor("patient", probe);
    }
    sandbox.lines("looks", 10);
    assert_has(owner.changes("patient", "probe_failed", 1)[0]["error"].as_str().unwrap(), &["more than 1 MiB"]);

    sandbox.goal("hasty", json!({"policy": {"probe_limit": "1s"}}));
    monitor("hasty", "[ -e ../pid ] || echo $$ > ../pid; sleep 600");
    assert_has(owner.changes("hasty", "probe_failed", 1)[0]["error"].as_str().unwrap(), &["ended after 1s"]);
    sandbox.assert_all_end("pid", 1);
}

#[test]
fn a_poke_runs_the_probe_at_once() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    sandbox.loopx(&["monitor", "add", "Head", "--every", "1 week", "--probe", "ls", "--on-change", "Review"]).ok();
    owner.changes("g", "monitor_observed", 1);
    sandbox.sh(&format!("touch new && {LOOPX} monitor poke t1"));
    assert_has(&sandbox.loopx(&["wait"]).ok(), &["Review"]);
}

#[test]
fn a_notification_is_retried_across_a_restart_under_one_id() {
    let mut sandbox = sandbox();
    let script = sandbox.script(
        "notify",
        r#"cd "$(dirname "$0")"; if [ -e up ]; then cat >> delivered; else cat >> refused; exit 1; fi"#,
    );
    let setting = format!("notify.command={}", json!([script]));
    sandbox.start(&[&setting]);
    sandbox.goal("g", json!({})).ok("addGate", json!({"goal": "g", "question": "$(reboot)?", "scope": "global"}));
    let first = sandbox.lines("refused", 1).remove(0);
    eventually("the failure to show", || (sandbox.loopx(&["doctor"]).status == 1).then_some(()));
    sandbox.kill();

    sandbox.sh("touch ../up");
    sandbox.start(&[&setting]);
    eventually("the outbox to empty", || (sandbox.json(&["daemon", "status"])["outbox"] == 0).then_some(()));
    assert_eq!(sandbox.lines("delivered", 1), [first.as_str()]);
    assert_has(&first, &[r#""id":""#, r#""kind":"gate","goal":"g","card":"t1""#, "$(reboot)?"]);
}

#[test]
fn a_webhook_is_posted_to_until_it_accepts() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut sandbox = sandbox();
    sandbox.start(&[&format!("notify.webhook=http://{}/hook", server.local_addr().unwrap())]);
    sandbox.goal("g", json!({})).ok("addTodo", json!({"goal": "g", "text": "Sign the lease", "class": "user_action"}));
    let posts = ["503 Busy", "204 Fine"].map(|status| {
        let mut stream = BufReader::new(server.accept().unwrap().0);
        let head: Vec<_> = stream
            .by_ref()
            .lines()
            .map(|line| line.unwrap().to_lowercase())
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap().parse().unwrap();
        let body: Value = serde_json::from_reader(stream.by_ref().take(length)).unwrap();
        write!(stream.get_mut(), "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n").unwrap();
        assert!(
            head[0].starts_with("post /hook")
                && head.contains(&format!("idempotency-key: {}", body["id"].as_str().unwrap())),
            "{head:?}"
        );
        body
    });
    assert_eq!((&posts[0], &posts[0]["text"]), (&posts[1], &json!("Sign the lease")));
    eventually("the outbox to empty", || (sandbox.json(&["daemon", "status"])["outbox"] == 0).then_some(()));
}

#[test]
#[cfg(target_os = "linux")]
fn by_default_the_desktop_is_told_and_markup_stays_text() {
    let mut sandbox = sandbox();
    sandbox.script("notify-send", r#"printf '%s\n' "$@" >> "$(dirname "$0")/shown""#);
    let mut daemon = sandbox.command(crate::support::LOOPXD);
    daemon.env_remove("LOOPX_NOTIFY__DESKTOP").env("PATH", format!("{}:/usr/bin:/bin", sandbox.path("").display()));
    sandbox.start_as(daemon);
    sandbox.goal("g", json!({})).ok("addGate", json!({"goal": "g", "question": "--help <b>me</b>", "scope": "global"}));
    assert_eq!(sandbox.lines("shown", 4)[1..], ["--", "LoopX: g (gate)", "--help &lt;b&gt;me&lt;/b&gt;"]);
}

#[test]
fn backups_rotate_and_a_daemon_starts_from_one() {
    let mut sandbox = sandbox();
    let directory = sandbox.home.join("backups");
    fs::create_dir_all(&directory).unwrap();
    let old = ["loopx-20200101T000000+0000.db", "loopx-20200102T000000+0000.db", "mine.db"];
    old.iter().for_each(|name| fs::write(directory.join(name), "").unwrap());
    sandbox.start(&["backup.keep=2"]);
    sandbox.goal("g", json!({}));
    let names = eventually("a backup", || {
        let mut names: Vec<_> = fs::read_dir(&directory).ok()?.map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        (!names.contains(&old[0].into())).then_some(names)
    });
    assert_eq!((names.len(), &names[0], &names[2]), (3, &old[1].into(), &old[2].into()));

    sandbox.stop();
    sandbox.home = sandbox.path("restored");
    fs::create_dir(&sandbox.home).unwrap();
    fs::copy(directory.join(&names[1]), sandbox.home.join("loopx.db")).unwrap();
    assert_eq!(sandbox.json(&["goal", "show"])["objective"], "Ship it");
}

#[test]
fn an_automation_follows_its_prompt() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    let prompt = sandbox.loopx(&["heartbeat-prompt"]).ok();
    assert_has(
        &prompt,
        &["`loopx heartbeat -g g -a a1 --format json`", "`loopx heartbeat ack PROPOSAL_ID 'RRULE' -g g -a a1`"],
    );
    let hint = sandbox.json(&["heartbeat", "-g", "g", "-a", "a1"])["scheduler_hint"].take();
    sandbox
        .loopx(&[
            "heartbeat",
            "ack",
            hint["proposal_id"].as_str().unwrap(),
            hint["rrule"].as_str().unwrap(),
            "-g",
            "g",
            "-a",
            "a1",
        ])
        .ok();
    sandbox.loopx(&["todo", "add", "Report", "--cron", "0 9 * * mon-fri", "--zone", "Asia/Tokyo"]).ok();
    assert_eq!(sandbox.loopx(&["heartbeat-prompt"]).ok(), prompt);
}

#[test]
fn a_bad_schedule_is_refused_with_its_cause() {
    let sandbox = running();
    sandbox.goal("g", json!({}));
    sandbox.loopx(&["todo", "add", "x", "--cron", "every day"]).fails_with(&["five fields"]);
    assert_has(
        &sandbox.loopx(&["todo", "add", "x", "--cron", "0 9 * * *", "--zone", "Berlin"]).stderr,
        &["Europe/Berlin"],
    );
    assert_has(&sandbox.loopx(&["monitor", "add", "x", "--every", "30"]).stderr, &["with a unit"]);
    sandbox.loopx(&["goal", "update", "--hours", "mon-fri 9-5"]).fails_with(&["09:00"]);
    let policy = sandbox.json(&["goal", "show"])["policy"].take();
    sandbox.loopx(&["goal", "update", "--hours", "Mon-Wed 9:00-17:30", "--zone", "UTC"]).ok();
    let hours = json!({"zone": "UTC", "days": ["mon", "tue", "wed"], "start": "09:00", "end": "17:30"});
    assert_eq!(
        (&policy["working_hours"], &sandbox.json(&["goal", "show"])["policy"]["working_hours"]),
        (&Value::Null, &hours)
    );
}
