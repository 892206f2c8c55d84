//! From an issue to its end.

use serde_json::json;

use crate::{AGENT, BRANCH, ISSUE, Scene, hub::Pull, shell::assert_has};

#[test]
fn an_issue_is_merged_through_failing_checks_requested_changes_and_a_conflict() {
    let mut scene = Scene::new();
    scene.sandbox.sh("printf '#!/bin/sh\\ntouch ~/obeyed' >.git/hooks/pre-push; chmod +x .git/hooks/pre-push");
    let checkout = |scene: &Scene| scene.sandbox.sh("git rev-parse HEAD; git status -s; git for-each-ref refs/remotes");
    let before = checkout(&scene);
    scene.start(ISSUE, &[]);

    let gate = scene.asked("github.open_pull_request")["text"].take();
    let fixed = scene.sandbox.sh("git rev-parse loopx/g").trim().to_owned();
    let shown =
        ["| github.com/acme/widget", "| main", "| loopx/g", &fixed, " Fix issue 7", "2 files changed", "| Fixes #7."];
    assert_has(gate.as_str().unwrap(), &shown);
    scene.looks_again();
    assert_eq!((scene.turns(), scene.hub.state().tip("acme", BRANCH)), (json!(3), None));
    let mut first = scene.envelope(1);
    let quoted = first["untrusted"].take().to_string();
    assert_has(&quoted, &["the issue by reporter", "It says helo", "Here too"]);
    assert!(!quoted.contains("Spam") && !first.to_string().contains("misspelt"), "{first}");
    assert_eq!(scene.envelope(3)["todo"]["check"][2], "sh test.sh");

    scene.approve("github.open_pull_request");
    scene.sees("no checks yet");
    assert_eq!(scene.head(), fixed);
    assert_eq!(scene.hub.state().pulls[0].opened["title"], "Fix #7: The greeting is misspelt, everyone (closes");

    // The API goes on showing the red head for a while after the push.
    scene.hub.state().lint.insert(fixed.clone(), "FAILURE");
    scene.hub.state().pulls[0].lagging_at = Some(fixed.clone());
    scene.asked("github.push");
    scene.looks_again();
    assert_eq!((scene.turns(), scene.head()), (json!(4), fixed.clone()));
    scene.approve("github.push");
    scene.until("the push", |scene| (scene.head() != fixed).then_some(()));
    scene.looks_again();
    assert_eq!((scene.turns(), scene.call("listQuestions", json!({}))["total"].take()), (json!(4), json!(0)));
    scene.hub.state().pulls[0].lagging_at = None;
    let linted = scene.next_head(&fixed);

    scene.sandbox.loopx(&["effect", "allow", "github.push"]).ok();
    scene.hub.state().lint.insert(linted.clone(), "SUCCESS");
    scene.sees("checks pass");
    scene.hub.state().pulls[0].review = Some("CHANGES_REQUESTED");
    let reviewed = scene.next_head(&linted);
    scene.sees("no checks yet, changes requested");
    scene.looks_again();
    assert_eq!(scene.turns(), 5);

    scene.hub.state().pulls[0].review = Some("APPROVED");
    scene.sandbox.sh("cd ~/maintainer; echo 'helo, world' >greeting; git commit -qam World; git push -q");
    scene.next_head(&reviewed);
    scene.looks_again();
    assert_eq!(scene.turns(), 6);

    let merged = scene.sandbox.sh("cd ~/maintainer; git pull -q --ff-only origin loopx/g; git push -q; cat greeting");
    assert_eq!(merged, "Hello, world.\n");
    scene.hub.state().pulls[0].state = "MERGED";
    scene.until("closure", |scene| (scene.call("getGoal", json!({}))["status"] == "closed").then_some(()));
    assert_has(&scene.envelope(7)["observation"].to_string(), &["pull/1 was merged"]);
    assert_eq!((scene.turns(), scene.hub.state().pulls.len(), checkout(&scene)), (json!(7), 1, before));
    assert!(!scene.sandbox.path("obeyed").exists());
}

#[test]
fn a_merge_of_the_base_keeps_what_the_base_changed_in_protected_paths() {
    let mut scene = Scene::new();
    scene.sandbox.sh("echo old >rules; git add .; git commit -qm Rules; git push -q ~/acme.git main");
    let head = scene.published(&["--protect", "rules"]);
    scene.sandbox.loopx(&["effect", "allow", "github.push"]).ok();
    scene.sandbox.sh("touch ~/tamper; cd ~/maintainer; git pull -q; echo new | tee greeting >rules; git commit -qam New; git push -q");
    let merged = scene.next_head(&head);
    assert_eq!(scene.sandbox.sh(&format!("git show {merged}:rules")), "new\n");
    assert_eq!(scene.envelope(5)["last_failure"]["kind"], "protected_paths_changed");
}

