//! What follows by itself, from time or from a command: expiry, due cards, closure and the brakes.

use loopx_proto::{
    Actor, AgentId, CardId, Dur, Ending, Failure, FailureKind, GatePurpose, NoticeKind, Policy, Time, Verdict, joined,
};

use crate::{
    Event, Goal, Tx, View, calendar,
    state::{Closing, Cover, Life, Shelf, Spec, Turn},
    text,
};

/// Turns without progress before an agent's stall gate opens.
const STALL_AFTER: u32 = 5;

impl Tx<'_> {
    /// Runs after every command, and when the goal's deadline comes. A second run changes nothing.
    pub(crate) fn settle(&mut self) {
        let by = std::mem::replace(&mut self.by, Actor::Daemon);
        if self.goal().life == Life::Open && !self.goal().is_damaged() {
            self.settle_machines();
            self.end_lapsed_turns();
            self.fire_timers();
            self.stir_cases();
            self.ask_for_approvals();
            self.charge_shared();
            if !self.goal().is_closing() {
                self.ask_to_start();
                self.apply_brakes();
                self.tell_of_spent_budget();
            } else if self.view().closing_verification().is_none()
                && self.goal().landings.is_empty()
                && self.outside.project_present
            {
                self.close_goal();
            }
            self.tell_of_idleness();
        }
        self.charge_shared();
        self.by = by;
    }

    fn agents_whose_turn(&self, test: impl Fn(&AgentId, &Turn) -> bool) -> Vec<AgentId> {
        let unreported = self.goal().turns.iter().filter(|(_, turn)| turn.filed.is_none());
        unreported.filter(|(agent, turn)| test(agent, turn)).map(|(agent, _)| agent.clone()).collect()
    }

    fn end_lapsed_turns(&mut self) {
        for agent in self.agents_whose_turn(|_, turn| turn.expires_at <= self.now()) {
            let turn = &self.goal().turns[&agent];
            let message = format!("no receipt came within {}", turn.expires_at.since(turn.started_at));
            let failure = Failure::new(FailureKind::Expired, message, None);
            self.end_turn(self.ended(&agent, Ending::Expired, Verdict::Fruitless, Some(failure)));
        }
        // The daemon can stop only the hosts that it runs. Any other may still hand in its work.
        for agent in self.agents_whose_turn(|agent, turn| turn.supervised && self.view().pause(agent).is_some()) {
            self.interrupt(&agent);
        }
    }

    fn fire_timers(&mut self) {
        let now = self.now();
        while let Some(&(_, id)) = self.goal().index.timers.first().filter(|(due, _)| *due <= now) {
            match &self.goal().cards[&id].spec {
                Spec::Monitor(monitor) if monitor.patience_ends().is_some_and(|end| end <= now) => {
                    self.emit(Event::PatienceRanOut { id });
                }
                Spec::Recurring(recurring) => {
                    // Counting from now folds all missed occurrences into this one.
                    let after = self.outside.wall().max(recurring.next.unwrap_or(now) - self.outside.skew);
                    let next = calendar::next_occurrence(&recurring.cron, &recurring.zone, after).ok();
                    let next = next.map(|wall| self.outside.log_time(wall));
                    let unfinished = recurring.last.is_some_and(|last| self.goal().cards.contains_key(&last));
                    let todo = if unfinished { None } else { self.spawn(id) };
                    self.emit(Event::Occurred { id, todo, next });
                }
                _ => self.emit(Event::CardDue { id }),
            }
        }
    }

    /// Adds the todo that a monitor or recurrence carries, in the name of whoever wrote it.
    pub(crate) fn spawn(&mut self, source: CardId) -> Option<CardId> {
        let goal = self.goal();
        let card = goal.cards.get(&source)?;
        let mut todo = match &card.spec {
            Spec::Monitor(monitor) => monitor.on_change.clone()?,
            Spec::Recurring(recurring) => recurring.todo.clone(),
            _ => return None,
        };
        // An agent that it names may have been removed since.
        todo.terms.assignee.take_if(|agent| agent.as_ref().is_some_and(|agent| !goal.agents.contains_key(agent)));
        if let Some(Some(excluded)) = &mut todo.terms.excluded_agents {
            excluded.retain(|agent| goal.agents.contains_key(agent));
        }
        let mut draft = self.draft().by(card.author);
        let id = *draft.add_all(vec![todo]).ok()?.first()?;
        let events = draft.finish().ok()?;
        self.emit_all(events);
        Some(id)
    }

    pub(crate) fn close_goal(&mut self) {
        for gate in self.goal().shelf(Shelf::Gates).clone() {
            self.close_card(gate, Closing::cancelled("the goal closed"));
        }
        self.emit(Event::GoalClosed);
    }

    /// This also asks again when the owner resumes a goal whose start they rejected.
    fn ask_to_start(&mut self) {
        let goal = self.goal();
        if !goal.approved && goal.paused_by.is_none() && !goal.has_gate(&Cover::Global, GatePurpose::Start) {
            self.open_gate(Cover::Global, GatePurpose::Start, &start_question(goal));
        }
    }

    fn apply_brakes(&mut self) {
        let goal = self.goal();
        let stalled = goal.agents.iter().filter(|(_, agent)| agent.streaks.without_progress >= STALL_AFTER);
        let mut gates: Vec<_> = stalled
            .filter(|(id, _)| !goal.has_gate(&Cover::Agent((*id).clone()), GatePurpose::Stall))
            .map(|(id, agent)| {
                let last = agent.last_failure.as_ref().map(|failure| format!(" The last: {}.", failure.message));
                let question = format!(
                    "{id} has taken {} turns without progress.{} Let it go on?",
                    agent.streaks.without_progress,
                    last.unwrap_or_default()
                );
                (Cover::Agent(id.clone()), GatePurpose::Stall, question)
            })
            .collect();
        if (1..=goal.unverified).contains(&goal.charter.policy.unverified_turns) {
            let question = format!(
                "{} turns have run with no act of yours and no pass of a check that you gave. Let the goal go on?",
                goal.unverified
            );
            gates.push((Cover::Global, GatePurpose::UnverifiedTurns, question));
        }
        for (cover, purpose, question) in gates {
            self.open_gate(cover, purpose, &question);
        }
    }

    fn tell_of_spent_budget(&mut self) {
        let (view, now) = (self.view(), self.now());
        let goal = view.goal;
        // A rolling window frees one turn at a time. One notice a window is enough.
        let may_tell = goal.told.budget.is_none_or(|told| told + goal.charter.budget.window <= now);
        let spent = (may_tell && goal.turns.is_empty()).then(|| {
            view.own_budget_lifts_at()
                .or_else(|| view.shared_budget_lifts_at().filter(|_| view.wants_turns() == Ok(true)))
        });
        if let Some(lifts) = spent.flatten() {
            self.tell_owner(NoticeKind::BudgetSpent, None, format!("The budget is spent. Work can go on at {lifts}."));
        }
    }

    fn tell_of_idleness(&mut self) {
        let view = self.view();
        if view.idle_at().is_some_and(|idle| idle <= self.now()) {
            let text = format!("No turn has run for {}: {}.", view.goal.charter.policy.idle_notice, view.why_idle());
            self.tell_owner(NoticeKind::Idle, None, text);
        }
    }
}

