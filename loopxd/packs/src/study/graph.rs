//! What a study records in the Explore graph. All its keys start with its name.

use loopx_proto::{Key, NewEdge, NewNode, NodeKind, Relation, ResultClass, Run, Score, Stage, Trial};

use super::{Study, judge::brief, score};
use crate::Proposal;

fn node(key: &Key, kind: NodeKind, text: &str) -> NewNode {
    NewNode { key: key.clone(), kind: Some(kind), text: Some(brief(text)), todo: None, score: None }
}

fn edge(from: &Key, relation: Relation, to: &Key) -> NewEdge {
    NewEdge { from: from.clone(), relation, to: to.clone() }
}

impl Study {
    pub(super) fn key(&self, within: impl std::fmt::Display) -> Key {
        format!("{}/{within}", self.name).parse().expect("names make a key")
    }

    pub fn record_question(&self) -> Proposal {
        let nodes = vec![node(&self.name, NodeKind::Question, &self.question)];
        Proposal::Record { nodes, edges: Vec::new(), evidence: Vec::new() }
    }

    pub fn record_hypothesis(&self, trial: &Trial) -> Proposal {
        let key = self.key(&trial.candidate);
        let edges = vec![edge(&key, Relation::SubtopicOf, trial.under.as_ref().unwrap_or(&self.name))];
        Proposal::Record {
            nodes: vec![node(&key, NodeKind::Hypothesis, &trial.hypothesis)],
            edges,
            evidence: Vec::new(),
        }
    }

    /// A run without a comparable score is a finding, which bears on no hypothesis.
    pub(super) fn record_run(&self, trial: &Trial, run: &Run) -> Option<Proposal> {
        let judgement = run.judgement.as_ref().filter(|_| !trial.is_baseline())?;
        let (key, hypothesis) =
            (self.key(format!("{}/{}", trial.candidate, trial.runs.len())), self.key(&trial.candidate));
        let window = self.contract.window_of(run.stage);
        let text = format!("{} on {window}, {}: {}", trial.candidate, judgement.class, judgement.cause);
        let score = judgement.score.map(|value| Score {
            metric: format!("{} on {window}", self.contract.metric),
            value,
            baseline: judgement.baseline,
        });
        let kind = if score.is_some() { NodeKind::Experiment } else { NodeKind::Finding };
        let edge = match judgement.class {
            ResultClass::GuardrailBreach | ResultClass::NoGain => edge(&key, Relation::Refutes, &hypothesis),
            ResultClass::Gain if run.stage == self.last_stage() => edge(&key, Relation::Supports, &hypothesis),
            _ => edge(&hypothesis, Relation::LeadsTo, &key),
        };
        let evidence = vec![format!("job:{}", run.key), format!("commit:{}", run.revision)];
        Some(Proposal::Record {
            nodes: vec![NewNode { score, ..node(&key, kind, &text) }],
            edges: vec![edge],
            evidence,
        })
    }

    /// Only a study that has met its target, or has none and has scored a candidate, answers its question.
    pub(super) fn record_end(&self, trials: &[Trial]) -> Proposal {
        let is_scored = |trial: &Trial| score(trial, Stage::Dev).is_some();
        let key = self.key(format!("end.{}", trials.iter().filter_map(|trial| trial.promotion).max().unwrap_or(0)));
        let edge =
            match self.meets_target(trials) || self.contract.target.is_none() && trials.iter().skip(1).any(is_scored) {
                true => edge(&key, Relation::Answers, &self.name),
                false => edge(&self.name, Relation::LeadsTo, &key),
            };
        let nodes = vec![node(&key, NodeKind::Finding, &self.standing(trials))];
        Proposal::Record { nodes, edges: vec![edge], evidence: Vec::new() }
    }
}
