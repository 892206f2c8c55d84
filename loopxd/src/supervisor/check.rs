//! Verification: the protected paths, then the checks, then the protected paths again.

use std::path::Path;

use loopx_kernel::{Finding, Verification, Verified, tail};
use loopx_proto::{CheckResult, CheckStatus, Dur, GoalId, Refusal, TryCheck, limits};
use tokio_util::sync::CancellationToken;

use super::Runner;
use crate::{
    process::{self, End, Limits, Ran, Spec},
    protected,
};

impl Runner {
    pub(super) async fn verify(
        &self,
        goal: &GoalId,
        job: &Verification,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let finding = self.examine(goal, job, stop).await;
        match finding.filter(|_| !stop.is_cancelled()) {
            Some(finding) => self.report(Verified { goal: goal.clone(), job: job.clone(), finding }, stop).await,
            None => Ok(()),
        }
    }

    async fn examine(&self, goal: &GoalId, job: &Verification, stop: &CancellationToken) -> Option<Finding> {
        if let Some(tampered) = tampering(job).await {
            return Some(tampered);
        }
        if job.checks.is_empty() {
            return Some(Finding::Passed);
        }
        let _slot = stop.run_until_cancelled(self.checks.acquire()).await?;
        for (index, argv) in job.checks.iter().enumerate() {
            let result = match self.spec_for(goal, argv.clone(), job.directory.clone()) {
                Ok(spec) => result(check(spec, job.limit, stop).await),
                Err(cause) => result(Ran::cannot_start(cause)),
            };
            if result.status != CheckStatus::Passed {
                return Some(Finding::Check(index, result));
            }
        }
        // A check runs code that the agent wrote.
        Some(tampering(job).await.unwrap_or(Finding::Passed))
    }

    pub(crate) async fn try_check(&self, params: TryCheck, stop: &CancellationToken) -> CheckResult {
        let ran = check(self.spec(params.check, params.project, params.env), params.timeout, stop).await;
        // No agent has had a turn yet, so a command that is missing anywhere in the line is more likely a typo.
        let end = if ran.end == End::Exited(127) {
            End::CannotStart(tail(ran.stdout.trim(), 300).to_owned())
        } else {
            ran.end
        };
        result(Ran { end, ..ran })
    }
}

async fn tampering(job: &Verification) -> Option<Finding> {
    let differences = match protected::scan(job.directory.clone(), job.protected.clone()).await {
        Ok(now) => job.baseline.differences(&now),
        Err(refusal) => vec![refusal.message],
    };
    (!differences.is_empty()).then_some(Finding::Tampered(differences))
}

async fn check(spec: Spec, time: Dur, stop: &CancellationToken) -> Ran {
    let spec = Spec { merge_output: true, ..spec };
    let mut ran =
        process::run(&spec, Limits { time, flood: u64::MAX, keep: limits::OUTPUT_TAIL }, stop.cancelled()).await;
    if let (End::Exited(126 | 127), Some(program)) = (&ran.end, missing_program(&spec)) {
        ran.end = End::CannotStart(format!("{program} is not a command that can be run"));
    }
    ran
}

fn result(ran: Ran) -> CheckResult {
    let status = match ran.end {
        End::Exited(0) => CheckStatus::Passed,
        End::CannotStart(_) => CheckStatus::CannotStart,
        End::TimedOut(_) => CheckStatus::TimedOut,
        _ => CheckStatus::Failed,
    };
    CheckResult {
        status,
        ending: ran.end.to_string(),
        output: tail(ran.stdout.trim_end(), limits::OUTPUT_TAIL).to_owned(),
    }
}

/// A shell always starts, and exits with 126 or 127 if the command that it was given does not. So does a check that
/// started and then missed something that the agent should have built, which is the agent's failure. The two differ
/// in whether the first word of the shell's command can be run.
fn missing_program(spec: &Spec) -> Option<&str> {
    let [_, flag, line] = spec.argv.as_slice() else { return None };
    let program = line.split_whitespace().find(|word| !word.contains('=')).filter(|_| flag == "-c")?;
    let plain = program.chars().all(|c| c.is_alphanumeric() || "._-+/".contains(c));
    let builtin =
        ["cd", "set", "export", "source", ".", "exec", "exit", "if", "for", "while", "case"].contains(&program);
    let directory = Path::new(&spec.directory);
    let found = if program.contains('/') {
        process::is_executable(&directory.join(program))
    } else {
        process::on_path(program, spec.env.as_ref())
    };
    (plain && !builtin && !found).then_some(program)
}