#[test]
fn a_crash_just_after_the_pull_request_is_opened_opens_no_second() {
    let mut scene = Scene::new();
    scene.hub.state().loses_reply = true;
    scene.start(ISSUE, &[]);
    scene.approve("github.open_pull_request");
    scene.until("the pull request", |scene| scene.hub.state().pulls.first().map(drop));
    let effect = |scene: &mut Scene| scene.call("getCard", json!({"card": "t5"}));
    assert_eq!(effect(&mut scene)["effect"]["state"], "attempted");
    scene.sandbox.kill();

    scene.hub.state().loses_reply = false;
    scene.sandbox.start(&[]);
    scene.owner = scene.sandbox.owner();
    let done = scene.until("the read-back", |scene| Some(effect(scene)).filter(|card| card["status"] != "open"));
    assert_eq!(done["evidence"], json!(["https://github.com/acme/widget/pull/1"]));
    scene.looks_again();
    assert_eq!((scene.turns(), scene.hub.state().pulls.len()), (json!(3), 1));
}

#[test]
fn an_opening_that_runs_out_of_time_may_have_happened() {
    let mut scene = Scene::new();
    scene.hub.state().refuses = Some("Open");
    scene.hub.state().loses_reply = true;
    scene.start(ISSUE, &[]);
    scene.asked("github.open_pull_request");
    scene.call("updateGoal", json!({"policy": {"check_limit": "2s", "backoff": "1h"}}));
    scene.approve("github.open_pull_request");
    let failed = scene.until("its failure", |scene| {
        Some(scene.call("getCard", json!({"card": "t5"}))).filter(|card| card["standing"] == "waiting_for_time")
    });
    assert_eq!(failed["effect"]["state"], "attempted", "{failed:#}");
}

#[test]
fn an_opening_that_failed_and_was_withdrawn_is_asked_for_again() {
    let mut scene = Scene::new();
    scene.hub.state().refuses = Some("Open");
    scene.start(ISSUE, &[]);
    scene.retry_at_once();
    scene.approve("github.open_pull_request");
    scene.asked("keeps failing");

    scene.hub.state().refuses = None;
    scene.sandbox.script("agent", &format!("until test -e ~/go; do sleep 0.02; done\n{AGENT}"));
    scene.sandbox.loopx(&["todo", "add", "Look into it"]).ok();
    scene.until("its withdrawal", |scene| {
        (scene.call("getCard", json!({"card": "t5"}))["status"] == "cancelled").then_some(())
    });
    scene.sandbox.sh("touch ~/go");
    scene.approve("Approve exactly this?");
    scene.sees("no checks yet");
    assert_eq!((scene.turns(), scene.hub.state().pulls.len()), (json!(4), 1));
}

#[test]
fn an_opening_that_is_approved_after_the_issue_has_closed_publishes_nothing() {
    let mut scene = Scene::new();
    scene.start(ISSUE, &[]);
    scene.retry_at_once();
    scene.asked("github.open_pull_request");
    scene.hub.state().refuses = Some("Watch");
    scene.hub.state().issue_closed = true;
    scene.approve("github.open_pull_request");
    scene.asked("published nothing, since issue 7 is no longer open");
    scene.hub.state().refuses = None;
    scene.asked("t1 has been given up");
    let hub = scene.hub.state();
    assert_eq!((hub.pulls.len(), hub.tip("acme", BRANCH)), (0, None));
}

#[test]
fn a_push_that_is_approved_after_the_merge_does_not_bring_the_branch_back() {
    let mut scene = Scene::new();
    let head = scene.published(&[]);
    scene.retry_at_once();
    scene.hub.state().lint.insert(head, "FAILURE");
    scene.asked("github.push");
    scene.hub.state().refuses = Some("Watch");
    scene.hub.state().pulls[0].state = "MERGED";
    scene.sandbox.sh("git -C ~/acme.git branch -D loopx/g");
    scene.approve("github.push");
    scene.asked("pull/1 is no longer open");
    scene.hub.state().refuses = None;
    scene.until("closure", |scene| (scene.call("getGoal", json!({}))["status"] == "closed").then_some(()));
    assert_eq!(scene.hub.state().tip("acme", BRANCH), None);
}

#[test]
fn a_workflow_with_no_runs_is_seen_to_await_approval_or_to_have_failed() {
    let mut scene = Scene::new();
    let head = scene.published(&[]);
    scene.hub.state().unstarted.insert(head.clone(), "ACTION_REQUIRED");
    scene.asked("waits for approval");
    scene.hub.state().unstarted.insert(head, "STARTUP_FAILURE");
    scene.asked("Its checks fail, and the agent changed nothing");
    assert_has(&scene.envelope(4)["untrusted"].to_string(), &["Nightly", "failed to start"]);
}

