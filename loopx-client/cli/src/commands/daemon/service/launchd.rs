//! A launchd agent.

use std::path::PathBuf;

use anyhow::Context as _;
use loopx_client::Service;
use loopx_os::program;

use super::{Definition, Manager, NO_MANAGER, fill};
use crate::context::{absolute, hinted};

const TEMPLATE: &str = include_str!("../../../../../../packaging/loopxd.plist");

pub(super) struct Launchd {
    pub(super) launchctl: PathBuf,
    /// The user's session at the screen, which is where agents are loaded at login.
    pub(super) domain: String,
}

impl Launchd {
    fn ask(&self, arguments: &[&str]) -> Result<(), String> {
        program::ask(&mut program::command(&self.launchctl, arguments, None)).map(drop)
    }

    fn target(&self, name: &str) -> String {
        format!("{}/{name}", self.domain)
    }

    fn is_loaded(&self, service: &Service) -> bool {
        self.ask(&["print", &self.target(&service.name)]).is_ok()
    }
}

impl Manager for Launchd {
    fn check(&self) -> anyhow::Result<()> {
        let answer = self.ask(&["print", &self.domain]);
        answer.map_err(|cause| hinted(format!("this user is not logged in at the screen: {cause}"), NO_MANAGER))
    }

    fn define(&self, definition: &Definition) -> anyhow::Result<(Service, String)> {
        let Definition { name, program, log, environment } = definition;
        let agents = dirs::home_dir().context("this user has no home directory")?.join("Library/LaunchAgents");
        let service = Service {
            start: vec![absolute(&self.launchctl)?, "kickstart".to_owned(), self.target(name)],
            ..definition.service(name.clone(), agents.join(format!("{name}.plist")))
        };
        let entry = |(name, value): (_, &String)| format!("<key>{name}</key><string>{}</string>", escaped(value));
        let environment = environment.iter().map(entry).collect::<Vec<_>>().join("\n    ");
        let (program, log) = (escaped(program), escaped(log));
        let values = [("name", &**name), ("program", &program), ("environment", &environment), ("log", &log)];
        Ok((service, fill(TEMPLATE, &values)))
    }

    fn enable(&self, service: &Service) -> Result<(), String> {
        self.ask(&["enable", &self.target(&service.name)])
    }

    fn load(&self, service: &Service) -> Result<(), String> {
        // launchd reads the file only as it loads it.
        self.disable(service)?;
        self.ask(&["bootstrap", &self.domain, &service.file.to_string_lossy()])
    }

    fn disable(&self, service: &Service) -> Result<(), String> {
        if self.is_loaded(service) { self.ask(&["bootout", &self.target(&service.name)]) } else { Ok(()) }
    }

    fn fault(&self, service: &Service, _: u32) -> Option<String> {
        (!self.is_loaded(service)).then(|| "launchd has not loaded it; run `loopx daemon install`".to_owned())
    }

    fn ends_at_logout(&self) -> Option<String> {
        Some("It ends when you log out, as every launchd agent does. Lock the screen instead.".to_owned())
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
