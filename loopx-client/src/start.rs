//! Starting the daemon, by itself or through its service manager, and hearing why it would not start.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::Path,
    process::Stdio,
    time::Duration,
};

use loopx_os::program;
use loopx_proto::{EXIT_ALREADY_RUNNING, Home};
use tokio::process::{Child, Command};

use crate::{Connection, Error, Options, Result, Service};

impl Options {
    pub(crate) async fn start(&self, daemon: &Path) -> Result<Connection> {
        let log = Log::open(&self.home).map_err(Error::file(self.home.log()))?;
        match Service::of(&self.home).filter(Service::is_managed) {
            Some(service) => self.start_service(&service, &log).await,
            None => self.start_detached(daemon, &log).await,
        }
    }

    /// `None` while it is not there yet.
    async fn reach(&self) -> Option<Result<Connection>> {
        Some(self.greet().await).filter(|greeted| !matches!(greeted, Err(Error::NotRunning | Error::Disconnected)))
    }

    /// Several clients may do this at once. One daemon gets the lock, and the others exit.
    async fn start_detached(&self, daemon: &Path, log: &Log) -> Result<Connection> {
        let mut child = self.spawn(daemon, log)?;
        let mut pause = Duration::from_millis(1);
        loop {
            if let Some(result) = self.reach().await {
                return result;
            }
            match tokio::time::timeout(pause, child.wait()).await {
                Err(_) => {}
                // The daemon that holds the lock may be on its way out, so this one is tried again.
                Ok(Ok(status)) if status.code() == Some(EXIT_ALREADY_RUNNING.into()) => {
                    tokio::time::sleep(pause + Duration::from_millis(50)).await;
                    if let Ok(connection) = self.greet().await {
                        return Ok(connection);
                    }
                    child = self.spawn(daemon, log)?;
                }
                Ok(Ok(status)) => {
                    let said = log.last_words().filter(|_| status.code() == Some(1));
                    return Err(Error::StartFailed(said.unwrap_or_else(|| format!("it ended with {status}"))));
                }
                Ok(Err(error)) => return Err(Error::StartFailed(error.to_string())),
            }
            pause = (pause * 3 / 2).min(Duration::from_millis(200));
        }
    }

    fn spawn(&self, daemon: &Path, log: &Log) -> Result<Child> {
        let mut command = program::command(daemon, &[""; 0], None);
        loopx_os::detach(&mut command);
        command.env("LOOPX_HOME", self.home.path()).env_remove("LOOPX_SOCKET");
        command.envs(self.socket.iter().map(|socket| ("LOOPX_SOCKET", socket)));
        let spawn = |log| Command::from(command).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn();
        let spawned = log.file.try_clone().and_then(spawn);
        spawned.map_err(|cause| Error::StartFailed(format!("{}: {cause}", daemon.display())))
    }

    async fn start_service(&self, service: &Service, log: &Log) -> Result<Connection> {
        let failed = |cause| Error::ServiceFailed { name: service.name.clone(), cause };
        if !program::is_executable(&service.program) {
            return Err(failed(format!("{} is gone", service.program.display())));
        }
        // A manager does nothing while the last daemon is still on its way out, so it is asked again.
        loop {
            let mut start = program::command(&service.start[0], &service.start[1..], None);
            start.envs(&service.variables);
            let asked = tokio::task::spawn_blocking(move || program::ask(&mut start)).await;
            let refusal = asked.map_err(|error| error.to_string()).flatten().err();
            for _ in 0..25 {
                if let Some(result) = self.reach().await {
                    return result;
                }
                if let Some(said) = log.last_words() {
                    return Err(Error::StartFailed(said));
                }
                if let Some(cause) = refusal.clone().or_else(|| self.listens_elsewhere()) {
                    return Err(failed(cause));
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        }
    }

    fn listens_elsewhere(&self) -> Option<String> {
        let (wanted, endpoint) = (self.socket.as_ref()?, fs::read_to_string(self.home.endpoint()).ok()?);
        (wanted != Path::new(&endpoint)).then(|| format!("it listens on {endpoint}, not on LOOPX_SOCKET"))
    }
}

/// The daemon's stderr.
struct Log {
    file: File,
    /// What comes before is from earlier daemons.
    start: u64,
}

impl Log {
    fn open(home: &Home) -> io::Result<Self> {
        loopx_os::create_private_directory(home.path())?;
        let file = loopx_os::private_file().read(true).append(true).open(home.log())?;
        Ok(Self { start: file.metadata()?.len(), file })
    }

    /// The daemon's own error, which it prints last.
    fn last_words(&self) -> Option<String> {
        let (mut file, mut text) = (&self.file, b"\n".to_vec());
        file.seek(SeekFrom::Start(self.start)).and_then(|_| file.read_to_end(&mut text)).ok()?;
        let text = String::from_utf8_lossy(&text);
        // A line without its end is still being written.
        Some(text.strip_suffix('\n')?.rsplit_once("\nloopxd: ")?.1.trim().to_owned())
    }
}
