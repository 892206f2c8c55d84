//! What the owner looks at. Each of these joins open work in memory with closed work in the store.

use std::collections::BTreeMap;

use loopx_kernel::{ClosedCard, Stream, View, on_board, shorten};
use loopx_proto::{
    Board, BoardCard, Column, GetBoard, GetReport, GetUsage, GoalReport, GoalStatus, ListTurns, PastTurn, Refusal,
    Report, TurnPage, limits,
};

use super::{
    Result,
    call::{Call, Registry},
    cards::{PAGE_BYTES, page_size},
};
use crate::store::to_json;

const WAITING_REPORTED: usize = 5;

pub(super) fn register(methods: &mut Registry) {
    methods.on(get_board);
    methods.on(list_turns);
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
    let limit = page_size(limit)?;
    let open = call.service.engine.read(goal.clone(), move |view| Ok((view.board(limit), view.goal.revision())));
    let (mut board, revision) = open.await?;
    board.done.items = shown(call.service.store.done_between(&goal, 0, revision, limit).await?);
    Ok(board)
}

async fn list_turns(params: ListTurns, call: Call) -> Result<TurnPage> {
    let (limit, service) = (page_size(params.limit)?, &call.service);
    let mut turns = service.store.ended_turns(&params, limit + 1).await?;
    let (found, mut bytes) = (turns.len(), 0);
    turns.truncate(limit);
    turns.retain(|(turn, _)| {
        let room = bytes < PAGE_BYTES;
        bytes += to_json(&turn.report).len();
        room
    });

    let cards: Vec<_> = turns.iter().filter_map(|(turn, _)| turn.report.card).collect();
    let wanted = cards.clone();
    let open = move |view: View<'_>| Ok(wanted.iter().filter_map(|&id| view.open_card(id)).collect::<Vec<_>>());
    let open = service.engine.read(params.goal.clone(), open).await?;
    let closed = service.store.closed_cards(&params.goal, &cards).await?.into_iter().map(ClosedCard::view);
    let texts: BTreeMap<_, _> = closed.chain(open).map(|card| (card.id, shorten(&card.text, 200))).collect();

    let cursor = turns.last().filter(|_| turns.len() < found).map(|(turn, _)| turn.report.turn.clone());
    let items = turns.into_iter().map(|(turn, ended_at)| {
        let text = turn.report.card.and_then(|card| texts.get(&card).cloned());
        PastTurn { report: turn.report, ended_at, text }
    });
    Ok(TurnPage { items: items.collect(), cursor })
}

async fn get_report(GetReport { goal: named, since, limit }: GetReport, call: Call) -> Result<Report> {
    let (limit, store, only) = (page_size(limit.or(Some(20)))?, &call.service.store, named.clone());
    let read = call.service.engine.look(move |state| {
        let goals = match &only {
            Some(goal) => vec![state.kernel.goal(goal)?],
            None => state.kernel.goals().collect(),
        };
        let reports = goals.into_iter().map(|goal| state.view_of(goal)).map(|view| GoalReport {
            goal: view.overview(state.cursor),
            done: Column::default(),
            spent: view.usage(Some(since), 1).total,
            waiting: view.board(WAITING_REPORTED).waiting,
        });
        Ok((reports.collect::<Vec<_>>(), state.now.time))
    });
    let (reports, now) = read.await?;
    let mut goals = Vec::new();
    for mut report in reports {
        let (goal, last) = (&report.goal.goal, report.goal.revision);
        let first = store.revision_by(goal, report.spent.from).await?;
        let ended = matches!(report.goal.status, GoalStatus::Closed | GoalStatus::Cancelled);
        if named.is_some() || first < last || !ended {
            report.done.items = shown(store.done_between(goal, first, last, limit).await?);
            report.done.total = store.count_done_between(goal, first, last).await?;
            goals.push(report);
        }
    }
    Ok(Report { since, now, goals })
}
