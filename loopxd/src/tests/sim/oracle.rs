//! The decision table of `docs/concepts.md`, read naively: each row scans all of the model's cards.

use loopx_proto::{AgentId, Budget, CardId, Dur, GatePurpose, GoalId, Key, QuotaState, Reason, Route, Time};

use super::{
    model::{Amounts, Card, Charge, Goal, Life, Model, micros},
    stored::{Cover, Spec, Terms},
};
use crate::clock::Now;

#[derive(Debug)]
pub(super) struct Ruling {
    pub(super) row: u8,
    pub(super) state: QuotaState,
    pub(super) route: Route,
    pub(super) reason: Reason,
    /// Those that the row matches. In row 9 the best is first.
    pub(super) cards: Vec<CardId>,
    /// When a throttle lifts.
    pub(super) lifts: Option<Time>,
}

/// What a card needs next.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Need {
    /// An answer, another card, a time, or the end of the turn that holds it.
    Patience,
    Work,
    Look,
    ReadBack,
    Decision,
    Provider,
    ProvidersWork,
    Change,
    NewPatience,
    NewDependency,
}

/// One goal at one moment.
pub(super) struct Oracle<'a> {
    model: &'a Model,
    id: &'a GoalId,
    pub(super) goal: &'a Goal,
    now: Now,
    needs: Vec<Need>,
}

#[derive(Clone, Copy)]
pub(super) struct Asker<'a> {
    pub(super) agent: &'a AgentId,
    /// On top of its registered capabilities.
    pub(super) brings: &'a [Key],
    /// The daemon's runner, which passes over missing capabilities once the owner has been told.
    pub(super) resigned: bool,
}

impl<'a> From<&'a AgentId> for Asker<'a> {
    fn from(agent: &'a AgentId) -> Self {
        Self { agent, brings: &[], resigned: false }
    }
}

impl Goal {
    pub(super) fn is_gated(&self, card: &Card) -> bool {
        self.cards.iter().filter_map(Card::gate).any(|(cover, _)| card.is_covered_by(cover))
    }

    pub(super) fn is_closing(&self) -> bool {
        let only_stalls = || self.cards.iter().all(|card| card.gate().is_some_and(|gate| gate.1 == GatePurpose::Stall));
        self.approved && self.no_followup && self.turns.is_empty() && only_stalls()
    }

    /// What it would need if no turn held it.
    pub(super) fn need_of(&self, card: &Card, now: Time) -> Need {
        let terms = match &card.spec {
            Spec::Todo(terms) => terms,
            Spec::Monitor(_) if self.is_gated(card) => return Need::Patience,
            Spec::Monitor(monitor) => {
                // Only a fresh look of its probe can end a probed monitor's patience.
                let waited = monitor.patience.is_some_and(|patience| monitor.patient_since + patience <= now);
                return match monitor.probe {
                    _ if monitor.stale => Need::NewPatience,
                    Some(_) => Need::Change,
                    None if waited || monitor.unchanged >= 5 => Need::NewPatience,
                    None if monitor.due <= now => Need::Look,
                    None => Need::Change,
                };
            }
            _ => return Need::Patience,
        };
        if terms.after.iter().any(|id| self.cancelled.contains(id)) {
            return Need::NewDependency;
        }
        if terms.resume_at > Some(now) || terms.after.iter().any(|&id| self.card(id).is_some()) || self.is_gated(card) {
            return Need::Patience;
        }
        if terms.decisions.iter().any(|key| !self.decisions.contains(key)) {
            return Need::Decision;
        }
        let allowed = card.past.approved || self.standing_approval;
        match card.effect().map(|effect| effect.provider.is_some()) {
            None => Need::Work,
            Some(false) if card.past.attempted => Need::ReadBack,
            Some(false) if allowed => Need::Work,
            Some(false) => Need::Patience,
            Some(true) => match self.provider.as_ref().filter(|it| it.enabled).map(|it| it.checked.as_ref()) {
                None => Need::Provider,
                Some(Some(checked)) if !checked.profile.ready => Need::Provider,
                Some(Some(_)) if !allowed && !card.past.attempted => Need::Patience,
                Some(_) => Need::ProvidersWork,
            },
        }
    }
}

impl<'a> Oracle<'a> {
    pub(super) fn new(model: &'a Model, id: &'a GoalId, now: Now) -> Self {
        let goal = &model.goals[id];
        let leased = |card: &Card| goal.turns.values().any(|turn| turn.card == Some(card.id));
        let needs =
            goal.cards.iter().map(|card| if leased(card) { Need::Patience } else { goal.need_of(card, now.time) });
        Self { model, id, goal, now, needs: needs.collect() }
    }

