//! What all goals share: the daemon-wide budget and the holds on provider accounts.

use std::collections::BTreeMap;

use loopx_proto::{AccountHold, Actor, Budget, GoalId, Key, Spent, Time, TurnId};

use super::{Retired, Stream, ledger::Ledger};
use crate::{Machines, Record, SharedEvent};

#[apply(crate::stored!)]
#[derive(Default)]
pub struct Shared {
    pub(crate) revision: u64,
    pub(crate) budget: Option<Budget>,
    /// The budget counts from when it was first set.
    pub(crate) counted_from: Time,
    pub(crate) ledger: Ledger,
    pub(crate) holds: BTreeMap<Key, Hold>,
    #[serde(skip)]
    pub(crate) contention: Contention,
    #[serde(skip)]
    pub(crate) machines: Machines,
}

/// The weights of the goals that want the daemon-wide budget now.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Contention {
    weights: BTreeMap<GoalId, u64>,
    sum: u64,
    pub(crate) version: u64,
}

impl Contention {
    pub(crate) fn set(&mut self, goal: &GoalId, weight: u64) {
        let old = if weight == 0 { self.weights.remove(goal) } else { self.weights.insert(goal.clone(), weight) };
        self.sum = self.sum - old.unwrap_or(0) + weight;
        self.version += u64::from(old > Some(weight));
    }

    pub(crate) fn of_others(&self, goal: &GoalId) -> u64 {
        self.sum - self.weights.get(goal).unwrap_or(&0)
    }
}

#[apply(crate::stored!)]
pub(crate) struct Hold {
    pub(crate) until: Time,
    /// Limits in a row.
    pub(crate) strikes: u32,
    /// After the reset one turn goes first, and `until` is how long the others wait for it.
    pub(crate) probing: Option<TurnId>,
}

impl Shared {
    pub fn budget(&self) -> Option<&Budget> {
        self.budget.as_ref()
    }

    pub fn spent(&self, now: Time) -> Option<Spent> {
        Some(self.ledger.since(now - self.budget.as_ref()?.window).into())
    }

    pub fn holds(&self, now: Time) -> Vec<AccountHold> {
        let live = self.holds.iter().filter(|(_, hold)| hold.until > now);
        live.map(|(account, hold)| AccountHold {
            account: account.clone(),
            until: hold.until,
            probing: hold.probing.clone(),
        })
        .collect()
    }

    /// A log that gives the same budget, spending and holds, for when its own is damaged.
    pub fn retold(&self, now: Time) -> Vec<Record<SharedEvent>> {
        let budget = (self.counted_from, SharedEvent::BudgetSet { budget: self.budget.clone() });
        let charges = self.ledger.charges().map(|(at, spend)| (at, SharedEvent::Charged(spend)));
        let holds = (self.holds.iter())
            .map(|(account, hold)| (now, SharedEvent::Held { account: account.clone(), until: hold.until }));
        let events = [budget].into_iter().chain(charges).chain(holds);
        events.zip(1..).map(|((at, event), revision)| Record { revision, at, by: Actor::Daemon, event }).collect()
    }

    /// Differs whenever something changed that could lift another goal's throttle.
    pub fn version(&self) -> u64 {
        self.contention.version
    }
}

impl Stream for Shared {
    type Event = SharedEvent;

    fn revision(&self) -> u64 {
        self.revision
    }

    fn apply(&mut self, record: &Record<SharedEvent>) -> Option<Retired> {
        self.revision = record.revision;
        self.contention.version += u64::from(!matches!(record.event, SharedEvent::Charged(_)));
        match &record.event {
            SharedEvent::BudgetSet { budget } => {
                if self.budget.is_none() {
                    (self.counted_from, self.ledger) = (record.at, Ledger::default());
                }
                self.budget.clone_from(budget);
            }
            SharedEvent::Charged(spend) => self.ledger.charge(record.at, *spend, self.budget.as_ref()?.window),
            SharedEvent::Held { account, until } => {
                // Turns that were already running when the limit struck are one strike, not one each.
                let strikes =
                    self.holds.get(account).map_or(1, |hold| hold.strikes + u32::from(hold.probing.is_some()));
                self.holds.insert(account.clone(), Hold { until: *until, strikes, probing: None });
            }
            SharedEvent::Probing { account, turn, until } => {
                let hold = self.holds.get_mut(account)?;
                (hold.probing, hold.until) = (Some(turn.clone()), *until);
            }
            SharedEvent::Released { account } => drop(self.holds.remove(account)),
        }
        None
    }
}
