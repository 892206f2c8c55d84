//! The run's own record: what the committed log means by the docs, in plain lists with no index.

use std::collections::{BTreeMap, BTreeSet};

use loopx_kernel::{Record, Verification};
use loopx_proto::{
    Actor, AgentId, Argv, Budget, CardId, CardStatus, Dur, EffectRequest, Ending, GateDecision, GatePurpose, GoalId,
    Key, MachineId, NoticeKind, Reason, Route, Time, TurnId, TurnReport, Usage, Verdict,
};

use super::stored::{
    Charter, Closing, Command, Cover, Event, Profile, Provider, SharedEvent, Spec, Terms, Trust, Turn,
};

#[derive(Default)]
pub(super) struct Model {
    pub(super) goals: BTreeMap<GoalId, Goal>,
    pub(super) budget: Option<SharedBudget>,
    pub(super) holds: BTreeMap<Key, Time>,
    /// The goals whose project directory is gone.
    pub(super) homeless: BTreeSet<GoalId>,
    /// The machines whose leases run, if the log is shared.
    pub(super) up: BTreeSet<MachineId>,
    pub(super) history: History,
}

pub(super) struct SharedBudget {
    pub(super) limits: Budget,
    pub(super) since: Time,
    pub(super) charges: Vec<Charge>,
}

/// What has ever been in the log, which no later write takes back.
#[derive(Default)]
pub(super) struct History {
    pub(super) cursor: u64,
    pub(super) time: Time,
    pub(super) revisions: BTreeMap<GoalId, u64>,
    /// The cursor at which each goal was last deleted.
    pub(super) deleted: BTreeMap<GoalId, u64>,
    /// The serial numbers in the texts of cards.
    pub(super) serials: BTreeSet<u64>,
    /// Each turn, and its verdict once it has ended.
    pub(super) turns: BTreeMap<TurnId, Option<Verdict>>,
    /// The turns whose usage has been charged.
    pub(super) billed: BTreeSet<TurnId>,
    pub(super) longest_holds: BTreeMap<Key, Time>,
}

/// Turns, slots, tokens and millionths of a dollar.
pub(super) type Amounts = [u64; 4];
pub(super) type Charge = (Time, Amounts);

#[derive(Debug, PartialEq)]
pub(super) enum Life {
    Open,
    Closed,
    Cancelled,
}

#[derive(Debug)]
pub(super) struct Goal {
    pub(super) life: Life,
    pub(super) charter: Charter,
    pub(super) approved: bool,
    pub(super) paused_by: Option<Actor>,
    pub(super) agents: BTreeMap<AgentId, Agent>,
    pub(super) turns: BTreeMap<AgentId, Turn>,
    /// The open ones, oldest first.
    pub(super) cards: Vec<Card>,
    pub(super) cancelled: BTreeSet<CardId>,
    pub(super) last_card: CardId,
    pub(super) decisions: BTreeSet<Key>,
    /// The commands that the owner gave, or was shown and approved.
    pub(super) commands: BTreeSet<Argv>,
    /// The verifications that the run has let pass lately.
    pub(super) passed: Vec<Verification>,
    /// A run has one kind of effect and one provider.
    pub(super) standing_approval: bool,
    pub(super) provider: Option<Provider>,
    pub(super) charges: Vec<Charge>,
    pub(super) unverified: u32,
    pub(super) unreviewed: u32,
    pub(super) no_followup: bool,
    pub(super) acceptance_gap: bool,
    /// The turn that ended last, and the revision that ended it.
    pub(super) last_turn: Option<(Box<TurnReport>, u64)>,
    /// The revision of the owner's last word.
    pub(super) answered: u64,
    /// Since the last turn began, the owner has been told that nothing is happening.
    pub(super) told_idle: bool,
    pub(super) joined: BTreeSet<MachineId>,
    pub(super) runner: Option<MachineId>,
}

#[derive(Debug, Default)]
pub(super) struct Agent {
    pub(super) profile: Profile,
    pub(super) paused: bool,
    pub(super) streaks: Streaks,
    pub(super) last_ended: Option<Time>,
}

#[derive(Debug, Default)]
pub(super) struct Streaks {
    pub(super) fruitless: u32,
    pub(super) without_progress: u32,
    pub(super) backoff_until: Time,
}

#[derive(Debug)]
pub(super) struct Card {
    pub(super) id: CardId,
    pub(super) author: Actor,
    pub(super) priority: u8,
    /// The revision at which it joined the back of its priority.
    pub(super) queued: u64,
    pub(super) spec: Spec,
    /// The commands that its text shows.
    shows: Vec<Argv>,
    /// The owner rejected a gate that held it.
    pub(super) rejected: bool,
    pub(super) told_missing: bool,
    pub(super) past: Past,
}

