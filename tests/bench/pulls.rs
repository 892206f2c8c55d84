//! What it costs to watch pull requests.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use crate::{
    daemon,
    support::{Sandbox, Wire, eventually, request},
    table::{Table, in_turns, percentile, time},
};

const PULLS: usize = 200;
/// Sixty times as often as by default, so that the daemon is looking all the while that it is measured.
const EVERY: &str = "5s";

/// Each has a goal with a hosted agent, and waits for its checks.
pub(crate) fn watched(table: &mut Table) {
    let sandbox = daemon();
    install_gh(&sandbox);
    let env = json!({"PATH": format!("{}:/usr/bin:/bin", sandbox.path("bin").display()), "HOME": sandbox.path("")});
    let goals = || (0..PULLS).map(|n| format!("g{n}"));
    for (number, goal) in (1..).zip(goals()) {
        let mut owner = sandbox.goal(&goal, json!({"packs": ["issue_fix"], "env": env}));
        let target = json!({"issue": format!("git.example.invalid/o/r/issues/{number}")});
        owner.ok("startIssueFix", json!({"goal": goal, "target": target, "every": EVERY}));
        owner.ok("addAgent", json!({"goal": goal, "agent": "a1", "host": {"kind": "command", "argv": ["true"]}}));
    }
    let (mut pinger, mut agent) = (sandbox.agent(), sandbox.agent());
    for goal in goals() {
        let mut status = || agent.ok("getCard", json!({"goal": goal, "card": "t1"})).to_string();
        eventually("each pull request to be seen", || status().contains("checks pending").then_some(()));
    }

    let looks = || fs::metadata(sandbox.path("looks")).unwrap().len() as usize;
    let (ping, should_run) = (request("ping", json!({})), request("shouldRun", json!({"goal": "g0", "agent": "a1"})));
    let round_trip = |wire: &mut Wire, line: &str| {
        time(|| {
            wire.send(line);
            wire.line().len()
        })
    };
    let (before, mut floors, mut times) = (looks(), Vec::new(), Vec::new());
    eventually("two more looks for each", || {
        let [floor, took] =
            in_turns(1_000, [&mut || round_trip(&mut pinger, &ping), &mut || round_trip(&mut agent, &should_run)]);
        floors.push(floor);
        times.push(took);
        (looks() >= before + 2 * PULLS).then_some(())
    });
    let (took, floor) = (percentile(times, 50), percentile(floors, 50));
    table.ratio(&format!("`shouldRun` on the socket, {PULLS} watched pull requests"), took, floor, "`ping`", 2.0);

    let goals = agent.all("getGoal", goals().map(|goal| json!({"goal": goal})));
    let turns: u64 = goals.iter().map(|goal| goal["spent_in_all"]["turns"].as_u64().unwrap()).sum();
    table.row("turns started for those pull requests", &format!("{turns} in {} looks", looks()), "none", turns == 0);
}

/// A repository, and a `gh` by which the project's last commit is the head of an open pull request.
fn install_gh(sandbox: &Sandbox) {
    let git = "git init -q && git -c user.name=Test -c user.email=test@example.invalid commit -q --allow-empty -m First
        git remote add origin https://git.example.invalid/o/r
        git config url.$PWD.insteadOf https://git.example.invalid/o/r
        git rev-parse HEAD";
    let head = String::from_utf8(sandbox.command("sh").args(["-ec", git]).output().unwrap().stdout).unwrap();
    let (oid, none) = (head.trim(), json!({"nodes": []}));

    let pending = json!({"__typename": "StatusContext", "id": "C", "context": "ci", "state": "PENDING"});
    let checks = json!({"contexts": {"pageInfo": {"hasNextPage": false}, "nodes": [pending]}});
    let pull = json!({
        "id": "P", "number": 1, "url": "", "state": "OPEN", "isDraft": false, "headRepositoryOwner": {"login": "o"},
        "headRefOid": oid, "mergeable": "MERGEABLE", "mergeStateStatus": "BLOCKED", "latestOpinionatedReviews": none,
        "commits": {"nodes": [{"commit": {"oid": oid, "statusCheckRollup": checks}}]},
    });
    let watch = json!({"repository": {"base": {"target": {"oid": oid}}, "pullRequests": {"nodes": [pull]}}});
    let survey = json!({"head": {"nameWithOwner": "o/r", "viewerPermission": "WRITE"}, "repository": {
        "id": "R", "nameWithOwner": "o/r", "isArchived": false, "defaultBranchRef": {"name": "main"}, "pullRequests": none,
        "issueOrPullRequest": {"__typename": "Issue", "state": "OPEN", "title": "It breaks"},
    }});
    let script = format!(
        r#"#!/bin/sh
        read -r request
        case $request in *'query Watch'*) data='{watch}'; echo >>~/looks;; *) data='{survey}';; esac
        printf 'HTTP/1.1 200 OK\n\r\n{{"data": %s}}' "$data""#
    );
    let gh = sandbox.path("bin/gh");
    fs::create_dir(sandbox.path("bin")).unwrap();
    fs::write(&gh, script).unwrap();
    fs::set_permissions(gh, PermissionsExt::from_mode(0o755)).unwrap();
}
