//! Export and import: their speed on the large state, and their memory as the history grows.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    daemon,
    support::Sandbox,
    table::{Table, time},
};

pub(crate) fn export(sandbox: &Sandbox, name: &str) -> f64 {
    sandbox.owner().ok("export", json!({"path": sandbox.path(name)}))["events"].as_f64().unwrap()
}

fn imported(file: &Path) -> Sandbox {
    let fresh = daemon();
    fresh.owner().ok("import", json!({"path": file}));
    fresh
}

/// `short` and `long` are exports of histories that have no open card.
pub(crate) fn measure(table: &mut Table, sandbox: &Sandbox, [short, long]: [&str; 2]) {
    let mut events = 0.0;
    let exporting = time(|| events = export(sandbox, "large.jsonl"));
    let importing = time(|| imported(&sandbox.path("large.jsonl")));
    for (what, took) in [("export", exporting), ("import", importing)] {
        let rate = events / took.as_secs_f64();
        table.row(&format!("{what}, large"), &format!("{rate:.0} events a second"), "≥ 50,000", rate >= 50_000.0);
    }
    let [(few, little), (many, much)] = [short, long].map(|name| {
        let fresh = imported(&sandbox.path(name));
        (export(&fresh, "again.jsonl"), peak_megabytes(&fresh))
    });
    let result = format!("{little:.0} MB at {few} events, {much:.0} MB at {many}");
    table.row("peak memory of an import and an export", &result, "flat: ≤ 1.5 ×", much <= 1.5 * little);
}

/// From Linux's `/proc`.
fn peak_megabytes(sandbox: &Sandbox) -> f64 {
    let status =
        fs::read_to_string(format!("/proc/{}/status", sandbox.daemon.as_ref().unwrap().id())).unwrap_or_default();
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    kibibytes.unwrap_or(f64::NAN) * 1_024.0 / 1e6
}
