use std::collections::BTreeMap;

use loopx_proto::{
    CardId,
    CardStatus::{self, Cancelled, Done, Open},
    Untrusted, limits,
};
use serde_json::json;

use super::{effects::inert, *};
use crate::{Proposal, Situation, Step};

/// In the tables `A`, `B` and `C` stand for these commits' hashes.
fn commit(letter: char) -> Commit {
    letter.to_string().repeat(40).try_into().unwrap()
}

fn said(text: &str) -> Vec<Untrusted> {
    vec![Untrusted { source: "someone".to_owned(), text: text.to_owned() }]
}

struct Scene {
    facts: Facts,
    steps: BTreeMap<String, Step>,
    busy: bool,
}

/// An open issue, and no work.
fn fresh() -> Scene {
    let issue = Issue { title: "It breaks".to_owned(), text: said("THEIRS") };
    Scene {
        facts: Facts { seen_at: 1, issue: Some(issue), pull: None, work: None },
        steps: BTreeMap::new(),
        busy: false,
    }
}

fn fixed() -> Scene {
    fresh().step("feasibility", Done).step("reproduction", Done).step("fix", Done).work('A')
}

/// A pull request at `A`, with nothing to be said of it.
fn published() -> Scene {
    let mut scene = fixed().step("publish:A.0", Done);
    let (checks, state) = (Checks { commit: Some(commit('A')), runs: Vec::new() }, PullState::Open);
    let (head, reviews, merge) = (commit('A'), Vec::new(), Merge::Clean);
    scene.facts.pull = Some(Pull { number: 8, state, draft: false, head, checks, reviews, merge });
    scene.unchanged()
}

impl Scene {
    fn step(mut self, key: &str, status: CardStatus) -> Self {
        let key = "ABC".chars().fold(key.to_owned(), |key, letter| key.replace(letter, commit(letter).as_str()));
        self.steps.insert(key, Step::new(CardId(1), status));
        self
    }

    fn objected(mut self) -> Self {
        let rejected = self.steps.values_mut().filter(|step| step.status == Cancelled);
        rejected.for_each(|step| step.objection = Some("Add a test".to_owned()));
        self
    }

    fn work(mut self, letter: char) -> Self {
        let changes = Some(Changes { commits: "1 Fix".to_owned(), diffstat: "a | 1 +".to_owned() });
        self.facts.work = Some(Work { commit: commit(letter), has_head: true, changes });
        self
    }

    fn unchanged(mut self) -> Self {
        self.facts.work.as_mut().unwrap().changes = None;
        self
    }

    fn pull(mut self, change: impl FnOnce(&mut Pull)) -> Self {
        change(self.facts.pull.as_mut().unwrap());
        self
    }

    fn head(self, letter: char) -> Self {
        self.pull(|pull| (pull.head, pull.checks.commit) = (commit(letter), Some(commit(letter))))
    }

    /// Someone else has pushed `C`.
    fn moved(mut self) -> Self {
        self.facts.work.as_mut().unwrap().has_head = false;
        self.head('C')
    }

    fn check(self, verdict: Verdict) -> Self {
        self.pull(|pull| pull.checks.runs.push(Check { verdict, text: said("THEIRS") }))
    }

    fn red(self) -> Self {
        self.check(Verdict::Failed)
    }

    fn review(self, id: &str) -> Self {
        self.pull(|it| it.reviews.push(Review { id: id.to_owned(), text: said("THEIRS") }))
    }

    fn conflict(self) -> Self {
        self.pull(|pull| pull.merge = Merge::Conflicts(commit('C')))
    }

    fn draft(self) -> Self {
        self.pull(|pull| pull.draft = true)
    }

    fn issue_closed(mut self) -> Self {
        self.facts.issue = None;
        self
    }

    fn busy(self) -> Self {
        Self { busy: true, ..self }
    }

    fn reduce(&self) -> crate::Reduction {
        self.try_reduce().unwrap()
    }

    fn added(&self) -> loopx_proto::NewTodo {
        let Some(Proposal::Add { todo, .. }) = self.reduce().proposals.pop() else { panic!("nothing is added") };
        *todo
    }

