//! Agents' text stays text, and only the owner's own page gets in.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use serde_json::json;

use crate::{Scene, need};

const MARKUP: &str = "<img class=planted src=x onerror=alert(1)><b class=planted>bold</b>";

#[test]
fn markup_and_control_characters_stay_text_in_every_view() {
    let mut scene = Scene::new();
    let hostile = |place: &str| format!("{place} {MARKUP} \u{202e}txt.exe\u{7}");
    let print =
        |status: u8| json!(["sh", "-c", format!("echo \"$0\"; exit {status}"), hostile(&format!("exit{status}"))]);
    scene.call("updateGoal", json!({"objective": hostile("objective")}));
    scene.call("addTodo", json!({"text": hostile("finished"), "check": print(0)}));
    scene.call("addTodo", json!({"text": hostile("open"), "check": print(1), "after": ["t1"]}));
    for todo in ["t1", "t2"] {
        scene.turn(todo, json!({"outcome": "done", "summary": hostile("summary"), "evidence": [MARKUP]}));
    }
    scene.call(
        "addGate",
        json!({"question": hostile("question"), "options": [hostile("option")], "scope": {"todo": "t2"}}),
    );
    scene.call("steer", json!({"agent": "a1", "text": hostile("steer")}));
    let claim = json!({"text": hostile("value"), "tags": [hostile("tag")], MARKUP: {"deep": MARKUP}});
    let name = format!("note/{MARKUP}");
    scene.observe(&name, claim.clone());
    scene.on_fact("correctFact", &name, json!({"fields": claim, "reason": hostile("reason"), "source": MARKUP}));
    scene.observe(&name, json!({"text": hostile("conflict")}));
    let effect =
        json!({"kind": "k", "class": "draft", "scope": MARKUP, "idempotency_key": "k", "content": hostile("content")});
    let untrusted = json!([{"source": MARKUP, "text": hostile("quote")}]);
    scene.call("addTodo", json!({"text": "Draft it", "effect": effect, "untrusted": untrusted}));

    scene.open("");
    for (view, places) in [
        ("", &["question", "option", "open", "finished"][..]),
        ("goals", &["objective"]),
        ("goals/g/board", &["open", "finished"]),
        ("goals/g/agents", &["steer", "exit1"]),
        ("goals/g/turns", &["summary", "exit0", "exit1"]),
        ("goals/g/graph", &["question", "open"]),
        ("goals/g/about?card=t1", &["finished", "summary"]),
        ("goals/g/about?card=t4", &["content", "quote"]),
        ("goals/g/facts", &["value"]),
        (&format!("goals/g/facts?fact={name}"), &["value", "tag", "reason", "conflict"]),
    ] {
        scene.go(view);
        for place in places {
            scene.browser.sees("main, #card", &format!(r"{place} {MARKUP} \u202etxt.exe\u0007"));
        }
        assert_eq!(scene.browser.eval("document.querySelectorAll('.planted').length"), 0, "{view}");
        assert_eq!(scene.browser.eval(r"/[\u202e\x07]/.test(document.body.outerHTML)"), false, "{view}");
    }

    // What is sent back is the option itself, not how it was shown.
    scene.go("");
    scene.browser.click(&need("t3", ".option"));
    scene.browser.click(&need("t3", ".primary"));
    scene.browser.sees("#toast", "Approved");
    assert_eq!(scene.card("t3")["choice"], hostile("option"));
    scene.assert_clean_console();

    // Nor could a slip in a later view make markup of it.
    let slip = "Promise.resolve().then(() => (document.body.innerHTML = '<b>')).catch((error) => error.name)";
    assert_eq!(scene.browser.eval(slip), "TypeError");
}

#[test]
fn the_page_shows_nothing_without_the_token_and_a_link_works_once() {
    let mut scene = Scene::new();
    let used = scene.served.link.clone();
    scene.served.token();
    for address in [&scene.served.origin, &used] {
        scene.browser.go("about:blank");
        scene.browser.go(address);
        scene.browser.sees("main", "needs a new link");
        assert_eq!(scene.browser.eval("document.querySelectorAll('.shortlist a').length"), 0);
    }

    scene.open("goals/g");
    assert_eq!(scene.browser.eval("[location.hash, document.cookie]"), json!(["#/goals/g", ""]));
    scene.browser.command("/refresh", json!({}));
    scene.browser.find(".board");
}

/// An empty page on another port of loopback.
fn other_site() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // Chromium opens spare connections, on which it says nothing.
            thread::spawn(move || {
                BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
                let _ = stream.write_all(b"HTTP/1.0 200 OK\r\ncontent-type: text/html\r\n\r\n<title>Other</title>");
            });
        }
    });
    address
}

#[test]
fn another_origin_can_neither_call_nor_frame_it_even_with_the_token() {
    let mut scene = Scene::new();
    scene.open("");
    let token = scene.served.token();
    let origin = scene.served.origin.clone();
    let pause = |mode: &str| {
        let headers = json!({"content-type": "application/json", "authorization": format!("Bearer {token}")});
        let body = json!({"goal": "g", "idempotency_key": "k"}).to_string();
        let options = json!({"method": "POST", "mode": mode, "headers": headers, "body": body});
        format!("fetch('{origin}/api/call/pauseGoal', {options}).then((it) => it.status, () => 0)")
    };

    scene.browser.go(&other_site());
    for mode in ["cors", "no-cors"] {
        assert_eq!(scene.browser.eval(&pause(mode)), 0);
    }
    assert_eq!(scene.call("getGoal", json!({}))["status"], "open");
    scene.browser.eval(&format!(
        "new Promise((done) => document.body.append(
            Object.assign(document.createElement('iframe'), {{ src: '{origin}', onload: () => done() }})))"
    ));
    scene.browser.command("/frame", json!({"id": 0}));
    assert_eq!(scene.browser.eval("document.getElementById('sidebar')"), json!(null));

    // The same request from its own page does pause the goal.
    scene.go("");
    assert_eq!(scene.browser.eval(&pause("cors")), 200);
    assert_eq!(scene.call("getGoal", json!({}))["status"], "paused");
}
