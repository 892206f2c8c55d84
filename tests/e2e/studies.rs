//! Auto ML and Auto Research: the examples as the docs run them, and a provider for a cluster.

use std::fs;

use serde_json::{Value, json};

use crate::{
    assert_has, run, running,
    support::{LOOPX, Sandbox, eventually},
};

/// Each job notes its key and its process, and then waits for as long as `~/hold` exists.
fn start(example: &str, flags: &[&str]) -> Sandbox {
    let mut sandbox = running();
    sandbox.sh(&format!("mkdir ~/bin; ln -s {LOOPX} ~/bin/loopx; rmdir ~/project"));
    let note = r#"echo "$LOOPX_JOB $1" >>~/jobs; echo $$ >>~/pids; while test -e ~/hold; do sleep 0.02; done"#;
    let spare = r#"test "$LOOPX_CANDIDATE" = baseline"#;
    sandbox.script(
        "bin/python3",
        &format!("test -z \"$LOOPX_JOB\" || {spare} || {{ {note}; }}\nexec /usr/bin/python3 \"$@\""),
    );
    sandbox.env.push(("PATH", format!("{}:/usr/bin:/bin", sandbox.path("bin").display())));
    fs::write(sandbox.path("hold"), "").unwrap();
    let mut example = sandbox.command(&format!("{}/examples/{example}/run", env!("CARGO_MANIFEST_DIR")));
    run(example.current_dir(sandbox.path("")).arg(&sandbox.project).args(flags)).ok();
    sandbox
}

fn restart_in_mid_job(sandbox: &mut Sandbox, jobs: usize) {
    sandbox.lines("jobs", jobs);
    sandbox.kill();
    sandbox.start(&[]);
    assert_eq!(sandbox.json(&["goal", "show"])["pools"][0]["taken"], jobs);
    fs::remove_file(sandbox.path("hold")).unwrap();
}

fn answer(sandbox: &Sandbox, goal: &str, words: &str, decision: &str) {
    let mut owner = sandbox.owner();
    let gate = eventually(words, || {
        let questions = owner.ok("listQuestions", json!({"goal": goal}))["items"].take();
        questions.as_array()?.iter().find(|it| it["text"].as_str().unwrap().contains(words)).cloned()
    });
    owner.ok("resolveGate", json!({"goal": goal, "gate": gate["id"], "decision": decision}));
}

/// Each candidate's state and the classes of its results.
fn trials(sandbox: &Sandbox, goal: &str) -> Vec<String> {
    let study = sandbox.owner().ok("getStudy", json!({"goal": goal}));
    let told = study["trials"].as_array().unwrap().iter().skip(1).map(|trial| {
        let classes = trial["runs"].as_array().into_iter().flatten().map(|run| &run["judgement"]["class"]);
        let words = [&trial["candidate"], &trial["state"]].into_iter().chain(classes).filter_map(Value::as_str);
        words.collect::<Vec<_>>().join(" ")
    });
    told.collect()
}

fn closes(sandbox: &Sandbox, goal: &str) {
    let mut owner = sandbox.owner();
    eventually("closure", || (owner.ok("getGoal", json!({"goal": goal}))["status"] == "closed").then_some(()));
}

fn hypotheses(sandbox: &Sandbox, goal: &str) -> Vec<Value> {
    let nodes = sandbox.owner().ok("getGraph", json!({"goal": goal}))["nodes"].take();
    let nodes = nodes.as_array().unwrap().iter().rev();
    nodes.filter(|node| node["kind"] == "hypothesis").map(|node| node["state"].clone()).collect()
}

fn assert_each_ran_once(sandbox: &Sandbox, commands: usize) {
    let ran = sandbox.lines("jobs", commands);
    assert_eq!((ran.len(), std::collections::BTreeSet::from_iter(&ran).len()), (commands, commands), "{ran:?}");
}

