//! What the owner looks at: a goal's board, its turns, and what it has spent.

use crate::*;

#[apply(params!)]
pub struct GetBoard {
    pub goal: GoalId,
    /// Cards in each column. Default 100, at most 1,000.
    pub limit: Option<u32>,
}

/// A goal's todos and monitors. Gates, blockers and user actions are in `listQuestions`.
#[apply(wire!)]
pub struct Board {
    /// Some agent may take these. By priority, then by place in the queue.
    pub ready: Column,
    pub running: Column,
    /// Those that no agent can move come first.
    pub waiting: Column,
    /// Newest first.
    pub done: Column,
}

#[apply(wire!)]
#[derive(Default)]
pub struct Column {
    #[serde_with(skip_apply)]
    pub items: Vec<BoardCard>,
    /// How many the column has in all.
    pub total: u64,
}

#[apply(wire!)]
pub struct BoardCard {
    /// With the first 500 bytes of its text, and without its untrusted texts or its effect's content.
    #[serde(flatten)]
    pub card: Card,
    /// In the column `waiting`: what holds it, in words.
    pub held_by: Vec<String>,
}

#[apply(params!)]
pub struct ListTurns {
    pub goal: GoalId,
    pub agent: Option<AgentId>,
    pub todo: Option<CardId>,
    /// Default 100, at most 1,000. A page also ends at about 1 MiB.
    pub limit: Option<u32>,
    /// The `cursor` of the previous page.
    pub cursor: Option<TurnId>,
}

#[apply(wire!)]
pub struct PastTurn {
    #[serde(flatten)]
    pub report: TurnReport,
    pub ended_at: Time,
    /// The start of its card's text.
    pub text: Option<String>,
    /// The owner's.
    pub rating: Option<Rating>,
}

#[apply(wire!)]
pub struct TurnPage {
    /// The one that started last comes first.
    #[serde_with(skip_apply)]
    pub items: Vec<PastTurn>,
    /// Null on the last page.
    #[serde_with(skip_apply)]
    pub cursor: Option<TurnId>,
}

#[apply(params!)]
pub struct GetUsage {
    pub goal: GoalId,
    /// Default: one budget window ago.
    pub since: Option<Time>,
    /// Into how many equal periods to cut the time since. Default 24, at most 1,000.
    pub periods: Option<u32>,
}

#[apply(wire!)]
pub struct UsageSeries {
    pub budget: Budget,
    /// The whole time.
    pub total: Period,
    /// Oldest first.
    pub periods: Vec<Period>,
}

/// A turn counts in `all` when it starts, and in one of the other two when it ends. The rest of `all` is replans,
/// turns that parked or were interrupted, and live ones.
#[apply(wire!)]
pub struct Period {
    pub from: Time,
    pub to: Time,
    pub all: Spent,
    pub progress: Spent,
    pub fruitless: Spent,
}

#[apply(params!)]
pub struct GetReport {
    /// Default: every goal that is open, or in which something has happened since.
    pub goal: Option<GoalId>,
    pub since: Time,
    /// Closed cards to list for each goal. Default 20, at most 1,000.
    pub limit: Option<u32>,
}

#[apply(wire!)]
pub struct Report {
    pub since: Time,
    pub now: Time,
    #[serde_with(skip_apply)]
    pub goals: Vec<GoalReport>,
}

#[apply(wire!)]
pub struct GoalReport {
    /// As it is now.
    pub goal: GoalView,
    /// The todos and other cards that were done in that time, newest first.
    pub done: Column,
    pub spent: Period,
    /// The first few todos and monitors that wait.
    pub waiting: Column,
}
