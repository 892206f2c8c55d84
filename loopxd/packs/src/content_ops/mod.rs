//! Content-ops: draft, stop before submit, ask the owner, publish once, read back.
//!
//! A piece is two ordinary todos, each with an effect. The first's receipt adds the second, and the kernel's rules for
//! effects do the rest: the gate, the stale approval and the `recover` turn.

mod piece;
mod reduce;

use loopx_proto::{RuntimeAbility, RuntimeProfile, joined};
pub use piece::{Piece, publish_key};
pub use reduce::reduce;

const NEEDS: [RuntimeAbility; 5] = {
    use RuntimeAbility::*;
    [Navigate, Read, Type, Click, DetectModal]
};

/// Why a runtime cannot do this work, if it cannot.
pub fn shortfall(profile: &RuntimeProfile) -> Option<String> {
    let RuntimeProfile { provider, ready, reason, abilities } = profile;
    if !ready {
        return Some(format!("{provider} is not ready: {}", reason.as_deref().unwrap_or("it gave no reason")));
    }
    let lacking = joined(NEEDS.iter().filter(|need| !abilities.contains(need)));
    (!lacking.is_empty()).then(|| format!("{provider} lacks {lacking}"))
}
