//! The flags that `start-goal`, `goal update` and `quota set` share.

use anyhow::{Context as _, anyhow};
use clap::Args;
use loopx_os::program::missing_program;
use loopx_proto::{BudgetPatch, Criterion, Dur, GoalSettings, Key, Pack, PolicyPatch, WorkingHours, Zone, decode};
use serde_json::{Map, Value};

use super::values::{self, Limit};
use crate::context::shell;

#[derive(Args)]
#[command(next_help_heading = "Budget (`none` removes a limit, and 0 pauses)")]
pub(crate) struct BudgetArgs {
    /// Turns in the window, whatever came of them [a new goal: 200]
    #[arg(long, value_name = "N", value_parser = values::count_limit)]
    turns: Option<Limit<u64>>,
    /// Tokens in the window [a new goal: 20M]
    #[arg(long, value_name = "N", value_parser = values::count_limit)]
    tokens: Option<Limit<u64>>,
    /// Turns of accepted progress in the window
    #[arg(long, value_name = "N", value_parser = values::count_limit)]
    slots: Option<Limit<u64>>,
    /// US dollars in the window, as far as hosts report them
    #[arg(long, value_name = "USD", value_parser = values::cost_limit)]
    cost: Option<Limit<f64>>,
    /// The rolling window [a new goal: 24h]
    #[arg(long, value_name = "DURATION")]
    window: Option<Dur>,
}

impl BudgetArgs {
    pub(super) fn patch(&self) -> Option<BudgetPatch> {
        let patch = BudgetPatch {
            window: self.window,
            turns: self.turns.map(|limit| limit.0),
            slots: self.slots.map(|limit| limit.0),
            tokens: self.tokens.map(|limit| limit.0),
            cost_usd: self.cost.map(|limit| limit.0),
        };
        (patch != BudgetPatch::default()).then_some(patch)
    }
}

#[derive(Args)]
pub(crate) struct SettingsArgs {
    /// A shell command that must pass before the goal closes (repeatable)
    #[arg(long = "check", value_name = "COMMAND", value_parser = values::command_line)]
    pub(super) checks: Vec<String>,
    /// An acceptance criterion in words (repeatable)
    #[arg(long = "accept", value_name = "TEXT")]
    pub(super) criteria: Vec<String>,
    /// Files that only the owner may change, such as tests; !GLOB excludes (repeatable)
    #[arg(long = "protect", value_name = "GLOB")]
    pub(super) protected: Vec<String>,
    /// A shell command that prepares each new worktree, such as "npm ci"
    #[arg(long, value_name = "COMMAND", value_parser = values::command_line)]
    setup: Option<String>,
    /// A pack to turn on: explore, auto-ml, auto-research, issue-fix or content-ops. These replace the old ones (repeatable)
    #[arg(long = "pack", value_name = "NAME", value_delimiter = ',', value_parser = values::word::<Pack>)]
    pub(super) packs: Vec<Pack>,
    /// A capacity pool, such as gpu=2 (repeatable)
    #[arg(long = "pool", value_name = "NAME=SLOTS", value_parser = values::pool)]
    pub(super) pools: Vec<(Key, u32)>,
    /// A policy setting, such as turn_limit=2h or review_every=5 (repeatable)
    #[arg(long, value_name = "NAME=VALUE")]
    policy: Vec<String>,
    /// When turns may start, such as "mon-fri 09:00-18:00", or `none`
    #[arg(long, value_name = "HOURS")]
    hours: Option<String>,
    /// The time zone of --hours [default: this machine's]
    #[arg(long, requires = "hours")]
    zone: Option<Zone>,

    #[command(flatten)]
    budget: BudgetArgs,
}

/// It is no refusal, since the agent may be about to write that program, and the goal may have another `PATH`.
pub(super) fn check_warning(line: &str, project: &str) -> Option<String> {
    let argv = shell(line.to_owned());
    missing_program(&argv, project, None)
        .map(|program| format!("the check `{line}` needs {program}, which cannot be found"))
}

impl SettingsArgs {
    pub(super) fn settings(&self) -> anyhow::Result<GoalSettings> {
        let worded = self.criteria.iter().map(|text| Criterion { text: text.clone(), check: None });
        let checked = self
            .checks
            .iter()
            .map(|line| Criterion { text: format!("`{line}` passes"), check: Some(shell(line.clone())) });
        let acceptance: Vec<_> = worded.chain(checked).collect();
        Ok(GoalSettings {
            acceptance: (!acceptance.is_empty()).then_some(acceptance),
            protected: (!self.protected.is_empty()).then(|| self.protected.clone()),
            budget: self.budget.patch(),
            policy: Some(self.policy()?).filter(|policy| *policy != PolicyPatch::default()),
            pools: (!self.pools.is_empty()).then(|| self.pools.iter().cloned().collect()),
            packs: (!self.packs.is_empty()).then(|| self.packs.clone()),
            setup: self.setup.clone().map(|line| Some(shell(line))),
            ..GoalSettings::default()
        })
    }

    fn policy(&self) -> anyhow::Result<PolicyPatch> {
        let mut fields = Map::new();
        for setting in &self.policy {
            let (name, text) = values::assignment(setting).map_err(|error| anyhow!("--policy {setting}: {error}"))?;
            let name = name.replace('-', "_");
            // `0` is a count for one setting and a duration for another.
            let fits = |value: &Value| {
                decode::<PolicyPatch>(Value::Object([(name.clone(), value.clone())].into_iter().collect())).is_ok()
            };
            let value = serde_json::from_str(&text).ok().filter(fits).unwrap_or_else(|| text.into());
            fields.insert(name, value);
        }
        let mut policy: PolicyPatch = decode(Value::Object(fields)).context("--policy")?;
        policy.working_hours =
            self.hours.as_deref().map(|hours| self.working_hours(hours.trim())).transpose().context("--hours")?;
        Ok(policy)
    }

    fn working_hours(&self, text: &str) -> anyhow::Result<Option<WorkingHours>> {
        if text == "none" {
            return Ok(None);
        }
        let (days, times) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
        let (start, end) =
            times.split_once(['-', '–']).context("expected days and times such as \"mon-fri 09:00-18:00\"")?;
        let zone = values::zone_or_local(self.zone.clone())?;
        Ok(Some(WorkingHours { zone, days: values::days(days)?, start: start.parse()?, end: end.parse()? }))
    }
}
