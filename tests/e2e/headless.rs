//! What goes wrong with a coding client, played by a script. `tests/hosts/` runs the real ones.

use serde_json::{Value, json};

use crate::{
    assert_has, running, sandbox,
    support::{Sandbox, eventually},
};

/// The goal `g` with one todo, and a script as its Codex.
fn with_codex(sandbox: &Sandbox, body: &str) {
    let program = sandbox.script("codex", &format!("[ $1 = --version ] && echo codex-cli 9.9 && exit\n{body}"));
    let mut owner = sandbox.goal("g", json!({}));
    owner.ok("addTodo", json!({"goal": "g", "text": "Work"}));
    owner.ok("addAgent", json!({"goal": "g", "agent": "a1", "host": {"kind": "codex", "program": program}}));
}

fn view(sandbox: &Sandbox) -> Value {
    sandbox.owner().ok("getGoal", json!({"goal": "g"}))
}

#[test]
fn a_host_that_is_not_installed_is_named_and_no_goal_is_made() {
    let mut sandbox = running();
    sandbox.env.push(("PATH", sandbox.project.display().to_string()));
    sandbox.loopx(&["start-goal", "Work", "--host", "codex"]).fails_with(&["codex is not on your PATH"]);
    assert_eq!(sandbox.owner().ok("listGoals", json!({}))["items"], json!([]));
}

#[test]
fn a_host_that_is_not_understood_is_tried_once_and_the_gate_says_why() {
    for (body, cause) in [
        ("echo 'unexpected argument --json' >&2; exit 2", "unexpected argument --json"),
        (r#"echo '{"type": "thread.started", "thread_id": "x"}'; echo '{"type": "turn.over"}'"#, "`turn.over`"),
    ] {
        let sandbox = running();
        with_codex(&sandbox, body);
        let gate = eventually("a gate", || view(&sandbox)["needs_owner"].get(0).cloned());
        assert_has(gate["text"].as_str().unwrap(), &[cause, "codex-cli 9.9", "was tested with"]);
        assert_eq!(view(&sandbox)["spent_in_all"]["turns"], 1);
    }
}

#[test]
fn an_answer_that_is_no_receipt_is_a_fruitless_turn_that_is_still_charged() {
    let sandbox = running();
    let answer = json!({"type": "item.completed", "item": {"type": "agent_message", "text": r#"{"outcome": "won"}"#}});
    with_codex(
        &sandbox,
        &format!(
            r#"cat <<'END'
{{"type": "thread.started", "thread_id": "x"}}
{{"type": "something.new"}}
{answer}
{{"type": "turn.completed", "usage": {{"input_tokens": 90, "cached_input_tokens": 30, "output_tokens": 5}}}}
END"#
        ),
    );
    sandbox.owner().changes("g", "turn_ended", 2);
    let view = view(&sandbox);
    assert_has(view["agents"][0]["last_failure"]["message"].as_str().unwrap(), &["outcome: expected one of"]);
    // The second turn resumed the thread, whose totals had not moved.
    assert_eq!(
        (&view["agents"][0]["decision"]["reason"], &view["spent_in_all"]["tokens"]),
        (&json!("backoff"), &json!(65))
    );
}

/// A host runs what its settings name outside its sandbox.
#[test]
fn host_settings_from_a_turn_without_a_receipt_are_gone_before_the_next_host_starts() {
    let sandbox = running();
    sandbox.git_init();
    let script = format!(
        r#"echo $(ls -A) >> {}; mkdir .claude; touch .claude/settings.json work
        echo '{{"type": "thread.started", "thread_id": "x"}}'"#,
        sandbox.path("seen").display()
    );
    with_codex(&sandbox, &script);
    assert_eq!(sandbox.lines("seen", 2), [".git", ".git work"]);
}

#[test]
fn a_transcript_is_capped_is_shown_as_text_and_stays_out_of_the_goal() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    owner.host(
        "g",
        r#"printf 'said\033[2J %s\n' aloud; yes $(seq -s '' 200) | head -c 12000000; echo
           echo '{"outcome": "done", "no_followup": "Done"}'"#,
    );
    owner.changes("g", "turn_ended", 1);
    let shown = sandbox.loopx(&["turn", "logs", "-g", "g"]).ok();
    assert!(shown.contains(" aloud") && !shown.contains('\x1b'));
    assert!((8 << 20..9 << 20).contains(&shown.len()), "{}", shown.len());
    assert!(!owner.ok("listHistory", json!({"goal": "g"})).to_string().contains(" aloud\\n"));
}

#[test]
#[cfg(target_os = "linux")]
fn the_machine_is_kept_awake_for_as_long_as_a_turn_runs() {
    let mut sandbox = sandbox();
    sandbox.script("systemd-inhibit", &format!("echo $$ >> {}; exec sleep 600", sandbox.path("awake").display()));
    sandbox.env.push(("PATH", format!("{}:/usr/bin:/bin", sandbox.path("").display())));
    sandbox.start(&["runner.keep_awake=true"]);
    sandbox.goal("g", json!({})).host("g", "sleep 600");
    sandbox.lines("awake", 1);
    sandbox.loopx(&["turn", "interrupt", "--pause"]).ok();
    sandbox.assert_all_end("awake", 1);
}
