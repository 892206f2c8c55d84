//! The dashboard's first view of a goal's board.

#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../browser/chromium.rs"]
mod chromium;
#[expect(dead_code, reason = "it is shared with the other tests")]
#[path = "../browser/served.rs"]
pub(crate) mod served;

use std::time::Duration;

use chromium::Chromium;
use serde_json::json;
use served::Served;

use crate::{
    support::Sandbox,
    table::{Table, percentile, time},
};

const TARGET_MS: f64 = 200.0;

/// Runs before the page's own scripts. `drawn` is the time from navigation to the end of the first frame with a card.
const STOPWATCH: &str = "window.drawn = new Promise((done) => new MutationObserver((_, observer) => {
    if (!document.querySelector('.board .card')) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => done(performance.now())));
}).observe(document, { childList: true, subtree: true }))";

pub(crate) fn first_view(table: &mut Table, sandbox: &Sandbox, size: &str) {
    let mut served = Served::start(sandbox, &["--no-open", "-g", "g"]);
    let mut row = |measure: &str, samples: Vec<Duration>| {
        table.at_most(&format!("{measure}, {size}"), percentile(samples, 50).as_secs_f64() * 1e3, TARGET_MS, " ms");
    };

    let token = served.token();
    let calls =
        [("listGoals", json!({})), ("getGoal", json!({"goal": "g"})), ("getBoard", json!({"goal": "g", "limit": 10}))];
    let read_all = || {
        for (method, params) in &calls {
            assert!(served.post(&format!("call/{method}"), &token, params).1["result"].is_object());
        }
    };
    row("the board's first view, its three HTTP calls alone", (0..50).map(|_| time(read_all)).collect());

    let Some(browser) = Chromium::start() else {
        return eprintln!("The board is not measured in a browser: chromium and chromedriver are not both on PATH.");
    };
    browser.run_first(STOPWATCH);
    let visit = |_| {
        browser.go("about:blank");
        browser.go(&served.link);
        served.next_link();
        Duration::from_secs_f64(browser.eval("window.drawn").as_f64().unwrap() / 1e3)
    };
    row("the board's first view in Chromium, from following a new link to drawn", (0..21).map(visit).collect());
}
