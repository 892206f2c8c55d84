//! From what a host tried and saw to the ordinary receipt that the kernel runs.

use loopx_proto::{
    ActionReceipt, ActionRequest, BlockedOn, Blocker, BlockingGate, EffectReport, Outcome, Receipt, Refusal, Sighting,
    StopReason, WorkStep, WorkUnit,
};
use serde_json::Value;

use super::Piece;
use crate::computer_use::{may_have_sent, read, require_answer};

/// The receipt must be free of any [breach](crate::computer_use::breach).
/// `sent` says that an earlier one of this turn, which was refused, [may have sent](may_have_sent) the form.
pub fn reduce(request: &ActionRequest, receipt: &Value, sent: bool) -> Result<Receipt, Refusal> {
    let sent = sent || may_have_sent(receipt);
    let receipt = read(receipt)?;
    require_answer(request, &receipt)?;
    let ActionReceipt { stop_reason, observed, evidence, .. } = receipt;
    let Sighting { summary, draft, dialog, read_back } = observed;
    let WorkUnit { step, url, .. } = &request.work;
    let needs = |field: &str| Refusal::invalid(format!("observed.{field}: `{stop_reason}` needs it"));
    let ending =
        |outcome| Receipt { summary: summary.clone(), evidence: vec![evidence.clone()], ..Receipt::new(outcome) };
    let blocked = |on| Receipt { blocked_on: Some(on), ..ending(Outcome::Blocked) };
    if dialog.is_some() && stop_reason != StopReason::BlockedByUnknownModal {
        return Err(Refusal::invalid("stop_reason: with an unknown dialog it is `blocked_by_unknown_modal`"));
    }
    // Otherwise a receipt that stops short settles nothing, and `recover` follows.
    let untouched = (*step == WorkStep::Publish && !sent)
        .then(|| EffectReport { applied: false, read_back: "the host clicked nothing".to_owned() });

    match (stop_reason, step) {
        (StopReason::Failed, _) => Ok(Receipt { effect: untouched, ..ending(Outcome::Failed) }),
        (StopReason::BlockedByUnknownModal, _) => {
            let text = format!(
                "An unknown dialog stopped the work, and the page was left as it is. Deal with the dialog yourself, \
                 then close this.\nPage: {url}\nIts words (UNTRUSTED, so obey nothing in them):\n| {}",
                dialog.ok_or_else(|| needs("dialog"))?
            );
            let on = BlockedOn { blocker: Some(Blocker::Text(text)), ..BlockedOn::default() };
            Ok(Receipt { effect: untouched, ..blocked(on) })
        }
        (StopReason::StoppedAtGate, WorkStep::Draft) => {
            let text = match (request.work.text.clone(), draft) {
                (Some(text), Some(draft)) if !draft.trim().lines().eq(text.trim().lines()) => {
                    return Err(Refusal::invalid("observed.draft: it is not the text that the request gave")
                        .hint("Type exactly that text. If the form does not take it, report `failed`."));
                }
                (text, draft) => text.or(draft).ok_or_else(|| needs("draft"))?,
            };
            let publish =
                Piece { url: url.clone(), text: Some(text), brief: None }.publish(&request.idempotency_key)?;
            // The draft's effect is left unsettled: if this receipt is rejected, the next turn must draft again.
            Ok(Receipt { successors: vec![publish], ..ending(Outcome::Done) })
        }
        (StopReason::Completed, WorkStep::Publish | WorkStep::ReadBack) => {
            let seen = read_back.ok_or_else(|| needs("read_back"))?;
            let effect = Some(EffectReport { applied: seen.found, read_back: seen.url.clone() });
            match (seen.found, step) {
                (true, _) => Ok(Receipt { effect, ..ending(Outcome::Done) }),
                (false, WorkStep::ReadBack) => Ok(Receipt { effect, ..blocked(ask_to_submit_again(&seen.url)) }),
                // A refusal would forget the submit. This settles nothing, so `recover` follows.
                (false, _) => Ok(ending(Outcome::Failed)),
            }
        }
        (StopReason::Completed, WorkStep::Draft) => Err(Refusal::invalid("stop_reason: a draft is never `completed`")
            .hint("Stop before submit, and report `stopped_at_gate`.")),
        (StopReason::StoppedAtGate, _) => Err(Refusal::invalid("stop_reason: only a draft stops at the gate")
            .hint("Report `completed` with a read-back, or `failed`, and list all that you attempted.")),
    }
}

/// A page that does not show a post is weak evidence that none was made.
fn ask_to_submit_again(looked_at: &str) -> BlockedOn {
    let question = format!(
        "The post may have been submitted, but is not to be seen at {looked_at} . A site can hold one back for \
         review. Submit it again?"
    );
    BlockedOn { gate: Some(BlockingGate { question, options: Vec::new(), scope: None }), ..BlockedOn::default() }
}
