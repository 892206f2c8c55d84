//! Text that is shaped like a credential. What someone submits is refused, and what the daemon captures is redacted.
//!
//! Only shapes that little else has are known: a hash, a UUID, a placeholder or a variable's name is not one.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use loopx_proto::{ErrorCode, Refusal};
use regex::bytes::{Regex, RegexBuilder, RegexSet, RegexSetBuilder};
use serde_json::Value;

use crate::text::{shorten, tail};

const REDACTED: &str = "[redacted]";

const KEY: &str = "a private key";
const HEADER: &str = "an authorization header";
const COOKIE: &str = "a cookie header";
const URL: &str = "a password in a URL";

/// What each shape is called, and its pattern. The first group, if there is one, is the secret part.
const SHAPES: [(&str, &str); 9] = [
    (KEY, r"-----(BEGIN|END) [A-Z0-9 ]{0,20}PRIVATE KEY"),
    (
        "an access token",
        r"(?x)(?:^|[^A-Za-z0-9]|%[0-9A-F]{2}|\\[nrt]|\x1b\[[0-9;]*m)(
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
    (HEADER, r#"(?i)authorization[\\"'\]]* *(?:[:=]|["'] *,) *[\\"'\[]*[a-z][a-z0-9-]{1,15} +([a-z0-9._~+/=-]{6,})"#),
    (
        HEADER,
        r#"(?i)\b(?:authorization|x-api-key|x-auth-token|private-token)[\\"'\]]*: *[\\"'\[]*([a-z0-9._~+/=-]{20,})"#,
    ),
    (HEADER, r#"(?i)authorization[^\n]*(?:response|signature)=[\\"]*([a-f0-9]{32,})"#),
    (
        COOKIE,
        r#"(?i)\bcookie[\\"'\]]*(?::| *=|["'] *,) *[\\"'\[]*((?:[a-z0-9_.-]+=[^\s;]*; *)*[a-z0-9_.-]+=[\\"]*[^\s;"'\\]+)"#,
    ),
    (URL, r#"[A-Za-z0-9]://[^\s/:"']*:([^\s@"]+)@[A-Za-z0-9\[]"#),
];

/// With Unicode on, these take a hundred times as long to compile.
static ANY: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSetBuilder::new(SHAPES.map(|(_, pattern)| pattern)).unicode(false).build().expect("the patterns are valid")
});
static EACH: LazyLock<[Regex; SHAPES.len()]> = LazyLock::new(|| {
    SHAPES.map(|(_, pattern)| RegexBuilder::new(pattern).unicode(false).build().expect("the patterns are valid"))
});

/// What documents and scripts write where the secret would go. `after` is the text that follows.
fn is_placeholder(shape: &str, secret: &str, after: &str) -> bool {
    let stands_in = |value: &str| {
        let value = value.trim_start_matches(['"', '\\']);
        let is_name = value.contains('_') && value.chars().all(|c| c.is_ascii_uppercase() || c == '_');
        is_name
            || value.starts_with(['$', '<', '{', '[', '*', '…'])
            || ["...", "%s", "%("].iter().any(|it| value.starts_with(it))
    };
    // Such as `YOUR_API_TOKEN`, the `Tokens` of a sentence, or `tests/test_oauth2.py`.
    let is_word = |word: &str| {
        let (head, rest) =
            word.strip_suffix(|c: char| c.is_ascii_digit()).unwrap_or(word).split_at_checked(1).unwrap_or_default();
        let all = |case: fn(&u8) -> bool| rest.as_bytes().iter().all(case);
        word.len() < 16
            && !head.starts_with(char::is_numeric)
            && (all(u8::is_ascii_lowercase) || all(u8::is_ascii_uppercase))
    };
    const ATTRIBUTES: [&str; 6] = ["samesite", "path", "domain", "max-age", "expires", "priority"];
    match shape {
        COOKIE => secret
            .split(';')
            .filter_map(|pair| pair.split_once('='))
            .all(|(name, value)| stands_in(value) || ATTRIBUTES.contains(&name.trim().to_ascii_lowercase().as_str())),
        // A port with a path after it, and the tag of an image.
        URL => {
            stands_in(secret)
                || secret.split_once('/').is_some_and(|(port, _)| port.parse::<u16>().is_ok())
                || after.starts_with("@sha256:")
        }
        HEADER => secret.split(['_', '-', '.', '/']).all(is_word) && (secret.len() < 24 || secret.contains(['_', '/'])),
        _ => false,
    }
}

/// The base64 next to the first or last line of a key, whatever a log, a diff or a string has put between its lines.
fn keys(text: &str, marks: &[Range<usize>]) -> Vec<Range<usize>> {
    const GAP: usize = 200;
    static BASE64: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("(?-u)[A-Za-z0-9+/=]{32,}").expect("the pattern is valid"));
    let is_mixed = |run: &regex::bytes::Match<'_>| {
        [u8::is_ascii_lowercase, u8::is_ascii_uppercase].iter().all(|case| run.as_bytes().iter().any(case))
    };
    let mut blocks: Vec<Range<usize>> = Vec::new();
    for run in BASE64.find_iter(text.as_bytes()).filter(is_mixed) {
        match blocks.last_mut().filter(|block| run.start() <= block.end + GAP) {
            Some(block) => block.end = run.end(),
            None => blocks.push(run.range()),
        }
    }
    let blocks = blocks.into_iter().filter_map(|block| {
        let near = &marks[marks.partition_point(|mark| mark.end + GAP < block.start)
            ..marks.partition_point(|mark| mark.start <= block.end + GAP)];
        // Its last line is short.
        let end = near.last().filter(|mark| mark.start > block.end && &text[(*mark).clone()] == "END");
        (!near.is_empty()).then(|| block.start..end.map_or(block.end, |mark| mark.start - "-----".len()))
    });
    blocks.collect()
}

