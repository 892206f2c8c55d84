//! Text that is shaped like a credential. What someone submits is refused, and what the daemon captures is redacted.
//!
//! Only shapes that little else has are known: a hash, a UUID, a placeholder or a variable's name is not one.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use loopx_proto::{ErrorCode, Refusal};
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use serde_json::Value;

use crate::text::{shorten, tail};

const REDACTED: &str = "[redacted]";

/// What each shape is called, and its pattern. The first group, if there is one, is the secret part.
const SHAPES: [(&str, &str); 9] = [
    (
        "a private key",
        r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:\s|\\[nr]|[A-Za-z-]+: [^\n]*\n)*[A-Za-z0-9+/]{16}(?:[A-Za-z0-9+/=]|\s|\\[nr])*)",
    ),
    // The start may have been cut off.
    ("a private key", r"([A-Za-z0-9+/]{16}(?:[A-Za-z0-9+/=]|[\r\n] *|\\[nr])*)-----END [A-Z0-9 ]{0,20}PRIVATE KEY"),
    (
        "an access token",
        r"(?x)(?:^|[^A-Za-z0-9]|\\[nrt]|\x1b\[[0-9;]*m)(
          gh[pousr]_[A-Za-z0-9]{30,} | github_pat_[A-Za-z0-9_]{30,} | gl(?:pat|dt|rt|ptt)-[A-Za-z0-9_.-]{20,}
        | sk-(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{20,} | sk-[A-Za-z0-9]{32,} | [sr]k_(?:live|test)_[A-Za-z0-9]{16,}
        | whsec_[A-Za-z0-9+/]{24,} | xox[abeprs]-[0-9][A-Za-z0-9-]{10,} | xapp-[0-9]-[A-Za-z0-9-]{10,}
        | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[A-Za-z0-9_-]{35} | ya29\.[A-Za-z0-9_.-]{20,} | GOCSPX-[A-Za-z0-9_-]{20,}
        | npm_[A-Za-z0-9]{36} | pypi-AgE[A-Za-z0-9_-]{30,} | hf_[A-Za-z0-9]{30,} | (?:gsk_|xai-)[A-Za-z0-9]{40,}
        | SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{20,} | do[opr]_v1_[a-f0-9]{64} | dckr_pat_[A-Za-z0-9_-]{20,}
        | shp(?:at|ca|ss)_[a-fA-F0-9]{32} | hvs\.[A-Za-z0-9_-]{24,} | AGE-SECRET-KEY-1[A-Z0-9]{50,}
        | eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}
        )",
    ),
    ("a webhook's secret", r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([A-Za-z0-9/_-]{30,})"),
    ("a secret key", r#"(?i)aws_?secret_?access_?key\\?["']?\s*[:=]\s*\\?["']?([a-z0-9/+]{40})"#),
    (
        "an authorization header",
        r#"(?i)authorization\\?["']?\s*[:=]\s*\\?["']?(?:bearer|basic|token|apikey|negotiate) +([a-z0-9._~+/=-]{6,})"#,
    ),
    (
        "an authorization header",
        r#"(?i)\b(?:authorization|x-api-key|x-auth-token|private-token)\\?["']?: *\\?["']?([a-z0-9._~+/=-]{20,})"#,
    ),
    ("a cookie header", r#"(?i)\bcookie\\?["']?: *\\?["']?((?:[a-z0-9_.-]+=[^\s;"'\\]*; *)*[a-z0-9_.-]+=[^\s;"'\\]+)"#),
    ("a password in a URL", r"[A-Za-z0-9]://[^\s/:@]*:([^\s/@]+)@[A-Za-z0-9\[]"),
];

/// With Unicode on, these take a hundred times as long to compile.
static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSetBuilder::new(SHAPES.map(|(_, pattern)| pattern)).unicode(false).build().expect("the patterns are valid")
});
static EACH: LazyLock<[Regex; SHAPES.len()]> = LazyLock::new(|| {
    SHAPES.map(|(_, pattern)| RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are valid"))
});

/// What documents and scripts write where the secret would go.
fn is_placeholder(shape: &str, secret: &str) -> bool {
    let plain = secret.to_ascii_lowercase();
    let stands_in = |value: &str| {
        value.starts_with(['$', '<', '{', '[', '*', '%', '…']) && !value.starts_with("%2") && !value.starts_with("%4")
            || value.starts_with("...")
            || value.chars().all(|c| c == 'x')
            || ["password", "passwd", "pass", "secret", "token", "value"].contains(&value)
    };
    // Words of one case, such as `YOUR_API_TOKEN` or the `tokens` of a sentence.
    let is_words = [char::is_ascii_lowercase, char::is_ascii_uppercase]
        .iter()
        .any(|case| secret.split(['_', '-', '.', '/']).all(|word| word.len() < 16 && word.chars().all(|c| case(&c))));
    match shape {
        "a cookie header" => {
            plain.split(';').filter_map(|pair| pair.split_once('=')).all(|(_, value)| stands_in(value))
        }
        "a password in a URL" => stands_in(&plain),
        "an authorization header" => is_words,
        _ => false,
    }
}

/// Where each credential is, in order of start, and what it is.
fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found = Vec::new();
    if ANY.is_match(text.as_bytes()) {
        for (regex, (shape, _)) in EACH.iter().zip(SHAPES) {
            let secrets = regex.captures_iter(text.as_bytes()).filter_map(|groups| Some(groups.get(1)?.range()));
            let secrets = secrets.map(|at| text.floor_char_boundary(at.start)..text.ceil_char_boundary(at.end));
            found.extend(secrets.filter(|at| !is_placeholder(shape, &text[at.clone()])).map(|at| (at, shape)));
        }
    }
    found.sort_by_key(|(at, _)| at.start);
    found
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let (mut safe, mut done) = (String::new(), 0);
    for (at, _) in find(text) {
        if at.start >= done {
            safe.extend([&text[done..at.start], REDACTED]);
        }
        done = done.max(at.start + text[at].trim_end().len());
    }
    if done == 0 { text.into() } else { (safe + &text[done..]).into() }
}

