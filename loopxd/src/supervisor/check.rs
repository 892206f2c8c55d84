//! Verification: what the turn changed, and then its checks.

use loopx_kernel::{Finding, Place, Verification, Verified, excerpt};
use loopx_os::program;
use loopx_proto::{CheckResult, CheckStatus, Dur, GoalId, Refusal, TryCheck, limits};
use tokio_util::sync::CancellationToken;

use super::{Runner, confine, worktrees};
use crate::{
    process::{self, End, Limits, Ran, Spec},
    protected,
    worktree::{BRANCH_WORKTREE, Worktree},
};

impl Runner {
    pub(super) async fn verify(
        &self,
        goal: &GoalId,
        job: &Verification,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let mut output = String::new();
        let examined = self.examine(goal, job, &mut output, stop).await;
        let finding = examined.unwrap_or_else(|cause| Some(Finding::Unusable(cause)));
        match finding.filter(|_| !stop.is_cancelled()) {
            Some(finding) => {
                self.report(Verified { goal: goal.clone(), job: job.clone(), finding, output }, stop).await
            }
            None => Ok(()),
        }
    }

    /// `None` if it was stopped. An error is why its workspace cannot be used.
    async fn examine(
        &self,
        goal: &GoalId,
        job: &Verification,
        output: &mut String,
        stop: &CancellationToken,
    ) -> Result<Option<Finding>, String> {
        let name = match &job.place {
            Place::Shared => None,
            Place::Worktree { agent, .. } => Some(agent.as_str()),
            Place::Branch => Some(BRANCH_WORKTREE),
        };
        let mut worktree = None;
        if let Some(name) = name {
            let project = self.project(goal).await.map_err(|refusal| refusal.message)?.directory;
            worktree = Some(self.worktree(goal, name, &project).await?);
        }
        let before = match (&job.place, &worktree) {
            (Place::Worktree { write_scopes, merges, .. }, Some(own)) => {
                worktrees::inspect(own, job, write_scopes, merges.as_deref()).await?
            }
            (_, Some(branch)) => {
                self.get_ready(branch, stop.cancelled()).await?;
                branch.reset_to_branch().await.map(|()| Finding::Passed(None))?
            }
            (_, None) => compare(job).await,
        };
        if job.checks.is_empty() || !matches!(before, Finding::Passed(_)) {
            return Ok(Some(before));
        }

        let Some(_slot) = stop.run_until_cancelled(self.checks.acquire()).await else { return Ok(None) };
        worktree.iter().try_for_each(Worktree::mark_used)?;
        let directory = worktree.as_ref().map_or_else(|| job.directory.clone(), Worktree::workspace);
        for (index, argv) in job.checks.iter().enumerate() {
            let spec = self.spec_for(goal, argv.clone(), directory.clone())?;
            let wrapper = job.sandbox.as_ref().map(|sandbox| confine::wrapper(sandbox, &spec, self.files.home()));
            let result = result(check(spec, &wrapper.unwrap_or_default(), job.limit, stop).await);
            if result.status != CheckStatus::Passed {
                return Ok(Some(Finding::Check(index, result)));
            }
            *output = result.output;
        }
        // A check runs code that the agent wrote. In a worktree, what that changes is never committed.
        Ok(Some(if worktree.is_some() { before } else { compare(job).await }))
    }

    pub(crate) async fn try_check(&self, params: TryCheck, stop: &CancellationToken) -> CheckResult {
        let ran = check(self.spec(params.check, params.project, params.env), &[], params.timeout, stop).await;
        // No agent has had a turn yet, so a command that is missing anywhere in the line is more likely a typo.
        let end = if ran.end == End::Exited(127) { End::CannotStart(excerpt(ran.stdout.trim(), 300)) } else { ran.end };
        result(Ran { end, ..ran })
    }
}

async fn compare(job: &Verification) -> Finding {
    let differences = match protected::scan(job.directory.clone(), job.protected.clone()).await {
        Ok(now) => job.baseline.differences(&now),
        Err(refusal) => vec![refusal.message],
    };
    if differences.is_empty() { Finding::Passed(None) } else { Finding::Tampered(differences) }
}

/// `wrapper` is the sandbox's command, or empty.
async fn check(spec: Spec, wrapper: &[String], time: Dur, stop: &CancellationToken) -> Ran {
    let wrapped = Spec { argv: [wrapper, &spec.argv].concat(), merge_output: true, ..spec.clone() };
    let ran =
        process::run(&wrapped, Limits { time, flood: u64::MAX, keep: 8 * limits::OUTPUT_TAIL }, stop.cancelled()).await;
    let missing = |program| Some(format!("{program} is not a command that can be run"));
    // A shell always starts, and exits with 126 or 127 if the command that it was given does not. So does a check that
    // started and then missed something that the agent should have built, which is the agent's failure. The two differ
    // in whether the first word of the shell's command can be run.
    let cause = match (&ran.end, program::missing_program(&spec.argv, &spec.directory, spec.env.as_ref())) {
        (End::Exited(126 | 127), Some(program)) => missing(program),
        // A sandbox that starts and then cannot run the check exits as if the check had failed.
        (End::Exited(1..), _) if !wrapper.is_empty() && !can_run(&spec.argv[0], &spec) => missing(&spec.argv[0]),
        (End::Exited(1..), _) if !wrapper.is_empty() => confine::fault(wrapper, &spec).await,
        _ => None,
    };
    Ran { end: cause.map_or(ran.end, End::CannotStart), ..ran }
}

pub(super) fn can_run(program: &str, spec: &Spec) -> bool {
    program::can_run(program, &spec.directory, spec.env.as_ref())
}

fn result(ran: Ran) -> CheckResult {
    let status = match ran.end {
        End::Exited(0) => CheckStatus::Passed,
        End::CannotStart(_) => CheckStatus::CannotStart,
        End::TimedOut(_) => CheckStatus::TimedOut,
        _ => CheckStatus::Failed,
    };
    CheckResult { status, ending: ran.end.to_string(), output: excerpt(&ran.stdout, limits::OUTPUT_TAIL) }
}
