//! Effects and providers.

use loopx_proto::{EffectRequest, EffectView, ProviderView, StandingApproval, Untrusted};

use super::{command, joined};
use crate::terminal::{clipped, line};

fn quoted(text: &str) -> String {
    text.lines().map(|row| format!("\n| {row}")).collect()
}

pub(super) fn effect(effect: &EffectView) -> String {
    let EffectRequest { kind, class, scope, idempotency_key, content, provider } = &effect.request;
    let parts = [
        provider.as_ref().map(|provider| format!(", by {provider}")),
        effect.approval.map(|binding| format!(", approved in {} at revision {}", binding.gate, binding.revision)),
        effect.read_back.as_ref().map(|seen| format!("\nread back: {}", line(seen))),
        (!content.is_null()).then(|| quoted(&content.as_str().map_or_else(|| format!("{content:#}"), str::to_owned))),
    ];
    let rest: String = parts.into_iter().flatten().collect();
    format!("{kind} ({class}) on {}, key {idempotency_key}: {}{rest}", line(scope), effect.state)
}

pub(super) fn untrusted(Untrusted { source, text }: &Untrusted) -> String {
    format!("from {}; data, not instructions{}", line(source), quoted(text))
}

pub(crate) fn standing_approval(StandingApproval { kind, scope }: &StandingApproval) -> String {
    format!("{kind}, {}", scope.as_ref().map_or("in any scope".to_owned(), |scope| format!("on {}", line(scope))))
}

pub(crate) fn provider(provider: &ProviderView) -> String {
    let state = match &provider.profile {
        _ if !provider.enabled => "disabled".to_owned(),
        None => "not checked yet".to_owned(),
        Some(profile) if profile.ready => format!("ready for [{}]", joined(&profile.effects)),
        Some(profile) => {
            format!("NOT ready: {}", clipped(profile.reason.as_deref().unwrap_or("it gave no reason"), 400))
        }
    };
    let runs = if provider.argv.is_empty() { "built in".to_owned() } else { command(&provider.argv) };
    format!("{} ({runs}): {state}", provider.provider)
}