/// The last `bytes` of some output. It is redacted before it is cut, since half a token is not known for one.
pub fn excerpt(output: &str, bytes: usize) -> String {
    const LONGEST_SECRET: usize = 16 << 10;
    tail(&redact(tail(output.trim_end(), bytes + LONGEST_SECRET)), bytes).to_owned()
}

/// Returns whether there was anything to redact.
pub fn redact_json(value: &mut Value) -> bool {
    match value {
        Value::String(text) => {
            let Cow::Owned(safe) = redact(text) else { return false };
            *text = safe;
            true
        }
        Value::Array(items) => items.iter_mut().map(redact_json).filter(|&changed| changed).count() > 0,
        Value::Object(fields) => fields.values_mut().map(redact_json).filter(|&changed| changed).count() > 0,
        _ => false,
    }
}

/// The path of the first credential within a value, and what it is.
fn locate(name: &str, value: &Value) -> Option<(String, &'static str)> {
    let shape = |text: &str| find(text).first().map(|&(_, shape)| (String::new(), shape));
    match value {
        // A header may be written as a field.
        Value::String(text) => shape(text).or_else(|| {
            let is_header = ["authorization", "cookie", "-key", "_key", "-token"]
                .iter()
                .any(|end| name.to_ascii_lowercase().ends_with(end));
            is_header.then(|| shape(&format!("{name}: {text}"))).flatten()
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| locate(name, item).map(|(path, shape)| (format!("[{index}]{path}"), shape))),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            shape(name)
                .or_else(|| locate(name, field).map(|(path, shape)| (format!(".{}{path}", shorten(name, 64)), shape)))
        }),
        _ => None,
    }
}

