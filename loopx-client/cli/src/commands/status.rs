//! `loopx status` and `loopx explain`.

use clap::Args;
use loopx_proto::{CardId, Explain, GetDaemon, GetGoal, GoalStatus, GoalSummary, Hold, ListGoals};

use crate::{
    context::{Context, Exit, is_live},
    render,
    terminal::{self, indented},
};

/// More goals than this get a line each.
const SHOWN_IN_FULL: usize = 3;
/// Past this many goals that need the owner, the rest are only named.
const ASKED_IN_FULL: usize = 10;

pub(crate) async fn status(cx: &Context) -> anyhow::Result<Exit> {
    let named = cx.named_goal()?;
    let here = match &named {
        Some(goal) => vec![goal.clone()],
        None => cx.goals_here().await?.into_iter().map(|goal| goal.goal).collect(),
    };
    if cx.is_json() {
        return match here.as_slice() {
            [goal] => cx.show(&GetGoal::new(goal.clone()), |_| String::new()).await,
            _ => cx.show(&ListGoals::default(), |_| String::new()).await,
        };
    }
    let all = if named.is_some() { Vec::new() } else { cx.client.call(&ListGoals::default()).await?.items };
    if here.is_empty() && all.is_empty() {
        terminal::print("There are no goals. Start one with `loopx start-goal`, or try `loopx demo`.");
        return Ok(Exit::Ok);
    }

    let in_full = if here.len() <= SHOWN_IN_FULL { &here[..] } else { &[] };
    let others: Vec<_> = all
        .iter()
        .filter(|goal| !in_full.contains(&goal.goal) && (is_live(goal) || here.contains(&goal.goal)))
        .collect();
    // On a shared store, a goal that no machine runs needs the owner.
    let is_shared = !others.is_empty() && cx.client.call(&GetDaemon {}).await?.machine.is_some();
    let is_stranded = |goal: &GoalSummary| is_shared && goal.status == GoalStatus::Open && goal.runs_on.is_none();
    let (mut needs, mut sections) = (Vec::new(), Vec::new());
    for goal in in_full {
        let view = cx.client.call(&render::glance(goal.clone())).await?;
        needs.extend(render::needs_you(&view));
        sections.push(render::standing(&view));
    }
    let needs_owner = |goal: &GoalSummary| {
        goal.questions + goal.proposals + goal.failing_monitors > 0
            || goal.status == GoalStatus::Unhealthy
            || is_stranded(goal)
    };
    for (index, goal) in others.iter().filter(|goal| needs_owner(goal)).enumerate() {
        if index < ASKED_IN_FULL {
            needs.extend(render::needs_you(&cx.client.call(&render::glance(goal.goal.clone())).await?));
        } else {
            needs.push(format!("loopx status -g {}", goal.goal));
        }
    }
    if !others.is_empty() {
        sections.push(render::lines(others.into_iter().map(render::goal_line)));
    } else if sections.is_empty() {
        sections.push("Every goal has ended. `loopx goal list` shows them.".to_owned());
    }
    let needs = needs.iter().map(|need| format!("\n  {need}")).collect::<String>();
    sections.insert(0, if needs.is_empty() { "Nothing needs you.".to_owned() } else { format!("Needs you:{needs}") });
    terminal::print(&sections.join("\n\n"));
    Ok(Exit::Ok)
}

#[derive(Args)]
pub(crate) struct ExplainArgs {
    /// A card. Without one, each of the goal's agents
    id: Option<CardId>,
}

impl ExplainArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let explain = Explain { goal: cx.goal().await?, agent: cx.globals.agent.clone(), card: self.id };
        let words = |hold: &Hold| {
            let row =
                hold.row.zip(hold.reason).map(|(row, reason)| format!(" (row {row}, {reason})")).unwrap_or_default();
            format!("{}: {}{row}\n  lifted by {}", hold.subject, indented(&hold.rule, 4), hold.lifted_by)
        };
        cx.show(&explain, |explanation| render::lines(explanation.items.iter().map(words))).await
    }
}
