//! The owner reads, corrects and adds to a project's facts, and rates turns.

use serde_json::{Value, json};

use super::{ENTER, TAB};
use crate::{Scene, support::eventually};

impl Scene {
    /// A call about the record `TYPE/KEY` of `g`'s project.
    #[track_caller]
    pub(crate) fn on_fact(&mut self, method: &str, name: &str, mut params: Value) -> Value {
        let (kind, key) = name.split_once('/').unwrap();
        (params["project"], params["type"], params["key"]) = (json!(self.sandbox.project), kind.into(), key.into());
        self.owner.ok(method, params)
    }

    pub(crate) fn observe(&mut self, name: &str, fields: Value) {
        self.on_fact("recordFact", name, json!({"agent": "a1", "fields": fields}));
    }

    fn fact(&mut self, name: &str) -> Value {
        self.on_fact("getFact", name, json!({}))
    }

    /// Replaces the value in the open form, and sends it with a reason.
    fn enter_value(&self, typed: &str) {
        self.browser.find("#form[open]");
        self.browser
            .eval("void document.querySelectorAll('#form :is(input, textarea)').forEach((it) => (it.value = ''))");
        self.browser.type_into("#form [name=value]", typed);
        self.browser.type_into("#form [name=reason]", &format!("I looked{ENTER}"));
    }

    fn lists(&self, total: usize) {
        let listed = "document.querySelectorAll('.records li').length";
        eventually(&format!("{total} records"), || (self.browser.eval(listed) == total).then_some(()));
    }
}

#[test]
fn a_conflict_is_settled_either_way_in_one_step() {
    let mut scene = Scene::new();
    // A double would round this.
    let id = 9_007_199_254_740_993_u64;
    let verified = json!({"text": "Port 5433", "id": id, "tags": ["db"]});
    let grounds = json!({"agent": "a1", "fields": verified, "source": "compose.yml", "evidence": ["test:connect"]});
    scene.on_fact("recordFact", "note/db", grounds);
    scene.on_fact("correctFact", "note/db", json!({"fields": {"tags": ["db"]}, "reason": "Only this"}));
    scene.observe("note/db", json!({"text": "Port 5434", "id": 7, "tags": ["staging"]}));
    scene.open("goals/g/facts");
    scene.browser.click(".callout");
    for part in ["Port 5433", "Recorded by a1", "compose.yml", "test:connect"] {
        scene.browser.sees("[aria-label=text] .sides li:first-child", part);
    }
    scene.browser.sees("[aria-label=text] .sides li:last-child", "Not verified");

    for (name, side, value) in
        [("text", "last", json!("Port 5434")), ("id", "first", json!(id)), ("tags", "last", json!(["db", "staging"]))]
    {
        scene.browser.click(&format!("[aria-label={name}] .sides li:{side}-child .button"));
        scene.browser.find(&format!(".values > [aria-label={name}]:not(:has(.sides))"));
        let field = scene.fact("note/db")["fields"][name].take();
        assert_eq!((&field["value"], &field["conflicts"]), (&value, &Value::Null));
        assert_eq!((&field["provenance"]["by"], &field["provenance"]["how"]), (&json!("owner"), &json!("corrected")));
    }
    scene.browser.sees(".found", "Nothing here is disputed");

    scene.browser.click(".writes li:last-child a.id");
    scene.browser.sees("[aria-label=text]", "Port 5433");
    assert_eq!(scene.browser.eval("document.querySelectorAll('.record button').length"), 0);
    scene.assert_clean_console();
}

