//! Monitors and recurring todos.

use loopx_proto::{
    Actor, AddMonitor, AddRecurring, CardAdded, CardId, CardStatus, Dur, GoalId, NewTodo, PokeMonitor, Refusal,
    Written, limits,
};

use crate::{
    Command, Digest, Event, Probe, Result, Tx, calendar,
    state::{Card, Closing, Monitor, Pulse, Recurring, Spec},
    text, validate,
};

const SHORTEST_INTERVAL: Dur = Dur(10);
/// Unchanged looks by an agent before a replan.
const AGENT_PATIENCE: u32 = 5;
/// Past this many open successors a change goes to the newest, so that a flapping probe cannot flood the plan.
const MOST_SUCCESSORS: usize = 10;

impl Command for AddMonitor {
    type Reply = CardAdded;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<CardAdded> {
        tx.require_open()?;
        if self.every < SHORTEST_INTERVAL {
            return Err(Refusal::invalid(format!("every must be at least {SHORTEST_INTERVAL}")));
        }
        if self.ceiling.is_some_and(|ceiling| ceiling < self.every) {
            return Err(Refusal::invalid("ceiling must not be shorter than every"));
        }
        self.patience.iter().try_for_each(|&patience| validate::positive("patience", patience))?;
        self.until.iter().try_for_each(|until| validate::text("until", until, limits::OBSERVATION))?;
        self.on_change.iter().try_for_each(|todo| check_template(tx, "on_change", todo))?;

        let mut draft = tx.draft();
        let monitor = Monitor {
            every: self.every,
            ceiling: self.ceiling.unwrap_or(Dur(self.every.0 * 4)),
            probe: self.probe.map(|probe| draft.command("probe", probe)).transpose()?,
            on_change: self.on_change,
            until: self.until.map(|until| until.trim().to_owned()),
            patience: self.patience,
            last: None,
            patient_since: tx.now(),
            stale: false,
            error: None,
            successors: Vec::new(),
            unchanged: 0,
            due: None,
            pulse: Pulse::default(),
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
    let checked = tx.draft().add_all(vec![todo.clone()]).map(drop);
    checked.map_err(|refusal| Refusal { message: format!("{field}: {}", refusal.message), ..refusal })
}

impl Command for PokeMonitor {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        let (id, now) = (self.monitor, tx.now());
        let card = tx.goal().card(id)?;
        let monitor =
            card.monitor().ok_or_else(|| Refusal::invalid(format!("{id} is not a monitor that can be poked")))?;
        let (probed, due) = (monitor.probe.is_some(), monitor.due);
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
            Some(result) => tx.observe(id, &result),
            None if probed => {
                tx.set_pulse(id, |pulse| (pulse.due, pulse.unchanged) = (now.max(pulse.due.min(now) + Dur(1)), 0))
            }
            None if due.is_some() => tx.emit(Event::CardDue { id }),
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

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let (id, now) = (self.job.monitor, tx.now());
        // A poke in the meantime asks for a newer look than this one.
        if !tx.goal().index.probes.contains(&(self.job.due, id)) {
            return Ok(());
        }
        let Some(monitor) = tx.goal().cards.get(&id).and_then(Card::monitor) else { return Ok(()) };
        match self.result {
            Ok(result) => tx.observe(id, &result),
            Err(error) => {
                let (first, wait) = (monitor.error.is_none(), monitor.interval(monitor.pulse.failures));
                tx.set_pulse(id, |pulse| (pulse.due, pulse.failures) = (now + wait, pulse.failures.saturating_add(1)));
                if first {
                    tx.emit(Event::ProbeFailed { id, error: text::shorten(&error, limits::OBSERVATION) });
                }
            }
        }
        Ok(())
    }
}

impl Tx<'_> {
    /// Takes in a monitor's result, from its probe, an agent or a poke.
    pub(crate) fn observe(&mut self, id: CardId, result: &str) {
        let Some(monitor) = self.goal().cards.get(&id).and_then(Card::monitor) else { return };
        let result = result.trim();
        let fingerprint = Digest::of(result);
        let previous = monitor.last.as_ref().map(|(fingerprint, _)| *fingerprint);
        let changed = previous.is_some_and(|previous| previous != fingerprint);
        let met = monitor.until.as_deref() == Some(result);
        let same = previous == Some(fingerprint);
        let worth_logging = !same || monitor.probe.is_none() || monitor.error.is_some();
        let open: Vec<_> =
            monitor.successors.iter().copied().filter(|todo| self.goal().cards.contains_key(todo)).collect();

        if monitor.probe.is_some() {
            let unchanged = if same { monitor.pulse.unchanged.saturating_add(1) } else { 0 };
            let pulse = Pulse { due: self.now() + monitor.interval(unchanged), unchanged, failures: 0 };
            self.set_pulse(id, |old| *old = pulse);
        }
        if !worth_logging {
            return;
        }
        // A condition that the baseline already meets has its successor too, or the work would hang on a race.
        let successor = match changed || met {
            true if open.len() >= MOST_SUCCESSORS => open.last().copied(),
            true => self.spawn(id),
            false => None,
        };
        let value = text::shorten(result, limits::OBSERVATION);
        self.emit(Event::Observed { id, value, fingerprint, changed: changed || met, successor });
        let monitor = self.goal().cards[&id].monitor();
        if met {
            self.close_card(id, Closing::new(CardStatus::Done, Some("its condition was met".to_owned())));
        } else if monitor.is_some_and(|monitor| !monitor.stale && monitor.unchanged >= AGENT_PATIENCE) {
            self.emit(Event::PatienceRanOut { id });
        }
    }
}
