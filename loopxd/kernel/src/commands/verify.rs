//! What the daemon found when it verified a receipt or a closure.

use loopx_proto::{CheckResult, CheckStatus, Failure, FailureKind, GatePurpose, GoalId, Outcome, Verdict};

use super::receipt::{self, Plan};
use crate::{
    Command, Event, Goal, Landing, Lookups, Place, Result, Subject, Tx, Verification,
    state::{Card, Cover, EndedTurn},
    text,
};

#[derive(Debug, Clone)]
pub enum Finding {
    /// In a worktree of the daemon's, with the commit that holds the turn's work, if it changed anything.
    Passed(Option<String>),
    /// In a worktree of the daemon's: what the turn changed and may not have, and has been put back.
    Strayed(FailureKind, Vec<String>),
    /// Why the worktree or the sandbox cannot be used.
    Unusable(String),
    /// The protected paths that differ, or why they could not be read.
    Tampered(Vec<String>),
    /// The first check that did not pass, by its place in the job.
    Check(usize, CheckResult),
}

#[derive(Clone)]
pub struct Verified {
    pub goal: GoalId,
    pub job: Verification,
    pub finding: Finding,
    /// What the last check that passed printed.
    pub output: String,
}

impl Command for Verified {
    type Reply = ();
    goal_is!(goal);

    fn lookups(&self, goal: &Goal) -> Lookups {
        let Subject::Turn(revision) = self.job.subject else { return Lookups::default() };
        let filed = goal.live_turn(revision).and_then(|(_, turn)| turn.filed.as_deref());
        filed.map(receipt::lookups).unwrap_or_default()
    }

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        // The result counts only if this very job is still wanted: its check may have been changed meanwhile.
        if !tx.view().verifications().any(|wanted| wanted == self.job) {
            return Ok(());
        }
        let commit = if let Finding::Passed(commit) = &self.finding { commit.clone() } else { None };
        let mut failure = failure(&self.job, self.finding);
        failure.iter_mut().for_each(|failure| failure.message = crate::redact(&failure.message).into_owned());
        let mut cover = Cover::Global;
        match (self.job.subject, &failure) {
            (Subject::Closing(_), None) => tx.close_goal(),
            (Subject::Closing(_), Some(failure)) if failure.kind == FailureKind::CheckFailed => {
                tx.emit(Event::AcceptanceFailed(failure.clone()));
            }
            (Subject::Closing(_), Some(_)) => {}
            (Subject::Turn(revision), _) => {
                let Some((agent, turn)) = tx.goal().live_turn(revision) else { return Ok(()) };
                let Some(filed) = turn.filed.clone() else { return Ok(()) };
                cover = turn.card.map_or(cover, Cover::Card);
                let plan = failure.clone().map_or_else(
                    // A card that the receipt names may have been closed while the check ran.
                    || {
                        Plan::of(tx, agent, turn, &filed).map_err(|refusal| {
                            Failure::new(
                                FailureKind::TodoHeld,
                                format!("the receipt no longer fits the plan: {refusal}"),
                                None,
                            )
                        })
                    },
                    Err,
                );
                let check = turn
                    .delivers()
                    .and_then(|id| tx.goal().cards.get(&id)?.spec.command())
                    .filter(|_| !self.job.checks.is_empty());
                let todo = turn.delivers().and_then(|id| tx.goal().cards.get(&id));
                let work = commit
                    .map(|commit| accepted_work(todo, Landing { commit, card: turn.card, check: check.cloned() }));
                let agent = agent.clone();
                match plan {
                    Ok(plan) => {
                        let passed = (!self.job.checks.is_empty()).then_some(self.output.as_str());
                        receipt::conclude(tx, &agent, &filed, plan, passed);
                        // Work that is not accepted stays with its todo, for the next turn on it.
                        // A replan has no todo, and no such turn need ever come.
                        let accepted = tx.just_ended().is_some_and(|EndedTurn { report, .. }| {
                            matches!(report.verdict, Verdict::Progress | Verdict::Replanned)
                                || report.card.is_none() && report.outcome == Some(Outcome::Done)
                        });
                        tx.emit_all(work.filter(|_| accepted).unwrap_or_default());
                    }
                    Err(failure) => {
                        let at_fault = !matches!(failure.kind, FailureKind::CheckCannotStart | FailureKind::TodoHeld);
                        let verdict = if at_fault { Verdict::Fruitless } else { Verdict::Neutral };
                        receipt::reject(tx, &agent, &filed, verdict, failure);
                    }
                }
            }
        }
        match failure {
            Some(Failure { kind: FailureKind::CheckCannotStart, message, .. }) => {
                tx.open_gate(
                    cover,
                    GatePurpose::CannotStart,
                    &format!("Mend this, then approve to try again: {message}"),
                );
            }
            Some(Failure { kind: FailureKind::ProtectedPathsChanged, message, .. })
                if self.job.place == Place::Shared =>
            {
                let question = format!("Restore the files or keep them, then approve them as they are: {message}");
                tx.open_gate(Cover::Global, GatePurpose::ProtectedPaths, &question);
            }
            _ => {}
        }
        Ok(())
    }
}

/// A pack is told of the work on its step, which goes on to the goal's branch unless it is to be kept aside.
fn accepted_work(todo: Option<&Card>, landing: Landing) -> Vec<Event> {
    let step = todo.and_then(|todo| Some((todo.past.as_ref()?.step_of?, todo.id)));
    let told = step.map(|(case, step)| Event::StepCommitted { case, step, commit: landing.commit.clone() });
    let is_aside = told.is_some() && todo.and_then(Card::terms).is_some_and(|terms| terms.aside);
    told.into_iter().chain((!is_aside).then_some(Event::WorkAccepted(landing))).collect()
}

fn failure(job: &Verification, finding: Finding) -> Option<Failure> {
    Some(match finding {
        Finding::Passed(_) => return None,
        Finding::Strayed(kind, paths) if paths.is_empty() => {
            Failure::new(kind, "the merge was abandoned, so the work is still missing".to_owned(), None)
        }
        Finding::Strayed(kind, paths) => {
            let what = match kind {
                FailureKind::ProtectedPathsChanged => "protected paths were changed, and have been put back",
                FailureKind::OutOfScope => "paths outside the todo's write scopes were changed, and have been put back",
                _ => "conflict markers are left in",
            };
            Failure::new(kind, format!("{what}: {}", text::shorten(&text::list(paths), 2_000)), None)
        }
        Finding::Unusable(message) => Failure::new(FailureKind::CheckCannotStart, text::shorten(&message, 2_000), None),
        Finding::Tampered(paths) => Failure::new(
            FailureKind::ProtectedPathsChanged,
            format!("protected paths in {} differ from what the owner approved: {}", job.directory, text::list(paths)),
            None,
        ),
        Finding::Check(index, result) => Failure::new(
            match result.status {
                CheckStatus::CannotStart => FailureKind::CheckCannotStart,
                _ => FailureKind::CheckFailed,
            },
            format!("the check {} {}", text::shorten(&text::command(job.checks.get(index)?), 300), result.ending),
            Some(result.output).filter(|output| !output.is_empty()),
        ),
    })
}