#[test]
fn a_correction_is_typed_by_the_schema_and_a_retraction_can_be_undone() {
    let mut scene = Scene::new();
    let schema = json!({"type": "object", "properties": {
        "port": {"type": "integer", "maximum": 65_535},
        "users": {"type": "array", "items": {"type": "string"}},
        "public": {"type": "boolean"},
        "limits": {"type": "object"},
    }});
    scene.owner.ok("defineFactType", json!({"project": scene.sandbox.project, "type": "service", "schema": schema}));
    scene.observe("service/eu/db", json!({"port": 1, "users": ["web"], "public": true}));
    scene.open("goals/g/facts");
    scene.browser.click(".records a");

    for (button, refused, typed, value) in [
        ("Correct port", Some(("70000", "port")), "5433", json!(5433)),
        ("Correct users", None, "cron\nmail, too", json!(["cron", "mail, too"])),
        ("Correct public", None, "false", json!(false)),
        ("Add limits", Some(("{rps", "not JSON")), r#"{"rps": 5}"#, json!({"rps": 5})),
    ] {
        let name = button.split_once(' ').unwrap().1;
        scene.browser.click(&format!("[aria-label='{button}']"));
        if let Some((wrong, complaint)) = refused {
            scene.enter_value(wrong);
            scene.browser.sees("#form-error", complaint);
        }
        scene.enter_value(typed);
        scene.browser.sees(&format!("[aria-label={name}]"), "Reason: I looked");
        assert_eq!(scene.fact("service/eu/db")["fields"][name]["value"], value);
    }

    scene.browser.click("[aria-label='Retract the record']");
    scene.browser.press(&format!("It is gone{ENTER}"));
    scene.browser.sees(".found", "No record stands");
    scene.browser.click("[name=retracted]");
    scene.browser.sees(".records", "It is gone");
    scene.browser.click("[aria-label='Restore port']");
    scene.browser.type_into("#form [name=reason]", &format!("It is back{ENTER}"));
    scene.browser.sees(".record > header", "Your word");
    assert_eq!(scene.fact("service/eu/db")["fields"]["port"]["value"], 5433);
    scene.assert_clean_console();
}

#[test]
fn the_search_follows_the_typing_and_the_facts_and_pages_through_them() {
    let mut scene = Scene::new();
    scene.open("goals/g/facts");
    scene.browser.sees(".empty", "Nothing has been learned");
    (0..22).for_each(|n| scene.observe(&format!("note/n{n}"), json!({"text": "Filler"})));
    scene.browser.sees(".records", "note/n21");
    scene.browser.click(".pager a");
    scene.lists(2);

    scene.browser.type_into("[type=search]", "\"lock* OR -");
    scene.browser.sees(".found", "No record matches");
    scene.observe("rule/stop", json!({"text": "Release the lock"}));
    scene.browser.sees(".records [data-guess]", "? GuessRelease the lock");
    scene.browser.press("filler");
    scene.lists(20);
    assert_eq!(scene.browser.eval("document.activeElement.value"), "\"lock* OR -filler");

    scene.browser.type_into("[name=type]", "rule");
    scene.lists(1);
    scene.browser.click("[name=conflicts]");
    scene.browser.click(".found .empty a");
    scene.lists(20);
    let controls =
        "[...document.querySelectorAll('.toolbar [name]')].map((it) => it.type == 'checkbox' ? it.checked : it.value)";
    assert_eq!(scene.browser.eval(controls), json!(["", "", false, false]));

    // A stale address is no outage.
    scene.go("goals/g/facts?cursor=wrong&fact=note/absent");
    scene.browser.sees(".record", "has no note");
    scene.browser.sees(".connection", "Live");
    scene.assert_clean_console();
}

#[test]
fn a_preference_is_stated_by_keyboard_even_over_a_retracted_one() {
    let mut scene = Scene::new();
    scene.open("goals/g/facts");
    for (button, text) in [(".empty .button", "Keep commits small"), (".toolbar .button", "Squash them")] {
        scene.browser.click(button);
        scene.browser.press(&format!("{text}{TAB}commits{ENTER}"));
        scene.browser.sees("[aria-label=text] .value", text);
        assert_eq!(scene.fact("preference/commits")["footing"], "owner");
        scene.on_fact("retractFact", "preference/commits", json!({"reason": "No longer"}));
        scene.browser.sees(".record > header", "Retracted");
    }
    scene.assert_clean_console();
}

#[test]
fn a_turn_is_rated_and_leads_to_its_failure_and_to_what_it_was_given() {
    let mut scene = Scene::new();
    scene.observe("rule/stop", json!({"text": "Stop the server before you migrate"}));
    scene.call("addTodo", json!({"text": "Migrate the orders", "check": ["sh", "-c", "echo locked; exit 1"]}));
    scene.turn("t1", json!({"outcome": "done", "evidence": ["commit:3f2a"]}));
    let turn = scene.call("listTurns", json!({}))["items"][0]["turn"].as_str().unwrap().to_owned();
    scene.turn("t1", json!({"outcome": "no_progress"}));
    scene.observe("rule/stop", json!({"text": "Drain it first", "sources": [format!("failure/{turn}")]}));

    scene.open("goals/g/turns");
    scene.browser.click(&format!("[aria-label='Rate {turn}']"));
    scene.browser.click("#form [value=bad]");
    scene.browser.press(&format!("{TAB}Run the check first{TAB}{TAB}{ENTER}"));
    scene.browser.sees(".timeline li:last-child", "You rated it bad");
    scene.browser.click("[aria-label^='Change the rating']");
    scene.browser.click("#form[open] [value=good]");
    scene.browser.click("#form .primary");
    scene.browser.sees(".timeline li:last-child", "You rated it good");
    assert_eq!(scene.fact(&format!("rating/{turn}"))["fields"]["note"]["value"], "Run the check first");

    scene.browser.click(".timeline li:last-child .given a");
    scene.browser.click("[aria-label=sources] .value a");
    scene.browser.sees("[aria-label=output]", "locked");
    scene.browser.command("/back", json!({}));
    scene.browser.click(".aside a");
    scene.browser.sees("[aria-label=text]", "Stop the server");

    scene.go("goals/g/turns");
    scene.browser.click(".timeline li:last-child .failure a");
    scene.browser.click("[aria-label=output] .provenance a");
    scene.browser.sees(".timeline li:only-child", &turn);
    scene.assert_clean_console();
}
