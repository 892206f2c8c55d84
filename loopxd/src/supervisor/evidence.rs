//! In a git project, a `commit:` reference that names no commit is no evidence.

use loopx_proto::{GoalId, Outcome, Receipt, Refusal, limits};

use super::Runner;

pub(super) fn hash(reference: &str) -> Option<&str> {
    Some(reference.trim().strip_prefix("commit:")?.split_whitespace().next().unwrap_or_default())
}

impl Runner {
    pub(crate) async fn vet_evidence(&self, goal: &GoalId, receipt: &mut Receipt) -> Result<(), Refusal> {
        let hashes: Vec<_> = receipt.evidence.iter().filter_map(|reference| hash(reference)).collect();
        if hashes.is_empty() || receipt.evidence.len() > limits::EVIDENCE_REFS {
            return Ok(());
        }
        let project = self.engine.read(goal.clone(), |view| Ok(view.own_project().cloned())).await?;
        let Some(project) = project.filter(|project| project.root != project.directory) else { return Ok(()) };
        let workdir = self.workdir_at(goal, project.directory);
        // Without a git to ask, it is taken on trust like any other reference.
        let mut known = workdir.git().has_commits(&hashes).await.unwrap_or_default().into_iter();
        receipt.evidence.retain(|reference| hash(reference).is_none() || known.next().unwrap_or(true));
        if receipt.evidence.is_empty() && matches!(receipt.outcome, Outcome::Done | Outcome::Progress) {
            return Err(Refusal::invalid("evidence: the project has no such commit")
                .hint("Give the hash of a commit that exists, or another kind of reference."));
        }
        Ok(())
    }
}
