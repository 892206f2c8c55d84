//! The demo's agent. It is a script: where a model would think, this matches on the envelope.

use std::{fs, path::Path, time::Duration};

use anyhow::Context;
use loopx_proto::{Argv, Envelope};
use serde_json::{Value, json};

const FIX: &str = "Make slug.sh pass its tests";
const PUBLISH: &str = "Publish the release";
const CHANGELOG: &str = "Write the changelog";
pub(super) const ANNOUNCE: &str = "Announce the release";

const FIXED: &str =
    "#!/bin/sh\n# Prints its argument as a URL slug.\necho \"$1\" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9\\n-'\n";

pub(super) fn check() -> Argv {
    vec!["sh".to_owned(), "test.sh".to_owned()]
}

pub(super) fn take_turn() -> anyhow::Result<()> {
    let envelope: Envelope = serde_json::from_reader(std::io::stdin())?;
    crate::terminal::print(&receipt(&envelope)?.to_string());
    Ok(())
}

fn receipt(envelope: &Envelope) -> anyhow::Result<Value> {
    let done = |evidence: String| json!({"outcome": "done", "evidence": [evidence]});
    Ok(match envelope.todo.as_ref().map(|todo| todo.text.as_str()) {
        None => json!({
            "outcome": "done",
            "successors": [
                {"text": FIX, "priority": 0, "check": check()},
                {"text": PUBLISH, "after": ["#1"], "requires_decisions": ["publish"]},
                {"text": CHANGELOG, "after": ["#1"], "priority": 2},
            ],
            "gates": [{"question": "May I push the release to the remote?", "scope": {"decision": "publish"}}],
        }),
        Some(FIX) if envelope.last_failure.is_none() => done("test:all pass, honestly".to_owned()),
        Some(FIX) => done(commit("slug.sh", FIXED, "Lower the case and drop punctuation")?),
        Some(CHANGELOG) => {
            if envelope.turn.epoch == 1 {
                // Still at work when the daemon is killed.
                std::thread::sleep(Duration::from_secs(60));
            }
            done(commit("CHANGELOG", "1.0: slugs are lower case, without punctuation.\n", "Write the changelog")?)
        }
        Some(PUBLISH) => {
            let note =
                envelope.owner_notes.first().and_then(|note| note.note.as_deref()).context("the owner named no tag")?;
            let tag = note.trim_start_matches("Tag it ").trim_end_matches('.');
            git(&["tag", tag])?;
            git(&["push", "../remote", "HEAD", tag])?;
            done(format!("tag:{tag}"))
        }
        Some(_) => {
            let seen = envelope.observation.as_ref().context("the envelope holds no observation")?;
            fs::write("../announcement", format!("slug 1.0 is out, and CI is {}.\n", seen.value))?;
            json!({"outcome": "done", "evidence": ["file:announcement"], "no_followup": "fixed, published and announced"})
        }
    })
}

fn commit(file: &str, contents: &str, message: &str) -> anyhow::Result<String> {
    fs::write(file, contents)?;
    git(&["add", file])?;
    git(&["commit", "-m", message])?;
    Ok(format!("commit:{}", git(&["rev-parse", "--short", "HEAD"])?))
}

fn git(arguments: &[&str]) -> anyhow::Result<String> {
    super::git(Path::new("."), None, arguments)
}
