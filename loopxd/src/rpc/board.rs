//! What the owner looks at. Each of these joins open work in memory with closed work in the store.

use std::collections::BTreeMap;

use loopx_kernel::{ClosedCard, FactName, FactState, Stream, on_board, shorten};
use loopx_proto::{
    Board, BoardCard, Column, Evidence, EvidencePage, GetBoard, GetReport, GetUsage, GoalReport, GoalStatus, GoalView,
    ListEvidence, ListTurns, PastTurn, Refusal, Report, Time, TurnPage, TurnReport, limits,
};

use super::{
    Result,
    call::{Call, Registry},
    page::{self, PAGE_BYTES},
};
use crate::store::Log;
use crate::store::Store;

const WAITING_REPORTED: usize = 5;
/// The engine serves others between each so many goals of a report.
const REPORTED_AT_ONCE: usize = 50;

pub(super) fn register(methods: &mut Registry) {
    methods.on(get_board);
    methods.on(list_turns);
    methods.on(list_evidence);
    methods.on(|GetUsage { goal, since, periods }, call| {
        call.service.engine.read(goal, move |view| match periods.unwrap_or(24) as usize {
            periods @ 1..=limits::PAGE => Ok(view.usage(since, periods as u64)),
            _ => Err(Refusal::invalid(format!("periods: expected 1 to {}", limits::PAGE))),
        })
    });
    methods.on(get_report);
}

fn shown(cards: Vec<ClosedCard>) -> Vec<BoardCard> {
    cards.into_iter().map(ClosedCard::view).map(on_board).collect()
}

async fn get_board(GetBoard { goal, limit }: GetBoard, call: Call) -> Result<Board> {
    let limit = page::size(limit)?;
    let open = call.service.engine.read(goal.clone(), move |view| Ok((view.board(limit), view.goal.revision())));
    let (mut board, revision) = open.await?;
    board.done.items = shown(call.service.store.done_between(&goal, 0, revision, limit).await?);
    Ok(board)
}

async fn list_turns(params: ListTurns, call: Call) -> Result<TurnPage> {
    let (limit, service) = (page::size(params.limit)?, &call.service);
    let mut turns = service.store.ended_turns(&params, false, limit + 1).await?;
    let cursor = page::cut(&mut turns, limit, PAGE_BYTES).map(|(last, _)| last.report.turn.clone());

    let cards: Vec<_> = turns.iter().filter_map(|(turn, _)| turn.report.card).collect();
    let (wanted, goal) = (cards.clone(), params.goal.clone());
    let open = service.engine.look(move |state| {
        let view = state.view(&goal)?;
        let library =
            state.kernel.libraries().get(view.goal.project().home()).map(|library| library.stream().to_owned());
        Ok((wanted.iter().filter_map(|&id| view.open_card(id)).collect::<Vec<_>>(), library))
    });
    let (open, library) = open.await?;
    let closed = service.store.closed_cards(&params.goal, &cards).await?.into_iter().map(ClosedCard::view);
    let texts: BTreeMap<_, _> = closed.chain(open).map(|card| (card.id, shorten(&card.text, 200))).collect();

    let names: Vec<_> = turns.iter().map(|(turn, _)| FactName::of_rating(&turn.report.turn)).collect();
    let ratings = service.store.facts(&library.unwrap_or_default(), &names).await?;
    let items = turns.into_iter().map(|(turn, ended_at)| {
        let text = turn.report.card.and_then(|card| texts.get(&card).cloned());
        let rating = ratings.get(&FactName::of_rating(&turn.report.turn)).and_then(FactState::rating);
        PastTurn { report: turn.report, ended_at, text, rating }
    });
    Ok(TurnPage { items: items.collect(), cursor })
}

async fn list_evidence(params: ListEvidence, call: Call) -> Result<EvidencePage> {
    let ListEvidence { goal, agent, todo, limit, max_bytes, cursor } = params;
    let (size, max_bytes) = (page::size(limit)?, page::bytes(max_bytes)?);
    call.service.engine.read(goal.clone(), |_| Ok(())).await?;
    let turns = call.service.store.ended_turns(&ListTurns { goal, agent, todo, limit, cursor }, true, size + 1).await?;
    let given = turns.into_iter().map(|(ended, at)| {
        let TurnReport { turn, agent, card, evidence, ending, verified, .. } = ended.report;
        Evidence { turn, agent, todo: card, at, evidence, ending, verified }
    });
    let mut items: Vec<_> = given.collect();
    let cursor = page::cut(&mut items, size, max_bytes).map(|last| last.turn.clone());
    Ok(EvidencePage { items, cursor })
}

async fn get_report(GetReport { goal: named, since, limit }: GetReport, call: Call) -> Result<Report> {
    let (limit, engine, store) = (page::size(limit.or(Some(20)))?, &call.service.engine, &call.service.store);
    let only = named.clone();
    let listed = engine.look(move |state| {
        let goals = match &only {
            Some(goal) => vec![state.kernel.goal(goal)?],
            None => state.kernel.goals().collect(),
        };
        Ok((goals.into_iter().map(|goal| goal.id().clone()).collect::<Vec<_>>(), state.now.time))
    });
    let (ids, now) = listed.await?;
    let mut goals = Vec::new();
    for ids in ids.chunks(REPORTED_AT_ONCE).map(<[_]>::to_vec) {
        let read = engine.look(move |state| {
            let reports = ids.iter().filter_map(|goal| state.view(goal).ok()).map(|view| GoalReport {
                goal: view.overview(state.cursor, None),
                done: Column::default(),
                spent: view.usage(Some(since), 1).total,
                waiting: view.board(WAITING_REPORTED).waiting,
            });
            Ok(reports.collect::<Vec<_>>())
        });
        for report in read.await? {
            let (goal, from) = (&report.goal, report.spent.from);
            let ended = matches!(goal.status, GoalStatus::Closed | GoalStatus::Cancelled);
            if named.is_some() || !ended || store.revision_by(&goal.goal, from).await? < goal.revision {
                goals.push(GoalReport { done: done_after(store, goal, from, limit).await?, ..report });
            }
        }
    }
    Ok(Report { since, now, goals })
}

/// Finding a time in the log takes many queries, so that is done only to count cards that are not listed.
async fn done_after(store: &Store, view: &GoalView, time: Time, limit: usize) -> Result<Column> {
    let (goal, last) = (&view.goal, view.revision);
    if view.cards.done == 0 {
        return Ok(Column::default());
    }
    let mut items = shown(store.done_between(goal, 0, last, limit).await?);
    items.retain(|item| item.card.closing.closed_at > Some(time));
    let total = if items.len() < limit {
        items.len() as u64
    } else if view.created_at > time {
        view.cards.done
    } else {
        store.count_done_between(goal, store.revision_by(goal, time).await?, last).await?
    };
    Ok(Column { items, total })
}
