//! Whether the scripts leave out anything that the binaries offer.

use std::collections::BTreeSet;

use loopx_proto::{Method, Visitor, visit_methods};
use serde_json::json;

use super::script::{Call, Runner, Way};

/// What is not timed, and why.
const LEFT_OUT: &[(Way, &[&str], &str)] = &[
    (Way::Socket, &["previewIssueFix", "startIssueFix"], "they wait for GitHub"),
    (Way::Socket, &["rollBack"], "it needs a study that has run jobs and promoted one"),
    (Way::Socket, &["leaveGoal"], "it needs a shared store"),
    (Way::Command, &["goal leave"], "it needs a shared store"),
    (Way::Command, &["issue-fix start"], "it waits for GitHub"),
    (Way::Command, &["experiment rollback"], "it needs a study that has run jobs and promoted one"),
    (Way::Command, &["demo", "experiment start", "auto-research start"], "they start agents and jobs"),
    (Way::Command, &["dashboard", "mcp", "watch"], "they run until they are stopped"),
    (Way::Command, &["setup", "doctor"], "they work on the coding clients"),
    (Way::Command, &["daemon start", "daemon stop", "daemon restart"], "a start is timed for each state"),
    (Way::Command, &["daemon install", "daemon uninstall"], "they work on the service manager"),
];

/// Those that can be run, such as `todo add`.
pub(super) fn commands() -> Vec<String> {
    fn under(parent: &clap::Command) -> Vec<String> {
        let names = parent.get_subcommands().filter(|command| command.get_name() != "help").flat_map(|command| {
            let name = command.get_name();
            let own = (!command.is_subcommand_required_set()).then(|| name.to_owned());
            own.into_iter().chain(under(command).into_iter().map(move |below| format!("{name} {below}")))
        });
        names.collect()
    }
    let mut root = loopx_cli::command();
    root.build();
    under(&root)
}

struct Methods(Vec<String>);

impl Visitor for Methods {
    fn visit<M: Method>(&mut self) {
        self.0.push(M::NAME.to_owned());
    }
}

pub(super) type Names = BTreeSet<(Way, String)>;

pub(super) fn offered(runner: &mut Runner<'_>) -> Names {
    let mut methods = Methods(Vec::new());
    visit_methods(&mut methods);
    // The dashboard refuses each of these, and names the param only if the page may call the method.
    let on_page = methods.0.iter().filter(|method| {
        let (_, refusal) = runner.page.post(&format!("call/{method}"), &runner.token, &json!({"no_such_param": 0}));
        refusal.to_string().contains("no_such_param")
    });
    let on_page: Vec<_> = on_page.cloned().collect();
    let tools = runner.mcp.call("tools/list", json!({}));
    let tools = tools["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap().to_owned());
    let ways =
        [(Way::Socket, methods.0), (Way::Page, on_page), (Way::Command, commands()), (Way::Tool, tools.collect())];
    assert!(ways.iter().all(|(_, names)| !names.is_empty()));
    ways.into_iter().flat_map(|(way, names)| names.into_iter().map(move |name| (way, name))).collect()
}

/// A summary, and whether all that is offered was either timed or left out for a reason.
pub(super) fn judge<'a>(offered: &Names, timed: impl Iterator<Item = &'a Call>) -> (String, bool) {
    let timed: Names = timed.map(|call| (call.way, call.name.clone())).collect();
    let excused = |way, name: &str| LEFT_OUT.iter().any(|(of, names, _)| *of == way && names.contains(&name));
    let forgotten: Vec<_> = offered.difference(&timed).filter(|(way, name)| !excused(*way, name)).collect();
    let ways =
        [(Way::Socket, "methods"), (Way::Command, "commands"), (Way::Tool, "tools"), (Way::Page, "dashboard calls")];
    let counts = ways.map(|(way, what)| {
        let all = offered.iter().filter(|(of, _)| *of == way);
        format!("{} of {} {what}", all.clone().filter(|name| timed.contains(name)).count(), all.count())
    });
    let rest = if forgotten.is_empty() { String::new() } else { format!("; forgotten: {forgotten:?}") };
    (counts.join(", ") + &rest, forgotten.is_empty())
}
