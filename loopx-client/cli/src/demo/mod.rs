//! `loopx demo`: a scripted agent takes a real repository to closure through a real daemon of its own.
//!
//! This file plays the owner. Each thing that it says has happened, it has seen in the daemon's log or state.

mod agent;

use std::{fs, path::Path, process::Stdio, time::Duration};

use anyhow::{Context as _, ensure};
use clap::Args;
use loopx_client::{Changes, Client, Options};
use loopx_proto::{
    AddAgent, AddMonitor, AddTodo, CardClass, CardId, CreateGoal, Criterion, Dur, Ending, Env, GateDecision, GetCard,
    GetGoal, GoalId, GoalSettings, Home, Host, ResolveGate, Subscribe, TodoTerms, What,
};
use tokio::process::{Child, Command};

use crate::{
    context::{Exit, absolute},
    render, terminal,
};

const SLUG: &str = "#!/bin/sh\n# Prints its argument as a URL slug.\necho \"$1\" | tr ' ' '-'\n";
const TEST: &str = r#"#!/bin/sh
expect() {
    actual=$(sh slug.sh "$1")
    [ "$actual" = "$2" ] || { echo "FAIL: '$1' gave '$actual', not '$2'"; failed=1; }
}
expect "two words" two-words
expect "Hello, World" hello-world
exit "${failed:-0}"
"#;

#[derive(Args)]
pub(crate) struct Demo {
    /// Be the scripted agent for one turn
    #[arg(long, hide = true)]
    scripted_agent: bool,
}

impl Demo {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        if self.scripted_agent {
            return agent::take_turn().map(|()| Exit::Ok);
        }
        for tool in ["git", "sh", "cat"] {
            ensure!(loopx_os::program::on_path(tool, None), "the demo needs {tool} on the PATH");
        }
        let directory =
            tempfile::Builder::new().prefix("loopx-demo-").tempdir().context("cannot make a temporary directory")?;
        tokio::select! {
            played = tokio::time::timeout(Duration::from_secs(55), play(directory.path())) => played.context("the demo took too long")??,
            _ = tokio::signal::ctrl_c() => return Ok(Exit::Error),
        }
        Ok(Exit::Ok)
    }
}

fn tell(text: &str) {
    terminal::print(&format!("\n== {text}"));
}

/// The demo's daemon, and the owner's view of it.
struct Stage {
    env: Env,
    daemon: Child,
    client: Client,
    goal: GoalId,
    changes: Changes,
}

async fn play(root: &Path) -> anyhow::Result<()> {
    terminal::print("LoopX demo. The agent is a script, not a model; the daemon, the checks and git are real.");
    terminal::print(&format!("It all happens in {}, which is removed afterwards.", root.display()));
    let mut stage = Stage::set(root).await?;

    tell("The repository's tests fail. The owner has started a goal with `sh test.sh` as its check. The agent plans.");
    let host =
        Host::Command { argv: vec![absolute(&std::env::current_exe()?)?, "demo".into(), "--scripted-agent".into()] };
    let register = AddAgent { host: Some(Some(host)), ..AddAgent::new(stage.goal.clone(), "scripted".parse()?) };
    stage.client.call(&register).await?;
    let gate = stage
        .until(
            |what| if let What::CardAdded { card, class: CardClass::UserGate, .. } = what { Some(*card) } else { None },
        )
        .await?;
    stage.turn_ends(Ending::Accepted).await?;

    tell("The agent says \"done\" without having changed anything. The daemon runs the check itself.");
    stage.turn_ends(Ending::Rejected).await?;
    tell("The check's output is in the next envelope, and the agent fixes the code.");
    stage.turn_ends(Ending::Accepted).await?;

    tell("Publishing waits at the gate. The changelog does not, so that work goes on.");
    stage.until(|what| matches!(what, What::TurnStarted { .. }).then_some(())).await?;
    tell(&format!(
        "In mid-turn, the daemon is killed with `kill -9 {}` and started again.",
        stage.daemon.id().unwrap_or_default()
    ));
    stage.daemon.kill().await?;
    stage.daemon = start_daemon(&stage.env, &stage.client).await?;
    stage.turn_ends(Ending::Interrupted).await?;
    stage.turn_ends(Ending::Accepted).await?;

    tell("Nothing else can run. This is what `loopx status` shows the owner:");
    let view = stage.client.call(&GetGoal::new(stage.goal.clone())).await?;
    terminal::print(&render::lines(render::needs_you(&view).into_iter().chain([render::standing(&view)])));
    tell("The owner adds a monitor on CI and a todo that waits for it, and approves the gate.");
    let monitor = stage.watch_ci(root).await?;
    let note = Some("Tag it v1.0.".to_owned());
    let approve =
        ResolveGate { goal: stage.goal.clone(), gate, decision: GateDecision::Approve, choice: None, note, env: None };
    stage.client.call(&approve).await?;
    stage.turn_ends(Ending::Accepted).await?;

    tell("CI is pending. The daemon runs the probe, and no turn is spent on waiting.");
    stage.count_looks(monitor).await?;
    tell("CI turns green, which wakes the agent. The daemon runs the goal's check once more, and closes it.");
    fs::write(root.join("ci"), "green")?;
    stage.until(|what| (*what == What::GoalClosed).then_some(())).await?;

    let view = stage.client.call(&GetGoal::new(stage.goal.clone())).await?;
    tell(&format!("Closed and verified, after {}. What was published:", render::spent(&view.spent_in_all)));
    terminal::print(&git(&root.join("remote"), Some(&stage.env), &["log", "--oneline", "--decorate", "v1.0"])?);
    Ok(stage.daemon.kill().await?)
}

