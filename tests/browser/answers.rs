//! What the owner does on the page reaches the daemon, once.

mod effects;
mod facts;

use serde_json::json;

use crate::{
    Scene, need,
    support::{eventually, request},
};

const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

#[test]
fn approving_a_gate_wakes_a_waiting_agent_with_the_choice_and_note() {
    let mut scene = Scene::new();
    scene.call("addTodo", json!({"text": "Migrate the orders"}));
    scene.call(
        "addGate",
        json!({"question": "Which store?", "options": ["SQLite", "Postgres"], "scope": {"todo": "t1"}}),
    );
    let mut agent = scene.sandbox.agent();
    agent.send(request("wait", json!({"goal": "g", "agent": "a1", "timeout": "1h"})));
    // Calls take effect in order, so this answer overtakes the wait only if that is parked.
    assert_eq!(agent.ok("shouldRun", json!({"goal": "g", "agent": "a1"}))["reason"], "gate_open");

    scene.open("");
    let browser = &scene.browser;
    for covered in ["Migrate the orders", "releases t1", "cancels t1"] {
        browser.sees(&need("t2", ".facts"), covered);
    }
    browser.click(&need("t2", ".primary"));
    browser.sees("#toast", "Choose an option");
    browser.click(&need("t2", ".option:last-child"));
    browser.type_into(&need("t2", "textarea"), "Keep the old ids");
    browser.click(&need("t2", ".primary"));

    assert_eq!(agent.receive()["result"]["todo"]["id"], "t1");
    let heard = agent.ok("claim", json!({"goal": "g", "agent": "a1"}))["turn_envelope"]["owner_notes"][0].take();
    assert_eq!((&heard["choice"], &heard["note"]), (&json!("Postgres"), &json!("Keep the old ids")));
    scene.assert_clean_console();
}

#[test]
fn a_rejection_by_keyboard_a_blocker_and_a_proposal_are_each_one_step() {
    let mut scene = Scene::new();
    scene.call("addAgent", json!({"agent": "lead", "supervisor": true}));
    scene.call(
        "addTodos",
        json!({"todos": [{"text": "Drop it"}, {"text": "No VPN", "class": "blocker"}, {"text": "Port it"}]}),
    );
    scene.call("addGate", json!({"question": "May I?", "scope": {"todo": "t1"}}));
    let action = json!({"reassign": {"todo": "t3", "to": "a1"}});
    scene.call("propose", json!({"agent": "lead", "action": action, "reason": "It knows the code"}));
    scene.open("goals/g/needs");

    scene.browser.type_into(&need("t4", "textarea"), "Not yet");
    scene.browser.press(&format!("{TAB}{ENTER}"));
    scene.browser.sees("#toast", "Rejected t4, which cancels t1");
    assert_eq!(
        (scene.card("t4")["reason"].take(), scene.card("t1")["status"].take()),
        (json!("Not yet"), json!("cancelled"))
    );

    scene.browser.click(&need("t2", ".primary"));
    scene.browser.sees("#toast", "Closed t2");
    assert_eq!(scene.card("t2")["status"], "done");

    scene.browser.sees(".need", "lead proposes to hand t3 to a1");
    scene.browser.click("form[aria-label^=Proposal] .primary");
    scene.browser.sees("#toast", "Applied");
    assert_eq!(scene.card("t3")["assignee"], "a1");
    scene.assert_clean_console();
}

#[test]
fn the_owner_adds_a_todo_steers_pauses_and_resumes() {
    let mut scene = Scene::new();
    scene.open("goals/g");
    scene.browser.click(".top .primary");
    scene.browser.press("Write the parser");
    scene.browser.type_into("#form [name=after]", &format!("t9{ENTER}"));
    scene.browser.sees("#form-error", "t9");
    scene.browser.press("\u{e003}\u{e003}");
    scene.browser.click("#form [name=priority] option[value='0']");
    scene.browser.point_at("#form .primary", 2);
    scene.browser.sees("[aria-label=Ready]", "Write the parser");
    let cards = scene.call("listTodos", json!({}));
    assert_eq!((&cards["total"], &cards["items"][0]["priority"]), (&json!(1), &json!(0)));

    scene.go("goals/g/agents");
    scene.browser.click("[aria-label='Steer a1']");
    scene.browser.press(&format!("Tests first{TAB}{TAB}{ENTER}"));
    scene.browser.sees(".agent", "Tests first");
    assert_eq!(scene.call("takeSteer", json!({"agent": "a1"}))["steer"], json!(["Tests first"]));

    for subject in ["a1", "g"] {
        for (verb, reason) in [("Pause", "paused"), ("Resume", "todo_ready")] {
            scene.browser.click(&format!("[aria-label='{verb} {subject}']"));
            scene.browser.sees(".agent code", reason);
            let view = scene.call("getGoal", json!({}));
            assert_eq!(view["status"] == "paused", (verb, subject) == ("Pause", "g"));
            assert_eq!(view["agents"][0]["paused"], (verb, subject) == ("Pause", "a1"));
        }
    }
    scene.assert_clean_console();
}

#[test]
fn a_retry_after_a_lost_reply_applies_once() {
    let mut scene = Scene::new();
    scene.open("goals/g");
    scene.browser.eval(
        "void ((real) => (window.fetch = async (url, options) => {
            const response = await real(url, options);
            if (!url.endsWith('addTodo')) return response;
            window.fetch = real;
            throw new TypeError('lost');
        }))(window.fetch)",
    );
    scene.browser.click(".top .primary");
    scene.browser.press("Once");
    scene.browser.click("#form .primary");
    scene.browser.sees("#form-error", "safe to try again");
    scene.browser.click("#form .primary");
    eventually("the dialog to close", || {
        (scene.browser.eval("document.querySelector('#form').open") == false).then_some(())
    });
    assert_eq!(scene.call("listTodos", json!({}))["total"], 1);
}
