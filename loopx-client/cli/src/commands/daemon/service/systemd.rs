//! A systemd user unit.

use std::path::PathBuf;

use anyhow::Context as _;
use loopx_client::Service;
use loopx_os::program;

use super::{Definition, Manager, NO_MANAGER, fill, inherited};
use crate::context::{absolute, hinted};

const TEMPLATE: &str = include_str!("../../../../../../packaging/loopxd.service");

pub(super) struct Systemd {
    pub(super) systemctl: PathBuf,
}

impl Systemd {
    fn ask(&self, arguments: &[&str]) -> Result<String, String> {
        program::ask(program::command(&self.systemctl, &["--user"], None).args(arguments))
    }

    fn property(&self, service: &Service, name: &str) -> Result<String, String> {
        self.ask(&["show", "--value", "--property", name, &unit(&service.name)])
    }
}

fn unit(name: &str) -> String {
    format!("{name}.service")
}

impl Manager for Systemd {
    fn check(&self) -> anyhow::Result<()> {
        let answer = self.ask(&["show", "--property", "Version"]);
        answer.map(drop).map_err(|cause| hinted(format!("systemd runs no manager for this user: {cause}"), NO_MANAGER))
    }

    fn define(&self, definition: &Definition) -> anyhow::Result<(Service, String)> {
        let Definition { name, program, log, environment } = definition;
        let units = dirs::config_dir().context("this user has no config directory")?.join("systemd/user");
        let service = Service {
            start: vec![absolute(&self.systemctl)?, "--user".to_owned(), "start".to_owned(), unit(name)],
            variables: inherited("XDG_RUNTIME_DIR").into_iter().collect(),
            ..definition.service(name.clone(), units.join(unit(name)))
        };
        // The colon leaves `$` as it is. systemd takes quotes and backslashes in an argument, but not in a program.
        let command = match program.contains(['"', '\'', '\\']) {
            true => format!(r#":/bin/sh -c 'exec "$0"' {}"#, quoted(program)),
            false => quoted(&format!(":{program}")),
        };
        let environment: Vec<_> = environment.iter().map(|(name, value)| quoted(&format!("{name}={value}"))).collect();
        let (environment, log) = (environment.join(" "), log.replace('%', "%%"));
        Ok((service, fill(TEMPLATE, &[("command", &command), ("environment", &environment), ("log", &log)])))
    }

    fn enable(&self, service: &Service) -> Result<(), String> {
        // This has the manager read its units again, too.
        self.ask(&["enable", &unit(&service.name)]).map(drop)
    }

    fn disable(&self, service: &Service) -> Result<(), String> {
        self.ask(&["disable", "--now", &unit(&service.name)]).map(drop)
    }

    fn forget(&self, service: &Service) {
        let _ = (self.ask(&["daemon-reload"]), self.ask(&["reset-failed", &unit(&service.name)]));
    }

    fn fault(&self, service: &Service, pid: u32) -> Option<String> {
        match self.property(service, "UnitFileState").and_then(|state| Ok((state, self.property(service, "MainPID")?)))
        {
            Err(cause) => Some(format!("systemd does not answer: {cause}")),
            Ok((state, _)) if state != "enabled" => Some("it is not enabled; run `loopx daemon install`".to_owned()),
            Ok((_, main)) if main != pid.to_string() => {
                Some("the daemon that is running is not the service's; run `loopx daemon restart`".to_owned())
            }
            Ok(_) => None,
        }
    }

    fn ends_at_logout(&self) -> Option<String> {
        let arguments = ["show-user", "--value", "--property", "Linger", &loopx_os::user().ok()?];
        let lingers = program::ask(&mut program::command("loginctl", &arguments, None)).is_ok_and(|said| said == "yes");
        (!lingers).then(|| "It ends when you log out. To keep it running, run `loginctl enable-linger`.".to_owned())
    }
}

/// One word of a unit file, in which `%` would start a specifier.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
