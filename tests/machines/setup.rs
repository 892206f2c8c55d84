//! Settings and databases that are wrong, and TLS.

use serde_json::json;

use crate::{
    machine,
    postgres::Postgres,
    shell::run,
    started,
    support::{LOOPXD, eventually},
};

#[track_caller]
fn assert_refused(url: &str, parts: &[&str]) {
    let sandbox = machine("a", url);
    for ran in [run(&mut sandbox.command(LOOPXD)), sandbox.loopx(&["status"])] {
        assert!(!format!("{ran:?}").contains("hunter"), "{ran:#?}");
        assert!(ran.status != 0 && parts.iter().all(|part| ran.stderr.contains(part)), "{ran:#?}");
    }
}

#[test]
fn a_wrong_url_or_password_is_named_without_the_password() {
    let server = Postgres::new();
    let url = &server.url;
    assert_refused(
        &url.replace("hunter2", "hunter3"),
        &["cannot open postgres://loopx@127.0.0.1", "password authentication failed"],
    );
    assert_refused(&format!("{url}s"), &[r#"database "postgress" does not exist"#]);
    assert_refused(&url.replace("hunter2", "hunter/2"), &["store.url", "%2F"]);
    assert_refused(&url.replace("postgres://", ""), &["store.url", "expected postgres://"]);
    server.sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    assert_refused(&format!("{url}?dbname=latin"), &["LATIN1", "UTF8"]);
    server.crash();
    assert_refused(url, &["Connection refused"]);
}

#[test]
fn tls_is_used_and_the_servers_name_is_verified_when_asked() {
    let server = Postgres::new();
    let (verified, root) = (format!("{}?sslmode=verify-full", server.url), server.directory.path().join("ca.pem"));
    let rooted = format!("{verified}&sslrootcert={}", root.display());
    assert_refused(&verified.replace("127.0.0.1", "localhost"), &["UnknownIssuer", "sslrootcert"]);
    assert_refused(&rooted, &["not valid for name"]);
    let a = started(machine("a", &rooted.replace("127.0.0.1", "localhost")), &[]);
    a.goal("g", json!({}));
    let sessions = "SELECT DISTINCT ssl::text FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'loopxd'";
    assert_eq!(server.sql(sessions), ["true"]);
    assert!(!a.loopx(&["daemon", "status"]).ok().contains("hunter"));
}

#[test]
fn a_database_from_a_newer_version_is_left_untouched_also_by_a_daemon_that_is_running() {
    let server = Postgres::new();
    let a = started(machine("a", &server.url), &[]);
    let mut owner = a.goal("g", json!({}));
    server.sql("INSERT INTO _sqlx_migrations SELECT 9999, 'later', now(), true, checksum, 0 FROM _sqlx_migrations");
    let rows = || server.sql("SELECT events::text FROM events UNION ALL SELECT machines::text FROM machines");
    let before = rows();
    assert_refused(&server.url, &["a newer version of LoopX", "left untouched"]);
    let refused = owner.call("addTodo", json!({"goal": "g", "text": "Parse"}));
    assert!(refused["error"]["message"].as_str().unwrap().contains("upgrade loopxd"), "{refused}");
    eventually("its lease to run out", || server.sql("SELECT name FROM machines WHERE until < now_ms()").pop());
    assert_eq!(rows(), before);
}

#[test]
fn a_second_machine_under_one_name_is_refused_and_a_copy_of_the_home_displaces_the_first() {
    let server = Postgres::new();
    let (mut first, second) = (started(machine("a", &server.url), &[]), machine("a", &server.url));
    run(&mut second.command(LOOPXD)).fails_with(&["another machine is up as a", "store.machine"]);
    first.goal("g", json!({}));

    std::fs::copy(first.home.join("owner.key"), second.home.join("owner.key")).unwrap();
    let _second = started(second, &[]);
    assert!(!first.daemon.take().unwrap().wait().unwrap().success());
    assert!(std::fs::read_to_string(first.path("daemon.log")).unwrap().contains("give each its own store.machine"));
}

#[test]
fn a_command_without_the_setting_does_not_start_a_daemon_on_sqlite() {
    let server = Postgres::new();
    let mut a = started(machine("", &server.url), &[]);
    let name = a.owner().ok("getDaemon", json!({}))["machine"].take();
    a.stop();
    assert_eq!(a.json(&["rpc", "getDaemon"])["machine"], name);
    a.loopx(&["daemon", "stop"]).ok();
    a.env.clear();
    assert!(a.loopx(&["status"]).stderr.contains("store.url is not set now"));
    assert!(!a.home.join("loopx.db").exists());
}
