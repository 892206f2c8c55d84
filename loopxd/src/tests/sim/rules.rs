//! What must hold of each record as it is committed, in the state that the records before it left.

use loopx_kernel::{Record, Subject};
use loopx_proto::{
    Actor, AgentId, CardId, CardStatus, Ending, FailureKind, GoalId, Outcome, QuotaState, Reason, Route, TurnReport,
    Verdict,
};

use super::{
    model::{Card, Goal, Model, serial_of},
    oracle::{Asker, Need, Oracle},
    stored::{Closing, Cover, Event, Spec, Terms, Trust, Turn},
};
use crate::clock::Now;

pub(super) fn check(model: &Model, id: &GoalId, record: &Record<Event>, now: Now) {
    let (history, by) = (&model.history, record.by);
    assert_eq!(record.revision, history.revisions.get(id).unwrap_or(&0) + 1, "a revision is missing or repeated");
    let Some(goal) = model.goals.get(id) else { return };
    match &record.event {
        Event::GoalAmended { .. }
        | Event::GoalCancelled
        | Event::GoalDeleted
        | Event::GoalReopened
        | Event::Resumed { .. }
        | Event::AgentRemoved { .. }
        | Event::EffectAllowed {}
        | Event::Steered {} => assert_eq!(by, Actor::Owner, "an agent did what only the owner may"),
        Event::MachineJoined { .. } => assert_eq!(by, Actor::Owner, "a machine joined without its owner"),
        Event::RunnerChanged { machine } => {
            let vacant = goal.runner.as_ref().is_none_or(|runner| runner == machine || !model.serves(runner, goal));
            assert!(
                model.serves(machine, goal) && (vacant || by == Actor::Owner),
                "a machine took a goal from another"
            );
        }
        Event::CardAdded { id, text, author, .. } => {
            // The daemon's questions may quote a todo.
            let serial = serial_of(text).filter(|_| *author != Actor::Daemon);
            assert!(serial.is_none_or(|serial| !history.serials.contains(&serial)), "a write applied twice");
            assert!(goal.card(*id).is_none() && !goal.cancelled.contains(id), "a card's id was used again");
        }
        Event::CardEdited { id, terms: Some(new), .. } if by != Actor::Owner => {
            assert_no_looser(goal, goal.card(*id).and_then(Card::terms).unwrap(), new);
        }
        Event::CardClosed { id, closing } => check_closing(goal, *id, closing, by),
        Event::TurnStarted { agent, turn } => check_start(&Oracle::new(model, id, now), agent, turn, now),
        Event::TurnRenewed { agent, expires_at } => {
            let turn = &goal.turns[agent];
            assert!(turn.filed || record.at < turn.expires_at, "a lease was renewed after its end");
            assert!(*expires_at <= turn.started_at + goal.charter.policy.turn_limit, "a turn outlasts its limit");
        }
        Event::ReceiptFiled { agent, .. } => {
            assert!(record.at < goal.turns[agent].expires_at, "a receipt was taken after its lease's end");
            assert!(!goal.turns[agent].filed, "a turn has two receipts");
        }
        Event::TurnEnded { report, vouched } => check_end(goal, report, *vouched, now),
        Event::UsageCharged { turn, .. } => assert!(!history.billed.contains(turn), "a turn's usage was charged twice"),
        Event::EffectAttempted { id } => {
            let card = goal.card(*id).unwrap();
            let allowed = card.past.approved || goal.standing_approval;
            assert!(allowed && !goal.is_gated(card) && goal.paused_by.is_none(), "an effect was attempted unasked");
        }
        Event::NoFollowup(_) => {
            let (report, _) = goal.last_turn.as_ref().unwrap();
            assert!(
                report.outcome == Some(Outcome::Done)
                    && report.turn.revision > goal.answered
                    && goal.cards.iter().all(|card| card.terms().is_none()),
                "a no_followup stands that should not"
            );
        }
        Event::GoalClosed => {
            assert!(goal.is_closing() && goal.cards.is_empty(), "a goal closed with work left");
            let (checks, worked) = (goal.closing_checks(), goal.last_turn.as_ref().map_or(0, |last| last.1));
            let mut passed = goal.passed.iter().filter(|job| job.checks == checks);
            let passed = passed.any(|job| matches!(job.subject, Subject::Closing(revision) if revision >= worked));
            assert!(checks.is_empty() || passed, "a goal closed, and its acceptance checks had not passed");
        }
        _ => {}
    }
}

fn check_start(oracle: &Oracle<'_>, agent: &AgentId, turn: &Turn, now: Now) {
    let (goal, card) = (oracle.goal, turn.card.and_then(|id| oracle.goal.card(id)));
    assert!(!goal.turns.contains_key(agent), "an agent has two live turns");
    assert!(
        turn.card.is_none() || goal.turns.values().all(|other| other.card != turn.card),
        "a card has two live turns"
    );
    let mut gates = goal.cards.iter().filter_map(Card::gate);
    let gated = gates.any(|(cover, _)| [Cover::Global, Cover::Agent(agent.clone())].contains(cover))
        || turn.route == Route::Deliver && goal.is_gated(card.unwrap());
    assert!(goal.approved && !gated, "a turn started behind a gate");
    // Shares are worked out between commits, so here a goal is held only to the whole.
    assert_eq!(oracle.budget_lifts(Some(0)), None, "a turn started over budget");
    assert!(turn.expires_at <= now.time + goal.charter.policy.turn_limit, "a turn outlasts its limit");

    let asker = Asker { agent, brings: &turn.capabilities, resigned: false };
    let mut ruling = oracle.rule(asker, 0);
    if turn.supervised && ruling.reason == Reason::CapabilityMissing {
        ruling = oracle.rule(Asker { resigned: true, ..asker }, 0);
    }
    // A claim may name any card of row 9.
    let same_row = if matches!(turn.route, Route::Deliver | Route::Observe) {
        ruling.row == 9
    } else {
        ruling.reason == turn.reason
    };
    let same_card = turn.card.map_or(ruling.cards.is_empty(), |id| ruling.cards.contains(&id));
    assert!(
        ruling.state == QuotaState::Eligible && same_row && same_card,
        "a turn started against the table: {ruling:?}"
    );
}

