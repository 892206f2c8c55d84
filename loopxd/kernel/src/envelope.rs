//! The turn envelope: built whole, then cut to its budget from the least important part up.

use std::sync::Arc;

use loopx_proto::{
    AgentId, Assignment, Authority, Diagnostic, DiagnosticCode, Envelope, HeldTurn, OwnerNote, Reason, Route,
    Settlement, limits,
};

use crate::{
    Result, View,
    state::{Card, Note, Turn},
    text,
    validate::json_size,
};

const PLAN_SHOWN: usize = 20;
const PEERS_SHOWN: usize = 8;
/// Notes that an agent has seen already, and is shown again.
const OLD_NOTES_SHOWN: usize = 3;

const MAY: &str = "Work in the workspace. Add todos, gates, blockers and monitors; reword or supersede todos (superseding your own ends the turn).";
const MAY_NOT: &str = "Resolve a gate, loosen a check or other restriction, change protected paths, or write outside write_scopes if any are set.";

const READ_BACK: &str = " Carry out no effect but this one, at most once. Always read it back from the outside world, \
                         and add effect: {applied: true|false, read_back: what you saw there}.";
const USE_COMPUTER: &str = " Use your own browser tool. First get this turn's action request (getActionRequest, the \
    tool content_request, or `loopx content-ops request`), and do only what that allows.";
const DECLARE_RUNTIME: &str = " But if you have a browser tool, declare it (declareRuntime, the tool content_profile, \
    or `loopx content-ops profile`) and report `done`. A profile is {provider: its name, ready: true|false, reason?, \
    abilities: those that it has of navigate, read, type, click and detect_modal}.";
const ACTION_RECEIPT: &str = "An action receipt, handed in with submitActionReceipt, the tool content_report or `loopx \
    content-ops report`: {request_id, idempotency_key, gate_binding?, stop_reason: \
    completed|stopped_at_gate|blocked_by_unknown_modal|failed, attempted: [{action, origin}], observed: {summary?, \
    draft?, dialog?, read_back?: {found, url}}, evidence: a handle}. Only if you cannot hand one in, an ordinary one: \
    {outcome: blocked|failed, summary, blocked_on?: {gate|blocker}}.";
const SUPERVISE: &str = " You are the supervisor: you may also give `proposals`, each with a reason and an action: \
    {steer: {agent, text}}, {reassign: {todo, to}} or {discard: {todo}}.";

