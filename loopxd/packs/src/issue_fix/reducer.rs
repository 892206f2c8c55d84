//! Which steps the facts call for. Each look decides that afresh, and withdraws what is no longer called for.

use std::collections::BTreeMap;

use loopx_proto::{CardStatus, CloseAs};
use serde::Deserialize;

use super::{
    Changes, Commit, Facts, Issue, IssueFix, Merge, Pull, PullState, Verdict,
    steps::{Call, Kind},
};
use crate::{Proposal, Reduction, Situation, Step};

impl IssueFix {
    pub(crate) fn reduce(&self, situation: &Situation<'_>) -> Result<Reduction, String> {
        let steps = Steps(situation.steps);
        if let Some(reason) = steps.given_up() {
            return Ok(end(CloseAs::Cancelled, reason.to_owned()));
        }
        let Some(seen) = situation.seen else { return Ok(Reduction::default()) };
        let facts = Facts::deserialize(seen).map_err(|error| error.to_string())?;
        let look = Look { case: self, steps, facts: &facts, busy: situation.busy };
        Ok(match (&facts.pull, &facts.issue) {
            (Some(pull), _) => match pull.state {
                PullState::Merged => end(CloseAs::Done, format!("{} was merged", self.url(pull))),
                PullState::Closed => end(CloseAs::Cancelled, format!("{} was closed unmerged", self.url(pull))),
                PullState::Open => look.reconcile(self.describe(pull), look.tend(pull)),
            },
            (None, _) if steps.of(Kind::Publish).any(|(_, step)| step.status == CardStatus::Done) => {
                return Err(format!("GitHub no longer lists the pull request from {}", self.head.branch));
            }
            (None, _) if steps.of(Kind::Publish).any(|(_, step)| is_declined(step)) => {
                end(CloseAs::Cancelled, "the owner declined to publish the work".to_owned())
            }
            (None, None) => end(CloseAs::Cancelled, format!("{} is no longer open", self.issue)),
            (None, Some(issue)) => look.reconcile("no pull request yet".to_owned(), look.prepare(issue)),
        })
    }

    fn url(&self, pull: &Pull) -> String {
        format!("https://{}/pull/{}", self.issue.repository, pull.number)
    }

    fn describe(&self, pull: &Pull) -> String {
        let checks = match pull.verdict() {
            None => "no checks yet",
            Some(Verdict::Passed) => "checks pass",
            Some(Verdict::Halted) => "checks halted",
            Some(Verdict::Pending) => "checks pending",
            Some(Verdict::Failed) => "checks fail",
        };
        // Mergeability is unknown for a moment after each push to the base, which is no news.
        let notes = [
            (!pull.reviews.is_empty(), ", changes requested"),
            (matches!(pull.merge, Merge::Conflicts(_)), ", in conflict"),
            (matches!(pull.merge, Merge::Behind(_)), ", behind its base"),
            (pull.draft, ", a draft"),
        ];
        let notes: String = notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| *note).collect();
        format!("{} at {}: {checks}{notes}", self.url(pull), pull.head.short())
    }
}

fn end(status: CloseAs, reason: String) -> Reduction {
    Reduction { status: reason.clone(), proposals: vec![Proposal::End { status, reason }] }
}

/// The owner rejected it, and asked for nothing instead.
fn is_declined(step: &Step) -> bool {
    step.status == CardStatus::Cancelled && step.objection.is_none()
}

#[derive(Clone, Copy)]
struct Steps<'a>(&'a BTreeMap<String, Step>);

impl<'a> Steps<'a> {
    fn all(self) -> impl Iterator<Item = (Kind, &'a str, &'a Step)> {
        self.0.iter().filter_map(|(key, step)| Kind::of(key).map(|(kind, about)| (kind, about, step)))
    }

    fn of(self, wanted: Kind) -> impl Iterator<Item = (&'a str, &'a Step)> {
        self.all().filter(move |(kind, ..)| *kind == wanted).map(|(_, about, step)| (about, step))
    }

    fn status(self, call: &Call) -> Option<CardStatus> {
        self.0.get(&call.key).map(|step| step.status)
    }

