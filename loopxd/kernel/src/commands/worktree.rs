//! What becomes of work that was done in the daemon's own worktrees.

use loopx_proto::{Actor, AgentId, CardId, GatePurpose, GoalId};

use crate::{
    Command, Event, Result, Tx,
    state::{Card, Cover, Landing, Spec, Terms},
    text,
};

#[derive(Debug, Clone)]
pub enum Merge {
    Merged,
    /// The paths in conflict.
    Conflict(Vec<String>),
    Failed(String),
}

/// The daemon has tried to bring an accepted commit onto the goal's branch.
#[derive(Clone)]
pub struct Landed {
    pub goal: GoalId,
    pub landing: Landing,
    pub merge: Merge,
}

impl Command for Landed {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        if tx.goal().landings.first() != Some(&self.landing) {
            return Ok(());
        }
        let (branch, commit) = (tx.goal().id.branch(), self.landing.commit.clone());
        let conflict = match self.merge {
            Merge::Merged => None,
            Merge::Conflict(paths) => Some(add_merge_todo(tx, self.landing, &paths)),
            Merge::Failed(cause) => {
                let cause = crate::redact(&cause);
                let question =
                    format!("Accepted work cannot reach the branch {branch}. Mend this, then approve: {cause}");
                tx.open_gate(Cover::Global, GatePurpose::CannotStart, &question);
                return Ok(());
            }
        };
        tx.emit(Event::WorkLanded { commit, conflict });
        Ok(())
    }
}

/// It has the check of the todo whose work it merges, and holds back the todos that need that work.
fn add_merge_todo(tx: &mut Tx<'_>, Landing { commit, card, check }: Landing, paths: &[String]) -> CardId {
    let goal = tx.goal();
    let id = CardId(goal.last_card + 1);
    let text = format!(
        "Resolve the conflicts between the work {}and the branch {}, keeping what both meant. The merge of commit {commit} \
         has been started in your worktree, with conflict markers in: {}",
        card.map(|card| format!("on {card} ")).unwrap_or_default(),
        goal.id.branch(),
        text::shorten(&text::list(paths), 2_000),
    );
    let dependents = card.iter().flat_map(|card| goal.index.dependents.get(card)).copied();
    let waiting =
        dependents.chain(card).filter_map(|waiter| Some((waiter, goal.cards.get(&waiter).and_then(Card::terms)?)));
    let edits = waiting.map(|(waiter, terms)| {
        let terms = Terms { after: [&terms.after[..], &[id]].concat(), ..terms.clone() };
        Event::CardEdited { id: waiter, text: None, priority: None, terms: Some(Box::new(terms)) }
    });
    let spec = Spec::Todo(Box::new(Terms { check, merges: Some(commit), ..Terms::default() }));
    let events =
        [Event::CardAdded { id, author: Actor::Daemon, text, priority: 0, spec }].into_iter().chain(edits).collect();
    tx.emit_all(events);
    id
}

/// The daemon has removed these agents' worktrees.
#[derive(Clone)]
pub struct Tidied {
    pub goal: GoalId,
    pub agents: Vec<AgentId>,
}

impl Command for Tidied {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        tx.emit(Event::WorktreesRemoved { agents: self.agents });
        Ok(())
    }
}