    fn try_reduce(&self) -> Result<crate::Reduction, String> {
        let head = Head { head_repository: "github.com/me/r".parse().unwrap(), branch: "fix".to_owned() };
        let case = IssueFix {
            issue: "github.com/o/r/issues/7".parse().unwrap(),
            base: "main".to_owned(),
            head,
            checkout: "HEAD".to_owned(),
            check: Some(vec!["test".to_owned()]),
            draft: false,
        };
        case.reduce(&Situation { steps: &self.steps, seen: Some(&json!(self.facts)), busy: self.busy })
    }

    fn proposed(&self) -> String {
        let shown = self.reduce().proposals.into_iter().map(|proposal| match proposal {
            Proposal::Add { aside: true, .. } | Proposal::Note(_) | Proposal::Record { .. } => {
                panic!("only a study proposes that")
            }
            Proposal::Add { key, todo, merges, .. } => {
                let effect = todo.terms.effect.map(|effect| format!(" by {}", effect.kind));
                format!("{key}{}", effect.or(merges.map(|it| format!(" merging {it}"))).unwrap_or_default())
            }
            Proposal::Withdraw { key, .. } => format!("withdraw {key}"),
            Proposal::End { status, .. } => format!("end {status}"),
        });
        let shown = shown.collect::<Vec<_>>().join(", ");
        "ABC".chars().fold(shown, |shown, letter| shown.replace(commit(letter).as_str(), &letter.to_string()))
    }
}

#[track_caller]
fn table<const N: usize>(rows: [(Scene, &str); N]) {
    for (row, (scene, expected)) in rows.iter().enumerate() {
        assert_eq!(scene.proposed(), *expected, "row {}", row + 1);
    }
}

#[test]
fn the_groundwork_goes_a_step_at_a_time_and_ends_at_a_gate() {
    table([
        (fresh(), "feasibility"),
        (fresh().step("feasibility", Open), ""),
        (fresh().step("feasibility", Done), "reproduction"),
        (fresh().step("feasibility", Done).step("reproduction", Done).work('A'), "fix"),
        (fixed().step("fix", Open), ""),
        (fixed(), "publish:A.0 by github.open_pull_request"),
        (fixed().busy(), ""),
        (fixed().step("publish:A.0", Open), ""),
        (fixed().step("publish:A.0", Open).busy(), "withdraw publish:A.0"),
        (fixed().step("publish:A.0", Open).work('B'), "withdraw publish:A.0, publish:B.0 by github.open_pull_request"),
        (fixed().unchanged(), "stuck:fix"),
        (fixed().step("stuck:fix", Open), "withdraw stuck:fix, publish:A.0 by github.open_pull_request"),
    ]);
}

#[test]
fn an_objection_gives_one_revision_and_then_a_new_gate() {
    let rejected = || fixed().step("publish:A.0", Cancelled).objected();
    table([
        (rejected(), "revise:A.0"),
        (rejected().step("revise:A.0", Open), ""),
        (rejected().step("revise:A.0", Done), "publish:A.1 by github.open_pull_request"),
        (published().work('B').step("publish:B.0", Cancelled).objected().review("r"), "revise:B.0"),
    ]);
}

#[test]
fn what_ends_a_case() {
    table([
        (fresh().step("feasibility", Cancelled), "end cancelled"),
        (fixed().step("reproduction", Cancelled), "end cancelled"),
        (fixed().step("fix", Cancelled), "end cancelled"),
        (fixed().step("publish:A.0", Cancelled), "end cancelled"),
        (fixed().issue_closed(), "end cancelled"),
        (published().issue_closed(), ""),
        (published().draft().step("ready:A.0", Cancelled), ""),
        (published().red().review("r").conflict().pull(|pull| pull.state = PullState::Merged), "end done"),
        (published().red().pull(|pull| pull.state = PullState::Closed), "end cancelled"),
    ]);
}

