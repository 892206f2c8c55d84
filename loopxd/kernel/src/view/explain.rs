//! The rules in words: what holds an agent or a card, and what would lift it.

use loopx_proto::{AgentId, CardId, Explanation, Hold, Reason, ResumeWhen, Standing};

use crate::{
    ClosedCard, Result, View,
    decision::Match,
    state::{Audience, Card, Shelf, Spec},
    text::list,
};

impl View<'_> {
    /// Each agent's decision, or one agent's.
    pub fn explain_agents(&self, only: Option<&AgentId>) -> Result<Explanation> {
        let agents: Vec<_> = only.map_or_else(|| self.goal.agents.keys().collect(), |agent| vec![agent]);
        let mut items = agents.into_iter().map(|agent| self.explain_agent(agent)).collect::<Result<Vec<_>>>()?;
        if items.is_empty() {
            let lifted_by = format!("`loopx agent add NAME -g {}`", self.goal.id);
            items.push(hold(&self.goal.id, "no agent is registered".to_owned(), lifted_by));
        }
        Ok(Explanation { items })
    }

    pub(crate) fn why_idle(&self) -> String {
        let first = self.explain_agents(self.goal.agents.keys().next()).ok().and_then(|mut all| all.items.pop());
        first.map(|hold| format!("{}: {}", hold.subject, hold.rule)).unwrap_or_default()
    }

    fn explain_agent(&self, agent: &AgentId) -> Result<Hold> {
        let matched = self.asker(agent, &[])?.decide();
        Ok(Hold {
            subject: agent.to_string(),
            row: Some(matched.row),
            reason: Some(matched.reason),
            rule: self.rule(&matched),
            lifted_by: self.remedy(agent, &matched),
        })
    }

    fn rule(&self, matched: &Match) -> String {
        let ids = list(matched.resume.iter().flat_map(|resume| &resume.ids));
        let card = matched.card.map(|id| id.to_string()).unwrap_or_default();
        let provider = matched.card.and_then(|id| self.provider_hold(id));
        match matched.reason {
            Reason::NoFollowup => "the goal is closed".to_owned(),
            Reason::Cancelled => "the goal was cancelled".to_owned(),
            Reason::Unhealthy => self.fault().unwrap_or_default(),
            Reason::Paused if matched.resume.as_ref().is_some_and(|resume| resume.when == ResumeWhen::BudgetRaised) => {
                "a budget limit is 0".to_owned()
            }
            Reason::Paused if self.goal.paused_by.is_some() => "the goal is paused".to_owned(),
            Reason::Paused => "this agent is paused".to_owned(),
            Reason::GateOpen => format!("a gate waits for the owner: {ids}"),
            Reason::BlockerOpen => format!("a blocker is open: {ids}"),
            Reason::UserActionOpen => format!("the owner has something to do first: {ids}"),
            Reason::TurnInProgress => "it holds a live turn".to_owned(),
            Reason::UnsettledEffect => format!("a turn ended without saying whether the effect of {card} happened"),
            Reason::EffectPending => format!("a provider is carrying out {ids}"),
            Reason::Stalled => "its last two turns were fruitless, so it must replan".to_owned(),
            Reason::DirectionReview => "a direction review is due".to_owned(),
            Reason::TodoReady => format!("{card} is ready, and no turn has been claimed"),
            Reason::MonitorDue => format!("the monitor {card} is due for a look"),
            Reason::CapabilityMissing if provider.is_some() => format!("{card}: {}", provider.unwrap_or_default().0),
            Reason::CapabilityMissing => format!("{card} needs a capability that no active agent has"),
            Reason::WorkspaceMismatch => format!("{card} has no usable workspace"),
            Reason::DecisionUnasked => format!("{card} needs a decision that no gate asks for"),
            Reason::MonitorStale => format!("the monitor {card} has run out of patience"),
            Reason::DependencyCancelled => format!("{card} waits for a card that was cancelled"),
            Reason::PeerHasWork => "all that can run now is a peer's".to_owned(),
            Reason::MonitorPending => {
                let failing = self.goal.shelf(Shelf::FailingProbes).first();
                match failing.and_then(|&id| Some((id, self.probe_error(id)?))) {
                    Some((id, error)) => format!("it waits for {ids}, and the probe of {id} fails: {error}"),
                    None => format!("a monitor is watching: {ids}"),
                }
            }
            Reason::TimePending => format!("{ids} waits for its time"),
            Reason::PoolFull => format!("no pool slot is free for {ids}"),
            Reason::ClosingCheck if self.is_stranded() => {
                "the closing checks are due, and no machine runs the goal".to_owned()
            }
            Reason::ClosingCheck => "the daemon is running the closing checks".to_owned(),
            Reason::FrontierEmpty => "nothing is planned, so it must plan or say no_followup".to_owned(),
            Reason::AcceptanceGap => "an acceptance check failed, so it must replan".to_owned(),
            Reason::WorkUnreachable => "todos are open that no active agent may take".to_owned(),
            Reason::BudgetSpent if self.own_budget_lifts_at().is_some() => "the goal's budget is spent".to_owned(),
            Reason::BudgetSpent => "the daemon-wide budget, or this goal's share of it, is spent".to_owned(),
            Reason::ProviderHold => "its provider account is on hold".to_owned(),
            Reason::Backoff => "it is backing off after fruitless turns".to_owned(),
            Reason::Cadence => "its last turn was less than policy.min_interval ago".to_owned(),
            Reason::OutsideHours => "it is outside the goal's working hours".to_owned(),
        }
    }

    fn remedy(&self, agent: &AgentId, matched: &Match) -> String {
        let goal = &self.goal.id;
        if let Some((_, lifted_by)) =
            matched.card.and_then(|id| self.provider_hold(id)).filter(|_| matched.should_run())
        {
            return lifted_by;
        }
        let Some(resume) = &matched.resume else {
            let card = matched.card.and_then(|id| self.goal.cards.get(&id));
            return match matched.reason {
                Reason::CapabilityMissing if card.is_some_and(Card::is_content_ops) => {
                    format!("a ready browser tool: `loopx content-ops profile -g {goal} -a {agent} FILE`")
                }
                Reason::CapabilityMissing => {
                    format!("`loopx agent add {agent} -g {goal} --capability NAME`, or a supersede")
                }
                _ => format!("a turn: `loopx turn claim -g {goal} -a {agent}`"),
            };
        };
        let id = resume.ids.first().map(ToString::to_string).unwrap_or_default();
        let at = resume.at.map(|at| at.to_string()).unwrap_or_default();
        match resume.when {
            ResumeWhen::Reopened => format!("a new todo: `loopx todo add -g {goal} TEXT`"),
            ResumeWhen::Repaired if self.goal.is_damaged() => "restoring a backup, or deleting the goal".to_owned(),
            ResumeWhen::Repaired => format!("putting the directory back, or `loopx goal move -g {goal} DIR`"),
            ResumeWhen::Resumed if self.goal.paused_by.is_some() => format!("`loopx goal resume -g {goal}`"),
            ResumeWhen::Resumed => format!("`loopx agent resume {agent} -g {goal}`"),
            ResumeWhen::BudgetRaised => format!("a higher limit: `loopx quota set -g {goal}`"),
            ResumeWhen::GateResolved => format!("`loopx gate approve {id} -g {goal}`, or `reject`"),
            ResumeWhen::CardClosed => format!("`loopx todo close {id} -g {goal}`"),
            ResumeWhen::TurnEnded => format!("its receipt, a release, or expiry at {at}"),
            ResumeWhen::EffectSettled => "its read-back".to_owned(),
            ResumeWhen::PeerFinished => "the peer's receipt, or a new todo".to_owned(),
            ResumeWhen::MonitorChanged => format!("a change, or `loopx monitor poke {id} -g {goal}`"),
            ResumeWhen::TimeReached if matched.reason == Reason::Backoff => {
                format!("the time {at}, or `loopx agent resume {agent} -g {goal}`")
            }
            ResumeWhen::TimeReached => format!("the time {at}"),
            ResumeWhen::PoolSlotFreed => format!("a larger pool: `loopx goal update -g {goal} --pool NAME=N`"),
            ResumeWhen::CheckFinished => "the end of the check".to_owned(),
            ResumeWhen::BudgetWindow if self.own_budget_lifts_at().is_none() => {
                format!("the time {at}, `loopx quota set --shared`, or `loopx goal update -g {goal} --policy weight=N`")
            }
            ResumeWhen::BudgetWindow => format!("the time {at}, or a higher limit: `loopx quota set -g {goal}`"),
            ResumeWhen::HoldLifted => format!("the time {at}, or `loopx quota release ACCOUNT`"),
        }
    }

    /// All that holds an open card, not only the first thing.
    pub fn explain_card(&self, id: CardId) -> Result<Explanation> {
        let goal = self.goal;
        let (card, name) = (goal.card(id)?, &goal.id);
        let mut items = Vec::new();
        let mut add = |rule: String, lifted_by: String| items.push(hold(&id, rule, lifted_by));
        if let Some(agent) = goal.index.leased.get(&id) {
            add(
                format!("{agent} holds it"),
                format!("its receipt, or `loopx turn release --force -g {name} -a {agent}`"),
            );
        }
        for gate in goal.gates_on(card).take(10) {
            add(format!("the gate {gate} holds it"), format!("`loopx gate approve {gate} -g {name}`"));
        }
        if let Some((rule, lifted_by)) = self.provider_hold(id) {
            add(rule, lifted_by);
        }
        let probe_error = self.probe_error(id);
        if let Some(error) = probe_error {
            add(format!("its probe fails: {error}"), format!("mending that, then `loopx monitor poke {id} -g {name}`"));
        }
        match card.standing {
            Some(Standing::Unsettled) => {
                add("its effect may have happened".to_owned(), "a recover turn, which reads it back".to_owned())
            }
            Some(Standing::WithProvider) => {
                add("its provider is carrying it out".to_owned(), "its read-back".to_owned())
            }
            _ => {}
        }
        match &card.spec {
            Spec::Gate(_) => {
                add("it waits for the owner".to_owned(), format!("`loopx gate approve {id} -g {name}`, or `reject`"))
            }
            Spec::Blocker | Spec::UserAction => {
                add("it waits for the owner".to_owned(), format!("`loopx todo close {id} -g {name}`"))
            }
            Spec::Monitor(monitor) if monitor.stale => {
                add(
                    "its patience has run out".to_owned(),
                    format!("a change, a gate on it, or `loopx todo cancel {id} -g {name}`"),
                );
            }
            Spec::Monitor(_) if card.standing == Some(Standing::Watching) && probe_error.is_none() => {
                add("it is watching".to_owned(), format!("its next look, or `loopx monitor poke {id} -g {name}`"));
            }
            Spec::Monitor(_) => {}
            Spec::Recurring(recurring) => {
                add(
                    format!("it recurs at `{}` in {}", recurring.cron, recurring.zone),
                    format!("`loopx todo cancel {id} -g {name}`"),
                );
            }
            Spec::Todo(_) => self.explain_terms(card, &mut add),
        }
        if items.is_empty() {
            items.push(hold(&id, "nothing holds the card itself".to_owned(), "an agent's turn".to_owned()));
            for agent in self.takers(card).take(10) {
                items.push(self.explain_agent(agent)?);
            }
        }
        Ok(Explanation { items })
    }

    fn probe_error(&self, id: CardId) -> Option<&str> {
        self.goal.cards.get(&id)?.monitor()?.pulse.error.as_deref()
    }

    /// Why a card's provider or pack cannot serve it, and what would lift that.
    fn provider_hold(&self, id: CardId) -> Option<(String, String)> {
        let (goal, card) = (self.goal, self.goal.cards.get(&id)?);
        let missing = goal.unprovided(card)?;
        let name = card.provider().unwrap_or_else(|| missing.clone());
        let (rule, command) = match (missing.as_str().strip_prefix("pack:"), goal.providers.get(&name)) {
            (Some(pack), _) => (format!("the pack {pack} is off"), format!("goal update --pack {pack}")),
            (_, None) => (format!("there is no provider {name}"), format!("provider add {name}")),
            (_, Some(provider)) => match provider.checked.as_ref().map(|checked| &checked.profile) {
                Some(profile) if profile.ready => {
                    let (kind, offered) = (&card.effect()?.kind, list(&profile.effects));
                    let rule = format!("the provider {name} does not offer {kind}. It offers [{offered}]");
                    (rule, format!("provider check {name}"))
                }
                Some(profile) => (
                    format!(
                        "the provider {name} is not ready: {}",
                        profile.reason.as_deref().unwrap_or("it gave no reason")
                    ),
                    format!("provider check {name}"),
                ),
                None => (format!("the provider {name} is disabled"), format!("provider enable {name}")),
            },
        };
        Some((rule, format!("`loopx {command} -g {}`", goal.id)))
    }

    fn explain_terms(&self, card: &Card, add: &mut impl FnMut(String, String)) {
        let (goal, id, name) = (self.goal, card.id, &self.goal.id);
        let Some(terms) = card.terms() else { return };
        if !terms.cancelled.is_empty() {
            let lifted_by =
                format!("`loopx todo supersede {id} -g {name}`, or `loopx todo update {id} -g {name} --clear after`");
            add(format!("it waits for cancelled cards: {}", list(&terms.cancelled)), lifted_by);
        }
        let open = list(terms.after.iter().filter(|id| goal.cards.contains_key(id)));
        if !open.is_empty() {
            add(format!("it waits for {open}"), format!("finishing {open}"));
        }
        if let Some(at) = terms.resume_at {
            add("it waits for its time".to_owned(), format!("the time {at}"));
        }
        for key in terms.decisions.iter().filter(|key| !goal.decisions.contains_key(*key)) {
            add(
                format!("the decision {key} is not approved"),
                format!("an approved gate with the scope of the decision {key}"),
            );
        }
        if let Some(pool) = terms
            .pool
            .as_ref()
            .filter(|pool| !goal.pool_has_room(Some(pool)) && card.standing != Some(Standing::Leased))
        {
            add(
                format!("the pool {pool} is full"),
                format!("the end of a turn in it, or `loopx goal update -g {name} --pool {pool}=N`"),
            );
        }
        if let Some(rival) = goal.scope_rival(id) {
            add(
                format!("its write scopes overlap those of {rival}, which is leased"),
                format!("the end of the turn on {rival}"),
            );
        }
        if self.takers(card).next().is_none() && card.provider().is_none() {
            let needs = if terms.capabilities.is_empty() {
                String::new()
            } else {
                format!(" and has {}", list(&terms.capabilities))
            };
            add(
                format!("no agent may take it{needs}"),
                format!("`loopx agent add NAME -g {name}`, or `loopx todo update {id} -g {name}`"),
            );
        }
    }

    fn takers(&self, card: &Card) -> impl Iterator<Item = &AgentId> {
        let audience = Audience::of(card);
        let needs = card.terms().map_or(&[][..], |terms| &terms.capabilities);
        let able = self
            .goal
            .agents
            .iter()
            .filter(move |(_, agent)| needs.iter().all(|need| agent.profile.capabilities.contains(need)));
        able.map(|(id, _)| id).filter(move |id| audience.admits(id))
    }
}

impl ClosedCard {
    pub fn explain(&self) -> Explanation {
        let heir = self.closing.superseded_by.map(|heir| format!(" by {heir}")).unwrap_or_default();
        let rule = format!("it is {}{heir}", self.closing.status);
        Explanation { items: vec![hold(&self.id(), rule, "nothing: a closed card stays closed".to_owned())] }
    }
}

fn hold(subject: &impl ToString, rule: String, lifted_by: String) -> Hold {
    Hold { subject: subject.to_string(), row: None, reason: None, rule, lifted_by }
}
