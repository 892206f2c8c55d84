//! The page's files, which are part of the binary.

use axum::{Router, http::header, response::Html, routing::get};

macro_rules! files {
    ($($path:literal)*) => { &[$(($path, include_str!(concat!("page/", $path)))),*] };
}

const SCRIPTS: &[(&str, &str)] = files! {
    "main.js"
    "lib/api.js" "lib/dom.js" "lib/format.js" "lib/json.js" "lib/layers.js" "lib/live.js" "lib/route.js"
    "lib/steady.js"
    "parts/actions.js" "parts/agent.js" "parts/basics.js" "parts/card.js" "parts/charts.js" "parts/effect.js"
    "parts/graph.js" "parts/needs.js" "parts/rating.js" "parts/turn.js"
    "facts/actions.js" "facts/editor.js" "facts/history.js" "facts/provenance.js" "facts/record.js" "facts/values.js"
    "views/card.js" "views/frame.js" "views/goal.js" "views/goals.js" "views/home.js"
    "tabs/agents.js" "tabs/board.js" "tabs/charter.js" "tabs/explore.js" "tabs/facts.js" "tabs/graph.js" "tabs/needs.js"
    "tabs/turns.js" "tabs/usage.js"
};
const STYLES: &[(&str, &str)] = files! {
    "css/base.css" "css/frame.css" "css/parts.css" "css/views.css" "css/facts.css" "css/explore.css"
};
const IMAGES: &[(&str, &str)] = files!("icon.svg");

pub(super) fn routes() -> Router {
    let mut routes = Router::new().route("/", get(Html(index())));
    for (kind, files) in [("text/javascript", SCRIPTS), ("text/css", STYLES), ("image/svg+xml", IMAGES)] {
        for &(path, text) in files {
            let kind = format!("{kind}; charset=utf-8");
            routes = routes.route(&format!("/{path}"), get(([(header::CONTENT_TYPE, kind)], text)));
        }
    }
    routes
}

/// It names every script, so that the browser need not find them one import after another.
fn index() -> String {
    let links = |relation: &str, files: &[(&str, &str)]| -> String {
        files.iter().map(|(path, _)| format!(r#"<link rel="{relation}" href="/{path}">"#)).collect()
    };
    let links = links("stylesheet", STYLES) + &links("modulepreload", SCRIPTS);
    include_str!("page/index.html").replace("<!-- links -->", &links)
}
