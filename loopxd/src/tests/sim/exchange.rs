//! Sending calls through a store that may fail, retrying them, and holding each answer to the log.

use futures_util::FutureExt;
use loopx_kernel::{Charge, EffectNews, HostFailure, HostFault};
use loopx_proto::{Actor, Claimed, Dur, Envelope, ErrorCode, Key, ReceiptStatus, Refusal, Route, Verdict, limits};

use super::{
    agents::Stint,
    call::{Answer, Call, Intent},
    jobs,
    run::Run,
};
use crate::{
    engine::Retry,
    store::{Fault, to_json},
};

/// The keyed writes that are kept, to be sent again.
const REMEMBERED: usize = 24;
/// The digest of a request that is not the one that its key was first used for.
const OTHER_BODY: i64 = -1;

impl Run<'_> {
    /// Clients give each write a key, and so does the supervisor on a store whose commits can fail and yet apply.
    pub(super) fn keyed(&mut self, call: Call) -> Call {
        Call { retry: Some(Retry { key: format!("{:09}", self.dice.serial()), digest: 0 }), ..call }
    }

    /// Sends the calls as one batch, and again those that the store failed, until each has its answer or gives up.
    pub(super) fn exchange(&mut self, mut calls: Vec<Call>) {
        let dice = &mut self.dice;
        let fault = dice.maybe(self.reliability, |dice| Fault {
            applied: dice.one_in(2),
            hangs: dice.one_in(4),
            outage: dice.maybe(3, |dice| dice.rng.u32(1..6)).unwrap_or(0),
        });
        for retry in calls.iter_mut().filter_map(|call| call.retry.as_mut()) {
            if self.answered.contains_key(&retry.key) && dice.one_in(4) {
                retry.digest = OTHER_BODY;
            }
        }
        self.store.disk().fault = fault;
        // Only then is whatever the log gains the call's doing.
        let mut alone = calls.len() == 1 && self.audited_at == self.clocks.now().time;
        let mut struck = None;
        if calls.is_empty() {
            calls.push(Call::read("nothing", |engine| engine.look(|_| Ok(()))));
        }
        while !calls.is_empty() {
            let (before, armed) = (self.model.history.cursor, self.store.disk().fault);
            let pending: Vec<_> = calls.iter().map(|call| call.send(&self.machine.engine)).collect();
            self.machine.run();
            let hit = armed.filter(|_| self.store.disk().fault.is_none());
            let died = hit.is_some_and(|fault| fault.hangs);
            if died {
                self.machine.kill();
            }
            self.read_log();
            alone &= hit.is_none();
            struck = struck.or(hit);

            for (call, reply) in std::mem::take(&mut calls).into_iter().zip(pending) {
                let reply = reply.now_or_never().expect("a call has no answer");
                if self.traces {
                    println!("  {} by {} -> {reply:?}", call.name, call.by);
                }
                match reply.as_ref().map_err(|refusal| refusal.code) {
                    Err(ErrorCode::StoreUnavailable | ErrorCode::Overloaded) => {
                        assert!(struck.is_some(), "a call failed for no reason: {reply:?}");
                        let persists = if call.by == Actor::Daemon { !died } else { !self.dice.one_in(8) };
                        calls.extend(persists.then_some(call));
                    }
                    _ => {
                        let repeats = call.retry.as_ref().is_some_and(|retry| self.answered.contains_key(&retry.key));
                        let changed = alone && self.model.history.cursor != before;
                        assert!(!changed || reply.is_ok() && !repeats, "a refusal or a retry changed something");
                        self.hear(call, reply);
                    }
                }
            }
            if died {
                self.restart();
            } else if !calls.is_empty() && calls.iter().all(|call| call.by != Actor::Daemon) && self.dice.one_in(2) {
                self.switch_machines();
            }
        }
        self.mend_store();
        if let Some(fault) = struck {
            self.tally.count(match fault {
                Fault { hangs: true, .. } => "crash in a commit",
                Fault { applied: true, .. } => "failed commit, applied",
                Fault { applied: false, .. } => "failed commit, not applied",
            });
            // After a failure the engine starts nothing of its own for a second.
            self.clocks.pass(Dur::seconds(1));
            self.machine.look(|_| ()).unwrap();
            self.read_log();
        }
    }

    pub(super) fn mend_store(&mut self) {
        let mut disk = self.store.disk();
        (disk.fault, disk.outage) = (None, 0);
    }

    fn hear(&mut self, call: Call, reply: Result<Answer, Refusal>) {
        if let Some((retry, (_, first, cursor))) =
            call.retry.as_ref().and_then(|it| Some((it, self.answered.get(&it.key)?)))
        {
            let erased = call.goal.as_ref().is_some_and(|goal| self.model.history.deleted.get(goal) > Some(cursor));
            let mut expected = Ok(first.clone());
            match &mut expected {
                _ if retry.digest == OTHER_BODY => expected = Err(ErrorCode::IdempotencyConflict),
                _ if erased && reply.is_err() => expected = Err(ErrorCode::NotFound),
                Ok(Answer::Settled(settled)) => settled.replayed = true,
                _ => {}
            }
            assert_eq!(reply.map_err(|refusal| refusal.code), expected, "a retry got another answer");
            return self.tally.count("retry by key");
        }
        match reply {
            Ok(answer) => {
                self.assert_durable(&call, &answer);
                self.act_on(&call, &answer);
                let is_final = !matches!(&answer, Answer::Claimed(claimed) if claimed.turn.is_none());
                if let Some(key) =
                    call.retry.as_ref().filter(|_| is_final && call.by != Actor::Daemon).map(|retry| retry.key.clone())
                {
                    self.answered.insert(key, (call, answer, self.audited_cursor));
                }
            }
            Err(refusal) => self.take_refusal(call, &refusal),
        }
    }

    /// Forgets old answers. Not in mid-batch, where a key may come twice.
    pub(super) fn forget_answers(&mut self) {
        while self.answered.len() > REMEMBERED {
            self.answered.pop_first();
        }
    }

    /// A reply means that the log has it.
    fn assert_durable(&self, call: &Call, answer: &Answer) {
        let history = &self.model.history;
        let revision = call.goal.as_ref().and_then(|goal| history.revisions.get(goal)).copied();
        let durable = match (&call.intent, answer) {
            (Intent::Adds(serial), _) => history.serials.contains(serial),
            (Intent::Reports { turn, hold, .. }, Answer::Settled(settled)) => {
                let (ended, agent) = (history.turns[turn], &settled.next.agent);
                let goal = self.model.goals.get(&turn.goal).filter(|goal| goal.agents.contains_key(agent));
                // The owner may have given the agent another account meanwhile.
                let moved = |account: &Key| goal.is_none_or(|goal| goal.account(agent) != *account);
                assert_eq!(settled.slot_spent, settled.verdict == Some(Verdict::Progress));
                (settled.verdict.is_none() && settled.status == ReceiptStatus::Checking || settled.verdict == ended)
                    && hold
                        .iter()
                        .all(|(account, until)| moved(account) || history.longest_holds.get(account) >= Some(until))
                    && Some(settled.next.revision) <= revision
            }
            (_, Answer::Claimed(claimed)) => claimed.turn.iter().all(|lease| history.turns.contains_key(&lease.id)),
            (_, Answer::Written(written)) => Some(written.revision) <= revision,
            (_, Answer::Cursor(cursor)) => **cursor <= history.cursor,
            _ => true,
        };
        assert!(durable, "an answer tells of what is not in the log: {answer:?}");
    }

    fn act_on(&mut self, call: &Call, answer: &Answer) {
        match (&call.intent, answer) {
            (_, Answer::Held(held)) => held.turn_envelope.iter().for_each(|envelope| self.weigh(envelope)),
            (intent, Answer::Claimed(claimed)) => {
                let Claimed { decision, turn_envelope, .. } = &**claimed;
                let owed = matches!(intent, Intent::TakesAny) && decision.should_run;
                assert!(!owed || turn_envelope.is_some(), "an eligible claim got no turn");
                self.tally.reasons.insert(decision.reason);
                let Some(envelope) = turn_envelope.clone() else { return };
                let cards = (decision.todo.as_ref().map(|todo| todo.id), envelope.todo.as_ref().map(|todo| todo.id));
                assert!(decision.route == envelope.route && cards.0 == cards.1, "a turn is not what was decided");
                self.weigh(&envelope);
                if let Some(effect) = envelope.authority.effect.as_ref().filter(|_| envelope.route == Route::Deliver) {
                    let key = &effect.request.idempotency_key;
                    assert!(!self.outside.contains(key), "an effect was allowed twice");
                    self.outside.extend((!self.dice.one_in(4)).then(|| key.clone()));
                }
                self.machine.work.stints.push(Stint { envelope, hosted: call.by == Actor::Daemon, applied: false });
            }
            (Intent::Performs(job), Answer::May(may)) if **may => {
                self.tally.count("provider's effect");
                let news = if self.dice.one_in(4) {
                    let absent = self.dice.maybe(2, |_| "no such post".to_owned());
                    EffectNews::Failed { error: "exited with status 1".to_owned(), absent }
                } else {
                    assert!(self.outside.insert(job.effect.idempotency_key.clone()), "an effect was performed twice");
                    EffectNews::Performed
                };
                self.machine.work.queue.extend(call.goal.as_ref().map(|goal| jobs::report(goal, job, news)));
            }
            (Intent::Reports { turn, usage: Some(usage), .. }, Answer::Done(_)) => {
                self.machine
                    .work
                    .queue
                    .push_back(Call::new(call.by, Charge { turn: turn.clone(), usage: usage.clone() }));
            }
            _ => {}
        }
    }

    fn weigh(&mut self, envelope: &Envelope) {
        assert!(to_json(envelope).len() <= limits::ENVELOPE, "an envelope is over its size");
        if !envelope.diagnostics.is_empty() {
            self.tally.count("envelope cut");
        }
    }

    /// As the supervisor does, a host whose receipt is refused is said to have failed, and what it used is charged.
    fn take_refusal(&mut self, call: Call, refusal: &Refusal) {
        match refusal.code {
            ErrorCode::OwnerRequired => self.tally.count("owner required"),
            ErrorCode::TurnExpired => self.tally.count("late writer"),
            _ => {}
        }
        let (Actor::Daemon, Intent::Reports { turn, usage, .. }) = (call.by, call.intent.clone()) else { return };
        self.machine.work.queue.extend(if call.name.ends_with("SubmitReceipt") {
            let (fault, message) = (HostFault::NoReceipt, refusal.message.clone());
            Some(Call::new(call.by, HostFailure { turn, fault, message, output: None, usage }).intending(call.intent))
        } else {
            usage.map(|usage| Call::new(call.by, Charge { turn, usage }))
        });
    }
}