impl Stage {
    async fn set(root: &Path) -> anyhow::Result<Self> {
        let (home, project) = (root.join("home"), root.join("slug"));
        // Nothing of the user's own: no state, no settings, no notifications and no git configuration.
        let fixed = [
            ("LOOPX_NOTIFY__DESKTOP", "false"),
            ("LOOPX_NOTIFY__COMMAND", "[]"),
            ("LOOPX_NOTIFY__WEBHOOK", "\"\""),
            ("LOOPX_RUNNER__KEEP_AWAKE", "false"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ];
        let mut env: Env = fixed.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        env.extend([("HOME".to_owned(), absolute(root)?), ("LOOPX_HOME".to_owned(), absolute(&home)?)]);
        let inherited = |&name: &&str| Some((name.to_owned(), std::env::var(name).ok()?));
        env.extend(loopx_os::ESSENTIAL_VARIABLES.iter().filter_map(inherited));

        fs::create_dir(&project)?;
        fs::write(
            root.join(".gitconfig"),
            "[user]\nname = Scripted agent\nemail = agent@demo.invalid\n[init]\ndefaultBranch = main\n",
        )?;
        fs::write(project.join("slug.sh"), SLUG)?;
        fs::write(project.join("test.sh"), TEST)?;
        for step in [
            &["init", "--bare", "../remote"][..],
            &["init"],
            &["add", "."],
            &["commit", "-m", "Add slug.sh and its tests"],
        ] {
            git(&project, Some(&env), step)?;
        }

        let client = Client::new(Options { owner: true, ..Options::new("loopx demo", Home::at(&home)?) });
        let daemon = start_daemon(&env, &client).await?;
        let goal: GoalId = "demo".parse()?;
        let settings = GoalSettings {
            acceptance: Some(vec![Criterion { text: "The tests pass".to_owned(), check: Some(agent::check()) }]),
            protected: Some(vec!["test.sh".to_owned()]),
            env: Some(env.clone()),
            ..GoalSettings::default()
        };
        let objective = "Fix slug.sh and release it".to_owned();
        client.call(&CreateGoal { goal: goal.clone(), objective, project: absolute(&project)?, settings }).await?;
        let changes = client.subscribe(Subscribe { goal: Some(goal.clone()), after: Some(0) }).await?;
        Ok(Self { env, daemon, client, goal, changes })
    }

    /// Prints changes up to the one that `find` is looking for.
    async fn until<T>(&mut self, find: impl Fn(&What) -> Option<T>) -> anyhow::Result<T> {
        loop {
            let change = self.changes.next().await?;
            if !render::is_routine(&change) {
                terminal::print(&render::change(&change, false));
            }
            if let Some(found) = find(&change.what) {
                return Ok(found);
            }
        }
    }

    async fn turn_ends(&mut self, expected: Ending) -> anyhow::Result<()> {
        let ending =
            self.until(|what| if let What::TurnEnded(report) = what { Some(report.ending) } else { None }).await?;
        ensure!(ending == expected, "the turn was {ending}, where the demo expects {expected}");
        Ok(())
    }

    async fn watch_ci(&self, root: &Path) -> anyhow::Result<CardId> {
        fs::write(root.join("ci"), "pending")?;
        let monitor = AddMonitor {
            goal: self.goal.clone(),
            text: "CI on the release (a file stands in for it)".to_owned(),
            every: Dur(50),
            ceiling: Some(Dur(100)),
            probe: Some(vec!["cat".to_owned(), absolute(&root.join("ci"))?]),
            on_change: None,
            until: Some("green".to_owned()),
            patience: None,
        };
        let monitor = self.client.call(&monitor).await?.id;
        let terms = TodoTerms { after: Some(Some(vec![monitor.into()])), ..TodoTerms::default() };
        self.client
            .call(&AddTodo { goal: self.goal.clone(), text: agent::ANNOUNCE.to_owned(), class: None, terms })
            .await?;
        Ok(monitor)
    }

    async fn count_looks(&self, monitor: CardId) -> anyhow::Result<()> {
        let mut first = None;
        for wanted in [5, 10, 15, 20] {
            let looks = loop {
                let card = self.client.call(&GetCard { goal: self.goal.clone(), card: monitor }).await?;
                match card.monitor.map_or(0, |monitor| monitor.unchanged) {
                    looks if looks >= wanted => break looks,
                    _ => tokio::time::sleep(Duration::from_millis(20)).await,
                }
            };
            let turns = self.client.call(&GetGoal::bare(self.goal.clone())).await?.spent_in_all.turns;
            terminal::print(&format!("          probes that saw no change: {looks:>2}    turns so far: {turns}"));
            ensure!(*first.get_or_insert(turns) == turns, "a turn was spent on waiting");
        }
        Ok(())
    }
}

async fn start_daemon(env: &Env, client: &Client) -> anyhow::Result<Child> {
    let mut command = Command::new(Options::daemon_program());
    command.env_clear().envs(env).args(["--set", "log.level=error"]).stdin(Stdio::null()).kill_on_drop(true);
    let mut daemon = command.spawn().context("cannot start loopxd")?;
    while client.connect().await.is_err() {
        ensure!(daemon.try_wait()?.is_none(), "loopxd did not start");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(daemon)
}

/// In `env` if one is given, and otherwise in this process's environment.
fn git(directory: &Path, env: Option<&Env>, arguments: &[&str]) -> anyhow::Result<String> {
    let mut git = loopx_os::program::command("git", arguments, env);
    let output = git.current_dir(directory).output().context("the demo needs git")?;
    ensure!(output.status.success(), "git {}: {}", arguments[0], String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
