//! A piece of content: the todos that carry it, and the action request of a turn on one.

use loopx_proto::{
    ActionRequest, CONTENT_DRAFT, CONTENT_PUBLISH, CardId, EffectClass, EffectRequest, EffectView, Key, NewTodo,
    Refusal, Route, StopCondition, TodoTerms, TurnId, WorkStep, WorkUnit, WriteScope, decode,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::computer_use::{self, Url};

/// As the contract has it.
const LONGEST_URL: usize = 500;

/// The content of both effects, and so what the owner's gate shows.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Piece {
    pub url: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brief: Option<String>,
}

/// The key of the effect that publishes a draft.
pub fn publish_key(draft: &Key) -> Result<Key, Refusal> {
    format!("{draft}:publish").parse().map_err(|_| Refusal::invalid("effect.idempotency_key is too long for a draft"))
}

impl Piece {
    /// Anyone can write an effect of these kinds by hand. It must be just what the pack would have made, or a draft's
    /// class or another site's scope could win a request to submit.
    pub fn of(effect: &EffectRequest) -> Result<Self, Refusal> {
        let piece: Self = decode(&effect.content)
            .map_err(|refusal| Refusal::invalid(format!("effect.content: {}", refusal.message)))?;
        let made = piece.effect(effect.kind.as_str() == CONTENT_PUBLISH, effect.idempotency_key.clone())?;
        if made != *effect {
            let EffectRequest { kind, class, scope, content, .. } = made;
            let url = &content["url"];
            let message =
                format!("effect: {kind} has the class {class}, the scope {scope}, the url {url} and no provider");
            return Err(Refusal::invalid(message).hint("Use `loopx content-ops add` or `loopx content-ops amend`."));
        }
        Ok(piece)
    }

    /// `id` is the one that the todo will have.
    pub fn draft(&self, id: CardId) -> Result<NewTodo, Refusal> {
        let effect = self.effect(false, key(&format!("content-ops:{id}")))?;
        Ok(todo(format!("Draft a post on {}, and stop before submitting it", effect.scope), effect))
    }

    pub(super) fn publish(&self, draft: &Key) -> Result<NewTodo, Refusal> {
        let effect = self.effect(true, publish_key(draft)?)?;
        Ok(todo(format!("Publish the drafted post on {}", effect.scope), effect))
    }

    fn effect(&self, publishes: bool, idempotency_key: Key) -> Result<EffectRequest, Refusal> {
        let url = Url::parse(&self.url).filter(|url| url.to_string().len() <= LONGEST_URL).ok_or_else(|| {
            Refusal::invalid(format!("url: expected an http or https address of up to {LONGEST_URL} bytes"))
                .hint("Give the page that has the form, with an ASCII host and no user's name.")
        })?;
        let (field, words) = match (&self.text, &self.brief) {
            (Some(text), None) => ("text", text),
            (None, Some(brief)) if !publishes => ("brief", brief),
            _ if publishes => return Err(Refusal::invalid("text: what is published needs one, and takes no brief")),
            _ => return Err(Refusal::invalid("give either a text or a brief")),
        };
        if words.trim().is_empty() {
            return Err(Refusal::invalid(format!("{field} is empty")));
        }
        let (kind, class) = match publishes {
            true => (CONTENT_PUBLISH, EffectClass::ExternalWrite),
            false => publish_key(&idempotency_key).map(|_| (CONTENT_DRAFT, EffectClass::Draft))?,
        };
        let content = json!({"url": url.to_string(), field: words});
        Ok(EffectRequest { kind: key(kind), class, scope: url.origin, idempotency_key, content, provider: None })
    }

    /// What a turn on a todo with this effect may do.
    pub fn request(turn: &TurnId, route: Route, todo: CardId, effect: EffectView) -> Result<ActionRequest, Refusal> {
        let Self { url, text, brief } = Self::of(&effect.request)?;
        let EffectRequest { class, scope, idempotency_key, .. } = effect.request;
        let (step, effect_class, origins, submits, stop_condition) = match (route, class) {
            (Route::Recover, _) => (WorkStep::ReadBack, EffectClass::Read, Vec::new(), 0, StopCondition::AfterReadBack),
            (_, EffectClass::ExternalWrite) => (WorkStep::Publish, class, vec![scope], 1, StopCondition::AfterReadBack),
            _ => (WorkStep::Draft, class, vec![scope], 0, StopCondition::BeforeSubmit),
        };
        // What is handed out is held to its schema like what comes in.
        computer_use::read(&json!(ActionRequest {
            request_id: format!("{turn}/{todo}"),
            work: WorkUnit { step, url, text, brief },
            effect_class,
            write_scope: WriteScope { origins, submits },
            gate_binding: effect.approval,
            stop_condition,
            idempotency_key,
        }))
    }
}

fn key(text: &str) -> Key {
    text.parse().expect("the pack's own keys are valid")
}

fn todo(text: String, effect: EffectRequest) -> NewTodo {
    NewTodo { terms: TodoTerms { effect: Some(effect), ..TodoTerms::default() }, ..NewTodo::new(text) }
}