impl View<'_> {
    pub fn held_turn(&self, agent: &AgentId) -> Result<HeldTurn> {
        self.goal.agent(agent)?;
        let turn = self.goal.turns.get(agent);
        let turn_envelope = turn.map(|turn| fit(self.envelope(agent, turn)));
        Ok(HeldTurn { turn: turn.map(|turn| self.goal.lease(turn)), turn_envelope })
    }

    /// How many of a new turn's facts its envelope can hold.
    pub(crate) fn room_for_facts(&self, agent: &AgentId, turn: &Turn) -> usize {
        if turn.facts.is_empty() { 0 } else { fit(self.envelope(agent, turn)).facts.len() }
    }

    fn envelope(&self, agent: &AgentId, turn: &Turn) -> Envelope {
        let goal = self.goal;
        let charter = &goal.charter;
        let card = turn.card.and_then(|id| goal.cards.get(&id));
        let past = card.and_then(|card| card.past.as_ref());
        let replans = turn.route == Route::Replan;
        let supervises = replans && goal.agents[agent].profile.supervisor;
        let own_failure = goal.agents[agent].last_failure.as_ref().filter(|_| card.is_none());
        let failures = match turn.reason {
            Reason::Stalled => [own_failure, goal.acceptance_gap.as_ref(), None],
            _ => [past.and_then(|past| past.failure.as_ref()), goal.acceptance_gap.as_ref(), own_failure],
        };
        let observation = (past.and_then(|past| past.observation.as_ref()))
            .or_else(|| Some(&card?.monitor()?.last.as_ref()?.1))
            .or(goal.observation.as_ref().filter(|_| replans));
        let more = match turn.reason {
            _ if supervises => SUPERVISE,
            _ if goal.uses_computer(turn) => USE_COMPUTER,
            Reason::CapabilityMissing if card.is_some_and(Card::is_content_ops) => DECLARE_RUNTIME,
            _ => "",
        };
        Envelope {
            goal: goal.id.clone(),
            agent: agent.clone(),
            route: turn.route,
            reason: turn.reason,
            instruction: instruction(turn.reason).to_owned() + more,
            steer: turn.steers.clone(),
            authority: Authority {
                workspace: self.workspace_of(turn),
                write_scopes: card.and_then(Card::terms).map(|terms| terms.write_scopes.clone()).unwrap_or_default(),
                effect: goal.effect_of(turn).and_then(|card| card.effect_view(true)),
                may: MAY.to_owned(),
                may_not: MAY_NOT.to_owned(),
            },
            settlement: self.settlement(turn),
            turn: goal.lease(turn),
            todo: card.map(|card| Assignment {
                id: card.id,
                priority: card.priority,
                text: card.text.clone(),
                check: card.terms().and_then(|terms| Some(terms.check.as_ref()?.argv.clone())),
                until: card.monitor().and_then(|monitor| monitor.until.clone()),
                missing: self.missing(agent, turn, card),
            }),
            untrusted: card.and_then(Card::terms).map(|terms| terms.untrusted.clone()).unwrap_or_default(),
            objective: Some(charter.objective.clone()),
            acceptance: charter.acceptance.clone(),
            protected: charter.protected.clone(),
            direction: goal.direction.clone(),
            owner_notes: self.owner_notes(agent, card),
            last_failure: failures.into_iter().flatten().next().cloned(),
            observation: observation.map(|observation| (**observation).clone()),
            handoff: past.and_then(|past| past.handoff.as_ref()).or(goal.handoff.as_ref()).cloned(),
            facts: turn.facts.clone(),
            plan: goal.briefs(goal.cards.keys().copied().take(if replans { PLAN_SHOWN } else { 0 }), 100),
            peers: goal.agents.keys().filter(|peer| *peer != agent).take(PEERS_SHOWN).cloned().collect(),
            lanes: if supervises { self.lanes().items } else { Vec::new() },
            diagnostics: Vec::new(),
        }
    }

    fn settlement(&self, turn: &Turn) -> Settlement {
        let id = self.goal.turn_id(turn);
        if self.goal.uses_computer(turn) {
            let report = format!(
                "Call submitActionReceipt with this turn's id, or run: loopx content-ops report --turn {id} FILE"
            );
            return Settlement { report, receipt: ACTION_RECEIPT.to_owned() };
        }
        Settlement {
            report: if turn.supervised {
                "Print the receipt as one line of JSON, last on stdout.".to_owned()
            } else {
                format!("Call submitReceipt with this turn's id, or run: loopx turn report --turn {id} OUTCOME")
            },
            receipt: receipt_form(turn.route).to_owned()
                + if self.goal.effect_of(turn).is_some() { READ_BACK } else { "" },
        }
    }

    fn missing(&self, agent: &AgentId, turn: &Turn, card: &Card) -> Vec<String> {
        let Some(terms) = card.terms() else { return Vec::new() };
        match turn.reason {
            Reason::CapabilityMissing => {
                let missing = self.asker(agent, &turn.capabilities).map(|asker| asker.missing_capabilities(card.id));
                missing.iter().flatten().map(ToString::to_string).collect()
            }
            Reason::DecisionUnasked => terms
                .decisions
                .iter()
                .filter(|key| !self.goal.decisions.contains_key(*key))
                .map(ToString::to_string)
                .collect(),
            Reason::DependencyCancelled => terms.cancelled.iter().map(ToString::to_string).collect(),
            _ => Vec::new(),
        }
    }

    /// The notes about this card, all that the agent has not seen, and the last few that it has.
    fn owner_notes(&self, agent: &AgentId, card: Option<&Card>) -> Vec<OwnerNote> {
        let goal = self.goal;
        let on_card = card.and_then(|card| card.past.as_ref()).into_iter().flat_map(|past| past.notes.iter().rev());
        let decisions = card.and_then(Card::terms).into_iter().flat_map(|terms| &terms.decisions);
        let on_decisions = decisions.filter_map(|key| goal.decisions.get(key)?.as_ref());
        let seen = goal.agents[agent].last_turn.map_or(0, |last| last.revision);
        let recent =
            goal.notes.iter().rev().enumerate().take_while(|(i, note)| *i < OLD_NOTES_SHOWN || note.revision > seen);

        let mut notes: Vec<&Arc<Note>> = Vec::new();
        for note in on_card.chain(on_decisions).chain(recent.map(|(_, note)| note)) {
            if notes.iter().all(|other| other.revision != note.revision) {
                notes.push(note);
            }
        }
        notes.into_iter().map(|note| note.note.clone()).collect()
    }
}

