//! Providers: the owner's outside commands that observe and act for a goal.

use loopx_proto::{
    AddProvider, Argv, CheckProvider, EnableProvider, ErrorCode, GoalId, Key, ProviderProfile, Refusal, RemoveProvider,
    Written, limits,
};

use crate::{
    Command, Event, Goal, Result, Tx, redact,
    state::{Checked, Provider},
    text::shorten,
    validate,
};

impl Goal {
    pub(crate) fn provider(&self, name: &Key) -> Result<&Provider> {
        self.providers.get(name).ok_or_else(|| {
            Refusal::new(ErrorCode::NotFound, format!("goal {} has no provider {name}", self.id))
                .hint("The owner adds one with `loopx provider add`.")
        })
    }
}

impl Tx<'_> {
    /// It is checked anew, if it is enabled.
    pub(crate) fn set_provider(&mut self, name: Key, argv: Argv, enabled: bool) {
        self.emit(Event::ProviderSet { name, provider: Some(Provider { argv, enabled, checked: None }) });
    }
}

impl Command for AddProvider {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("add a provider")?;
        tx.require_open()?;
        validate::command("argv", &self.argv)?;
        let others = tx.goal().providers.keys().filter(|name| **name != self.provider).count();
        validate::within("the goal", others + 1, limits::LIST, "providers")?;
        tx.set_provider(self.provider, self.argv, true);
        tx.written()
    }
}

impl Command for EnableProvider {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("enable or disable a provider")?;
        let argv = tx.goal().provider(&self.provider)?.argv.clone();
        tx.set_provider(self.provider, argv, self.enabled);
        tx.written()
    }
}

impl Command for CheckProvider {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("check a provider")?;
        tx.require_open()?;
        let Provider { argv, enabled, .. } = tx.goal().provider(&self.provider)?.clone();
        if !enabled {
            return Err(Refusal::invalid(format!("{} is disabled, so the daemon does not run it", self.provider))
                .hint(format!("`loopx provider enable {}` enables and checks it.", self.provider)));
        }
        tx.set_provider(self.provider, argv, true);
        tx.written()
    }
}

impl Command for RemoveProvider {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("remove a provider")?;
        if tx.goal().provider(&self.provider)?.argv.is_empty() {
            return Err(Refusal::invalid(format!("{} is built in", self.provider)).hint("Disable it instead."));
        }
        tx.emit(Event::ProviderSet { name: self.provider, provider: None });
        tx.written()
    }
}

/// The daemon has asked a provider what it can do. An error is why it gave no answer.
#[derive(Clone)]
pub struct ProviderChecked {
    pub goal: GoalId,
    pub provider: crate::ProviderRef,
    pub answer: std::result::Result<ProviderProfile, String>,
}

impl Command for ProviderChecked {
    type Reply = ();
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<()> {
        let name = self.provider.name;
        let is_same = |it: &&Provider| it.enabled && tx.view().local_argv(&it.argv) == self.provider.argv;
        let Some(old) = tx.goal().providers.get(&name).filter(is_same) else {
            return Ok(());
        };
        let mut profile = self.answer.unwrap_or_else(|error| ProviderProfile {
            ready: false,
            reason: Some(error),
            effects: Vec::new(),
        });
        profile.reason = profile.reason.map(|reason| shorten(&redact(&reason), limits::OBSERVATION));
        profile.effects.truncate(limits::LIST);
        let checked = Checked { profile, at: tx.now(), repeats: old.checked.as_ref().map_or(0, |old| old.repeats + 1) };
        tx.emit(Event::ProviderSet { name, provider: Some(Provider { checked: Some(checked), ..old.clone() }) });
        Ok(())
    }
}