    fn given_up(self) -> Option<&'static str> {
        self.all().filter(|(.., step)| step.status == CardStatus::Cancelled).find_map(|(kind, ..)| match kind {
            Kind::Feasibility => Some("its assessment was cancelled"),
            Kind::Reproduction => Some("its reproduction was cancelled"),
            Kind::Fix => Some("its fix was cancelled"),
            _ => None,
        })
    }

    /// Each revision starts a round, so that the owner is asked again even if it changed nothing.
    fn question(self, kind: Kind, commit: &Commit) -> String {
        kind.key(&format!("{commit}.{}", self.of(Kind::Revise).count()))
    }

    /// The commit that the step for this review started from, if it has one.
    fn answered_from(self, review: &str) -> Option<&'a str> {
        self.of(Kind::Review).find_map(|(about, _)| about.strip_prefix(review)?.strip_prefix('@'))
    }

    fn has_published(self, commit: &Commit) -> bool {
        self.of(Kind::Publish)
            .any(|(about, step)| about.starts_with(commit.as_str()) && step.status == CardStatus::Done)
    }
}

struct Look<'a> {
    case: &'a IssueFix,
    steps: Steps<'a>,
    facts: &'a Facts,
    busy: bool,
}

/// Something wrong with the pull request.
struct Trouble {
    call: Call,
    /// What the owner is told if its step ends and has changed nothing: what is wrong, and what to do.
    if_unchanged: Option<(&'static str, &'static str)>,
}

