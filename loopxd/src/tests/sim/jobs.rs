//! The supervisor's part: doing what is on a goal's agenda, with no child process.

use std::collections::BTreeSet;

use loopx_kernel::{
    Admit, EffectJob, EffectNews, EffectProgress, Finding, Job, Probed, ProviderChecked, Source, Subject, TakeOver,
    Verified,
};
use loopx_proto::{Actor, CheckStatus, Claim, GoalId, Key, ProviderProfile};

use super::{
    agents::{Character, character},
    call::{Call, Intent},
    dice::{Dice, EFFECT_KIND, name},
    model::Goal,
};
use crate::tests::world::failed_check;

/// The daemon runs only commands that the owner gave or approved.
pub(super) fn assert_allowed(goal: &Goal, job: &Job) {
    let commands = match job {
        Job::Verify(job) => &job.checks[..],
        Job::Probe(loopx_kernel::Probe { source: Source::Command { argv, .. }, .. }) => std::slice::from_ref(argv),
        _ => &[],
    };
    assert!(commands.iter().all(|argv| goal.commands.contains(argv)), "nobody approved {commands:?}");
}

/// The command with which a job reports. `outside` has the effects that have happened.
pub(super) fn perform(dice: &mut Dice, id: &GoalId, state: &mut Goal, job: Job, outside: &BTreeSet<Key>) -> Call {
    let (goal, by) = (id.clone(), Actor::Daemon);
    match job {
        Job::Turn(agent) => {
            let params = Claim::new(goal, agent);
            Call::made(by, move || Admit { params: params.clone(), supervised: true, worktree_of: None })
        }
        Job::Verify(job) => {
            let worker = state.turns.iter().find(|(_, turn)| job.subject == Subject::Turn(turn.revision));
            let lied = worker.is_some_and(|(agent, _)| character(agent) == Character::Lying);
            let finding = match dice.rng.u8(..24) {
                0 if !job.protected.is_empty() => Finding::Tampered(vec!["tests/all (changed)".to_owned()]),
                _ if job.checks.is_empty() => Finding::Passed(None),
                1 => failed_check(CheckStatus::CannotStart, ""),
                roll if lied || roll < 7 => failed_check(CheckStatus::Failed, &dice.text(3_000)),
                _ => Finding::Passed(None),
            };
            if matches!(finding, Finding::Passed(_)) {
                state.passed.drain(..state.passed.len().saturating_sub(32));
                state.passed.push(job.clone());
            }
            Call::new(by, Verified { goal, job, finding, output: String::new() })
        }
        Job::Probe(job) => {
            let seen = dice.among([Ok("0"), Ok("0"), Ok("0"), Ok("0"), Ok("1"), Ok("2"), Err("exited with status 1")]);
            Call::new(by, Probed { goal, job, result: seen.map(str::to_owned).map_err(str::to_owned) })
        }
        Job::CheckProvider(provider) => {
            let profile = ProviderProfile { ready: !dice.one_in(4), reason: None, effects: vec![name(EFFECT_KIND)] };
            Call::new(by, ProviderChecked { goal, provider, answer: Ok(profile) })
        }
        Job::Effect(job) if outside.contains(&job.effect.idempotency_key) => {
            report(id, &job, EffectNews::Applied("the post is there".to_owned()))
        }
        Job::Effect(job) => {
            report(id, &job, EffectNews::Absent("no such post".to_owned())).intending(Intent::Performs(Box::new(job)))
        }
        Job::TakeOver(needs) => Call::new(by, TakeOver { goal, needs, lacks: None }),
        job => panic!("nothing in a run asks for {job:?}"),
    }
}

pub(super) fn report(goal: &GoalId, job: &EffectJob, news: EffectNews) -> Call {
    Call::new(Actor::Daemon, EffectProgress { goal: goal.clone(), card: job.card, effect: job.effect.clone(), news })
}
