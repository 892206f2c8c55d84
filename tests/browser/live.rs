//! The page follows the daemon without getting in the owner's way, and says when it cannot.

use serde_json::json;

use crate::{Scene, need, served::Served, support::eventually};

fn ask(scene: &mut Scene, question: &str) {
    scene.call("addGate", json!({"question": question, "scope": {"decision": "ship"}}));
}

#[test]
fn an_update_leaves_the_typing_the_focus_and_the_buttons_where_they_are() {
    let mut scene = Scene::new();
    scene.call("addTodo", json!({"text": "Renew the certificate", "class": "user_action"}));
    ask(&mut scene, "First?");
    scene.open("");
    scene.browser.type_into(&need("t1", "textarea"), "Half a");
    let place = format!("document.querySelector({}).getBoundingClientRect().y", json!(need("t1", ".primary")));
    let before = scene.browser.eval(&place);

    // The gate above it goes, and another comes that would be listed above it.
    scene.call("resolveGate", json!({"gate": "t2", "decision": "approve"}));
    ask(&mut scene, "Second?");
    scene.browser.sees(".need", "Second?");
    scene.browser.sees(&need("t2", "header"), "Settled");
    assert_eq!(scene.browser.eval(&place), before);

    scene.browser.press(" thought");
    scene.browser.click(&need("t1", ".primary"));
    scene.browser.sees("#toast", "Closed t1");
    assert_eq!(scene.card("t1")["reason"], "Half a thought");
    scene.assert_clean_console();
}

#[test]
fn a_begun_answer_is_not_pushed_off_the_overview() {
    let mut scene = Scene::new();
    scene.call("addTodo", json!({"text": "Renew the certificate", "class": "user_action"}));
    scene.open("");
    scene.browser.type_into(&need("t1", "textarea"), "Half a thought");
    scene.browser.click("h1");
    (0..12).for_each(|n| ask(&mut scene, &format!("Gate {n}?")));
    scene.browser.sees(".tile", "Needs you13");
    assert_eq!(scene.browser.eval("document.querySelector('.need textarea').value"), "Half a thought");
}

#[test]
fn a_click_on_a_button_that_has_just_moved_sends_nothing() {
    let mut scene = Scene::new();
    ask(&mut scene, "Harmless?");
    ask(&mut scene, "Drop the database?");
    scene.open("goals/g/needs");
    // No hand is sure to land within the moment, so the page clicks, as soon as the first gate has left the list.
    scene.browser.eval(
        "new MutationObserver((_, observer) => {
            const buttons = document.querySelectorAll('.need .primary');
            if (buttons.length > 1) return;
            observer.disconnect();
            buttons[0].dispatchEvent(new MouseEvent('click', { detail: 1 }));
        }).observe(document.querySelector('.needs'), { childList: true })",
    );
    scene.call("resolveGate", json!({"gate": "t1", "decision": "approve"}));
    scene.browser.sees("#toast", "nothing was sent");
    assert_eq!(scene.card("t2")["status"], "open");
}

#[test]
fn a_busy_goal_costs_the_page_a_few_reads() {
    let mut scene = Scene::new();
    scene.open("goals/g");
    scene.browser.eval("performance.setResourceTimingBufferSize(10_000)");
    for n in 0..500 {
        scene.call("addTodo", json!({"text": format!("Todo {n}")}));
    }
    scene.browser.sees("[aria-label=Ready] h2", "500");
    let reads = scene
        .browser
        .eval("performance.getEntriesByType('resource').filter((it) => it.name.endsWith('getBoard')).length");
    assert!(matches!(reads.as_u64(), Some(2..50)), "{reads}");
}

#[test]
fn what_changes_with_time_alone_is_drawn_again() {
    let mut scene = Scene::new();
    ask(&mut scene, "Still there?");
    scene.open("");
    for hours in 1..=3 {
        let passed = format!("passTime({hours}), document.querySelector('.need time').textContent");
        eventually("the age to follow", || (scene.browser.eval(&passed) == format!("{hours} h ago")).then_some(()));
    }
}

#[test]
fn more_windows_than_connections_all_stay_live_and_one_takes_over_from_another() {
    let mut scene = Scene::new();
    scene.open("goals/g");
    scene.browser.eval("window.name = 'first'");
    let mut windows = Vec::new();
    for _ in 0..7 {
        windows.push(scene.browser.command("/window/new", json!({"type": "window"}))["handle"].take());
        scene.browser.command("/window", json!({"handle": windows.last()}));
        scene.go("goals/g");
        scene.browser.find(".board");
    }
    assert_eq!(
        scene.browser.eval("navigator.locks.query().then(({ held, pending }) => [held.length, pending.length])"),
        json!([1, 7])
    );

    scene.browser.command("/window", json!({"handle": "first"}));
    scene.browser.go("about:blank");
    scene.browser.command("/window", json!({"handle": windows[6]}));
    // The page also reads again as time passes, so seeing the todo would not show that it was told.
    scene.browser.eval("void (new BroadcastChannel('changes').onmessage = () => (document.body.dataset.told = ''))");
    scene.call("addTodo", json!({"text": "For all to see"}));
    scene.browser.find("[data-told]");
    for window in &windows {
        scene.browser.command("/window", json!({"handle": window}));
        scene.browser.sees(".board", "For all to see");
    }
}

#[test]
fn an_outage_is_shown_over_what_was_known_and_the_page_recovers() {
    let mut scene = Scene::new();
    scene.call("addTodo", json!({"text": "Before"}));
    scene.open("goals/g");
    let recovers = |scene: &mut Scene, text: &str| {
        scene.call("addTodo", json!({"text": text}));
        scene.browser.sees(".board", text);
        assert_eq!(scene.browser.eval("document.querySelector('#outage').textContent"), "");
    };

    scene.sandbox.stop();
    scene.browser.sees("#outage", "The daemon is not running");
    scene.browser.sees(".connection", "Offline");
    scene.browser.sees("[data-stale] .board", "Before");
    scene.sandbox.start(&[]);
    scene.owner = scene.sandbox.owner();
    recovers(&mut scene, "After the daemon");

    let port = scene.served.port().to_owned();
    scene.served = Served::start(&scene.sandbox, &["--no-open"]);
    scene.browser.sees("#outage", "The dashboard has stopped");
    scene.served = Served::start(&scene.sandbox, &["--no-open", "--port", &port]);
    scene.browser.sees("#outage", "needs a new link");
    scene.open("goals/g");
    recovers(&mut scene, "After the dashboard");

    let complaints = scene.browser.complaints();
    assert!(complaints.iter().all(|entry| entry["source"] == "network"), "{complaints:?}");
}
