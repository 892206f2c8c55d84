//! Registering and removing agents.

use loopx_proto::{AddAgent, Headless, Host, Refusal, RemoveAgent, Written, limits};

use crate::{
    Command, Event, Result, Tx,
    draft::sorted,
    state::{Cover, Profile},
    validate,
};

/// `addAgent`, with what the daemon found of the machine.
pub struct Register {
    pub params: AddAgent,
    /// The project is a git checkout with a commit.
    pub can_branch: bool,
    /// The machine has what Claude Code's sandbox needs.
    pub has_bubblewrap: bool,
}

impl Command for Register {
    type Reply = Written;
    goal_is!(params.goal);

    fn run(self, tx: &mut Tx<'_>) -> Result<Written> {
        tx.require_owner("register agents and hosts")?;
        let AddAgent { agent, capabilities, mut host, account, worktree, grants, supervisor, machine, .. } =
            self.params;
        let agents = &tx.goal().agents;
        let known = agents.get(&agent).map(|agent| &agent.profile);
        validate::within("the goal", agents.len() + usize::from(known.is_none()), limits::AGENTS, "agents")?;
        if worktree == Some(true) && !self.can_branch {
            return Err(Refusal::invalid(
                "worktree: the project directory is not in the last commit of a git checkout",
            ));
        }
        match &mut host {
            Some(Some(Host::Command { argv })) => validate::command("host.argv", argv)?,
            Some(Some(Host::Codex(headless))) => {
                // Its own arguments can switch its sandbox off.
                let off = ["danger-full-access", "-and-sandbox", "--yolo"];
                if headless.args.iter().any(|argument| off.iter().any(|off| argument.ends_with(off))) {
                    headless.sandbox = Some(false);
                }
                settle_defaults(headless, true)?;
            }
            Some(Some(Host::Claude(headless))) => settle_defaults(headless, self.has_bubblewrap)?,
            _ => {}
        }

        let old = known.cloned().unwrap_or_default();
        let by_default =
            host.as_ref().map(|host| self.can_branch && host.as_ref().is_some_and(|host| host.headless().is_some()));
        let profile = Profile {
            capabilities: capabilities.map_or(old.capabilities, sorted),
            worktree: worktree.or(by_default).unwrap_or(old.worktree),
            host: host.unwrap_or(old.host),
            account: account.or(old.account),
            grants: grants.map_or(old.grants, sorted),
            supervisor: supervisor.unwrap_or(old.supervisor),
            machine: machine.clone().unwrap_or(old.machine),
        };
        if let Some(Some(machine)) =
            machine.filter(|it| it.as_ref().is_some_and(|it| !tx.goal().sites.contains_key(it)))
        {
            return Err(Refusal::invalid(format!("machine: {machine} has not joined this goal"))
                .hint("`loopx goal show` lists those that have."));
        }
        if profile.machine.is_some() && profile.worktree {
            return Err(Refusal::invalid(
                "machine: a worktree is on the machine that runs the goal, where the branch is",
            )
            .hint("Have the agent work in place, or move the goal with `loopx goal join --run`."));
        }
        validate::count("capabilities", &profile.capabilities, limits::LIST)?;
        if known != Some(&profile) {
            tx.emit(Event::AgentRegistered { agent, profile });
        }
        tx.written()
    }
}

/// Whether it is sandboxed is decided once, so that it cannot lapse unseen when the machine changes.
fn settle_defaults(headless: &mut Headless, can_sandbox: bool) -> Result<()> {
    if headless.sandbox == Some(true) && !can_sandbox {
        return Err(Refusal::invalid("host.sandbox: this machine cannot confine Claude Code and its checks")
            .hint("That needs Linux, with bubblewrap and socat installed."));
    }
    headless.sandbox.get_or_insert(can_sandbox);
    let program = headless.program.clone().unwrap_or_else(|| "the default".to_owned());
    validate::command("host", &[&[program], &headless.args[..]].concat())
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
