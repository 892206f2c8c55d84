//! The hold on a provider's account that follows a receipt which reports a limit.

use loopx_proto::{Dur, Key, ProviderLimit};

use crate::{SharedEvent, Tx};

/// Without a known reset time a hold starts here, and doubles with each limit in a row.
const FIRST_HOLD: Dur = Dur::minutes(1);
/// No provider's limit outlasts a month, so a later reset is a mistake.
const LONGEST_RESET: Dur = Dur::hours(32 * 24);
const SHORTEST_HOLD: Dur = Dur::seconds(1);
const LONGEST_HOLD: Dur = Dur::hours(4);

pub(super) fn hold_account(tx: &mut Tx<'_>, account: Key, limit: &ProviderLimit) {
    let hold = tx.view().shared.holds.get(&account);
    let strikes = hold.map_or(0, |hold| hold.strikes);
    let stated =
        limit.resets_at.map(|wall| tx.outside.log_time(wall)).or(limit.retry_after.map(|wait| tx.now() + wait));
    let until = match (stated.filter(|&time| time > tx.now()), hold) {
        // A reset time that keeps proving wrong is believed less each time.
        (Some(stated), _) => {
            stated.clamp(tx.now() + SHORTEST_HOLD.doubled(strikes, LONGEST_HOLD), tx.now() + LONGEST_RESET)
        }
        // A turn that was already running when the limit struck says nothing new.
        (None, Some(hold)) if hold.probing.is_none() && hold.until > tx.now() => return,
        (None, _) => tx.now() + FIRST_HOLD.doubled(strikes, LONGEST_HOLD),
    };
    let longer = hold.filter(|hold| hold.probing.is_none()).map(|hold| hold.until);
    tx.emit_shared(SharedEvent::Held { account, until: longer.map_or(until, |longer| longer.max(until)) });
}
