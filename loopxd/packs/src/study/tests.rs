use std::collections::BTreeMap;

use loopx_proto::{CardId, CardStatus, NextStep, ResultClass, Stage, TrialState, decode};
use serde_json::{Value, json};

use super::{judge::Reference, *};
use crate::{Proposal, Situation, Step};

fn study() -> Study {
    let contract = json!({"metric": "m", "direction": "maximize", "min_gain": 0.1, "window": "w", "evaluator": ["true"],
        "artefacts": ["model"], "guardrails": [{"metric": "size", "at_most": 5}], "retries": 1, "candidates": 2});
    Study {
        name: "g".parse().unwrap(),
        question: "?".into(),
        contract: decode(contract).unwrap(),
        protected: Vec::new(),
    }
}

fn result(revision: &str, changes: Value) -> Value {
    let mut result = json!({"job_id": "j", "revision": revision, "window": "w", "evaluator": "e", "artefacts": ["model"],
        "metrics": {"m": 0.3, "size": 5}});
    result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    result
}

#[test]
fn a_result_is_judged_in_the_contracts_order() {
    use {NextStep::*, ResultClass::*};
    let run = Run {
        key: "k".parse().unwrap(),
        stage: Stage::Dev,
        revision: "r".into(),
        job_id: Some("j".into()),
        judgement: None,
    };
    for (changes, class, next) in [
        (json!({}), Gain, Promote),
        (json!({"metrics": {"m": 0.299, "size": 5}}), NoGain, NoPromote),
        (json!({"metrics": {"m": 9, "size": 6}}), GuardrailBreach, NoPromote),
        (json!({"metrics": {"m": null, "size": 6}}), NotComparable, Repair),
        (json!({"metrics": {"m": "9", "size": 1}}), NotComparable, Repair),
        (json!({"metrics": {"m": 9}}), NotComparable, Repair),
        (json!({"fault": "model"}), ModelFailure, Repair),
        (json!({"fault": "infrastructure", "window": null, "artefacts": []}), InfrastructureFailure, Retry),
        (json!({"artefacts": [], "metrics": {}}), Incomplete, Repair),
        (json!({"window": "other", "artefacts": []}), NotComparable, Repair),
        (json!({"window": null}), NotComparable, Repair),
        (json!({"revision": "other", "fault": "infrastructure"}), NotComparable, Repair),
        (json!({"evaluator": "other"}), NotComparable, Repair),
        (json!({"job_id": "other"}), NotComparable, Repair),
    ] {
        let reference = Reference { score: 0.2, evaluator: Some("e") };
        let judged = study().judge(&run, &decode(result("r", changes.clone())).unwrap(), Some(&reference));
        assert_eq!((judged.class, judged.next), (class, next), "{changes}");
        assert_eq!(judged.score.is_some(), matches!(next, Promote | NoPromote), "{changes}");
    }
}

/// A kernel in which each launch succeeds at once.
struct Scene {
    trials: Vec<Trial>,
    steps: BTreeMap<String, Step>,
}

impl Scene {
    fn new() -> Self {
        let named = |name: &str| trial(name.parse().unwrap(), name.into(), Some(name.into()));
        let mut scene =
            Self { trials: vec![baseline("baseline".into()), named("a"), named("b")], steps: BTreeMap::new() };
        scene.see(json!({}));
        scene.end("baseline", 1, json!({}));
        scene
    }

    fn see(&mut self, seen: Value) {
        let room = 2 - running(&self.trials).count();
        let situation = Situation { steps: &self.steps, seen: Some(&seen), busy: false };
        for proposal in study().reduce(&situation, Lab { trials: &self.trials, room }).unwrap().proposals {
            match proposal {
                Proposal::Note(new) => {
                    *self.trials.iter_mut().find(|it| it.candidate == new.candidate).unwrap() = *new.clone()
                }
                Proposal::Add { key, todo, .. } => {
                    let status = if todo.text.starts_with("Launch") { CardStatus::Done } else { CardStatus::Open };
                    self.steps.insert(key, Step { read_back: Some("j".into()), ..Step::new(CardId(1), status) });
                }
                _ => {}
            }
        }
    }

    fn end(&mut self, name: &str, run: u32, changes: Value) {
        self.see(json!({format!("g/{name}/{run}"): result(name, changes)}));
    }

    fn states(&self) -> [TrialState; 2] {
        [self.trials[1].state, self.trials[2].state]
    }
}

#[test]
fn an_unscored_attempt_is_retried_a_bounded_number_of_times() {
    let mut scene = Scene::new();
    scene.end("a", 1, json!({"fault": "infrastructure"}));
    scene.end("b", 1, json!({"fault": "model"}));
    assert_eq!(scene.states(), [TrialState::Running, TrialState::Building]);
    scene.end("a", 2, json!({"fault": "infrastructure"}));
    assert_eq!((scene.states()[0], scene.trials[1].runs.len()), (TrialState::Unscored, 2));
}

#[test]
fn a_gain_that_another_overtakes_is_neither_promoted_nor_refuted() {
    let mut scene = Scene::new();
    let scoring = |name, m: f64| result(name, json!({"metrics": {"m": m, "size": 1}}));
    scene.see(json!({"g/a/1": scoring("a", 0.5), "g/b/1": scoring("b", 0.7)}));
    assert!(!scene.steps.contains_key("g/a/promote"));
    scene.steps.get_mut("g/b/promote").unwrap().status = CardStatus::Done;
    scene.see(json!({}));
    assert_eq!(scene.states(), [TrialState::PassedOver, TrialState::Promoted]);
}

#[test]
fn a_result_for_an_unknown_job_is_refused() {
    let Scene { trials, steps } = Scene::new();
    let seen = json!({"g/z/1": result("z", json!({}))});
    let refused =
        study().reduce(&Situation { steps: &steps, seen: Some(&seen), busy: false }, Lab { trials: &trials, room: 0 });
    assert!(refused.unwrap_err().contains("g/z/1"));
}

#[test]
fn a_candidate_is_compared_with_the_code_that_it_changed_and_only_a_read_back_promotes() {
    let mut scene = Scene::new();
    scene.end("a", 1, json!({"metrics": {"m": 0.9, "size": 1}}));
    scene.steps.get_mut("g/a/promote").unwrap().status = CardStatus::Done;
    scene.trials[2] = trial("b".parse().unwrap(), "b".into(), None);
    let built =
        Step { base: Some("baseline".into()), commit: Some("b".into()), ..Step::new(CardId(1), CardStatus::Done) };
    scene.steps.insert("build:b:0".into(), built);
    scene.see(json!({}));
    scene.end("b", 1, json!({"metrics": {"m": 0.6, "size": 1}}));
    assert_eq!(scene.states(), [TrialState::Promoted, TrialState::PassedOver]);

    let mut scene = Scene::new();
    scene.end("a", 1, json!({"metrics": {"m": 0.9, "size": 1}}));
    scene.steps.insert("g/a/promote".into(), Step::new(CardId(1), CardStatus::Done));
    scene.see(json!({}));
    assert_eq!(scene.states()[0], TrialState::PassedOver);
}