impl View<'_> {
    /// When the owner is to be told that nothing is happening.
    pub(crate) fn idle_at(&self) -> Option<Time> {
        let (goal, after) = (self.goal, self.goal.charter.policy.idle_notice);
        let watched = goal.life == Life::Open && after != Dur::ZERO && !goal.told.idle;
        // No lease ends a check that a pause or a missing directory has put off.
        let is_busy =
            |(agent, turn): (_, &Turn)| turn.filed.is_none() || self.is_healthy() && self.pause(agent).is_none();
        let busy =
            goal.turns.iter().any(is_busy) || goal.is_closing() && self.is_healthy() && self.goal_pause().is_none();
        (watched && !busy && goal.paused_by != Some(Actor::Owner)).then(|| goal.active_at + after)
    }
}

fn start_question(goal: &Goal) -> String {
    let charter = &goal.charter;
    let mut lines = vec![
        format!("An agent created this goal. Start it in {}?", charter.project.directory),
        format!("Budget: {}", charter.budget),
    ];
    let (usual, mut policy) = (Policy::default().settings(), charter.policy.settings());
    policy.retain(|setting| !usual.contains(setting));
    lines.extend((!policy.is_empty()).then(|| format!("Policy: {}", joined(policy))));
    lines.extend(charter.policy.working_hours.iter().map(|hours| format!("Working hours: {hours}")));
    let checks = charter.acceptance.iter().filter_map(|criterion| criterion.check.as_ref());
    lines.extend(checks.chain(&charter.setup).map(|check| format!("The daemon will run: {}", text::argv(check))));
    lines.extend(charter.packs.iter().map(|pack| format!("Pack: {pack}")));
    lines.push(format!("Objective: {}", text::shorten(&charter.objective, 2_000)));
    lines.join("\n")
}