#[test]
fn auto_ml_classes_each_result_and_promotes_only_the_true_gain() {
    let mut sandbox = start("auto-ml", &[]);
    restart_in_mid_job(&mut sandbox, 2);
    answer(&sandbox, "ring", "Promote c4 in place of baseline", "approve");
    closes(&sandbox, "ring");
    let classed = [
        "c1 unscored infrastructure_failure",
        "c2 unscored not_comparable",
        "c3 refuted guardrail_breach",
        "c4 promoted gain",
    ];
    assert_eq!(trials(&sandbox, "ring"), classed);
    assert_eq!(hypotheses(&sandbox, "ring"), ["open", "open", "refuted", "supported"]);
    assert_each_ran_once(&sandbox, 7);
    let report = sandbox.loopx(&["experiment", "report", "-g", "ring"]).ok();
    assert!(report.contains("guardrail breach: weights") && !report.contains("retry"), "{report}");
    let current =
        |sandbox: &Sandbox| sandbox.sh("cat promoted/ring/current.json").parse::<Value>().unwrap()["candidate"].take();
    let model = sandbox.sh("cat promoted/ring/c4/model.json").parse::<Value>().unwrap();
    assert_eq!((current(&sandbox), model["units"].as_array().unwrap().len()), (json!("c4"), 10));
    assert_eq!(sandbox.sh("git status -s; git diff HEAD loopx/ring"), "");

    for decision in ["reject", "approve"] {
        sandbox.loopx(&["experiment", "rollback", "-g", "ring"]).ok();
        let monitor = sandbox.owner().ok("getStudy", json!({"goal": "ring"}))["monitor"].take();
        let reopened = sandbox.owner().ok("getCard", json!({"goal": "ring", "card": monitor}));
        assert_eq!(reopened["monitor"]["every"], "100ms");
        sandbox.loopx(&["experiment", "launch", "fifth", "Why not"]).fails_with(&["more --candidates"]);
        answer(&sandbox, "ring", "Promote baseline in place of c4", decision);
        closes(&sandbox, "ring");
    }
    assert_eq!((current(&sandbox), trials(&sandbox, "ring")[3].as_str()), (json!("baseline"), "c4 rolled_back gain"));
}

#[test]
fn auto_research_promotes_only_what_holds_on_the_holdout_with_the_evaluator_untouched() {
    let mut sandbox = start("auto-research", &[]);
    restart_in_mid_job(&mut sandbox, 1);
    closes(&sandbox, "nearest");
    assert_eq!(
        trials(&sandbox, "nearest"),
        ["c1 refuted gain guardrail_breach", "c2 rejected", "c3 promoted gain gain"]
    );
    assert_eq!(hypotheses(&sandbox, "nearest"), ["refuted", "open", "supported"]);
    assert_each_ran_once(&sandbox, 4);
    assert_eq!(sandbox.sh("git diff --name-only HEAD loopx/nearest"), "RESEARCH.md\nsolver.py\n");
    assert_eq!(sandbox.sh("git show loopx/nearest:solver.py"), sandbox.sh("cat ideas/tree.py"));
    let report = sandbox.loopx(&["auto-research", "report", "-g", "nearest"]).ok();
    assert_has(&report, &["meets the target of 1000", "## c1: refuted", "changed a protected path"]);

    assert!(!closing_reason(&sandbox).contains("not on the goal's branch"));

    let cards = sandbox.owner().ok("listTodos", json!({"goal": "nearest", "status": "done"}))["items"].take();
    let releases =
        cards.as_array().unwrap().iter().filter(|card| card["text"].as_str().unwrap().starts_with("Release"));
    assert_eq!(Vec::from_iter(releases.map(|card| &card["excluded_agents"])), [&json!(["executor"]); 2]);
}

fn closing_reason(sandbox: &Sandbox) -> String {
    let monitor = || sandbox.owner().ok("getCard", json!({"goal": "nearest", "card": "t1"}));
    eventually("the study to end", || monitor()["reason"].as_str().map(str::to_owned))
}

