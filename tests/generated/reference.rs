//! The reference pages.

use clap::Command;

use crate::{
    schema::{Contract, contract, fields},
    typescript,
};

pub(crate) fn methods() -> String {
    let Contract { methods, types } = contract("/definitions");
    let mut page = "# Methods\n\nGenerated from the `loopx-proto` crate. `?` marks an optional param, and every write also takes \
        `idempotency_key?`.\n[`loopx.d.ts`](../proto/schema/loopx.d.ts) describes each field and result type, and \
        [the protocol](protocol.md) how to call.\n\n| Method | Params | Result | What it does |\n| --- | --- | --- | --- |\n"
        .to_owned();
    for method in methods {
        let params = fields(&types[&method.params]).into_iter().filter(|(name, ..)| *name != "idempotency_key");
        let params: Vec<_> =
            params.map(|(name, _, required)| format!("`{name}{}`", if required { "" } else { "?" })).collect();
        let result = typescript::expression(&method.result, "");
        page += &format!("| `{}` | {} | `{result}` | {} |\n", method.name, params.join(", "), method.summary);
    }
    page
}

pub(crate) fn command_line() -> String {
    let mut page = "# Command line\n\nGenerated from `loopx --help`. The options at the end of the first section apply to every \
        command.\n\n| Exit status | Meaning |\n| --- | --- |\n| 0 | done |\n| 1 | an error, on stderr |\n\
        | 2 | the command line cannot be parsed |\n| 3 | the agent must wait |\n| 4 | the goal is paused or has ended |\n\
        | 5 | the receipt was rejected |\n"
        .to_owned();
    section(&mut page, loopx_cli::command(), "loopx");
    page
}

/// The command is not built as a whole, so the global options are not repeated under each.
fn section(page: &mut String, command: Command, path: &str) {
    let eager: Vec<_> = command.get_subcommands().cloned().collect();
    let depth = path.split(' ').count().max(2);
    let mut command = command.bin_name(path).disable_help_subcommand(true).disable_help_flag(path != "loopx");
    let help = command.render_help().to_string();
    // Deferred ones exist only now.
    let subcommands = if eager.is_empty() { command.get_subcommands().cloned().collect() } else { eager };
    let help: Vec<_> = help.trim_end().lines().map(str::trim_end).collect();
    *page += &format!("\n{} {path}\n\n```text\n{}\n```\n", "#".repeat(depth), help.join("\n"));
    for subcommand in subcommands {
        let path = format!("{path} {}", subcommand.get_name());
        section(page, subcommand, &path);
    }
}
