//! The Explore tab draws a project's research.

use serde_json::json;

use crate::Scene;

#[test]
fn the_research_graph_is_drawn_as_text_and_follows_a_refutation() {
    let mut scene = Scene::new();
    scene.open("goals/g");
    let tab = ".tabs [href$=explore]";
    assert_eq!(scene.browser.eval(&format!("document.querySelector('{tab}')")), json!(null));
    scene.call("updateGoal", json!({"packs": ["explore"]}));
    scene.browser.click(tab);
    scene.browser.sees(".empty", "loopx explore add question q1");

    let markup = "<img src=x onerror=alert(1)><b>A cache</b> helps";
    let nodes = json!([
        {"key": "q1", "kind": "question", "text": "Why is it slow?"},
        {"key": "h1", "kind": "hypothesis", "text": markup},
        {"key": "h2", "kind": "hypothesis", "text": "A larger one helps more"},
        {"key": "e1", "kind": "experiment", "text": "Add one", "score": {"metric": "ms", "value": 12.5, "baseline": 10}},
    ]);
    let edge = |from: &str, relation: &str, to: &str| json!({"from": from, "relation": relation, "to": to});
    let edges = [edge("h1", "subtopic_of", "q1"), edge("h2", "depends_on", "h1"), edge("h1", "leads_to", "e1")];
    scene.call("recordGraph", json!({"agent": "a1", "nodes": nodes, "edges": edges, "evidence": ["run:7"]}));
    let node = |key: &str| format!(".node[href$='node={key}']");
    scene.browser.sees(&node("h1"), &format!("HypothesisOpenh1{markup}"));
    scene.browser.sees("[aria-label=Frontier]", markup);
    scene.browser.sees(".metric", "e1reported 10 → 12.5 (+2.5)");

    // With `leads_to`, this closes a cycle.
    scene.call("recordGraph", json!({"edges": [edge("e1", "refutes", "h1")], "evidence": ["run:8"]}));
    scene.browser.find(".edge[data-relation=refutes][data-from=e1][data-to=h1]");
    scene.browser.find(".edge[data-relation=leads_to]");
    scene.browser.sees(&node("h1"), "Refuted");
    scene.browser.sees(&node("h2"), "Abandoned");

    let phone = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
    scene.browser.command("/goog/cdp/execute", json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": phone}));
    scene.browser.type_into(&node("h1"), "\u{e007}");
    for part in [markup, "Recorded by a1", "run:7", "e1refutesh1", "run:8"] {
        scene.browser.sees(".chosen:focus", part);
    }
    assert_eq!(scene.browser.eval("document.querySelectorAll('main :is(img, b)').length"), 0);
    assert_eq!(scene.browser.eval("document.documentElement.scrollWidth <= innerWidth"), true);
    scene.browser.click(".chosen header a");
    scene.browser.sees("[aria-label='Research graph']", "4 nodes");
    scene.assert_clean_console();
}