/// Where each credential is, in order of start, and what it is.
fn find(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let mut found = Vec::new();
    if ANY.is_match(text.as_bytes()) {
        for (regex, (shape, _)) in EACH.iter().zip(SHAPES) {
            let groups = regex.captures_iter(text.as_bytes()).filter_map(|groups| Some(groups.get(1)?.range()));
            let mut secrets: Vec<_> =
                groups.map(|at| text.floor_char_boundary(at.start)..text.ceil_char_boundary(at.end)).collect();
            if shape == KEY && !secrets.is_empty() {
                secrets = keys(text, &secrets);
            }
            secrets.retain(|at| !is_placeholder(shape, &text[at.clone()], &text[at.end..]));
            found.extend(secrets.into_iter().map(|at| (at, shape)));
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
            let known_as = fields.get("name").and_then(Value::as_str).filter(|_| name == "value").unwrap_or(name);
            shape(name).or_else(|| {
                locate(known_as, field).map(|(path, shape)| (format!(".{}{path}", shorten(name, 64)), shape))
            })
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
            (key("EC ").0.replace('\n', "\nweb-1  | "), 64, key("EC ").1.replace('\n', "\nweb-1  | ")),
            (key("").0.replace('\n', "\\n\" +\n  \""), 64, String::new()),
            (r#"headers["Authorization"] = "Bot "#.to_owned(), 24, r#"""#.to_owned()),
            ("('Authorization', 'Bearer ".to_owned(), 24, "')".to_owned()),
            (r#"Cookie: sid=""#.to_owned(), 12, r#"""#.to_owned()),
            ("https://me@corp.example:%3Fa/".to_owned(), 8, "@host".to_owned()),
            ("?next=token%3Dghp_".to_owned(), 36, String::new()),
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
            "https://USER:YOUR_PASSWORD@host, docker://node:20@sha256:abcd, https://ci:$PASS@host, ssh://git@host:22/x, https://u:<pw>@h",
            "Tokens start with ghp_ or sk-ant-. The file starts with -----BEGIN PRIVATE KEY----- as usual",
            "task-0123456789abcdef0123456789abcdef01234567 and pip install sk-learn-compatible-estimators-for-all",
            "authorization: src/middleware/authorization.rs, authorization: tests/test_oauth2_flow.py",
            "Fix the cookie: SameSite=Lax is missing. Authorization: Basic Authentication is used",
            "Authorization: only maintainers may merge. authorization = check_permissions(user)",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn fuzzed_text_is_redacted_just_when_it_is_refused_and_then_passes() {
        let seeds: Vec<_> = credentials().into_iter().map(|(text, _)| text).collect();
        let is_refused = |text: &str| refuse_secrets(&json!({"text": text})).is_err();
        loopx_fuzz::fuzz(3_000, |fuzzer| {
            let text = fuzzer.text(&seeds);
            let safe = redact(&text);
            assert_eq!(safe != text, is_refused(&text));
            assert!(!is_refused(&safe), "{safe}");
            let bytes = fuzzer.rng.usize(..100);
            assert!(excerpt(&text, bytes).len() <= bytes && shorten(&text, bytes).len() <= bytes);
        });
    }

    #[test]
    fn no_fuzzed_line_hides_a_credential_on_the_next() {
        let (seeds, token) = (Vec::from_iter(credentials().into_iter().map(|(text, _)| text)), "Zq8".repeat(12));
        loopx_fuzz::fuzz(2_000, |fuzzer| {
            let text = format!("{}\nghp_{token}\n{}", fuzzer.text(&seeds), fuzzer.text(&seeds));
            assert!(!redact(&text).contains(&token[..9]));
        });
    }
}
