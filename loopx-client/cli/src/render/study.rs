//! A study's report, in Markdown. Every figure in it is the daemon's.

use loopx_proto::{Contract, Run, Study, Trial};

use super::{
    command, lines,
    markdown::{code, text},
    words,
};

fn contract(contract: &Contract) -> Vec<String> {
    let bounds = contract.guardrails.iter().flat_map(|it| {
        let bound =
            |side, bound: Option<f64>| bound.map(|bound| format!("- Keep {} {side} {bound}.", text(&it.metric, 60)));
        [bound("at or above", it.at_least), bound("at or below", it.at_most)]
    });
    let holdout = contract.holdout.as_ref().map(|holdout| format!(", and then on {}", text(holdout, 60)));
    let aim = format!(
        "- The aim is to {} {} by {} or more on {}{}.",
        contract.direction,
        text(&contract.metric, 60),
        contract.min_gain,
        text(&contract.window, 60),
        holdout.unwrap_or_default()
    );
    let evaluator = format!("- The evaluator is {}.", code(&command(&contract.evaluator)));
    [aim].into_iter().chain(bounds.flatten()).chain([evaluator]).collect()
}

fn run(study: &Study, trial: &Trial, run: &Run) -> String {
    let result = match &run.judgement {
        None => "no result".to_owned(),
        Some(judged) if trial.is_baseline() && judged.score.is_some() => text(&judged.cause, 300),
        Some(judged) => format!("{}: {}", words(judged.class), text(&judged.cause, 300)),
    };
    let job = run.job_id.as_deref().map(|id| format!(", job {}", code(id))).unwrap_or_default();
    format!("- On {}, {result} (commit {:.10}{job}).", text(study.contract.window_of(run.stage), 60), run.revision)
}

pub(crate) fn report(study: &Study) -> String {
    let life = if study.monitor.is_some() { "It is under way." } else { "It has ended." };
    let mut page = vec![format!("# {}\n\n{life} {}.\n", text(&study.question, 500), text(&study.standing, 500))];
    page.extend(contract(&study.contract));
    for trial in &study.trials {
        let state = if trial.is_baseline() { String::new() } else { format!(": {}", words(trial.state)) };
        let params =
            (!trial.params.is_empty()).then(|| format!(" {}", code(&serde_json::json!(trial.params).to_string())));
        page.push(format!("\n## {}{state}\n", text(&trial.candidate, 60)));
        page.push(format!("Tried: {}{}\n", text(&trial.hypothesis, 500), params.unwrap_or_default()));
        page.extend(trial.runs.iter().map(|it| run(study, trial, it)));
        let last = trial.runs.last().and_then(|run| run.judgement.as_ref());
        let output = last.and_then(|judged| judged.output.as_deref()).filter(|output| !output.is_empty());
        page.extend(output.map(|output| format!("- Its last job printed: {}", text(output, 1_000))));
        let reason = trial.reason.iter().filter(|reason| last.is_none_or(|judged| !reason.ends_with(&judged.cause)));
        page.extend(reason.map(|reason| format!("- In the end {}.", text(reason, 300))));
    }
    lines(page)
}
