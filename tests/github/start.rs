//! Previews, and starts that are refused.

use serde_json::json;

use crate::{ISSUE, Scene, shell::assert_has};

fn assert_no_goal(scene: &mut Scene) {
    assert_eq!(scene.owner.ok("listGoals", json!({}))["cursor"], 0, "nothing has been written");
}

#[test]
fn a_preview_changes_nothing() {
    let mut scene = Scene::new();
    let files = |scene: &Scene| scene.sandbox.sh("find . ~/acme.git -type f -exec cksum {} + | sort");
    scene.sandbox.sh("git commit -q --allow-empty -m Mine");
    let before = files(&scene);
    let shown = scene.sandbox.loopx(&["issue-fix", "start", ISSUE, "--dry-run", "--check", "touch tried"]).ok();
    assert_has(&shown, &["The greeting is misspelt", "loopx/fix-issue-7 of github.com/acme/widget", "main of"]);
    assert_has(&shown, &["1 commit ahead of main"]);
    assert_eq!(files(&scene), before);
    assert_no_goal(&mut scene);
}

#[test]
fn what_cannot_be_started_says_why_and_leaves_no_goal() {
    let mut scene = Scene::new();
    let start = |scene: &Scene, arguments: &[&str]| scene.sandbox.loopx(&[&["issue-fix", "start"], arguments].concat());
    for (url, why) in [("7", "an issue's address"), ("https://github.com/acme/widget/pull/5", "not a pull request's")] {
        let ran = start(&scene, &[url]);
        assert!(ran.status == 2 && ran.stderr.contains(why), "{ran:?}");
    }
    for (arguments, why) in [
        (&["github.com/acme/widget/issues/6"][..], "is closed"),
        (&["github.com/acme/widget/issues/5"], "is a pull request"),
        (&["github.com/acme/widget/issues/404"], "issues/404 does not exist"),
        (&["github.com/acme/gadget/issues/7"], "acme/gadget does not exist"),
        (&["git.example.invalid/acme/widget/issues/7"], "no remote `origin` on git.example.invalid"),
        (&[ISSUE, "--base", "next"], "no such branch"),
        (&[ISSUE, "--remote", "mine"], "no remote `mine`"),
        (&[ISSUE, "--project", "/"], "not a git checkout"),
    ] {
        start(&scene, arguments).fails_with(&[why]);
    }
    scene.hub.state().read_only = true;
    start(&scene, &[ISSUE]).fails_with(&["you may not push to acme/widget", "gh repo fork"]);
    scene.hub.state().read_only = false;

    let signed_in = scene.sandbox.env.clone();
    for (variable, why) in [
        (("GH_TOKEN", "another"), "gh auth login --hostname github.com"),
        (("GH_TOKEN", ""), "gh auth login --hostname github.com`\nhint: Nothing was started."),
        (("PATH", "/nowhere"), "gh is not on your PATH"),
        (("LOOPX_TURN", "g@1"), "owner"),
    ] {
        scene.sandbox.env = [&signed_in[..], &[(variable.0, variable.1.to_owned())]].concat();
        start(&scene, &[ISSUE]).fails_with(&[why]);
    }
    assert_no_goal(&mut scene);

    scene.sandbox.env = signed_in;
    for follows_checkout in [&[ISSUE][..], &[ISSUE, "--in-place", "--", "true"]] {
        start(&scene, follows_checkout).fails_with(&["main is checked out", "git switch -c"]);
    }
    assert_no_goal(&mut scene);
    scene.sandbox.sh("git switch -qc fix");
    start(&scene, &[ISSUE, "--every", "1ms"]).fails_with(&["every must be"]);
    assert_eq!(scene.sandbox.loopx(&["goal", "list", "--format", "json"]).ok().matches("fix-issue").count(), 0);
}

#[test]
fn a_case_needs_its_pack_and_a_goal_of_its_own() {
    let mut scene = Scene::new();
    let env: std::collections::HashMap<_, _> =
        [("HOME", scene.sandbox.path("").display().to_string())].into_iter().chain(scene.sandbox.env.clone()).collect();
    scene.sandbox.goal("g", json!({"env": env}));
    let start = json!({"goal": "g", "target": {"issue": ISSUE}});
    assert_has(&scene.owner.call("startIssueFix", start.clone()).to_string(), &["has not enabled the pack"]);
    scene.call("updateGoal", json!({"packs": ["issue_fix"]}));
    assert_eq!(scene.sandbox.agent().refusal("startIssueFix", start.clone()), "owner_required");
    assert_eq!(scene.owner.ok("startIssueFix", start.clone())["monitor"], "t1");
    assert_eq!(scene.owner.refusal("startIssueFix", start), "already_exists");
}