/// Names the field of `params` that holds a credential, and never the value.
pub fn refuse_secrets(params: &Value) -> Result<(), Refusal> {
    let Some((path, shape)) = locate("", params) else { return Ok(()) };
    let field = path.strip_prefix('.').unwrap_or("a field's name");
    Err(Refusal::new(ErrorCode::SecretDetected, format!("{field} holds what looks like {shape}"))
        .hint("Nothing was stored. Keep it in the goal's environment, and write $NAME in its place."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Put together here, so that no scanner takes this file for a leak.
    fn credentials() -> Vec<(String, String)> {
        let random = |length: usize| "q7Zk2Lw9Xc4Vb8Nm1As5Df3Gh6Jp0Rt".chars().cycle().take(length).collect::<String>();
        let key =
            |kind: &str| (format!("-----BEGIN {kind}PRIVATE KEY-----\n"), format!("\n-----END {kind}PRIVATE KEY-----"));
        let around = [
            ("token ghp_".to_owned(), 36, " leaked".to_owned()),
            ("KEY=sk-ant-api03-".to_owned(), 80, String::new()),
            ("\x1b[1mgithub_pat_".to_owned(), 60, "\x1b[0m".to_owned()),
            ("密钥是xoxb-1".to_owned(), 30, "。".to_owned()),
            ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.".to_owned(), 43, String::new()),
            ("curl -H 'authorization: Bearer ".to_owned(), 12, "' x".to_owned()),
            (r#"{"Authorization": "Basic "#.to_owned(), 16, r#""}"#.to_owned()),
            ("Set-Cookie: theme=dark; sid=".to_owned(), 8, "; Path=/".to_owned()),
            ("postgres://app:".to_owned(), 7, "@db.internal/app".to_owned()),
            ("redis://:".to_owned(), 7, "@localhost".to_owned()),
            ("AWS_SECRET_ACCESS_KEY=".to_owned(), 40, String::new()),
            (key("OPENSSH ").0, 70, key("OPENSSH ").1),
            (key("RSA ").0 + "Proc-Type: 4,ENCRYPTED\n\n", 64, String::new()),
            (String::new(), 64, key("").1),
        ];
        around
            .into_iter()
            .map(|(before, length, after)| (format!("{before}{}{after}", random(length)), random(length)))
            .collect()
    }

    #[test]
    fn a_credential_is_refused_by_its_field_and_redacted_for_good() {
        for (text, secret) in credentials() {
            let refusal = refuse_secrets(&json!({"todos": [{"text": "fine"}, {"text": text}]})).unwrap_err();
            assert!(
                refusal.message.starts_with("todos[1].text holds") && !refusal.message.contains(&secret),
                "{refusal}"
            );
            let safe = redact(&text);
            assert!(!safe.contains(&secret[..6]) && refuse_secrets(&json!({"text": safe})).is_ok(), "{safe}");
            assert!(
                (1..text.len()).all(|bytes| !excerpt(&text, bytes).contains(&secret[secret.len() - 6..])),
                "{text}"
            );
        }
        let (token, secret) = &credentials()[0];
        assert!(!refuse_secrets(&json!({"fields": {token: 1}})).unwrap_err().message.contains(secret));
        assert!(refuse_secrets(&json!({"headers": {"Cookie": format!("sid={secret}")}})).is_err());
    }

    #[test]
    fn hashes_placeholders_and_prose_pass() {
        for text in [
            "commit:3f2a9c41d07be55a1c0de9f1a2b3c4d5e6f70819 and 123e4567-e89b-12d3-a456-426614174000",
            "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
            "Rotate the password, and stop logging the Authorization header and the cookie: it leaks",
            "Authorization: Bearer tokens must expire. Authorization: Bearer YOUR_API_TOKEN",
            r#"curl -H "Authorization: Bearer $TOKEN" -H "Cookie: sid=${SID}" https://example.com:8443/a@b"#,
            "postgres://user:password@localhost, https://ci:$PASS@host, ssh://git@host:22/x, https://u:<pw>@h",
            "Tokens start with ghp_ or sk-ant-. The file starts with -----BEGIN PRIVATE KEY----- as usual",
            "task-0123456789abcdef0123456789abcdef01234567 and pip install sk-learn-compatible-estimators-for-all",
            "authorization: src/middleware/authorization.rs",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