/// What a todo leaves to the one that supersedes it.
#[derive(Debug, Default)]
pub(super) struct Past {
    pub(super) evidence: BTreeSet<String>,
    authors: BTreeSet<AgentId>,
    pub(super) approved: bool,
    pub(super) attempted: bool,
    pub(super) applied: bool,
}

impl Card {
    pub(super) fn terms(&self) -> Option<&Terms> {
        if let Spec::Todo(terms) = &self.spec { Some(terms) } else { None }
    }

    fn terms_mut(&mut self) -> Option<&mut Terms> {
        if let Spec::Todo(terms) = &mut self.spec { Some(terms) } else { None }
    }

    pub(super) fn gate(&self) -> Option<(&Cover, GatePurpose)> {
        if let Spec::Gate { cover, purpose } = &self.spec { Some((cover, *purpose)) } else { None }
    }

    pub(super) fn is_question(&self) -> bool {
        matches!(self.spec, Spec::Gate { .. } | Spec::Blocker | Spec::UserAction)
    }

    /// Its effect, until that has been applied.
    pub(super) fn effect(&self) -> Option<&EffectRequest> {
        self.terms()?.effect.as_ref().filter(|_| !self.past.applied)
    }

    pub(super) fn is_covered_by(&self, cover: &Cover) -> bool {
        match cover {
            Cover::Card(id) => *id == self.id,
            Cover::Decision(key) => self.terms().is_some_and(|terms| terms.decisions.contains(key)),
            Cover::Global | Cover::Agent(_) => false,
        }
    }

    fn command(&mut self) -> Option<&mut Option<Command>> {
        match &mut self.spec {
            Spec::Todo(terms) => Some(&mut terms.check),
            Spec::Monitor(monitor) => Some(&mut monitor.probe),
            _ => None,
        }
    }
}

/// The number by which a run tells the texts that it wrote apart.
pub(super) fn serial_of(text: &str) -> Option<u64> {
    text.strip_prefix("No. ")?.split(' ').next()?.parse().ok()
}

impl Model {
    /// It has joined the goal, and its lease runs.
    pub(super) fn serves(&self, machine: &MachineId, goal: &Goal) -> bool {
        goal.joined.contains(machine) && self.up.contains(machine)
    }

    pub(super) fn take_shared(&mut self, Record { at, event, .. }: Record<SharedEvent>) {
        match event {
            SharedEvent::BudgetSet { budget } => {
                let (since, charges) = self.budget.take().map_or((at, Vec::new()), |old| (old.since, old.charges));
                self.budget = budget.map(|limits| SharedBudget { limits, since, charges });
            }
            SharedEvent::Charged(_) => {}
            SharedEvent::Held { account, until } | SharedEvent::Probing { account, until } => {
                let longest = self.history.longest_holds.entry(account.clone()).or_default();
                *longest = until.max(*longest);
                self.holds.insert(account, until);
            }
            SharedEvent::Released { account } => drop(self.holds.remove(&account)),
        }
    }

    pub(super) fn take(&mut self, id: &GoalId, record: Record<Event>) {
        let Record { revision, at, by, event } = record;
        self.history.revisions.insert(id.clone(), revision);
        let turn_id = |revision| TurnId { goal: id.clone(), revision };
        match &event {
            Event::CardAdded { text, .. } => self.history.serials.extend(serial_of(text)),
            Event::TurnStarted { .. } => {
                self.history.turns.insert(turn_id(revision), None);
                self.charge(id, at, [1, 0, 0, 0]);
            }
            Event::ReceiptFiled { agent, receipt } => {
                self.bill(turn_id(self.goals[id].turns[agent].revision), at, receipt.usage.as_ref());
            }
            Event::TurnEnded { report, .. } => {
                self.history.turns.insert(report.turn.clone(), Some(report.verdict));
                self.bill(report.turn.clone(), at, report.usage.as_ref());
                self.charge(id, at, [0, (report.verdict == Verdict::Progress).into(), 0, 0]);
            }
            Event::UsageCharged { turn, usage } => self.bill(turn.clone(), at, Some(usage)),
            _ => {}
        }
        match event {
            Event::GoalCreated(charter) => drop(self.goals.insert(id.clone(), Goal::new(charter, by))),
            Event::GoalDeleted => {
                self.goals.remove(id);
                // A host's late word on what it used goes to whichever goal has the name by then.
                self.history.billed.retain(|turn| turn.goal != *id);
                self.history.deleted.insert(id.clone(), self.history.cursor);
            }
            event => {
                let goal = self.goals.get_mut(id).expect("an event of a goal that does not exist");
                goal.take(Record { revision, at, by, event });
                goal.unverified *= u32::from(by != Actor::Owner);
            }
        }
    }

