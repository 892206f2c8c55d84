//! Registering and removing agents.

use loopx_proto::{AddAgent, Host, RemoveAgent, Written, limits};

use crate::{
    Command, Event, Result, Tx,
    draft::sorted,
    state::{Cover, Profile},
    validate,
};

impl Command for AddAgent {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("register agents and hosts")?;
        let agents = &tx.goal().agents;
        let known = agents.get(&self.agent).map(|agent| &agent.profile);
        validate::within("the goal", agents.len() + usize::from(known.is_none()), limits::AGENTS, "agents")?;
        let old = known.cloned().unwrap_or_default();
        let profile = Profile {
            capabilities: self.capabilities.map_or(old.capabilities, sorted),
            host: self.host.unwrap_or(old.host),
            account: self.account.or(old.account),
        };
        validate::count("capabilities", &profile.capabilities, limits::LIST)?;
        if let Some(Host::Command { argv }) = &profile.host {
            validate::command("host.argv", argv)?;
        }
        if known != Some(&profile) {
            tx.emit(Event::AgentRegistered { agent: self.agent, profile });
        }
        tx.written()
    }
}

impl Command for RemoveAgent {
    type Reply = Written;
    goal_is!(goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("remove an agent")?;
        tx.goal().agent(&self.agent)?;
        tx.interrupt(&self.agent);
        tx.cancel_gates(&Cover::Agent(self.agent.clone()), "the agent was removed", |_| true);
        tx.emit(Event::AgentRemoved { agent: self.agent });
        tx.written()
    }
}
