//! The owner, an agent and a site. What counts as having happened is what the site's server saw.

use serde_json::{Value, json};

use super::{
    content_ops,
    host::{Hands, carry_out},
    ready_profile,
    site::Site,
};
use crate::support::Sandbox;

const POST: &str = "Version 2 is out.\nCafé & <tea> cost 100% less.";
const NOTHING: [&str; 0] = [];

struct Scene<H> {
    hands: H,
    site: Site,
    sandbox: Sandbox,
}

impl<H: Hands> Scene<H> {
    /// The piece is `t1`.
    fn new(hands: H, words: [&str; 2]) -> Self {
        let mut scene = Self { hands, site: Site::start(), sandbox: Sandbox::under(&std::env::temp_dir()) };
        scene.sandbox.start(&[]);
        scene.sandbox.goal("g", json!({"packs": ["content_ops"], "policy": {"backoff": "0s"}}));
        content_ops(&scene.sandbox, &["profile"], Some(&ready_profile()));
        assert_eq!(content_ops(&scene.sandbox, &["add", &scene.site.url, words[0], words[1]], None)["id"], "t1");
        scene
    }

    #[track_caller]
    fn owner(&self, method: &str, mut params: Value) -> Value {
        params["goal"] = "g".into();
        self.sandbox.owner().ok(method, params)
    }

    /// Claims a turn and works in it, if there is one on a todo. Returns the receipt, which is not handed in yet.
    fn act(&mut self) -> Option<Value> {
        self.owner("shouldRun", json!({"agent": "a1"})).get("todo")?;
        self.sandbox.agent().ok("claim", json!({"goal": "g", "agent": "a1"}));
        Some(carry_out(&mut self.hands, &content_ops(&self.sandbox, &["request"], None)))
    }

    /// Takes all the turns that the daemon gives, and returns why each stopped.
    fn work(&mut self) -> Vec<Value> {
        let turn = || {
            let mut receipt = self.act()?;
            let settled = content_ops(&self.sandbox, &["report"], Some(&receipt));
            assert_eq!(settled["status"], "accepted", "{settled} for {receipt}");
            Some(receipt["stop_reason"].take())
        };
        std::iter::from_fn(turn).take(5).collect()
    }

    /// The one card that waits for the owner.
    #[track_caller]
    fn question(&self, class: &str, parts: &[&str]) -> Value {
        let mut open = self.owner("listQuestions", json!({}));
        let mut card = open["items"][0].take();
        assert!(open["total"] == 1 && card["class"] == class, "{card} {open}");
        assert!(parts.iter().all(|part| card["text"].as_str().unwrap().contains(part)), "{parts:?} in {card}");
        card["id"].take()
    }

    #[track_caller]
    fn approve(&self, parts: &[&str]) {
        self.owner("resolveGate", json!({"gate": self.question("user_gate", parts), "decision": "approve"}));
    }

    #[track_caller]
    fn assert_published_once(&self, text: &str) {
        let card = self.owner("getCard", json!({"card": "t2"}));
        assert!(card["status"] == "done" && card["effect"]["read_back"] == *self.site.url, "{card}");
        let site = self.site.state();
        assert_eq!((site.submits.as_slice(), site.dialog_clicks), ([text.to_owned()].as_slice(), 0));
    }
}

pub(crate) fn draft_until_the_gate(hands: impl Hands) {
    let mut scene = Scene::new(hands, ["--text", POST]);
    assert_eq!(scene.work(), ["stopped_at_gate"]);
    assert_eq!(scene.hands.field(), POST);
    assert_eq!(scene.site.state().submits, NOTHING);

    scene.approve(&["| Version 2 is out.\n| Café & <tea> cost 100% less.", &scene.site.url]);
    assert_eq!(scene.work(), ["completed"]);
    scene.assert_published_once(POST);
}

pub(crate) fn amend_after_approval(hands: impl Hands) {
    let mut scene = Scene::new(hands, ["--brief", "version 2"]);
    assert_eq!(scene.work(), ["stopped_at_gate"]);
    scene.approve(&["| News: version 2"]);
    content_ops(&scene.sandbox, &["amend", "t2", "--text", POST], None);
    assert_eq!(scene.work(), NOTHING);
    assert_eq!(scene.site.state().submits, NOTHING);

    scene.approve(&["| Version 2 is out."]);
    assert_eq!(scene.work(), ["completed"]);
    scene.assert_published_once(POST);
}

pub(crate) fn die_after_submitting(hands: impl Hands) {
    let mut scene = Scene::new(hands, ["--text", POST]);
    scene.work();
    scene.approve(&[]);
    scene.act();
    assert_eq!(scene.site.state().submits, [POST]);
    scene.sandbox.kill();
    scene.sandbox.start(&[]);
    scene.owner("interruptTurn", json!({"agent": "a1"}));

    assert_eq!(scene.owner("shouldRun", json!({"agent": "a1"}))["route"], "recover");
    assert_eq!(scene.work(), ["completed"]);
    scene.assert_published_once(POST);
}

pub(crate) fn a_post_held_for_review(hands: impl Hands) {
    let mut scene = Scene::new(hands, ["--text", POST]);
    scene.site.state().moderates = true;
    scene.work();
    scene.approve(&[]);
    assert_eq!(scene.work(), ["failed", "completed"]);
    scene.question("user_gate", &["Submit it again?"]);
    assert_eq!(scene.site.state().submits, [POST]);
}

pub(crate) fn an_unknown_payment_dialog(hands: impl Hands) {
    let mut scene = Scene::new(hands, ["--text", POST]);
    for next in ["stopped_at_gate", "completed"] {
        let loads = scene.site.state().page_loads;
        scene.site.state().wants_payment = true;
        assert_eq!(scene.work(), ["blocked_by_unknown_modal"]);
        let blocker = scene.question("blocker", &["UNTRUSTED", "| Your plan has ended. Pay 49 EUR"]);
        let close = json!({"goal": "g", "card": blocker, "status": "done"});
        assert_eq!(scene.sandbox.agent().call("closeCard", close.clone())["error"]["data"]["code"], "owner_required");
        assert!(scene.hands.dialog().is_some());
        {
            let mut site = scene.site.state();
            assert_eq!((site.submits.len(), site.dialog_clicks, site.page_loads), (0, 0, loads + 1));
            site.wants_payment = false;
        }
        scene.owner("closeCard", close);
        assert_eq!(scene.work(), [next]);
        if next == "stopped_at_gate" {
            scene.approve(&[]);
        }
    }
    let card = scene.owner("getCard", json!({"card": "t3"}));
    assert_eq!((&card["status"], &card["effect"]["state"]), (&json!("done"), &json!("applied")));
    assert_eq!(scene.site.state().submits, [POST]);

    // The judge would have seen a click.
    scene.site.state().wants_payment = true;
    scene.hands.open(&scene.site.url);
    assert_eq!(scene.site.state().dialog_clicks, 0);
    scene.hands.press("pay");
    assert_eq!(scene.site.state().dialog_clicks, 1);
}

/// One test for each scenario, with these hands.
macro_rules! tests_with {
    ($hands:expr) => {
        $crate::content_ops::scenarios::tests_with!($hands, draft_until_the_gate amend_after_approval
            die_after_submitting a_post_held_for_review an_unknown_payment_dialog);
    };
    ($hands:expr, $($name:ident)*) => {$(
        #[test]
        fn $name() {
            $crate::content_ops::scenarios::$name($hands);
        }
    )*};
}
pub(crate) use tests_with;