fn instruction(reason: Reason) -> &'static str {
    match reason {
        Reason::UnsettledEffect => {
            "An earlier turn may have carried out this todo's effect. Look at the outside world and report whether it did. Change nothing, and do not try it again."
        }
        Reason::MonitorDue => "Look once at what the monitor watches, and report what you see. Change nothing.",
        Reason::CapabilityMissing => {
            "No agent or provider has a capability that this todo needs. Supersede it with one that does without, or report `blocked` with a blocker."
        }
        Reason::DecisionUnasked => {
            "This todo needs a decision that nobody has asked for. Add a gate with a concrete question and the scope {\"decision\": KEY}."
        }
        Reason::DependencyCancelled => {
            "This todo waits for a cancelled card. Supersede it, or cancel it if an agent made it."
        }
        Reason::MonitorStale => {
            "This monitor has run out of patience. Close it if an agent made it, or ask the owner with a gate on it."
        }
        Reason::Stalled => {
            "Your last turns were fruitless. Change the plan instead of trying the same again, or ask the owner."
        }
        Reason::DirectionReview => {
            "Hold the work so far against the objective. State the `direction` from here, or change the plan."
        }
        Reason::AcceptanceGap => "The goal did not close: an acceptance check failed. Add the todos that will mend it.",
        Reason::WorkUnreachable => "Todos are open that no active agent may take. Supersede them, or ask the owner.",
        Reason::FrontierEmpty => {
            "Nothing is planned. Add the next todos, or give `no_followup` if the objective is met."
        }
        _ => "Do this todo, or a bounded step of it. The daemon runs its check before it accepts `done`.",
    }
}

fn receipt_form(route: Route) -> &'static str {
    match route {
        Route::Deliver => {
            "{outcome: done|progress|no_progress|blocked|failed, summary, evidence: [\"file:PATH\"], successors?: [{text}], \
             gates?: [{question, scope}], blocked_on?: {after|resume_at|gate|blocker}, no_followup?: why the goal needs no more, \
             learned?: [{type: note|rule|failure, key, text, sources?, evidence?}], usage?}. done and progress need evidence."
        }
        Route::Recover => "{outcome: done|blocked|failed, summary, blocked_on?: {gate|blocker}, usage?}.",
        Route::Observe => {
            "{outcome: done|failed, fingerprint: a short text that is the same whenever nothing has changed, usage?}"
        }
        _ => {
            "{outcome: done|blocked|failed, summary, successors?: [{text, after?: [\"#1\"], reviews?: \"#1\"}], gates?: [{question, scope}], \
             blocked_on?: {gate|blocker}, direction?, no_followup?: why the goal needs no more, usage?}"
        }
    }
}

