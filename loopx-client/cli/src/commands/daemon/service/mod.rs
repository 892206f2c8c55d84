//! `loopx daemon install` and `uninstall`. What differs between systems is behind [`Manager`].

mod launchd;
mod startup;
mod systemd;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, ensure};
use loopx_client::{Options, Service};
use loopx_os::program;
use loopx_proto::{Env, Home, Refusal};
use serde_json::json;

use super::handover::{self, Outgoing, Patience};
use crate::{
    context::{Context, Exit, absolute, hinted},
    render, setup, terminal,
};

const NO_MANAGER: &str =
    "Nothing was changed. Without a service, any loopx command starts the daemon when it is needed.";

/// What a service's file has to say. No text in it has a control character.
pub(crate) struct Definition {
    name: String,
    program: String,
    log: String,
    environment: Env,
}

pub(crate) trait Manager {
    /// Whether it answers.
    fn check(&self) -> anyhow::Result<()>;

    /// The service, and the text of its file.
    fn define(&self, definition: &Definition) -> anyhow::Result<(Service, String)>;

    /// Has it started at each login. Its file is written, and another daemon may still be running.
    fn enable(&self, _service: &Service) -> Result<(), String> {
        Ok(())
    }

    /// No other daemon is running now, so this may start it.
    fn load(&self, _service: &Service) -> Result<(), String> {
        Ok(())
    }

    /// Undoes both, while its file is still there.
    fn disable(&self, _service: &Service) -> Result<(), String> {
        Ok(())
    }

    /// Its file has gone.
    fn forget(&self, _service: &Service) {}

    /// What is wrong with it and how to mend that, if anything is. `pid` is the daemon that answers.
    fn fault(&self, _service: &Service, _pid: u32) -> Option<String> {
        None
    }

    /// Says so, and what can be done, if the daemon would end with the user's session.
    fn ends_at_logout(&self) -> Option<String>;
}

pub(crate) fn manager() -> anyhow::Result<Box<dyn Manager>> {
    let find = |name| program::locate(name, None);
    if cfg!(windows) {
        Ok(Box::new(startup::Startup))
    } else if let Some(systemctl) = find("systemctl") {
        Ok(Box::new(systemd::Systemd { systemctl }))
    } else if let Some(launchctl) = find("launchctl") {
        Ok(Box::new(launchd::Launchd { launchctl, domain: format!("gui/{}", loopx_os::user()?) }))
    } else {
        Err(hinted("there is no service manager: neither systemctl nor launchctl is on your PATH", NO_MANAGER))
    }
}

impl Definition {
    fn new(options: &Options, program: &Path) -> anyhow::Result<Self> {
        let home = absolute(options.home.path())?;
        let name = match Home::standard().is_ok_and(|standard| standard.path() == options.home.path()) {
            true => "loopxd".to_owned(),
            false => format!("loopxd-{}", &blake3::hash(home.as_bytes()).to_hex()[..8]),
        };
        let mut environment = Env::from([("LOOPX_HOME".to_owned(), home)]);
        if let Some(socket) = &options.socket {
            environment.insert("LOOPX_SOCKET".to_owned(), absolute(socket)?);
        }
        // A manager starts with neither, where a login on Windows has all of the user's variables.
        environment.extend(["PATH", "XDG_CONFIG_HOME"].into_iter().filter(|_| cfg!(unix)).filter_map(inherited));
        let (program, log) = (absolute(program)?, absolute(&options.home.log())?);
        for text in environment.values().chain([&program]) {
            ensure!(!text.contains(char::is_control), "a service's file cannot hold the control character in {text:?}");
        }
        Ok(Self { name, program, log, environment })
    }

    fn service(&self, name: String, file: PathBuf) -> Service {
        Service { name, file, program: self.program.clone().into(), start: Vec::new(), variables: Env::new() }
    }
}

fn inherited(name: &str) -> Option<(String, String)> {
    Some((name.to_owned(), env::var(name).ok()?))
}

/// Fills a template's `{{names}}`. What is filled in is not read again.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let mut parts = template.split("{{");
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        let (name, rest) = part.split_once("}}").expect("a template closes each name");
        let (_, value) = values.iter().find(|(known, _)| *known == name).expect("each name has a value");
        text + value + rest
    })
}

/// A package manager's link on the `PATH` outlasts the versioned directory that it points into.
fn lasting_path(daemon: PathBuf) -> PathBuf {
    let is_same = |link: &PathBuf| loopx_os::canonicalize(link).ok() == loopx_os::canonicalize(&daemon).ok();
    program::locate("loopxd", None).filter(|link| !daemon.is_absolute() || is_same(link)).unwrap_or(daemon)
}