#[test]
fn troubles_are_taken_in_order() {
    table([
        (published().red().review("r").conflict().draft(), "checks:A"),
        (published().review("r").review("s").conflict().draft(), "review:r@A"),
        (published().conflict().draft(), "conflict:A merging C"),
        (published().pull(|pull| pull.merge = Merge::Behind(commit('C'))), "conflict:A merging C"),
        (published().draft(), "ready:A.0 by github.mark_ready"),
        (published().draft().step("ready:A.0", Open).red(), "withdraw ready:A.0, checks:A"),
        (published().red().busy(), "checks:A"),
        (published().red().check(Verdict::Pending), "checks:A"),
        (published().check(Verdict::Halted).check(Verdict::Pending), ""),
        (published().check(Verdict::Halted).check(Verdict::Passed), "stuck:A"),
        (published().check(Verdict::Passed), ""),
        (published().pull(|pull| pull.merge = Merge::Unknown), ""),
        (published(), ""),
    ]);
}

#[test]
fn one_failure_gives_one_todo_and_then_goes_to_the_owner() {
    table([
        (published().red().review("r").step("checks:A", Open), ""),
        (published().check(Verdict::Pending).step("checks:A", Open), ""),
        (published().check(Verdict::Passed).step("checks:A", Open), "withdraw checks:A"),
        (published().red().step("checks:A", Done).work('B'), "publish:B.0 by github.push"),
        (published().red().step("checks:A", Done).work('B').busy(), ""),
        (published().red().step("checks:A", Done), "stuck:checks:A"),
        (published().red().review("r").step("checks:A", Done), "review:r@A"),
        (published().step("checks:A", Done).step("stuck:checks:A", Open), "withdraw stuck:checks:A"),
        (published().review("r").step("review:r@A", Done), "stuck:review:r@A"),
        (published().review("r").step("review:r@A", Done).work('B').head('B').unchanged(), ""),
        (published().review("r").review("s").step("review:r@A", Done).work('B'), "review:s@B"),
        (published().step("review:r@A", Open), "withdraw review:r@A"),
        (published().conflict().step("conflict:A", Done), "stuck:conflict:A"),
    ]);
}

#[test]
fn a_review_is_answered_only_by_a_commit_made_after_its_step_began() {
    let mended = || published().work('B').step("publish:B.0", Done).head('B').unchanged().review("r");
    table([
        (mended(), "review:r@B"),
        (mended().step("review:r@B", Open), ""),
        (mended().step("review:r@B", Done), "stuck:review:r@B"),
        (mended().step("review:r@A", Done), ""),
        (mended().step("review:rr@A", Open), "withdraw review:rr@A, review:r@B"),
    ]);
}

#[test]
fn a_cancelled_repair_goes_to_the_owner() {
    let red = || published().red().step("checks:A", Cancelled);
    table([
        (red(), "stuck:checks:A"),
        (red().step("stuck:checks:A", Done), ""),
        (published().review("r").step("review:r@A", Cancelled), "stuck:review:r@A"),
        (published().conflict().step("conflict:A", Cancelled), "stuck:conflict:A"),
    ]);
    assert!(red().added().text.contains("was cancelled"));
}

#[test]
fn an_objection_to_marking_a_draft_ready_gives_a_revision_too() {
    let rejected = || published().draft().step("ready:A.0", Cancelled).objected();
    table([
        (rejected(), "revise:A.0"),
        (rejected().step("revise:A.0", Done), "ready:A.1 by github.mark_ready"),
        (rejected().step("revise:A.0", Done).work('B'), "publish:B.1 by github.push"),
    ]);
    assert!(rejected().added().text.contains("Add a test"));
}

#[test]
fn a_declined_push_is_a_blocker_and_the_pull_request_is_still_watched() {
    let declined = || published().work('B').step("publish:B.0", Cancelled);
    let told = || declined().step("stuck:publish:B.0", Open);
    table([
        (declined(), "stuck:publish:B.0"),
        (told(), ""),
        (told().work('C'), "withdraw stuck:publish:B.0, publish:C.0 by github.push"),
        (told().pull(|pull| pull.state = PullState::Merged), "end done"),
    ]);
}

