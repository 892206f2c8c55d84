//! Content-ops without a browser: the scenarios over plain HTTP, the fixtures, the command line and the MCP tools.

use std::fs;

use serde_json::{Value, json};

use crate::{
    assert_has,
    content_ops::{content_ops, fixtures, host::Hands, ready_profile, scenarios::tests_with},
    mcp::Mcp,
    running, sandbox,
    support::{Sandbox, Wire},
};

/// Nothing is ever sent to it.
const PAGE: &str = "https://blog.example/new";

/// Reads the page's markup, and sends its forms as a browser would.
#[derive(Default)]
struct Http {
    url: String,
    page: String,
    field: String,
}

fn http() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

impl Hands for Http {
    fn open(&mut self, url: &str) {
        let page = http().get(url).call().unwrap().body_mut().read_to_string().unwrap();
        *self = Self { url: url.to_owned(), page, field: String::new() };
    }

    fn dialog(&self) -> Option<String> {
        between(between(&self.page, "<dialog open>", "</dialog>")?, "<p>", "</p>").map(str::to_owned)
    }

    fn fill(&mut self, text: &str) {
        self.field += text;
    }

    fn field(&self) -> String {
        self.field.clone()
    }

    fn press(&mut self, button: &str) {
        let form = self.page.split("<form").find(|form| form.contains(&format!("id=\"{button}\""))).unwrap();
        let target = self.url.rsplit_once('/').unwrap().0.to_owned() + between(form, "action=\"", "\"").unwrap();
        let mut response = http().post(target).send_form([("text", std::mem::take(&mut self.field))]).unwrap();
        self.page = response.body_mut().read_to_string().unwrap();
    }

    fn posts(&self) -> Vec<String> {
        let posts = self.page.split("<article>").filter_map(|rest| rest.split_once("</article>"));
        posts.map(|(text, _)| text.replace("&lt;", "<").replace("&amp;", "&")).collect()
    }
}

tests_with!(Http::default());

#[track_caller]
fn assert_verdict(fixture: &Value, answer: &Value) {
    let (about, error) = (&fixture["about"], &answer["error"]);
    assert_eq!(error["code"], fixture["refused"][0], "{about}: {answer}");
    if let Some(part) = fixture["refused"][1].as_str() {
        assert!(error["message"].as_str().unwrap().contains(part), "{about}: {answer}");
        assert!(!error.to_string().contains("made-up"), "{about} is echoed: {answer}");
    }
}

#[test]
fn each_profile_and_request_among_the_fixtures_gets_its_verdict() {
    let sandbox = running();
    sandbox.goal("g", json!({"packs": ["content_ops"]}));
    for (kind, command) in [("runtime_profile", &["profile"][..]), ("action_request", &["check", "action_request"])] {
        for fixture in fixtures::all(kind) {
            assert_verdict(&fixture, &content_ops(&sandbox, command, Some(&fixture["record"])));
        }
    }
}

/// A goal of its own, with a live turn at one of the steps.
struct Turn<'a> {
    sandbox: &'a Sandbox,
    owner: Wire,
    goal: String,
    id: String,
    request: Value,
}

impl<'a> Turn<'a> {
    fn at(step: &Value, sandbox: &'a Sandbox, goal: String) -> Self {
        let owner = sandbox.goal(&goal, json!({"packs": ["content_ops"]}));
        let mut turn = Self { sandbox, owner, goal, id: String::new(), request: Value::Null };
        turn.call("declareRuntime", json!({"agent": "a1", "profile": ready_profile()}));
        turn.call("addContent", json!({"url": PAGE, "text": "Hello"}));
        turn.claim();
        if step != "draft" {
            turn.report(&fixtures::all("action_receipt")[0]["record"]);
            turn.call("resolveGate", json!({"gate": "t3", "decision": "approve"}));
            turn.claim();
        }
        if step == "read_back" {
            turn.call("interruptTurn", json!({"agent": "a1"}));
            turn.claim();
        }
        assert_eq!(turn.request["work"]["step"], *step);
        turn
    }

    fn call(&mut self, method: &str, mut params: Value) -> Value {
        params["goal"] = self.goal.as_str().into();
        self.owner.ok(method, params)
    }

    fn claim(&mut self) {
        self.id = self.call("claim", json!({"agent": "a1"}))["turn"]["id"].as_str().unwrap().to_owned();
        self.request = self.owner.ok("getActionRequest", json!({"turn": self.id}));
    }

    /// With the fixtures' stand-ins filled in.
    fn report(&self, receipt: &Value) -> Value {
        let (mut receipt, bound) = (receipt.clone(), &self.request["gate_binding"]);
        for (field, stand_in) in [("request_id", "g@0/t0"), ("idempotency_key", "KEY")] {
            if receipt[field] == stand_in {
                receipt[field] = self.request[field].clone();
            }
        }
        if let Some(revision) = receipt["gate_binding"]["revision"].as_u64() {
            receipt["gate_binding"]["gate"] = bound["gate"].clone();
            receipt["gate_binding"]["revision"] = (bound["revision"].as_u64().unwrap() + revision - 100).into();
        }
        content_ops(self.sandbox, &["report", "--turn", &self.id], Some(&receipt))
    }

    fn revision(&mut self) -> Value {
        self.call("getGoal", json!({}))["revision"].take()
    }
}

