//! What a job's result amounts to. Only a comparable score can promote a candidate or refute it.

use loopx_proto::{Direction, JobFault, JobResult, Judgement, NextStep, ResultClass, Run, shorten, tail};

use super::Study;

/// What a result is compared with. The baseline itself has none.
pub(super) struct Reference<'a> {
    pub(super) score: f64,
    pub(super) evaluator: Option<&'a str>,
}

impl Study {
    /// To twelve digits of the larger, so that 0.3 is a gain of exactly 0.1 over 0.2.
    pub(super) fn gain(&self, score: f64, over: f64) -> f64 {
        let gain = if self.contract.direction == Direction::Maximize { score - over } else { over - score };
        let decimals = (11.0 - score.abs().max(over.abs()).log10().floor()).clamp(0.0, 300.0) as usize;
        format!("{gain:.decimals$}").parse().unwrap_or(gain)
    }

    pub(super) fn beats(&self, score: f64, other: f64) -> bool {
        self.gain(score, other) > 0.0 && self.gain(score, other) >= self.contract.min_gain
    }

    pub(super) fn judge(&self, run: &Run, result: &JobResult, reference: Option<&Reference<'_>>) -> Judgement {
        let number = |metric: &str| result.metrics.get(metric)?.as_f64().filter(|value| value.is_finite());
        let metrics = [&self.contract.metric].into_iter().chain(self.contract.guardrails.iter().map(|it| &it.metric));
        let unusable = self.unusable(run, result, reference).or_else(|| {
            let missing = metrics.into_iter().find(|metric| number(metric).is_none())?;
            Some((ResultClass::NotComparable, format!("{missing} is missing or not a finite number")))
        });
        let score = number(&self.contract.metric).filter(|_| unusable.is_none());
        let (class, cause) = unusable.unwrap_or_else(|| {
            let breach = self.contract.guardrails.iter().find_map(|guardrail| {
                let (metric, value) = (&guardrail.metric, number(&guardrail.metric)?);
                let low = guardrail.at_least.filter(|&least| value < least).map(|least| format!("below {least}"));
                let high = guardrail.at_most.filter(|&most| value > most).map(|most| format!("above {most}"));
                low.or(high).map(|side| format!("{metric} is {value}, {side}"))
            });
            let score = score.unwrap_or_default();
            let said = format!("{} is {score}", self.contract.metric);
            match (breach, reference.map(|it| it.score)) {
                (Some(breach), _) => (ResultClass::GuardrailBreach, breach),
                (None, None) => (ResultClass::Gain, said),
                (None, Some(old)) if self.beats(score, old) => (ResultClass::Gain, format!("{said}, against {old}")),
                (None, Some(old)) => (ResultClass::NoGain, format!("{said}, against {old}")),
            }
        });
        let next = match class {
            ResultClass::NotComparable | ResultClass::Incomplete | ResultClass::ModelFailure => NextStep::Repair,
            ResultClass::InfrastructureFailure => NextStep::Retry,
            ResultClass::GuardrailBreach | ResultClass::NoGain => NextStep::NoPromote,
            ResultClass::Gain => NextStep::Promote,
        };
        let output = result.output.as_deref().filter(|_| score.is_none()).map(|output| tail(output, 1_000).to_owned());
        let evaluator = result.evaluator.as_deref().map(brief);
        let baseline = reference.map(|it| it.score).filter(|_| score.is_some());
        Judgement { class, next, cause: brief(&cause), score, baseline, evaluator, output }
    }

    /// A job that failed is held only to what it got as far as reporting.
    fn unusable(
        &self,
        run: &Run,
        result: &JobResult,
        reference: Option<&Reference<'_>>,
    ) -> Option<(ResultClass, String)> {
        let evaluator = result.evaluator.as_deref().map(brief);
        // An agent may have named its commit by the start of its hash.
        let revision =
            result.revision.as_deref().map(|it| if it.starts_with(&run.revision) { &run.revision } else { it });
        let bound = [
            ("job", run.job_id.as_deref(), Some(result.job_id.as_str())),
            ("revision", Some(run.revision.as_str()), revision),
            ("window", Some(self.contract.window_of(run.stage)), result.window.as_deref()),
            ("evaluator", reference.and_then(|it| it.evaluator), evaluator.as_deref()),
        ];
        let mismatch = bound.into_iter().find_map(|(what, expected, reported)| match (expected, reported) {
            (Some(expected), Some(other)) if other != expected => {
                Some(format!("its {what} is {other:?}, not {expected:?}"))
            }
            (_, None) if result.fault.is_none() => Some(format!("it does not name its {what}")),
            _ => None,
        });
        let lacking =
            self.contract.artefacts.iter().find(|it| result.fault.is_none() && !result.artefacts.contains(it));
        let cause = || result.cause.clone().unwrap_or_else(|| "it failed".to_owned());
        match (mismatch, lacking, result.fault) {
            (Some(mismatch), ..) => Some((ResultClass::NotComparable, mismatch)),
            (_, Some(artefact), _) => Some((ResultClass::Incomplete, format!("it left no {artefact}"))),
            (.., Some(JobFault::Infrastructure)) => Some((ResultClass::InfrastructureFailure, cause())),
            (.., Some(JobFault::Model)) => Some((ResultClass::ModelFailure, cause())),
            _ => None,
        }
    }
}

pub(super) fn brief(text: &str) -> String {
    shorten(text.trim(), 500)
}