#[test]
fn a_report_that_is_closed_by_hand_leaves_word_of_where_the_best_commit_is() {
    let sandbox = start("auto-research", &[]);
    sandbox.lines("jobs", 1);
    let mut owner = sandbox.owner();
    owner.ok("pauseGoal", json!({"goal": "nearest", "agent": "curator"}));
    fs::remove_file(sandbox.path("hold")).unwrap();
    let report = eventually("the report's todo", || {
        let open = owner.ok("listTodos", json!({"goal": "nearest", "status": "open"}))["items"].take();
        open.as_array()?.iter().find(|it| it["text"].as_str().unwrap().starts_with("Write the report")).cloned()
    });
    owner.ok("closeCard", json!({"goal": "nearest", "card": report["id"], "status": "done"}));
    let best = owner.ok("getStudy", json!({"goal": "nearest"}))["trials"][3]["revision"].take();
    assert_has(&closing_reason(&sandbox), &[&format!("{} is not on the goal's branch", best.as_str().unwrap())]);
}

#[test]
fn research_that_runs_out_of_candidates_states_its_gap() {
    let sandbox = start("auto-research", &["--candidates", "1"]);
    fs::remove_file(sandbox.path("hold")).unwrap();
    closes(&sandbox, "nearest");
    let report = sandbox.loopx(&["auto-research", "report", "-g", "nearest"]).ok();
    assert_has(&report, &["Nothing has replaced the baseline", "short of the target of 1000"]);
    assert_eq!(sandbox.sh("git diff --name-only HEAD loopx/nearest"), "RESEARCH.md\n");
}

#[test]
fn cancelling_the_goal_stops_its_jobs() {
    let sandbox = start("auto-ml", &[]);
    sandbox.lines("pids", 2);
    sandbox.owner().ok("cancelGoal", json!({"goal": "ring"}));
    sandbox.assert_all_end("pids", 2);
    eventually("them to be given up", || (trials(&sandbox, "ring") == ["c1 unscored", "c2 unscored"]).then_some(()));
}

/// It loses the first job of `flaky`, and gives each job the score in its params.
const CLUSTER: &str = r#"import json, pathlib, sys
call, jobs = json.load(sys.stdin), pathlib.Path.home() / "cluster.json"
known = json.loads(jobs.read_text()) if jobs.exists() else {}
job = known.get(call.get("key"))
if call["verb"] == "check":
    print(json.dumps({"ready": True, "effects": ["job.launch"]}))
elif call["verb"] == "launch":
    jobs.write_text(json.dumps(known | {call["job"]["key"]: call["job"]}))
elif call["verb"] == "poll":
    print(json.dumps({"state": "ended" if job else "absent", "job_id": "j-" + call["key"]}))
else:
    result = {"job_id": "j-" + job["key"], "revision": job["revision"], "window": job["window"], "evaluator": "v1"}
    lost = {"fault": "infrastructure", "cause": "pre-empted"} if job["key"] == "g/flaky/1" else {}
    print(json.dumps(result | lost | {"metrics": {"loss": float(job["params"].get("loss", 1))}}))
"#;