    /// What a turn used counts once, however often it is reported.
    fn bill(&mut self, turn: TurnId, at: Time, usage: Option<&Usage>) {
        if let Some(usage) = usage.filter(|_| self.history.billed.insert(turn.clone())) {
            let tokens = usage.input_tokens.unwrap_or(0) + usage.output_tokens.unwrap_or(0);
            self.charge(&turn.goal, at, [0, 0, tokens, usage.cost_usd.map_or(0, micros)]);
        }
    }

    fn charge(&mut self, goal: &GoalId, at: Time, amounts: Amounts) {
        let own = self.goals.get_mut(goal).map(|goal| &mut goal.charges);
        for charges in own.into_iter().chain(self.budget.as_mut().map(|budget| &mut budget.charges)) {
            charges.extend((amounts != [0; 4]).then_some((at, amounts)));
        }
    }
}

pub(super) fn micros(dollars: f64) -> u64 {
    (dollars * 1e6).round() as u64
}

impl Goal {
    fn new(charter: Charter, by: Actor) -> Self {
        let mut goal = Self {
            life: Life::Open,
            charter,
            approved: by == Actor::Owner,
            paused_by: None,
            agents: BTreeMap::new(),
            turns: BTreeMap::new(),
            cards: Vec::new(),
            cancelled: BTreeSet::new(),
            last_card: CardId(0),
            decisions: BTreeSet::new(),
            commands: BTreeSet::new(),
            passed: Vec::new(),
            standing_approval: false,
            provider: None,
            charges: Vec::new(),
            unverified: 0,
            unreviewed: 0,
            no_followup: false,
            acceptance_gap: false,
            last_turn: None,
            answered: 0,
            told_idle: false,
            joined: BTreeSet::new(),
            runner: None,
        };
        if goal.approved {
            goal.commands.extend(goal.closing_checks());
        }
        goal
    }

    pub(super) fn closing_checks(&self) -> Vec<Argv> {
        self.charter.acceptance.iter().filter_map(|criterion| criterion.check.clone()).collect()
    }

    pub(super) fn card(&self, id: CardId) -> Option<&Card> {
        self.cards.iter().find(|card| card.id == id)
    }

    fn card_mut(&mut self, id: CardId) -> Option<&mut Card> {
        self.cards.iter_mut().find(|card| card.id == id)
    }

    fn todos(&mut self) -> impl Iterator<Item = &mut Terms> {
        self.cards.iter_mut().filter_map(Card::terms_mut)
    }

    pub(super) fn account(&self, agent: &AgentId) -> Key {
        self.agents[agent].profile.account.clone().unwrap_or_else(|| agent.into())
    }

