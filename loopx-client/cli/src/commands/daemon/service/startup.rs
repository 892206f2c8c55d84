//! A script in Windows's Startup folder. It needs no privilege, and nothing watches over the daemon that it starts.

use anyhow::{Context as _, ensure};
use loopx_client::Service;
use loopx_proto::Env;

use super::{Definition, Manager, fill};
use crate::context::absolute;

const TEMPLATE: &str = include_str!("../../../../../../packaging/loopxd.cmd");
const FOLDER: &str = r"Microsoft\Windows\Start Menu\Programs\Startup";

pub(super) struct Startup;

impl Manager for Startup {
    fn check(&self) -> anyhow::Result<()> {
        Ok(())
    }

    fn define(&self, definition: &Definition) -> anyhow::Result<(Service, String)> {
        let Definition { name, environment, .. } = definition;
        let folder = dirs::config_dir().context("this user has no AppData folder")?.join(FOLDER);
        let text = script(&absolute(&std::env::current_exe()?)?, environment)?;
        Ok((definition.service(name.clone(), folder.join(format!("{name}.cmd"))), text))
    }

    fn ends_at_logout(&self) -> Option<String> {
        Some("It ends when you sign out. Lock the screen instead.".to_owned())
    }
}

/// It runs `loopx`, since `loopxd` would keep a window open.
fn script(loopx: &str, environment: &Env) -> anyhow::Result<String> {
    // Between quotes `cmd` reads nothing but `%`, and the next quote, for which it has no escape.
    let escaped = |text: &str| {
        ensure!(!text.contains('"'), "a script cannot hold the quote in {text}");
        Ok(text.replace('%', "%%"))
    };
    let set = environment.iter().map(|(name, value)| Ok(format!("set \"{name}={}\"", escaped(value)?)));
    let environment = set.collect::<anyhow::Result<Vec<_>>>()?.join("\n");
    let text = fill(TEMPLATE, &[("environment", &environment), ("loopx", &escaped(loopx)?)]);
    Ok(text.lines().flat_map(|line| [line, "\r\n"]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text_in_the_script() {
        let home = |path: &str| Env::from([("LOOPX_HOME".to_owned(), path.to_owned())]);
        let text = script(r"C:\R&D %OS%\loopx.exe", &home(r"D:\100% {{loopx}}")).unwrap();
        assert!(text.contains("\r\nset \"LOOPX_HOME=D:\\100%% {{loopx}}\"\r\n"), "{text}");
        assert!(text.contains("\r\n\"C:\\R&D %%OS%%\\loopx.exe\" daemon start"), "{text}");
        assert!(script("loopx.exe", &home("\" & echo")).is_err());
    }
}