    /// `rivals` is the weight of the other goals that share the daemon-wide budget.
    pub(super) fn rule(&self, asker: Asker<'_>, rivals: u64) -> Ruling {
        let ruling = self.first_row(asker);
        match (ruling.state == QuotaState::Eligible).then(|| self.throttle(asker.agent, Some(rivals))).flatten() {
            Some((reason, lifts)) => {
                Ruling { state: QuotaState::Throttled, route: Route::Wait, reason, lifts: Some(lifts), ..ruling }
            }
            None => ruling,
        }
    }

    fn first_row(&self, asker: Asker<'_>) -> Ruling {
        use QuotaState::{BlockedHealth, Eligible, FocusWait, OperatorGate, Paused, Terminal, Waiting};
        use Reason::*;
        use Route::{Deliver, Observe, Recover, Repair, Replan, Stop, Wait};

        /// The first row that matches wins. A row matches if its condition holds, or if it finds a card.
        macro_rules! row {
            ($row:literal, $state:expr, $route:expr, $reason:expr, if $condition:expr) => {
                if $condition {
                    return Ruling {
                        row: $row,
                        state: $state,
                        route: $route,
                        reason: $reason,
                        cards: vec![],
                        lifts: None,
                    };
                }
            };
            ($row:literal, $state:expr, $route:expr, $reason:expr, $cards:expr) => {
                let cards: Vec<CardId> = $cards;
                if !cards.is_empty() {
                    return Ruling { row: $row, state: $state, route: $route, reason: $reason, cards, lifts: None };
                }
            };
        }

        let (goal, me) = (self.goal, &self.goal.agents[asker.agent]);
        let active = || goal.agents.iter().filter(|(_, agent)| !agent.paused);
        let peers = || active().filter(|(id, _)| *id != asker.agent).map(|(id, _)| Asker::from(id));
        let is_work = |need| matches!(need, Need::Work | Need::Look);

        row!(1, Terminal, Stop, NoFollowup, if goal.life == Life::Closed);
        row!(1, Terminal, Stop, Cancelled, if goal.life == Life::Cancelled);
        row!(2, BlockedHealth, Wait, Unhealthy, if self.model.homeless.contains(self.id));
        row!(3, Paused, Stop, Reason::Paused, if me.paused || self.is_paused());
        let covers_me =
            |cover: &Cover| matches!(cover, Cover::Agent(agent) if agent == asker.agent) || *cover == Cover::Global;
        row!(4, OperatorGate, Wait, GateOpen, self.scan(|card, _| card.gate().is_some_and(|gate| covers_me(gate.0))));
        row!(5, FocusWait, Wait, TurnInProgress, if goal.turns.contains_key(asker.agent));
        row!(
            6,
            Eligible,
            Recover,
            UnsettledEffect,
            self.scan(|card, need| need == Need::ReadBack && self.suits(asker, card))
        );
        row!(7, Eligible, Replan, Stalled, if me.streaks.fruitless >= 2 && !goal.is_closing());
        let every = goal.charter.policy.review_every;
        row!(8, Eligible, Replan, DirectionReview, if every > 0 && goal.unreviewed >= every && !goal.is_closing()
            && goal.turns.values().all(|turn| turn.reason != DirectionReview)
            && (me.profile.supervisor || active().all(|(_, agent)| !agent.profile.supervisor)));

        let mut runnable = self.scan(|card, need| is_work(need) && self.suits(asker, card) && self.has_room(card));
        runnable.sort_by_key(|&id| {
            goal.card(id)
                .map(|card| (card.terms().is_none_or(|terms| terms.assignee.is_none()), card.priority, card.queued))
        });
        let observes = runnable.first().and_then(|&id| goal.card(id)).is_some_and(|card| card.terms().is_none());
        let (route, reason) = if observes { (Observe, MonitorDue) } else { (Deliver, TodoReady) };
        row!(9, Eligible, route, reason, runnable);

        row!(
            10,
            Eligible,
            Repair,
            CapabilityMissing,
            self.scan(|card, need| !asker.resigned
                && match need {
                    Need::Work | Need::ReadBack => {
                        admits(card, asker.agent) && peers().chain([asker]).all(|agent| !self.suits(agent, card))
                    }
                    need => need == Need::Provider,
                })
        );
        row!(10, Eligible, Repair, DecisionUnasked, self.scan(|_, need| need == Need::Decision));
        row!(11, Eligible, Replan, MonitorStale, self.scan(|_, need| need == Need::NewPatience));
        row!(11, Eligible, Replan, DependencyCancelled, self.scan(|_, need| need == Need::NewDependency));

        let holds_a_todo = |id| goal.cards.iter().filter_map(Card::terms).any(|terms| terms.after.contains(&id));
        row!(12, OperatorGate, Wait, GateOpen, self.scan(|card, _| card.gate().is_some()));
        row!(12, OperatorGate, Wait, BlockerOpen, self.scan(|card, _| matches!(card.spec, Spec::Blocker)));
        row!(
            12,
            OperatorGate,
            Wait,
            UserActionOpen,
            self.scan(|card, _| {
                matches!(card.spec, Spec::UserAction) && (goal.no_followup || holds_a_todo(card.id))
            })
        );

        let for_a_peer = |card: &Card, need| {
            (need == Need::ReadBack || is_work(need) && self.has_room(card))
                && peers().any(|peer| self.suits(peer, card))
        };
        row!(13, FocusWait, Wait, PeerHasWork, if !goal.turns.is_empty() || !self.scan(for_a_peer).is_empty());

        row!(14, Waiting, Wait, EffectPending, self.scan(|_, need| need == Need::ProvidersWork));
        row!(14, Waiting, Wait, MonitorPending, self.scan(|_, need| need == Need::Change));
        row!(
            14,
            Waiting,
            Wait,
            TimePending,
            self.scan(|card, _| match &card.spec {
                Spec::Todo(terms) => terms.resume_at > Some(self.now.time),
                spec => matches!(spec, Spec::Recurring { .. }),
            })
        );
        row!(14, Waiting, Wait, PoolFull, self.scan(|card, need| need == Need::Work && !self.has_room(card)));
        row!(14, Waiting, Wait, ClosingCheck, if goal.is_closing());

        row!(15, Eligible, Replan, WorkUnreachable, if goal.cards.iter().any(|card| card.terms().is_some()));
        row!(15, Eligible, Replan, AcceptanceGap, if goal.acceptance_gap);
        Ruling { row: 15, state: Eligible, route: Replan, reason: FrontierEmpty, cards: vec![], lifts: None }
    }

