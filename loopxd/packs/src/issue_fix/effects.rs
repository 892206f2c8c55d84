//! What the case does on GitHub. Each effect's content says all that it publishes, and is all that the provider reads.

use loopx_proto::{EffectClass, EffectRequest, Repository, decode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Commit, PROVIDER};

const OPEN_PULL_REQUEST: &str = "github.open_pull_request";
const PUSH: &str = "github.push";
const MARK_READY: &str = "github.mark_ready";

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Act {
    OpenPullRequest(OpenPullRequest),
    Push(Update),
    MarkReady(MarkReady),
}

/// The branch that a pull request is from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub head_repository: Repository,
    pub branch: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Push {
    #[serde(flatten)]
    pub head: Head,
    pub commit: Commit,
    /// These two are for the owner to read.
    pub commits: String,
    pub diffstat: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Update {
    pub repository: Repository,
    pub pull_request: u32,
    #[serde(flatten)]
    pub push: Push,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct OpenPullRequest {
    pub repository: Repository,
    pub issue: u32,
    pub base: String,
    #[serde(flatten)]
    pub push: Push,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct MarkReady {
    pub repository: Repository,
    pub pull_request: u32,
    #[serde(flatten)]
    pub head: Head,
}

impl Act {
    pub const KINDS: [&str; 3] = [OPEN_PULL_REQUEST, PUSH, MARK_READY];

    /// The owner may have amended it. An error completes the sentence "the provider …".
    pub fn of(effect: &EffectRequest) -> Result<Self, String> {
        let content = effect.content.clone();
        let act = match effect.kind.as_str() {
            OPEN_PULL_REQUEST => decode(content).map(Self::OpenPullRequest),
            PUSH => decode(content).map(Self::Push),
            MARK_READY => decode(content).map(Self::MarkReady),
            kind => return Err(format!("has no effect {kind}")),
        };
        let act = act.map_err(|refusal| format!("cannot read the effect's content: {refusal}"))?;
        // A standing approval goes by the scope alone.
        match act.kind_and_scope() {
            (_, scope) if scope.to_string() == effect.scope => Ok(act),
            (_, scope) => Err(format!("was given the scope {}, for an effect on {scope}", effect.scope)),
        }
    }

    fn kind_and_scope(&self) -> (&'static str, &Repository) {
        match self {
            Self::OpenPullRequest(open) => (OPEN_PULL_REQUEST, &open.repository),
            Self::Push(update) => (PUSH, &update.push.head.head_repository),
            Self::MarkReady(ready) => (MARK_READY, &ready.repository),
        }
    }

    /// An effect that was attempted keeps its key when it is withdrawn, so a step that is called for again needs
    /// another. The step's own key and the read-back are what keep it from happening twice.
    pub(super) fn request(&self, step: &str, seen_at: u64) -> EffectRequest {
        let (kind, scope) = self.kind_and_scope();
        let key = |text: &str| text.parse().expect("kinds, and steps' names and hashes, are keys");
        EffectRequest {
            kind: key(kind),
            class: EffectClass::ExternalWrite,
            scope: scope.to_string(),
            idempotency_key: key(&format!("issue-fix:{step}:{seen_at}")),
            content: json!(self),
            provider: Some(key(PROVIDER)),
        }
    }
}

/// An issue's title without what GitHub would act on in ours: a mention, or a reference that could close another issue.
pub(super) fn inert(title: &str) -> String {
    let numbered = |word: &str, mark: &str| {
        word.match_indices(mark).any(|(at, _)| word[at + mark.len()..].starts_with(|c: char| c.is_ascii_digit()))
    };
    let refers = |word: &&str| ["#", "gh-", "/issues/", "/pull/"].iter().any(|it| numbered(&word.to_lowercase(), it));
    let unseen = |c: char| matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}');
    let title = title.replace(|c: char| c == '@' || unseen(c) || c.is_control() && !c.is_whitespace(), "");
    let words: Vec<_> = title.split_whitespace().filter(|word| !refers(word)).collect();
    words.join(" ").chars().take(200).collect()
}