/// Files as they were, to be put back if the rest fails.
#[derive(Default)]
struct Undo(Vec<(PathBuf, Option<String>)>);

impl Undo {
    fn write(&mut self, file: &Path, text: &str) -> anyhow::Result<()> {
        self.0.push((file.to_owned(), fs::read_to_string(file).ok()));
        setup::write(file, Some(text)).with_context(|| format!("cannot write {}", file.display()))
    }

    fn put_back(self) {
        for (file, text) in self.0 {
            let _ = setup::write(&file, text.as_deref());
        }
    }
}

fn require_owner(cx: &Context) -> Result<(), loopx_client::Error> {
    if cx.is_owner() { Ok(()) } else { Err(Refusal::owner_only("install or remove the service").into()) }
}

pub(super) async fn install(cx: &Context, patience: &Patience) -> anyhow::Result<Exit> {
    require_owner(cx)?;
    let (manager, options) = (manager()?, cx.client.options());
    manager.check()?;
    let daemon = lasting_path(Options::daemon_program());
    handover::rehearse(&daemon, true)?;
    let previous = Service::of(&options.home);
    let mut definition = Definition::new(options, &daemon)?;
    // One home can be spelt in several ways, and must not get a service for each.
    if let Some(previous) = &previous {
        definition.name.clone_from(&previous.name);
    }
    let (service, text) = manager.define(&definition)?;
    let mut outgoing = Outgoing::drained(cx, patience).await?;
    handover::rehearse(&daemon, true)?;

    let (was_running, mut undo) = (outgoing.is_some(), Undo::default());
    let installed = async {
        // A manager would create the log for all to read.
        loopx_os::create_private_directory(options.home.path())?;
        loopx_os::private_file().append(true).open(options.home.log())?;
        undo.write(&service.file, &text)?;
        manager.enable(&service).map_err(anyhow::Error::msg)?;
        // From here on no client starts a daemon of its own.
        undo.write(&options.home.service(), &serde_json::to_string(&service)?)?;
        if let Some(outgoing) = outgoing.take() {
            outgoing.stop().await?;
        }
        manager.load(&service).map_err(anyhow::Error::msg)?;
        // The hint that comes with this error is for a service that stays installed.
        cx.client.connect().await.map_err(|error| anyhow::anyhow!("{error}"))
    };
    if let Err(error) = installed.await {
        if previous.is_none() {
            let _ = manager.disable(&service);
        }
        undo.put_back();
        manager.forget(&service);
        if let Some(previous) = previous.filter(|_| outgoing.is_none()) {
            let _ = manager.load(&previous);
        }
        if was_running && cx.client.connect().await.is_err() {
            return Err(error.context("the service was not installed, and no daemon is running now"));
        }
        return Err(error.context("the service was not installed"));
    }

    let unseen = render::joined(handover::setting_variables().filter(|_| service.is_managed()));
    let unseen =
        (!unseen.is_empty()).then(|| format!("The service does not see {unseen}. Put settings in config.toml."));
    let notes: Vec<_> = manager.ends_at_logout().into_iter().chain(unseen).collect();
    if cx.is_json() {
        terminal::print(&json!({"name": service.name, "file": service.file, "notes": notes}).to_string());
    }
    cx.say(&format!("Installed {}. The daemon is running, and starts at login.", service.file.display()));
    cx.say(&render::lines(notes));
    Ok(Exit::Ok)
}

pub(super) async fn uninstall(cx: &Context, patience: &Patience) -> anyhow::Result<Exit> {
    require_owner(cx)?;
    let home = &cx.client.options().home;
    let Some(service) = Service::of(home) else {
        terminal::print(if cx.is_json() { r#"{"removed":null}"# } else { "No service is installed." });
        return Ok(Exit::Ok);
    };
    if let Some(outgoing) = Outgoing::drained(cx, patience).await? {
        outgoing.stop().await?;
    }
    // This is also the way out for a home whose manager has gone, so the files go whatever it says.
    let manager = manager().ok();
    if let Some(Err(cause)) = manager.as_ref().map(|manager| manager.disable(&service)) {
        terminal::complain(&format!("warning: {cause}"));
    }
    for file in [&service.file, &home.service()] {
        match fs::remove_file(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", file.display()))?,
        }
    }
    manager.iter().for_each(|manager| manager.forget(&service));
    if cx.is_json() {
        terminal::print(&json!({"removed": service.file}).to_string());
    }
    cx.say(&format!("Removed {}. The daemon is stopped until a command needs it.", service.file.display()));
    Ok(Exit::Ok)
}