#[test]
fn a_pull_request_that_is_no_longer_listed_fails_the_probe() {
    assert!(fixed().step("publish:A.0", Done).try_reduce().unwrap_err().contains("no longer lists"));
}

#[test]
fn an_old_head_does_not_speak_for_a_new_one() {
    let pushed = || published().work('B').step("publish:B.0", Done);
    let shown = || pushed().head('B').unchanged();
    let old_checks = |pull: &mut Pull| pull.checks.commit = Some(commit('A'));
    table([
        (pushed().red().conflict().draft(), ""),
        (shown().red().pull(old_checks), ""),
        (shown().red().step("checks:A", Done), "checks:B"),
        (shown().check(Verdict::Passed).pull(old_checks).step("checks:B", Open), ""),
    ]);
    assert!(shown().check(Verdict::Passed).reduce().status.ends_with("checks pass"));
    assert!(shown().check(Verdict::Passed).pull(old_checks).reduce().status.ends_with("no checks yet"));
}

#[test]
fn what_others_pushed_is_merged_before_anything_is_added_to_it() {
    table([
        (published().moved(), ""),
        // They rewrote what we had published.
        (published().work('A').moved(), ""),
        (published().work('A').moved().red(), "sync:C merging C"),
        (published().moved().red().step("checks:A", Open), "withdraw checks:A, sync:C merging C"),
        (published().work('B').moved().step("publish:B.0", Open), "withdraw publish:B.0, sync:C merging C"),
        (published().work('B').moved().step("sync:C", Done), "stuck:sync:C"),
        (published().work('B').head('C').step("sync:C", Done).red(), "checks:C"),
        (
            published().work('B').head('C').step("sync:C", Done).red().step("checks:C", Done),
            "publish:B.0 by github.push",
        ),
        (published().work('B').head('C').step("sync:C", Done), "publish:B.0 by github.push"),
    ]);
}

#[test]
fn others_words_are_only_ever_quoted_and_only_as_many_as_fit() {
    let mut flooded = published();
    for _ in 0..1_000 {
        flooded = flooded.red();
    }
    let todo = flooded.added();
    let left_out = 1_000 - todo.terms.untrusted.flatten().unwrap().len();
    assert!(todo.text.contains(&format!("{left_out} of the 1000 texts are left out")), "{}", todo.text);
    assert!(!fresh().added().text.contains("left out"));
    for scene in [fresh(), published().review("r"), flooded] {
        let reduction = scene.reduce();
        let [Proposal::Add { todo, .. }, ..] = &reduction.proposals[..] else { panic!("{reduction:?}") };
        let quoted = json!(todo.terms.untrusted).to_string();
        assert!(quoted.contains("THEIRS") && quoted.len() <= limits::UNTRUSTED);
        assert!(!todo.text.contains("THEIRS") && !reduction.status.contains("THEIRS"));
    }
}

#[test]
fn a_title_can_neither_mention_nor_close() {
    for (theirs, ours) in [
        ("C# crashes on #", "C# crashes on #"),
        ("cc @team, closes #9 and o/r#10", "cc team, closes and"),
        ("fixes GH-9\nfixes https://github.com/o/r/issues/9", "fixes fixes"),
        ("fixes #@9 or #\u{200b}9\u{1b}", "fixes or"),
    ] {
        assert_eq!(inert(theirs), ours);
    }
}

#[test]
fn an_effect_is_read_back_from_its_content_and_held_to_its_scope() {
    let mut effect = fixed().added().terms.effect.unwrap();
    let Ok(Act::OpenPullRequest(open)) = Act::of(&effect) else { panic!() };
    assert_eq!((open.title.as_str(), &open.push.commit), ("Fix #7: It breaks", &commit('A')));
    effect.content["commit"] = "--force".into();
    assert!(Act::of(&effect).unwrap_err().contains("whole hash"));
    (effect.content["commit"], effect.content["repository"]) = (json!(commit('A')), "github.com/o/other".into());
    assert!(Act::of(&effect).unwrap_err().contains("scope"));
}