    fn scan(&self, test: impl Fn(&Card, Need) -> bool) -> Vec<CardId> {
        let cards = self.goal.cards.iter().zip(&self.needs);
        cards.filter(|(card, need)| test(card, **need)).map(|(card, _)| card.id).collect()
    }

    pub(super) fn is_paused(&self) -> bool {
        let mut budgets = self.model.budget.iter().map(|shared| &shared.limits).chain([&self.goal.charter.budget]);
        self.goal.paused_by.is_some() || budgets.any(|budget| limits(budget).contains(&Some(0)))
    }

    fn suits(&self, asker: Asker<'_>, card: &Card) -> bool {
        let has = |key| self.goal.agents[asker.agent].profile.capabilities.contains(key) || asker.brings.contains(key);
        admits(card, asker.agent) && card.terms().is_none_or(|terms| terms.capabilities.iter().all(has))
    }

    /// Its pool has a free slot, and no delivery under way has write scopes that overlap its own.
    fn has_room(&self, card: &Card) -> bool {
        let (goal, Some(terms)) = (self.goal, card.terms()) else { return true };
        let taken = || goal.turns.values().filter(|turn| turn.pool == terms.pool).count();
        let deliveries = goal.turns.values().filter(|turn| turn.route == Route::Deliver);
        terms.pool.as_ref().is_none_or(|pool| taken() < goal.charter.pools[pool])
            && deliveries.filter_map(|turn| goal.card(turn.card?)?.terms()).all(|other| !overlap(terms, other))
    }

    /// The first that applies, and when the last one lifts. Without `rivals` the daemon-wide budget is left out.
    fn throttle(&self, agent: &AgentId, rivals: Option<u64>) -> Option<(Reason, Time)> {
        let (goal, now, me) = (self.goal, self.now.time, &self.goal.agents[agent]);
        let policy = &goal.charter.policy;
        let hold = self.model.holds.get(&goal.account(agent)).copied();
        let throttles = [
            (Reason::BudgetSpent, self.budget_lifts(rivals)),
            (Reason::ProviderHold, hold),
            (Reason::Backoff, Some(me.streaks.backoff_until)),
            (Reason::Cadence, me.last_ended.map(|ended| ended + policy.min_interval)),
        ];
        let free = throttles.iter().filter_map(|throttle| throttle.1).fold(now, Time::max);
        let shift = self.next_shift(free);
        let first = throttles.iter().find(|throttle| throttle.1 > Some(now)).map(|throttle| throttle.0);
        Some((first.or(shift.map(|_| Reason::OutsideHours))?, shift.unwrap_or(free)))
    }

