//! Linux and macOS: each child runs under a guard.

mod ancestry;
mod guard;

use std::{
    io,
    os::{fd::OwnedFd, unix::process::CommandExt},
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering},
};

pub(crate) use ancestry::started_by_daemon;
pub(crate) use guard::serve_as_guard;
use guard::{GUARD_NAME, Order, Report};
use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{Signal, killpg},
    },
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWriteExt, BufReader},
    net::UnixStream,
    process::{ChildStderr, ChildStdout, Command},
    signal::unix::{SignalKind, signal},
};

use super::{End, Spec, own_executable};

static RUNNING: AtomicUsize = AtomicUsize::new(0);

/// Dropping it kills the child and all that it started.
pub(super) struct Child {
    guard: tokio::process::Child,
    /// The guard's stdin: when our end closes, for whatever reason, it kills the child.
    lifeline: UnixStream,
    _counted: Counted,
}

impl Child {
    pub(super) async fn start(spec: &Spec) -> io::Result<Self> {
        let _counted = Counted::new();
        let (lifeline, far_end) = std::os::unix::net::UnixStream::pair()?;
        lifeline.set_nonblocking(true)?;
        let mut lifeline = UnixStream::from_std(lifeline)?;
        let mut guard = loopx_os::program::command(own_executable()?, &[""; 0], None);
        guard.arg0(GUARD_NAME).process_group(0).stdin(OwnedFd::from(far_end));
        let guard = Command::from(guard).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        lifeline.write_all(&guard::line(spec)).await?;
        Ok(Self { guard, lifeline, _counted })
    }

    pub(super) fn output(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        (self.guard.stdout.take(), self.guard.stderr.take())
    }

    /// Waits for its end, which it brings about once `cut_short` is ready.
    pub(super) async fn end(mut self, cut_short: impl Future<Output = ()>) -> io::Result<End> {
        let (reports, mut orders) = self.lifeline.split();
        let enforce = async {
            cut_short.await;
            let _ = orders.write_all(&guard::line(&Order::Terminate)).await;
            std::future::pending().await
        };
        let end = tokio::select! {
            end = hear_end(reports) => end,
            never = enforce => never,
        };
        self.guard.wait().await.map(|_| end)
    }
}

async fn hear_end(reports: impl AsyncRead + Unpin) -> End {
    let mut lines = BufReader::new(reports).lines();
    let mut group = None;
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str(&line) {
            Ok(Report::Started(pid)) => group = Some(Pid::from_raw(pid)),
            Ok(Report::Ended(end)) => return end,
            Err(_) => break,
        }
    }
    // The guard itself was killed, so its work falls to us.
    if let Some(group) = group {
        let _ = killpg(group, Signal::SIGKILL);
    }
    End::Signalled(Signal::SIGKILL as i32)
}

struct Counted;

impl Counted {
    fn new() -> Self {
        RUNNING.fetch_add(1, Ordering::Relaxed);
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Leaves the session of the client that started the daemon, and lets go of the pipes and locks that it passed on.
pub(crate) fn detach() -> io::Result<()> {
    nix::unistd::setsid()?;
    let open = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = open.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|&descriptor| descriptor > 2) {
        let _ = nix::unistd::close(descriptor);
    }
    Ok(())
}

/// The usual soft limit of 1,024 is less than the connections that the daemon serves.
pub(crate) fn raise_file_limit() {
    if let Ok((soft, hard)) = getrlimit(Resource::RLIMIT_NOFILE) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.max(hard.min(10_240)), hard);
    }
}

/// Listens from now on, and is ready when the daemon has been told to stop.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