impl Look<'_> {
    fn reconcile(&self, status: String, calls: Vec<Call>) -> Reduction {
        let unwanted = |kind: Kind, about: &str| match kind.is_question() {
            true => calls.iter().all(|call| call.key != kind.key(about)),
            false => self.is_moot(kind, about),
        };
        let open = self.steps.all().filter(|(.., step)| step.status == CardStatus::Open);
        let withdrawals = open.filter(|&(kind, about, _)| unwanted(kind, about)).map(|(kind, about, _)| {
            Proposal::Withdraw { key: kind.key(about), reason: "the work or its pull request has moved on".to_owned() }
        });
        let mut proposals: Vec<_> = withdrawals.collect();
        let new = calls.into_iter().filter(|call| self.steps.status(call).is_none());
        proposals.extend(new.map(|call| call.proposal(self.facts.seen_at)));
        Reduction { status, proposals }
    }

    /// What an agent's step was to mend is gone. A check that merely runs again may well fail again.
    fn is_moot(&self, kind: Kind, about: &str) -> bool {
        self.facts.pull.as_ref().is_some_and(|pull| match kind {
            Kind::Checks => about != pull.head.as_str() || pull.verdict() == Some(Verdict::Passed),
            Kind::Conflict | Kind::Sync => about != pull.head.as_str(),
            Kind::Review => pull.reviews.iter().all(|review| !about.starts_with(&format!("{}@", review.id))),
            _ => false,
        })
    }

    /// Agents take one step at a time, since each builds on the last. The owner's objection comes before any other.
    fn work_in_hand(&self) -> Option<Vec<Call>> {
        let mut open = self.steps.all().filter(|(.., step)| step.status == CardStatus::Open);
        if open.any(|(kind, about, _)| !kind.is_question() && !self.is_moot(kind, about)) {
            return Some(Vec::new());
        }
        let mut revisions =
            self.steps.of(Kind::Publish).chain(self.steps.of(Kind::Ready)).filter_map(|(about, step)| {
                Some(self.case.revise(about, step.objection.as_ref()?, self.facts.issue.as_ref()))
            });
        revisions.find(|call| self.steps.status(call).is_none()).map(|call| vec![call])
    }

    fn prepare(&self, issue: &Issue) -> Vec<Call> {
        if let Some(calls) = self.work_in_hand() {
            return calls;
        }
        if let Some(call) = self.case.groundwork(issue).into_iter().find(|call| self.steps.status(call).is_none()) {
            return vec![call];
        }
        if self.busy {
            return Vec::new();
        }
        vec![match self.facts.work.as_ref().and_then(|work| Some((&work.commit, work.changes.as_ref()?))) {
            Some((commit, changes)) => {
                self.case.open(self.steps.question(Kind::Publish, commit), issue, commit, changes)
            }
            None => Call::stuck(
                "fix",
                format!(
                    "The fix for {} is done, but no commit changes anything, so there is nothing to publish. Commit \
                     the work, add a todo, or cancel the goal.",
                    self.case.issue
                ),
            ),
        }]
    }

    fn tend(&self, pull: &Pull) -> Vec<Call> {
        if let Some(calls) = self.work_in_hand() {
            return calls;
        }
        let work = self.facts.work.as_ref();
        let ahead = work.and_then(|work| Some((&work.commit, work.changes.as_ref()?)));
        let unpublished = ahead.filter(|(commit, _)| !self.steps.has_published(commit));
        let has_head = work.is_some_and(|work| work.has_head);
        // A push is due, or GitHub has yet to show one. Either way what it says of this head is out of date.
        let outdated = unpublished.is_some() || ahead.is_some() && has_head;
        // Merging what others pushed mends nothing, and is not worth a gate and a run of the checks to itself.
        let sync = self.case.sync(pull);
        let has_synced = unpublished.is_some() && self.steps.status(&sync).is_some();

        let (mut new, old): (Vec<_>, Vec<_>) = self
            .troubles(pull, outdated && !has_synced)
            .into_iter()
            .partition(|it| self.steps.status(&it.call).is_none());
        // What others pushed is merged only when there is something to add to it, which saves a turn if there is not.
        if !has_head && (!new.is_empty() || unpublished.is_some()) {
            return vec![match self.steps.status(&sync) {
                None => sync,
                Some(_) => self.stuck(pull, &sync.key, "It has commits that the goal's work lacks. Merge them."),
            }];
        }
        if !new.is_empty() {
            return vec![new.swap_remove(0).call];
        }
        if self.busy || outdated {
            let push = |(commit, changes)| self.push(pull, commit, changes);
            return unpublished.filter(|_| !self.busy).map(push).into_iter().collect();
        }

        let mut calls: Vec<_> = old.iter().filter_map(|trouble| self.unmended(pull, trouble)).collect();
        if pull.verdict() == Some(Verdict::Halted) {
            let what = "A check was cancelled, went stale or waits for approval. Run it again, or approve it.";
            calls.push(self.stuck(pull, pull.head.as_str(), what));
        }
        calls.extend(pull.draft.then(|| self.case.mark_ready(self.steps.question(Kind::Ready, &pull.head), pull)));
        calls
    }

    /// A push that the owner declines does not end the case, since the pull request may yet be merged as it is.
    fn push(&self, pull: &Pull, commit: &Commit, changes: &Changes) -> Call {
        let push = self.case.push(self.steps.question(Kind::Publish, commit), pull, commit, changes);
        if self.steps.status(&push) != Some(CardStatus::Cancelled) {
            return push;
        }
        let what = "You declined to push its newer work. Add a todo that changes that work, or cancel the goal.";
        self.stuck(pull, &push.key, what)
    }

    /// In the order in which they are mended.
    fn troubles(&self, pull: &Pull, outdated: bool) -> Vec<Trouble> {
        let checks = (!outdated && pull.verdict() == Some(Verdict::Failed)).then(|| Trouble {
            call: self.case.mend_checks(pull),
            if_unchanged: Some(("Its checks fail", "Run them again")),
        });
        let ahead = self.facts.work.as_ref().filter(|work| work.changes.is_some());
        let newest = ahead.map_or(&pull.head, |work| &work.commit);
        // A review stands until its author comes back, so it counts as answered once the head is past its step's start.
        let reviews = pull.reviews.iter().map(|review| {
            let from = self.steps.answered_from(&review.id).unwrap_or(newest.as_str());
            Trouble {
                call: self.case.answer(Kind::Review.key(&format!("{}@{from}", review.id)), pull, review),
                if_unchanged: (from == pull.head.as_str()).then_some(("A review requests changes", "Reply to it")),
            }
        });
        let base = match &pull.merge {
            Merge::Conflicts(base) | Merge::Behind(base) if !outdated => Some(Trouble {
                call: self.case.merge_base(pull, base),
                if_unchanged: Some(("It needs its base merged", "Merge it")),
            }),
            _ => None,
        };
        checks.into_iter().chain(reviews).chain(base).collect()
    }

    fn unmended(&self, pull: &Pull, Trouble { call, if_unchanged }: &Trouble) -> Option<Call> {
        let (fault, remedy) = (*if_unchanged)?;
        let why = match self.steps.status(call)? {
            CardStatus::Done => "the agent changed nothing",
            CardStatus::Cancelled => "the todo for that was cancelled",
            CardStatus::Open | CardStatus::Superseded => return None,
        };
        Some(self.stuck(pull, &call.key, &format!("{fault}, and {why}. {remedy}, or add a todo.")))
    }

    fn stuck(&self, pull: &Pull, about: &str, what: &str) -> Call {
        Call::stuck(about, format!("{} is stuck. {what}", self.case.url(pull)))
    }
}