fn check_end(goal: &Goal, report: &TurnReport, vouched: bool, now: Now) {
    let turn = goal.turns.get(&report.agent).filter(|turn| turn.revision == report.turn.revision);
    let turn = turn.expect("a turn ended that was not live");
    let lapsed = !turn.filed && turn.expires_at <= now.time;
    assert!(
        lapsed == (report.ending == Ending::Expired) || report.ending == Ending::Interrupted,
        "a turn did not end with its lease"
    );

    let card = report.card.and_then(|id| goal.card(id));
    let delivered =
        (report.ending == Ending::Accepted && report.route == Route::Deliver).then_some(report.outcome).flatten();
    let is_new = |evidence| card.is_some_and(|card| !card.past.evidence.contains(evidence));
    let recovered = (report.ending, report.route) == (Ending::Accepted, Route::Recover)
        && card.is_some_and(|card| card.past.applied && card.terms().is_some_and(|terms| terms.check.is_none()));
    let progress = recovered
        || delivered == Some(Outcome::Done)
        || delivered == Some(Outcome::Progress) && report.evidence.iter().any(is_new);
    assert_eq!(report.verdict == Verdict::Progress, progress, "a slot is spent exactly on accepted progress");

    let fruitless = matches!(report.ending, Ending::Expired | Ending::Released)
        || matches!(delivered, Some(Outcome::Progress | Outcome::NoProgress)) && !progress
        || report.failure.as_ref().is_some_and(|failure| failure.kind == FailureKind::CheckFailed);
    assert!(!fruitless || report.verdict == Verdict::Fruitless, "a fruitless turn was not counted");
    assert!(report.ending != Ending::Interrupted || report.verdict == Verdict::Neutral, "an interruption was counted");

    let completed = card.filter(|_| delivered == Some(Outcome::Done));
    let check = completed.and_then(|card| card.terms()?.check.as_ref());
    if let Some(card) = completed {
        let undecided =
            card.terms().is_some_and(|terms| terms.decisions.iter().any(|key| !goal.decisions.contains(key)));
        // Only its time may still hold it.
        let free = goal.need_of(card, loopx_proto::Time(i64::MAX)) == Need::Work && card.effect().is_none();
        assert!(free && !undecided, "a todo was completed past a gate, a dependency or its effect");
    }
    let mut passed = goal.passed.iter().filter(|job| job.subject == Subject::Turn(turn.revision));
    let passed = check.is_some_and(|check| passed.any(|job| job.checks == [check.argv.clone()]));
    assert!(passed == check.is_some() && passed == report.verified, "a todo is done, and its check never passed");
    assert_eq!(vouched, check.is_some_and(|check| check.trust == Trust::Vouched), "only the owner's check vouches");
}

fn check_closing(goal: &Goal, id: CardId, closing: &Closing, by: Actor) {
    let card = goal.card(id).expect("a card closed that was not open");
    let last_turn = goal.last_turn.as_ref().map(|last| &last.0).filter(|report| report.card == Some(id));
    assert!(!closing.verified || last_turn.is_some_and(|report| report.verified), "a card passes for verified");
    if by == Actor::Owner {
        return;
    }
    assert_eq!(closing.decision, None, "an agent answered a gate");
    let allowed = match (&card.spec, closing.status) {
        (Spec::Todo(old), CardStatus::Superseded) => {
            let heir = closing.superseded_by.and_then(|heir| goal.card(heir)).unwrap();
            assert_no_looser(goal, old, heir.terms().unwrap());
            card.author != Actor::Owner || heir.author == Actor::Owner
        }
        (Spec::Todo(terms), CardStatus::Done) => {
            let performed = card.past.applied && terms.effect.as_ref().is_some_and(|effect| effect.provider.is_some());
            performed || last_turn.is_some_and(|report| report.verdict == Verdict::Progress)
        }
        (Spec::Todo(_), _) => card.author == Actor::Agent && !card.past.attempted,
        // A question goes with the card that it was about, and a stall gate with the goal's closure.
        (Spec::Gate { cover: Cover::Card(held), .. }, CardStatus::Cancelled) => {
            card.author == Actor::Daemon || goal.card(*held).is_none()
        }
        (Spec::Gate { .. }, status) => status == CardStatus::Cancelled && goal.is_closing(),
        (Spec::Monitor(monitor), CardStatus::Done) if monitor.until.is_some() => true,
        (spec, _) => card.author == Actor::Agent && !matches!(spec, Spec::UserAction),
    };
    assert!(allowed, "an agent closed a card that only the owner may");
}

fn assert_no_looser(goal: &Goal, old: &Terms, new: &Terms) {
    let argv = |terms: &Terms| terms.check.as_ref().map(|check| check.argv.clone());
    let kept = (old.check.is_none() || argv(old) == argv(new))
        && old.decisions.iter().all(|key| new.decisions.contains(key))
        && old.excluded.iter().all(|agent| new.excluded.contains(agent))
        && old.after.iter().all(|&id| new.after.contains(&id) || goal.card(id).is_none())
        && (old.pool.is_none() || old.pool == new.pool)
        && old.effect.is_some() == new.effect.is_some();
    assert!(kept, "an agent loosened a restriction: {old:?} became {new:?}");
}