    fn take(&mut self, Record { revision, at, by, event }: Record<Event>) -> Option<()> {
        match event {
            Event::GoalAmended { charter } => {
                if (&charter.objective, &charter.acceptance) != (&self.charter.objective, &self.charter.acceptance) {
                    (self.no_followup, self.acceptance_gap, self.answered) = (false, false, revision);
                }
                self.charter = charter;
                self.commands.extend(self.closing_checks().into_iter().filter(|_| self.approved));
            }
            Event::GoalClosed => self.life = Life::Closed,
            Event::GoalCancelled => (self.life, self.no_followup) = (Life::Cancelled, false),
            Event::GoalReopened => {
                self.life = Life::Open;
                self.forgive(None);
            }
            Event::MachineJoined { machine } => drop(self.joined.insert(machine)),
            Event::MachineLeft { machine } => drop(self.joined.remove(&machine)),
            Event::RunnerChanged { machine } => self.runner = Some(machine),
            Event::Paused { agent: None } => self.paused_by = Some(by),
            Event::Paused { agent: Some(agent) } => self.agents.get_mut(&agent)?.paused = true,
            Event::Resumed { agent } => {
                match &agent {
                    Some(agent) => self.agents.get_mut(agent)?.paused = false,
                    None => self.paused_by = None,
                }
                self.forgive(agent.as_ref());
            }
            Event::AgentRegistered { agent, profile } => self.agents.entry(agent).or_default().profile = profile,
            Event::AgentRemoved { agent } => {
                self.agents.remove(&agent);
                self.todos().for_each(|terms| drop(terms.assignee.take_if(|assignee| *assignee == agent)));
            }
            Event::CardAdded { id, author, text, priority, spec } => {
                let shown = text.lines().filter_map(|line| serde_json::from_str(&line[line.find("[\"")?..]).ok());
                let (shows, past, queued) = (shown.collect(), Past::default(), revision);
                self.no_followup &= !matches!(spec, Spec::Todo(_));
                self.last_card = self.last_card.max(id);
                let (rejected, told_missing) = (false, false);
                self.cards.push(Card { id, author, priority, queued, spec, shows, rejected, told_missing, past });
                self.learn_command(id, by);
            }
            Event::CardEdited { id, priority, terms } => {
                let card = self.card_mut(id)?;
                card.priority = priority.unwrap_or(card.priority);
                let terms = terms?;
                card.past.approved &= card.terms()?.effect == terms.effect;
                card.spec = Spec::Todo(terms);
                card.author = if by == Actor::Owner { by } else { card.author };
                self.learn_command(id, by);
            }
            Event::CardClosed { id, closing } => self.close(id, &closing, revision, at)?,
            Event::CardDue { id } => {
                // A todo's time is compared with the clock instead.
                let Spec::Monitor(monitor) = &mut self.card_mut(id)?.spec else { return None };
                monitor.due = Time(0);
            }
            Event::Observed { id, changed, looked } => {
                let Spec::Monitor(monitor) = &mut self.card_mut(id)?.spec else { return None };
                if changed || !monitor.has_baseline {
                    (monitor.has_baseline, monitor.unchanged, monitor.stale, monitor.patient_since) =
                        (true, 0, false, at);
                } else {
                    monitor.unchanged += u32::from(looked);
                }
                if monitor.probe.is_none() {
                    monitor.due = at + Dur(monitor.every.0 << monitor.unchanged.min(16)).min(monitor.ceiling);
                }
                if changed && monitor.until.is_none() {
                    self.todos().for_each(|terms| terms.after.retain(|&other| other != id));
                }
            }
            Event::PatienceRanOut { id } => {
                let Spec::Monitor(monitor) = &mut self.card_mut(id)?.spec else { return None };
                monitor.stale = true;
            }
            Event::EffectAttempted { id } => self.card_mut(id)?.past.attempted = true,
            Event::EffectSettled { id, report } => {
                let past = &mut self.card_mut(id)?.past;
                (past.attempted, past.applied) = (false, report.applied);
            }
            Event::EffectFailed { id, retry_at } => self.card_mut(id)?.terms_mut()?.resume_at = retry_at,
            Event::EffectAllowed {} => self.standing_approval = true,
            Event::EffectRevoked {} => self.standing_approval = false,
            Event::ProviderSet { provider } => self.provider = provider,
            Event::TurnStarted { agent, mut turn } => {
                if let Some(card) = turn.card.filter(|_| turn.route == Route::Deliver).and_then(|id| self.card_mut(id))
                {
                    card.past.attempted |= card.effect().is_some();
                    turn.pool = card.terms()?.pool.clone();
                }
                self.turns.insert(agent, turn);
                self.told_idle = false;
            }
            Event::TurnRenewed { agent, expires_at } => self.turns.get_mut(&agent)?.expires_at = expires_at,
            Event::ReceiptFiled { agent, .. } => self.turns.get_mut(&agent)?.filed = true,
            Event::TurnEnded { report, vouched } => {
                self.unverified = if vouched { 0 } else { self.unverified + 1 };
                self.end_turn(&report, revision, at);
                self.last_turn = Some((report, revision));
            }
            Event::NoFollowup(_) => (self.no_followup, self.acceptance_gap) = (true, false),
            Event::AcceptanceFailed {} => (self.no_followup, self.acceptance_gap) = (false, true),
            Event::Steered {} => self.no_followup = false,
            Event::OwnerTold { about: NoticeKind::Idle, .. } => self.told_idle = true,
            Event::OwnerTold { about: NoticeKind::CapabilityMissing, card } => {
                self.card_mut(card?)?.told_missing = true
            }
            _ => {}
        }
        None
    }

    fn learn_command(&mut self, id: CardId, by: Actor) -> Option<()> {
        let command = self.card_mut(id)?.command()?.as_ref();
        let given = command.filter(|command| by == Actor::Owner && command.trust != Trust::Proposed)?.argv.clone();
        self.commands.insert(given);
        None
    }