#[test]
fn a_cluster_is_three_verbs_and_no_refuted_or_unscored_candidate_is_promoted() {
    let sandbox = running();
    fs::write(sandbox.path("cluster.py"), CLUSTER).unwrap();
    sandbox.sh("touch eval");
    sandbox.git_init();
    let begin =
        "experiment start Lower -g g --minimize loss --min-gain 0.1 --evaluator true --every 20ms --retries 1 --jobs 3";
    let begin = [begin.split(' ').collect(), vec!["--provider", "python3 ~/cluster.py"]].concat();
    sandbox.loopx(&begin).fails_with(&["--protect"]);
    sandbox.loopx(&[&begin[..], &["--protect", "eval"]].concat()).ok();

    let launch = |name, param, more: &[&str]| {
        sandbox.loopx(&[&["experiment", "launch", name, "Why not", "--param", param], more].concat())
    };
    launch("flaky", "loss=0.95", &[]).ok();
    launch("diverges", "loss=nan", &[]).ok();
    let classed = ["flaky refuted infrastructure_failure no_gain", "diverges building not_comparable"];
    eventually("both results", || (trials(&sandbox, "g") == classed).then_some(()));
    launch("again", "loss=0.95", &[]).fails_with(&["flaky has the same revision and params"]);
    launch("variant", "loss=0.5", &["--under", "g/flaky"]).fails_with(&["g/flaky is refuted"]);
    sandbox.sh("echo more >eval");
    launch("unsaved", "loss=0.5", &[]).fails_with(&["uncommitted"]);

    let effect = json!({"kind": "job.launch", "class": "external_write", "scope": "cluster", "idempotency_key": "k", "provider": "cluster"});
    assert_eq!(
        sandbox.agent().refusal("addTodo", json!({"goal": "g", "text": "Mine", "effect": effect})),
        "owner_required"
    );
}

#[test]
fn only_the_last_line_of_an_evaluator_that_stays_as_it_was_counts() {
    let sandbox = running();
    fs::create_dir(sandbox.project.join("judge")).unwrap();
    let evaluator = r#"say() { echo "{\"window\": \"dev\", \"metrics\": {\"m\": $1}}"; }
        case $LOOPX_CANDIDATE in baseline) say 1;; diverges) say 7; say -nan;; writes) touch judge/log; say 7;; esac"#;
    fs::write(sandbox.project.join("judge/run"), evaluator).unwrap();
    sandbox.sh("touch other");
    sandbox.git_init();
    let begin = "experiment start Raise -g g --maximize m --min-gain 1 --every 20ms --retries 0";
    let begin = |protect| {
        sandbox.loopx(&[begin.split(' ').collect(), vec!["--evaluator", "sh judge/run", "--protect", protect]].concat())
    };
    begin("other").fails_with(&["judge/run, which a candidate could change"]);
    begin("judge").ok();
    for name in ["diverges", "writes"] {
        sandbox.loopx(&["experiment", "launch", name, "Why not", "--param", &format!("{name}=1")]).ok();
    }
    let classed = ["diverges unscored not_comparable", "writes unscored model_failure"];
    eventually("both results", || (trials(&sandbox, "g") == classed).then_some(()));
}

/// The study of a project whose baseline is trained and scored by these commands. Returns how that was judged.
fn judge_baseline(sandbox: &Sandbox, train: &str, evaluator: &str) -> Value {
    sandbox.sh("touch rules");
    sandbox.git_init();
    let begin = "experiment start Raise -g g --maximize m --min-gain 1 --every 20ms --retries 0 --protect rules";
    sandbox.loopx(&[begin.split(' ').collect(), vec!["--train", train, "--evaluator", evaluator]].concat()).ok();
    let mut owner = sandbox.owner();
    eventually("its result", || {
        owner.ok("getStudy", json!({"goal": "g"})).pointer("/trials/0/runs/0/judgement").cloned()
    })
}

#[test]
fn a_jobs_log_has_what_both_of_its_commands_printed() {
    let sandbox = running();
    judge_baseline(&sandbox, "echo trained", "echo evaluated");
    assert_eq!(sandbox.sh("find ~/home/jobs -name log -exec cat {} +"), "trained\nevaluated\n");
}

#[test]
fn an_evaluators_last_line_may_follow_a_progress_bar_and_a_wrong_one_is_explained() {
    let scores = r#"{"window": "dev", "metrics": {"m": 3}}"#;
    for before in [r"50%%\r100%%\r", r"\357\273\277"] {
        assert_eq!(judge_baseline(&running(), "true", &format!("printf '{before}{scores}\\r\\n'"))["score"], 3.0);
    }
    let flat = judge_baseline(&running(), "true", r#"echo '{"window": "dev", "m": 3}'"#);
    assert_has(flat["cause"].as_str().unwrap(), &["missing field `metrics`"]);
}