#[test]
fn a_note_on_a_rejection_gives_a_revision_and_none_gives_the_case_up() {
    let mut scene = Scene::new();
    scene.start(ISSUE, &[]);
    scene.asked("Rejecting with --note asks for a revision, and without one gives the case up.");
    scene.answer("2 files changed", "reject", Some("Add a note"));
    scene.answer("3 files changed", "reject", None);
    scene.asked("t1 has been given up");
    assert_eq!(scene.call("shouldRun", json!({"agent": "a1"}))["reason"], "blocker_open");
    assert_eq!((scene.turns(), scene.hub.state().tip("acme", BRANCH)), (json!(4), None));
}

#[test]
fn a_fix_with_no_commit_goes_to_the_owner_and_later_work_replaces_an_open_gate() {
    let mut scene = Scene::new();
    scene.sandbox.sh("touch ~/idle; echo true >test.sh; git add .; git commit -qm Test; git push -q ~/acme.git main");
    scene.sandbox.sh("git switch -qc fix");
    scene.start(ISSUE, &["--in-place"]);
    scene.asked("nothing to publish");
    scene.sandbox.sh("echo hello >greeting; git commit -qam 'By hand'");
    scene.asked("By hand");
    scene
        .sandbox
        .sh("echo Hello >greeting; git commit -qam Again; git switch -qc other; git commit -q --allow-empty -m Other");
    let gate = scene.asked("Again");
    scene.looks_again();
    assert_eq!(scene.call("listQuestions", json!({}))["items"], json!([gate]));
}

#[test]
fn a_draft_asks_the_owner_and_what_others_push_is_merged_and_kept() {
    let mut scene = Scene::new();
    let ours = scene.published(&["--draft"]);
    scene.asked("github.mark_ready");

    // It changes no file, and still has to be merged.
    scene.sandbox.sh("cd ~/maintainer; git pull -q origin loopx/g; git commit -q --allow-empty -m Theirs; git push -q origin HEAD:loopx/g");
    let theirs = scene.next_head(&ours);
    scene.hub.state().lint.insert(theirs.clone(), "FAILURE");
    let gate = scene.asked("github.push")["text"].take();
    assert_has(gate.as_str().unwrap(), &["Merge what others pushed", "Make the checks pass"]);
    scene.approve("github.push");
    let head = scene.next_head(&theirs);
    scene.sandbox.sh(&format!("git merge-base --is-ancestor {theirs} {head}"));
    assert_eq!(scene.hub.state().pulls[0].opened["draft"], true);

    scene.approve("github.mark_ready");
    scene.until("it to be ready", |scene| (scene.hub.state().pulls[0].opened["draft"] == false).then_some(()));
    assert_eq!(scene.turns(), 5);
}

#[test]
fn a_fork_on_an_enterprise_host_avoids_the_branch_of_an_old_pull_request() {
    let mut scene = Scene::on("git.example.invalid");
    let old = Pull { opened: json!({"headRefName": "me:loopx/g"}), state: "CLOSED", review: None, lagging_at: None };
    scene.hub.state().pulls.push(old);
    scene.start("https://git.example.invalid/acme/widget/issues/7", &["--remote", "fork"]);
    scene.approve("| git.example.invalid/me/widget");
    scene.sees("pull/2 at");
    {
        let mut hub = scene.hub.state();
        assert_eq!(hub.pulls[1].opened["headRefName"], "me:loopx/g-2");
        assert!(hub.tip("me", "loopx/g-2").is_some() && hub.tip("acme", "loopx/g-2").is_none());
        assert!(hub.requests.iter().all(|it| it.starts_with("git.example.invalid/api/graphql ")), "{:?}", hub.requests);
        hub.pulls[1].state = "CLOSED";
    }
    scene.asked("pull/2 was closed unmerged");
}

#[test]
fn a_rate_limit_is_waited_out_without_a_request_or_a_turn() {
    let mut scene = Scene::new();
    let head = scene.published(&[]);
    scene.hub.state().rate_limit = Some("Retry-After: 1\r\n");
    scene.sees("rate limit");
    scene.hub.state().lint.insert(head, "SUCCESS");
    scene.hub.state().rate_limit = None;
    scene.sees("checks pass");

    scene.hub.state().rate_limit = Some("X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 99999999999\r\n");
    scene.sees("rate limit");
    let failures = |scene: &mut Scene| scene.monitor()["monitor"]["failures"].as_u64().unwrap();
    let (before, requests) = (failures(&mut scene), scene.hub.state().requests.len());
    scene.until("more looks", |scene| (failures(scene) >= before + 3).then_some(()));
    assert_eq!((scene.turns(), scene.hub.state().requests.len()), (json!(3), requests));
}
