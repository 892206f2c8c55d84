//! Monitors and recurring todos.

use loopx_proto::{
    Actor, AddMonitor, AddRecurring, CardAdded, CardId, CardStatus, Dur, GoalId, NewTodo, PokeMonitor, Refusal,
    Standing, Written, limits,
};

use crate::{
    Command, Digest, Event, Probe, Result, Source, Tx, calendar, redact, redact_json,
    state::{Card, Closing, Monitor, Pulse, Recurring, Spec, Turn},
    text, validate,
};

/// Unchanged looks by an agent before a replan.
const AGENT_PATIENCE: u32 = 5;
/// A probe that fails now and then is reported no more often than this.
const TELL_AGAIN: Dur = Dur::hours(24);
/// Past this many open successors a change goes to the newest, so that a flapping probe cannot flood the plan.
const MOST_SUCCESSORS: usize = 10;

impl Command for AddMonitor {
    type Reply = CardAdded;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        tx.require_open()?;
        let plain = Monitor::new(self.every, self.ceiling, tx.now())?;
        self.patience.iter().try_for_each(|&patience| validate::positive("patience", patience))?;
        self.until.iter().try_for_each(|until| validate::text("until", until, limits::OBSERVATION))?;
        self.on_change.iter().try_for_each(|todo| check_template(tx, "on_change", todo))?;

        let mut draft = tx.draft();
        let monitor = Monitor {
            probe: self.probe.map(|probe| draft.command("probe", probe)).transpose()?,
            on_change: self.on_change,
            until: self.until.map(|until| until.trim().to_owned()),
            patience: self.patience,
            ..plain
        };
        let id = draft.add(self.text, Spec::Monitor(Box::new(monitor)))?;
        let gate = draft.command_gates.first().copied();
        let events = draft.finish()?;
        tx.emit_all(events);
        Ok(CardAdded { id, gate })
    }
}

impl Command for AddRecurring {
    type Reply = CardAdded;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        tx.require_open()?;
        validate::text("cron", &self.cron, limits::REFERENCE)?;
        let next = tx.outside.log_time(calendar::next_occurrence(&self.cron, &self.zone, tx.outside.wall())?);
        check_template(tx, "todo", &self.todo)?;
        let text = self.todo.text.clone();
        let recurring = Recurring { cron: self.cron, zone: self.zone, todo: self.todo, next: Some(next), last: None };
        let mut draft = tx.draft();
        let id = draft.add(text, Spec::Recurring(Box::new(recurring)))?;
        let events = draft.finish()?;
        tx.emit_all(events);
        Ok(CardAdded { id, gate: None })
    }
}

/// A todo that is added later is checked now, while there is someone to tell.
fn check_template(tx: &Tx<'_>, field: &str, todo: &NewTodo) -> Result<()> {
    let waits =
        todo.terms.after.iter().flatten().any(|after| !after.is_empty()) || todo.terms.resume_at.flatten().is_some();
    if waits {
        return Err(Refusal::invalid(format!("{field}: a todo that is added later takes no `after` or `resume_at`")));
    }
    if todo.terms.effect.is_some() {
        return Err(Refusal::invalid(format!("{field}: an effect happens once, so a todo that recurs takes none")));
    }
    let checked = tx.draft().add_all(vec![todo.clone()]).map(drop);
    checked.map_err(|refusal| validate::about(field, refusal))
}

impl Command for PokeMonitor {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let (id, now) = (self.monitor, tx.now());
        let card = tx.goal().card(id)?;
        let monitor =
            card.monitor().ok_or_else(|| Refusal::invalid(format!("{id} is not a monitor that can be poked")))?;
        // A look that is under way may have missed what the poke is about.
        let (probed, news) = (monitor.is_probed(), monitor.due.is_some() || card.standing == Some(Standing::Leased));
        if let Some(result) = &self.result {
            validate::text("result", result, limits::SUMMARY)?;
            if probed || tx.goal().gates_on(card).next().is_some() {
                tx.require_owner("report a result for a monitor that has a probe or a gate")
                    .map_err(|refusal| refusal.hint("Poke it without a result, and the daemon looks for itself."))?;
            }
        }
        // A script that pokes with the owner's key is no sign that the owner is watching.
        tx.by = Actor::Daemon;
        match self.result {
            Some(result) => tx.observe(id, &result, false),
            None if probed && tx.view().runs_goal() => tx.set_pulse(id, |pulse| pulse.poke(now)),
            // The machine that runs a probe has to hear of it.
            None if probed || news => tx.emit(Event::CardDue { id }),
            None => {}
        }
        tx.written()
    }
}

