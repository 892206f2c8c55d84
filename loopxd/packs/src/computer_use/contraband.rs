//! What a record must not carry, known by a field's name or by the look of a text.

use loopx_proto::{ErrorCode, RecordKind, Refusal};

#[derive(Clone, Copy)]
pub(super) enum Contraband {
    Cookie,
    Credential,
    Screenshot,
    Dom,
    PageBody,
    Gate,
    Completion,
    Permission,
}

use Contraband::*;

/// Parts of field names. The first match wins.
const NAMES: [(Contraband, &[&str]); 8] = [
    (Cookie, &["cookie", "storage", "session"]),
    (Credential, &["credential", "password", "secret", "token", "authorization", "api_key", "header"]),
    (Screenshot, &["screenshot", "image", "video", "base64"]),
    (Dom, &["_dom_", "html", "accessibility", "snapshot"]),
    (PageBody, &["body", "page_text", "page_content", "page_source", "inner_text"]),
    (Gate, &["_gate", "question", "approv", "blocker", "blocked_on"]),
    (Completion, &["outcome", "_done", "complete", "todo", "successor", "followup", "writeback"]),
    (Permission, &["allow", "permi", "grant", "scope"]),
];

const IMAGE_MARKS: [&str; 3] = ["data:image/", "ivborw0kggo", "/9j/4aaq"];
const DOCUMENT_MARKS: [&str; 3] = ["<!doctype", "<html", "<body"];
const ELEMENT_MARKS: [&str; 6] = ["</div>", "</form>", "</dialog>", "</button>", "</p>", "<script"];

impl Contraband {
    /// For a field that the schema does not have.
    pub(super) fn named(field: &str) -> Option<Self> {
        let field = format!("_{}_", field.to_ascii_lowercase());
        NAMES.iter().find(|(_, parts)| parts.iter().any(|part| field.contains(part))).map(|&(found, _)| found)
    }

    /// A draft is the host's own writing, which may well be about markup or sessions. The owner reads all of it.
    pub(super) fn within(text: &str, is_draft: bool) -> Option<Self> {
        let text = text.trim_start().to_ascii_lowercase();
        let has = |marks: &[&str]| marks.iter().any(|mark| text.contains(mark));
        if has(&IMAGE_MARKS) {
            Some(Screenshot)
        } else if is_draft {
            DOCUMENT_MARKS.iter().any(|mark| text.starts_with(mark)).then_some(Dom)
        } else if has(&DOCUMENT_MARKS) || has(&ELEMENT_MARKS) {
            Some(Dom)
        } else {
            text.split([' ', ';', '&', '?', '#', ',', '"']).find_map(Self::assigned)
        }
    }

    /// `name=value`, as a script reads a cookie or an address holds a token. Neither has a header's name before it,
    /// by which the daemon's own check would know it.
    fn assigned(pair: &str) -> Option<Self> {
        let (name, _) = pair.split_once('=').filter(|(_, value)| value.len() >= 8)?;
        let ends = |ends: &[&str]| ends.iter().any(|end| name.ends_with(end));
        if name == "sid" || ends(&[".sid", "_sid", "session", "sessid", "sessionid", "session_id", "cookie"]) {
            Some(Cookie)
        } else {
            ends(&["token", "password", "secret", "api_key", "apikey"]).then_some(Credential)
        }
    }

    pub(super) fn refusal(self, kind: RecordKind, path: &str) -> Refusal {
        const KEEP: &str = "Keep it with the host, and name it by a handle such as trace:run-41 in `evidence`.";
        const NEVER: &str = "Nothing was stored. It stays in the host's browser.";
        const FACTS: &str = "Report only facts. LoopX decides what follows from them.";
        let (deed, hint) = match self {
            Cookie => ("carry a cookie", NEVER),
            Credential => ("carry a credential", NEVER),
            Screenshot => ("carry a screenshot", KEEP),
            Dom => ("carry a page's DOM", KEEP),
            PageBody => ("carry a page's body", KEEP),
            Gate => ("create or answer a gate", FACTS),
            Completion => ("complete or add a todo", FACTS),
            Permission => ("grant a permission", FACTS),
        };
        let is_secret = matches!(self, Cookie | Credential);
        let code = if is_secret { ErrorCode::SecretDetected } else { ErrorCode::InvalidParams };
        Refusal::new(code, format!("{path}: the {} may not {deed}", kind.to_string().replace('_', " "))).hint(hint)
    }
}
