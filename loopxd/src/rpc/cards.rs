//! Methods on cards. Open ones are in memory and closed ones in the store, so the reads join the two.

use std::path::Path;

use loopx_kernel::{Answer, ClosedCard, Stream, View};
use loopx_proto::{
    AddGate, AddMonitor, AddRecurring, AddTodo, AddTodos, Card, CardId, CardPage, CardStatus, CloseCard, ErrorCode,
    Explain, Explanation, GateDecision, GatePurpose, GetCard, GoalId, JoinGoal, ListQuestions, ListTodos, PokeMonitor,
    ResolveGate, SupersedeTodo, UpdateTodo, Written,
};

use super::{
    Result,
    call::{Call, Registry},
    machines,
    page::{self, PAGE_BYTES},
};
use crate::{engine::Caller, protected, store::Log};

pub(super) fn register(methods: &mut Registry) {
    methods.command::<AddTodo>();
    methods.command::<AddTodos>();
    methods.command::<UpdateTodo>();
    methods.command::<SupersedeTodo>();
    methods.command::<CloseCard>();
    methods.command::<AddGate>();
    methods.command::<AddMonitor>();
    methods.command::<PokeMonitor>();
    methods.command::<AddRecurring>();
    methods.on(resolve_gate);
    methods.on(list_todos);
    methods.on(list_questions);
    methods.on(|GetCard { goal, card }, call| async move {
        open_or_closed(
            &call,
            goal,
            card,
            move |view| view.open_card(card).ok_or_else(|| view.goal.no_open_card(card)),
            ClosedCard::view,
        )
        .await
    });
    methods.on(explain);
}

async fn resolve_gate(mut params: ResolveGate, call: Call) -> Result<Written> {
    let (engine, gate) = (&call.service.engine, params.gate);
    let mut caller = call.caller();
    let mut baseline = None;
    if params.decision == GateDecision::Approve && call.require_owner("").is_ok() {
        let prepared = call.prepare(async {
            let about = engine.read(params.goal.clone(), move |view| {
                let unjoined = view.is_unjoined().then(|| view.project().directory.clone());
                Ok((view.goal.gate_purpose(gate), unjoined, view.goal.protected().to_vec()))
            });
            match about.await? {
                (Some(GatePurpose::Start), unjoined, _) => {
                    caller = Caller { env: params.env.take(), ..call.caller() };
                    // The gate asks whether to start it in that directory.
                    if let Some(project) = unjoined.filter(|directory| Path::new(directory).is_dir()) {
                        let join = JoinGoal { goal: params.goal.clone(), project, run: None, env: caller.env.clone() };
                        machines::join(&call, join, call.by.into()).await?;
                    }
                }
                (Some(GatePurpose::ProtectedPaths), _, globs) => {
                    baseline = Some(protected::scan(engine.project(&params.goal).await?.directory, globs).await?)
                }
                _ => {}
            }
            Result::Ok(())
        });
        prepared.await?;
    }
    engine.write(Answer { params, baseline }, caller).await
}

/// `cards` holds one more than `limit` if there is another page.
fn page(mut cards: Vec<Card>, limit: usize, total: u64) -> CardPage {
    let cursor = page::cut(&mut cards, limit, PAGE_BYTES).map(|last| last.id);
    CardPage { items: cards, total, cursor }
}

async fn list_todos(ListTodos { goal, status, limit, cursor }: ListTodos, call: Call) -> Result<CardPage> {
    let limit = page::size(limit)?;
    let open = call.service.engine.read(goal.clone(), move |view| {
        let wanted = if status.is_none_or(|status| status == CardStatus::Open) { limit + 1 } else { 0 };
        Ok((view.open_cards(cursor).take(wanted).collect::<Vec<_>>(), view.counts(), view.goal.revision()))
    });
    let (mut cards, counts, revision) = open.await?;
    let total = match status {
        None => counts.open + counts.done + counts.superseded + counts.cancelled,
        Some(CardStatus::Open) => counts.open,
        Some(CardStatus::Done) => counts.done,
        Some(CardStatus::Superseded) => counts.superseded,
        Some(CardStatus::Cancelled) => counts.cancelled,
    };
    if status != Some(CardStatus::Open) {
        // The revision keeps a card that has closed since the first read from being listed twice.
        let closed = call.service.store.closed_page(&goal, status, cursor, revision, limit + 1).await?;
        cards.extend(closed.into_iter().map(ClosedCard::view));
        cards.sort_by_key(|card| card.id);
    }
    Ok(page(cards, limit, total))
}

async fn list_questions(ListQuestions { goal, limit, cursor }: ListQuestions, call: Call) -> Result<CardPage> {
    let limit = page::size(limit)?;
    let read =
        move |view: View<'_>| Ok(page(view.questions(cursor).take(limit + 1).collect(), limit, view.question_count()));
    call.service.engine.read(goal, read).await
}

async fn explain(Explain { goal, agent, card }: Explain, call: Call) -> Result<Explanation> {
    match card {
        Some(card) => {
            open_or_closed(&call, goal, card, move |view| view.explain_card(card), |closed| closed.explain()).await
        }
        None => call.service.engine.read(goal, move |view| view.explain_agents(agent.as_ref())).await,
    }
}

async fn open_or_closed<R: Send + Sync + 'static>(
    call: &Call,
    goal: GoalId,
    card: CardId,
    open: impl FnOnce(View<'_>) -> Result<R> + Send + Sync + 'static,
    closed: fn(ClosedCard) -> R,
) -> Result<R> {
    match call.service.engine.read(goal.clone(), open).await {
        Err(refusal) if refusal.code == ErrorCode::AlreadyClosed => {
            call.service.store.closed_cards(&goal, &[card]).await?.pop().map(closed).ok_or(refusal)
        }
        found => found,
    }
}
