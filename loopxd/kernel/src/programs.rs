//! A host's or provider's program that lies in the project goes where the project does.

use loopx_proto::{AgentId, Argv, Host};

use crate::{Event, Profile, Result, Tx, View};

/// What follows `directory` in a path that lies under it. Either may come from a machine of another system.
fn under(directory: &str, path: &str) -> Option<String> {
    let rest = path.strip_prefix(directory)?;
    let rest =
        rest.strip_prefix('/').map(str::to_owned).or_else(|| Some(rest.strip_prefix('\\')?.replace('\\', "/")))?;
    rest.split('/').all(|part| part != "..").then_some(rest)
}

fn rebased(program: &str, from: &str, to: &str) -> String {
    under(from, program).filter(|_| from != to).map_or_else(|| program.to_owned(), |rest| format!("{to}/{rest}"))
}

fn with_program(argv: &[String], change: impl Fn(&str) -> String) -> Argv {
    argv.first().map(|program| change(program)).into_iter().chain(argv.iter().skip(1).cloned()).collect()
}

fn with_host_program(mut profile: Profile, change: impl Fn(&str) -> String) -> Profile {
    match &mut profile.host {
        Some(Host::Command { argv }) => *argv = with_program(argv, change),
        Some(Host::Codex(client) | Host::Claude(client)) => client.program = client.program.as_deref().map(change),
        None => {}
    }
    profile
}

impl View<'_> {
    /// On a shared log: where a program in any machine's directory is on a machine that has the project in `directory`.
    pub(crate) fn program_in(&self, directory: &str, program: &str) -> String {
        let holds = |directory: &&str| self.here().is_some() && under(directory, program).is_some();
        let own = self.own_project().map(|project| project.directory.as_str()).filter(holds);
        let all = self.goal.sites.values().chain([self.goal.project()]).map(|project| project.directory.as_str());
        let from = own.or_else(|| all.filter(holds).max_by_key(|directory| directory.len()));
        from.map_or_else(|| program.to_owned(), |from| rebased(program, from, directory))
    }

    /// A provider's command as this machine runs it.
    pub(crate) fn local_argv(&self, argv: &[String]) -> Argv {
        with_program(argv, |program| self.program_in(&self.project().directory, program))
    }

    /// An agent's profile, with its host as this machine runs it.
    pub fn local_profile(&self, agent: &AgentId) -> Result<Profile> {
        let profile = self.goal.profile(agent)?.clone();
        Ok(with_host_program(profile, |program| self.program_in(&self.project().directory, program)))
    }
}

impl Tx<'_> {
    pub(crate) fn move_programs(&mut self, from: &str, to: &str) {
        // The goal has gone up or down within one tree, so the files are where they were.
        if under(from, to).or_else(|| under(to, from)).is_some() {
            return;
        }
        let moved = |program: &str| rebased(program, from, to);
        let agents = self.goal().agents.iter().filter_map(|(agent, old)| {
            let profile = with_host_program(old.profile.clone(), moved);
            (profile != old.profile).then(|| Event::AgentRegistered { agent: agent.clone(), profile })
        });
        let agents = agents.collect();
        self.emit_all(agents);
        for (name, old) in self.goal().providers.clone() {
            let argv = with_program(&old.argv, moved);
            if argv != old.argv {
                self.set_provider(name, argv, old.enabled);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::rebased;

    #[test]
    fn only_what_lies_under_the_directory_is_rebased() {
        assert_eq!(rebased("/old/bin/agent", "/old", "/new"), "/new/bin/agent");
        assert_eq!(rebased(r"C:\old\bin\agent", r"C:\old", "/new"), "/new/bin/agent");
        for outside in ["/older/agent", "/old/../agent", "/old", "agent"] {
            assert_eq!(rebased(outside, "/old", "/new"), outside);
        }
    }
}