/// A part that may be cut: its name, the bytes that the first pass leaves it, and how to take `over` bytes off it.
type Part = (&'static str, usize, fn(&mut Envelope, Cut) -> bool);

/// Least important first.
const PARTS: [Part; 17] = [
    ("peers", 100, |e, cut| cut.list(&mut e.peers)),
    ("plan", 400, |e, cut| cut.list(&mut e.plan)),
    ("handoff", 400, |e, cut| {
        cut.inside(&mut e.handoff, |handoff| cut.list(&mut handoff.evidence) || cut.optional(&mut handoff.summary))
    }),
    ("protected", 300, |e, cut| cut.list(&mut e.protected)),
    ("facts", 1_000, |e, cut| cut.list(&mut e.facts)),
    ("lanes", 1_000, |e, cut| cut.list(&mut e.lanes)),
    ("direction", 400, |e, cut| cut.optional(&mut e.direction)),
    ("acceptance", 600, |e, cut| cut.list(&mut e.acceptance)),
    ("objective", 1_000, |e, cut| cut.optional(&mut e.objective)),
    ("observation", 400, |e, cut| cut.inside(&mut e.observation, |observation| cut.text(&mut observation.value))),
    ("last_failure", 1_000, |e, cut| {
        cut.inside(&mut e.last_failure, |failure| {
            failure.output.as_mut().is_some_and(|output| cut.tail(output)) || cut.text(&mut failure.message)
        })
    }),
    ("untrusted", 2_000, |e, cut| {
        let longest = e.untrusted.iter_mut().max_by_key(|it| it.text.len());
        longest.is_some_and(|it| cut.text(&mut it.text)) || cut.list(&mut e.untrusted)
    }),
    ("todo.check", 300, |e, cut| {
        e.todo.as_mut().is_some_and(|todo| cut.whole(&mut todo.check) || cut.optional(&mut todo.until))
    }),
    ("todo.missing", 300, |e, cut| e.todo.as_mut().is_some_and(|todo| cut.list(&mut todo.missing))),
    ("owner_notes", 1_200, |e, cut| match e.owner_notes.as_mut_slice() {
        [only] if cut.floor > 0 => cut.optional(&mut only.note),
        _ => cut.list(&mut e.owner_notes),
    }),
    ("todo.text", 1_500, |e, cut| e.todo.as_mut().is_some_and(|todo| cut.text(&mut todo.text))),
    ("authority.effect.request.content", 4_000, |e, cut| {
        let content = e.authority.effect.as_mut().map(|effect| &mut effect.request.content);
        content.is_some_and(|content| !content.is_null() && json_size(content) > cut.floor && !content.take().is_null())
    }),
];

/// Each method takes something off and returns true, or finds the value at its floor and returns false.
#[derive(Clone, Copy)]
struct Cut {
    over: usize,
    floor: usize,
}

impl Cut {
    /// The bytes of `text` to keep. Escapes make JSON longer than the text, so the cut is made in proportion.
    fn keep(self, text: &str) -> Option<usize> {
        let size = json_size(&text) - 2;
        let target = size.saturating_sub(self.over).max(self.floor);
        (size > target).then(|| text.len() * target / size)
    }

    fn text(self, text: &mut String) -> bool {
        self.keep(text).map(|bytes| *text = text::shorten(text, bytes)).is_some()
    }

    fn tail(self, text: &mut String) -> bool {
        self.keep(text).map(|bytes| *text = text::tail(text, bytes).to_owned()).is_some()
    }

    fn optional(self, text: &mut Option<String>) -> bool {
        text.as_mut().is_some_and(|text| self.text(text)) || text.take_if(|_| self.floor == 0).is_some()
    }

    fn list<T: serde::Serialize>(self, list: &mut Vec<T>) -> bool {
        let (mut size, before) = (json_size(list), list.len());
        let target = size.saturating_sub(self.over).max(self.floor);
        while size > target && (list.len() > 1 || before == 1) {
            let Some(last) = list.pop() else { break };
            size -= json_size(&last) + 1;
        }
        list.len() < before
    }

    /// For what would mislead if only a part of it were shown.
    fn whole<T: serde::Serialize>(self, value: &mut Option<T>) -> bool {
        value.take_if(|value| json_size(value) > self.floor).is_some()
    }

    fn inside<T>(self, value: &mut Option<T>, cut: impl FnOnce(&mut T) -> bool) -> bool {
        value.as_mut().is_some_and(cut) || value.take_if(|_| self.floor == 0).is_some()
    }
}

fn fit(mut envelope: Envelope) -> Envelope {
    if json_size(&envelope) <= limits::ENVELOPE {
        return envelope;
    }
    let goal = &envelope.goal;
    let todo =
        envelope.todo.as_ref().map(|todo| format!("loopx todo show {} -g {goal}; ", todo.id)).unwrap_or_default();
    let fetch = format!("{todo}loopx goal show -g {goal}; loopx history -g {goal}");
    envelope.diagnostics.push(Diagnostic {
        code: DiagnosticCode::TurnEnvelopeBudgetExceeded,
        omitted: Vec::new(),
        fetch,
    });

    // The first pass leaves every part a useful remnant. The second is for when even those are too much.
    let passes = PARTS.iter().copied().chain(PARTS.iter().map(|&(name, _, shrink)| (name, 0, shrink)));
    let mut size = json_size(&envelope);
    for (name, floor, shrink) in passes {
        while size > limits::ENVELOPE && shrink(&mut envelope, Cut { over: size - limits::ENVELOPE, floor }) {
            let omitted = &mut envelope.diagnostics[0].omitted;
            if !omitted.iter().any(|other| other == name) {
                omitted.push(name.to_owned());
            }
            size = json_size(&envelope);
        }
    }
    envelope
}