#[test]
fn each_receipt_among_the_fixtures_gets_its_verdict_in_a_live_turn() {
    let sandbox = running();
    for (number, fixture) in fixtures::all("action_receipt").iter().enumerate() {
        let (about, mut turn) = (&fixture["about"], Turn::at(&fixture["step"], &sandbox, format!("g{number}")));
        if let Some(earlier) = fixture.get("earlier") {
            assert_eq!(turn.report(earlier)["status"], "accepted", "{about}");
        }
        let before = turn.revision();
        let answer = turn.report(&fixture["record"]);
        assert_verdict(fixture, &answer);

        let [replayed, told, noted] = ["replayed", "owner_told", "submit_noted"].map(|flag| fixture[flag] == true);
        let (after, is_new) = (turn.revision(), fixture.get("refused").is_none() && !replayed);
        assert_eq!((answer["replayed"] == true, after != before), (replayed, is_new || told || noted), "{about}");
        assert_eq!(turn.call("listQuestions", json!({})).to_string().contains("not authorised"), told, "{about}");
        if told {
            assert_eq!(turn.call("shouldRun", json!({"agent": "a1"}))["reason"], "gate_open", "{about}");
        }
        assert_verdict(fixture, &turn.report(&fixture["record"]));
        assert_eq!(turn.revision(), after, "{about} changed something the second time");
    }
}

#[test]
fn a_post_is_read_from_a_file_as_people_save_it_and_a_preview_changes_nothing() {
    let sandbox = running();
    let mut owner = sandbox.goal("g", json!({}));
    fs::write(sandbox.project.join("post.txt"), "\u{feff}- One\r\nTwo\r\n").unwrap();
    let add = ["content-ops", "add", PAGE, "--file", "post.txt"];
    sandbox.loopx(&add).fails_with(&["has not enabled the pack", "--pack content_ops"]);
    sandbox.loopx(&["goal", "update", "--pack", "content_ops"]).ok();

    let before = owner.ok("getGoal", json!({"goal": "g"}))["revision"].take();
    assert_has(&sandbox.loopx(&[&add[..], &["--dry-run"]].concat()).ok(), &["would add", "- One", PAGE]);
    assert_eq!(owner.ok("getGoal", json!({"goal": "g"}))["revision"], before);
    assert_has(&sandbox.loopx(&add).ok(), &["Added t1"]);
    assert_eq!(sandbox.json(&["todo", "show", "t1"])["effect"]["request"]["content"]["text"], "- One\nTwo");
    assert_has(&sandbox.loopx(&["explain"]).ok(), &["content-ops profile"]);
    sandbox.loopx(&["content-ops", "add", PAGE, "--file", "absent.txt"]).fails_with(&["cannot read absent.txt"]);
}

#[test]
fn the_tools_are_listed_only_with_the_pack_and_still_fit_in_2_000_tokens() {
    let mut sandbox = sandbox();
    let mut mcp = Mcp::start(&sandbox);
    let mut listed = || mcp.call("tools/list", json!({}))["tools"].to_string();
    assert!(!listed().contains("content_"));
    assert!(sandbox.socket().is_none(), "it started a daemon");
    sandbox.start(&[]);
    let mut owner = sandbox.goal("g", json!({}));
    assert!(!listed().contains("content_"));

    owner.ok("updateGoal", json!({"goal": "g", "packs": ["content_ops"]}));
    assert_eq!(mcp.line_after("tools/call", json!({"name": "status"}))["method"], "notifications/tools/list_changed");
    let tools = Mcp::start(&sandbox).call("tools/list", json!({}))["tools"].to_string();
    assert_has(&tools, &["content_add", "content_profile", "content_request", "content_report"]);
    // `o200k_base` takes 4.1 bytes of these definitions to a token.
    assert!(tools.len() <= 7_500, "{}", tools.len());
}

#[test]
fn an_mcp_host_is_told_each_step_of_a_draft() {
    let sandbox = running();
    sandbox.goal("g", json!({"packs": ["content_ops"]}));
    let mut mcp = Mcp::start(&sandbox);
    let turn_in = |prompt: &str| between(prompt, "LoopX turn ", " ").unwrap().to_owned();
    mcp.tool("content_add", json!({"url": PAGE, "brief": "Greet them"})).unwrap();
    let repair = mcp.tool("claim", json!({})).unwrap();
    assert_has(&repair, &["Missing: computer_use", "content_profile", "detect_modal"]);
    mcp.tool("content_profile", json!({"profile": ready_profile()})).unwrap();
    mcp.tool("report", json!({"turn": turn_in(&repair), "outcome": "done"})).unwrap();

    let prompt = mcp.tool("claim", json!({})).unwrap();
    assert_has(&prompt, &["content_request", "Call the loopx `content_report` tool"]);
    let told = mcp.tool("content_request", json!({"turn": turn_in(&prompt)})).unwrap();
    let request: Value = told.lines().next().unwrap().parse().unwrap();
    let mut receipt = json!({"request_id": request["request_id"], "idempotency_key": request["idempotency_key"],
        "stop_reason": "stopped_at_gate", "attempted": [], "observed": {}, "evidence": "trace:1"});
    let mut report =
        |receipt: &Value| mcp.tool("content_report", json!({"turn": turn_in(&prompt), "receipt": receipt}));
    assert_has(&report(&receipt).unwrap_err(), &["observed.draft"]);
    receipt["observed"]["draft"] = "Close a <p> with </p>, and never log session=abcdefgh".into();
    report(&receipt).unwrap();
    assert_has(&sandbox.loopx(&["status"]).ok(), &["| Close a <p> with </p>", "gate approve t3"]);
}
