//! Whether this machine is able to go on with a goal that another ran.

use std::{path::Path, time::Duration};

use loopx_kernel::{Needs, TakeOver};
use loopx_proto::{Env, GoalId, Refusal};
use tokio_util::sync::CancellationToken;

use super::{Runner, check::can_run};
use crate::git::Git;

/// Nothing tells the daemon that the owner has fetched a branch or installed a program.
const RECHECK: Duration = Duration::from_secs(5);

impl Runner {
    pub(super) async fn take_over(
        &self,
        goal: &GoalId,
        needs: &Needs,
        stop: &CancellationToken,
    ) -> Result<(), Refusal> {
        let lacks = self.lacks(goal, needs, self.project(goal).await?.directory, None).await;
        let is_able = lacks.is_none();
        self.report(TakeOver { goal: goal.clone(), needs: needs.clone(), lacks }, stop).await?;
        if !is_able {
            stop.run_until_cancelled(tokio::time::sleep(RECHECK)).await;
        }
        Ok(())
    }

    /// The first thing that is missing in `directory`, with `env` or else the goal's environment.
    pub(crate) async fn lacks(
        &self,
        goal: &GoalId,
        needs: &Needs,
        directory: String,
        env: Option<Env>,
    ) -> Option<String> {
        let spec = self.spec(Vec::new(), directory, env.or_else(|| self.files.env(goal).unwrap_or_default()));
        if let Some(machine) = &needs.study_on {
            return Some(format!("the candidates and jobs of its study are on {machine}"));
        }
        if let Some(program) = needs.programs.iter().find(|program| !can_run(program, &spec)) {
            return Some(format!("{program}, which a host needs, cannot be run there"));
        }
        let (git, branch) =
            (Git { directory: Path::new(&spec.directory), env: spec.env.as_ref(), author: "" }, goal.branch());
        let tip = format!("refs/heads/{branch}");
        if let Some(work) = &needs.on_branch
            && git.succeeds(&["merge-base", "--is-ancestor", "--end-of-options", work, &tip]).await != Ok(true)
        {
            return Some(format!(
                "its branch {branch} lacks accepted work, which `git fetch REMOTE {branch}:{branch}` brings"
            ));
        }
        for commit in &needs.commits {
            if git.has_commits(&[commit]).await != Ok(vec![true]) {
                return Some(format!("its repository lacks the accepted commit {commit}"));
            }
        }
        None
    }
}