    /// A run's working hours are whole hours of every day, in UTC, and are read on the wall clock.
    fn next_shift(&self, from: Time) -> Option<Time> {
        let hours = self.goal.charter.policy.working_hours.as_ref()?;
        let [start, end] = [&hours.start, &hours.end].map(|time| Dur::hours(time.0.hour() as u64).0);
        let day = Dur::hours(24).0;
        let of_day = (from - self.now.skew).0 as u64 % day;
        (!(start..end).contains(&of_day)).then(|| from + Dur((start + day - of_day) % day))
    }

    pub(super) fn budget_lifts(&self, rivals: Option<u64>) -> Option<Time> {
        let (goal, own, now) = (self.goal, &self.goal.charter.budget, self.now.time);
        let shared = self.model.budget.as_ref().zip(rivals).and_then(|(shared, rivals)| {
            let (most, window, weight) =
                (limits(&shared.limits), shared.limits.window, u64::from(goal.charter.policy.weight));
            let share = most.map(|most| most.map(|most| (most * weight).div_ceil(weight + rivals)));
            let counted = &goal.charges[goal.charges.partition_point(|charge| charge.0 < shared.since)..];
            lifts(&shared.charges, most, window, now).max(lifts(counted, share, window, now))
        });
        shared.max(lifts(&goal.charges, limits(own), own.window, now))
    }

    /// What its own window holds.
    pub(super) fn spent(&self) -> Amounts {
        let recent = in_window(&self.goal.charges, self.goal.charter.budget.window, self.now.time);
        recent.fold([0; 4], |sum, (_, amounts)| std::array::from_fn(|unit| sum[unit] + amounts[unit]))
    }

    /// Its weight if it runs or could, and otherwise 0.
    pub(super) fn claim_on_shared_budget(&self) -> u64 {
        // No host starts in a goal that no machine runs.
        let has_runner = self.model.up.is_empty() || self.goal.runner.iter().any(|it| self.model.serves(it, self.goal));
        let could_run = |agent: &AgentId| {
            (has_runner || self.goal.agents[agent].profile.host.is_none())
                && self.first_row(Asker::from(agent)).state == QuotaState::Eligible
                && self.throttle(agent, None).is_none()
        };
        let runs = !self.goal.turns.is_empty() && !self.model.homeless.contains(self.id);
        u64::from(self.goal.charter.policy.weight) * u64::from(runs || self.goal.agents.keys().any(could_run))
    }
}

fn admits(card: &Card, agent: &AgentId) -> bool {
    card.terms().is_none_or(|terms| terms.assignee.iter().all(|it| it == agent) && !terms.excluded.contains(agent))
}

/// A run's scopes are directories followed by `**`.
fn overlap(one: &Terms, other: &Terms) -> bool {
    let within = |inner: &Terms, outer: &Terms| {
        let mut outer = outer.write_scopes.iter().map(|scope| scope.trim_end_matches('*'));
        outer.any(|outer| inner.write_scopes.iter().any(|inner| inner.starts_with(outer)))
    };
    within(one, other) || within(other, one)
}

fn limits(budget: &Budget) -> [Option<u64>; 4] {
    [budget.turns, budget.slots, budget.tokens, budget.cost_usd.map(micros)]
}

/// Newest first.
fn in_window(charges: &[Charge], window: Dur, now: Time) -> impl Iterator<Item = &Charge> {
    charges.iter().rev().take_while(move |(at, _)| *at + window > now)
}

/// Adds up from the newest charge back. The one that reaches a limit has to leave the window.
fn lifts(charges: &[Charge], most: [Option<u64>; 4], window: Dur, now: Time) -> Option<Time> {
    let mut sum = [0; 4];
    let reaching = in_window(charges, window, now).find(|(_, amounts)| {
        sum = std::array::from_fn(|unit| sum[unit] + amounts[unit]);
        (0..4).any(|unit| most[unit].is_some_and(|most| sum[unit] >= most))
    });
    reaching.map(|(at, _)| *at + window)
}
