//! The owner's commands on what all goals share.

use loopx_proto::{Actor, Budget, Dur, ErrorCode, Refusal, ReleaseHold, SetSharedBudget};

use crate::{Result, Shared, SharedEvent, validate};

pub trait SharedCommand: Send + 'static {
    fn decide(self, shared: &Shared, by: Actor) -> Result<SharedEvent>;
}

impl SharedCommand for SetSharedBudget {
    fn decide(self, shared: &Shared, by: Actor) -> Result<SharedEvent> {
        if by != Actor::Owner {
            return Err(Refusal::owner_only("change the daemon-wide budget"));
        }
        let unlimited = Budget { window: Dur::hours(24), turns: None, slots: None, tokens: None, cost_usd: None };
        let base = shared.budget.as_ref().unwrap_or(&unlimited);
        Ok(SharedEvent::BudgetSet { budget: self.budget.map(|patch| validate::budget(patch, base)).transpose()? })
    }
}

impl SharedCommand for ReleaseHold {
    fn decide(self, shared: &Shared, by: Actor) -> Result<SharedEvent> {
        if by != Actor::Owner {
            return Err(Refusal::owner_only("lift a hold"));
        }
        if !shared.holds.contains_key(&self.account) {
            return Err(Refusal::new(ErrorCode::NotFound, format!("account {} is not on hold", self.account))
                .hint("`loopx daemon status` lists the holds."));
        }
        Ok(SharedEvent::Released { account: self.account })
    }
}