/// A probe has run. An error says how it failed.
#[derive(Clone)]
pub struct Probed {
    pub goal: GoalId,
    pub job: Probe,
    pub result: std::result::Result<String, String>,
}

impl Command for Probed {
    type Reply = ();
    goal_is!(goal);

    fn run(mut self, tx: &mut Tx<'_>) -> Result<()> {
        let (id, now) = (self.job.monitor, tx.now());
        if !tx.goal().index.probes.contains(&(self.job.due, id)) {
            return Ok(());
        }
        if let (Source::Provider(..), Ok(seen)) = (&self.job.source, &self.result) {
            let mut seen = serde_json::from_str(seen).unwrap_or_default();
            redact_json(&mut seen);
            self.result = tx.reduce(id, Some(&seen));
        }
        let Some(monitor) = tx.goal().cards.get(&id).and_then(Card::monitor) else { return Ok(()) };
        let mut pulse = Pulse::default();
        match &self.result {
            Ok(result) if monitor.last.as_ref().is_some_and(|(last, _)| *last == Digest::of(result.trim())) => {
                pulse.unchanged = monitor.pulse.unchanged.saturating_add(1);
            }
            Ok(_) => {}
            Err(error) => {
                pulse.error = Some(text::shorten(&redact(error), limits::OBSERVATION));
                (pulse.unchanged, pulse.failures) = (monitor.pulse.unchanged, monitor.pulse.failures.saturating_add(1));
            }
        }
        let wait = monitor.interval(pulse.failures.checked_sub(1).unwrap_or(pulse.unchanged));
        pulse.due = now + if monitor.pulse.again { Dur(1) } else { wait };
        let tell = pulse.failures == 1 && monitor.failure_told_at.is_none_or(|told| told + TELL_AGAIN <= now);
        if let Some(error) = pulse.error.clone().filter(|_| tell) {
            tx.emit(Event::ProbeFailed { id, error });
        }
        if let Ok(result) = &self.result {
            tx.observe(id, result, false);
        }
        // Only a fresh look can show that nothing has changed, so there is one at the moment that patience ends.
        match tx.goal().cards.get(&id).and_then(Card::monitor).and_then(Monitor::patience_ends) {
            Some(end) if end <= now => tx.emit(Event::PatienceRanOut { id }),
            end => pulse.due = end.map_or(pulse.due, |end| end.min(pulse.due)),
        }
        tx.set_pulse(id, |old| *old = pulse);
        Ok(())
    }
}

impl Tx<'_> {
    /// Takes in what an agent saw in an `observe` turn, unless a poke has brought a newer result.
    pub(crate) fn take_look(&mut self, id: CardId, turn: &Turn, result: &str) {
        let Some(card) = self.goal().cards.get(&id) else { return };
        let poked = card.revision > turn.revision;
        if card.monitor().is_some_and(|monitor| monitor.due.is_none()) {
            self.observe(id, result, true);
            if poked && self.goal().cards.contains_key(&id) {
                self.emit(Event::CardDue { id });
            }
        }
    }

    fn observe(&mut self, id: CardId, result: &str, looked: bool) {
        let Some(monitor) = self.goal().cards.get(&id).and_then(Card::monitor) else { return };
        let result = result.trim();
        let fingerprint = Digest::of(result);
        let previous = monitor.last.as_ref().map(|(fingerprint, _)| *fingerprint);
        if previous == Some(fingerprint) && monitor.is_probed() {
            return;
        }
        let changed = previous.is_some_and(|previous| previous != fingerprint);
        let met = monitor.until.as_deref() == Some(result);
        let open: Vec<_> =
            monitor.successors.iter().copied().filter(|todo| self.goal().cards.contains_key(todo)).collect();

        // A condition that the baseline already meets has its successor too, or the work would hang on a race.
        let successor = match changed || met {
            true if open.len() >= MOST_SUCCESSORS => open.last().copied(),
            true => self.spawn(id),
            false => None,
        };
        let value = text::shorten(&redact(result), limits::OBSERVATION);
        self.emit(Event::Observed { id, value, fingerprint, changed: changed || met, looked, successor });
        let monitor = self.goal().cards[&id].monitor();
        if met {
            self.close_card(id, Closing::new(CardStatus::Done, Some("its condition was met".to_owned())));
        } else if monitor.is_some_and(|monitor| !monitor.stale && monitor.unchanged >= AGENT_PATIENCE) {
            self.emit(Event::PatienceRanOut { id });
        }
    }
}