    fn forgive(&mut self, only: Option<&AgentId>) {
        for (_, agent) in self.agents.iter_mut().filter(|(id, _)| only.is_none_or(|only| only == *id)) {
            agent.streaks = Streaks::default();
        }
    }

    fn end_turn(&mut self, report: &TurnReport, revision: u64, at: Time) -> Option<()> {
        self.turns.remove(&report.agent);
        let agent = self.agents.get_mut(&report.agent)?;
        agent.last_ended = Some(at);
        let streaks = &mut agent.streaks;
        match report.verdict {
            Verdict::Neutral => {}
            Verdict::Progress => {
                (*streaks, self.unreviewed, self.acceptance_gap) = (Streaks::default(), self.unreviewed + 1, false)
            }
            Verdict::Replanned => {
                *streaks = Streaks { without_progress: streaks.without_progress + 1, ..Streaks::default() };
                self.unreviewed *= u32::from(report.reason != Reason::DirectionReview);
            }
            Verdict::Fruitless => {
                streaks.fruitless += 1;
                streaks.without_progress += 1;
                if let Some(further) = streaks.fruitless.checked_sub(2) {
                    let backoff = Dur(self.charter.policy.backoff.0 << further.min(16));
                    streaks.backoff_until = at + backoff.min(Dur::minutes(30));
                }
            }
        }

        let card = self.card_mut(report.card?)?;
        match report.verdict {
            Verdict::Fruitless => card.queued = revision,
            Verdict::Progress => drop(card.past.authors.insert(report.agent.clone())),
            _ => {}
        }
        card.past.evidence.extend(report.evidence.iter().filter(|_| report.route == Route::Deliver).cloned());
        card.terms_mut()?.assignee.take_if(|agent| *agent == report.agent && report.ending == Ending::Expired);
        None
    }

    fn close(&mut self, id: CardId, closing: &Closing, revision: u64, at: Time) -> Option<()> {
        let card = self.cards.remove(self.cards.iter().position(|card| card.id == id)?);
        self.cancelled.extend((closing.status == CardStatus::Cancelled).then_some(id));
        if let Some(heir) = closing.superseded_by {
            for other in &mut self.cards {
                match &mut other.spec {
                    Spec::Todo(terms) => {
                        terms
                            .after
                            .iter_mut()
                            .chain(&mut terms.reviews)
                            .filter(|it| **it == id)
                            .for_each(|it| *it = heir);
                    }
                    Spec::Gate { cover, .. } if *cover == Cover::Card(id) => *cover = Cover::Card(heir),
                    _ => {}
                }
            }
            self.card_mut(heir)?.past = card.past;
            return None;
        }
        for review in self.todos().filter(|terms| terms.reviews == Some(id) && terms.after.contains(&id)) {
            review.excluded.extend(card.past.authors.iter().cloned());
            review.assignee.take_if(|agent| card.past.authors.contains(agent));
        }

        let (cover, purpose) = card.gate()?;
        let (approved, rejected) =
            [GateDecision::Approve, GateDecision::Reject].map(|it| closing.decision == Some(it)).into();
        if rejected || approved && closing.reason.is_some() {
            (self.no_followup, self.answered) = (false, revision);
        }
        if approved {
            self.commands.extend(card.shows.iter().cloned());
            self.approved |= purpose == GatePurpose::Start;
        }
        for held in self.cards.iter_mut().filter(|_| rejected && purpose != GatePurpose::Command) {
            held.rejected |= held.is_covered_by(cover) || held.terms().is_some_and(|terms| terms.after.contains(&id));
        }
        match cover {
            Cover::Global if rejected => self.paused_by = Some(Actor::Owner),
            Cover::Agent(agent) => {
                self.agents.get_mut(agent)?.paused |= rejected;
                (purpose == GatePurpose::Stall).then(|| self.forgive(Some(agent)));
            }
            Cover::Decision(key) if approved => drop(self.decisions.insert(key.clone())),
            Cover::Decision(key) if rejected => drop(self.decisions.remove(key)),
            Cover::Card(held) => {
                let held = self.card_mut(*held)?;
                held.past.approved |= approved && purpose == GatePurpose::Effect;
                if let Spec::Monitor(monitor) = &mut held.spec {
                    (monitor.stale, monitor.unchanged, monitor.patient_since) = (false, 0, at);
                }
                let command = held.command().filter(|_| purpose == GatePurpose::Command)?;
                let asked = command.take_if(|command| command.trust == Trust::Proposed)?;
                *command = approved.then_some(Command { trust: Trust::Vouched, ..asked });
            }
            _ => {}
        }
        None
    }
}
