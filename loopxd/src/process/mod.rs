//! Child processes. Each runs under a guard, which sees to it that neither it nor anything it starts outlives it.

mod ancestry;
mod guard;

use std::{
    collections::VecDeque,
    fmt, io,
    os::fd::OwnedFd,
    path::PathBuf,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

pub(crate) use ancestry::started_by_daemon;
use guard::{GUARD_NAME, Order, Report};
pub(crate) use guard::{guard, is_guard};
use loopx_proto::{Argv, Dur, Env};
use nix::{
    sys::{
        resource::{Resource, getrlimit, setrlimit},
        signal::{Signal, killpg},
    },
    unistd::Pid,
};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader},
    net::UnixStream,
    sync::Notify,
};

/// How long output is still read after the guard has reported the end.
const DRAIN: Duration = Duration::from_secs(1);

static RUNNING: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Spec {
    pub(crate) argv: Argv,
    pub(crate) directory: String,
    /// The whole environment. Without one, the daemon's.
    pub(crate) env: Option<Env>,
    /// Set on top of that.
    pub(crate) variables: Env,
    pub(crate) input: String,
    /// Send stderr to stdout, so that the two keep their order.
    pub(crate) merge_output: bool,
    /// Ask it to stop with SIGINT instead of SIGTERM. A coding client then still says what it has used.
    pub(crate) interrupts: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Stream {
    Out,
    Err,
}

/// Is shown all output as it comes.
pub(crate) type Tap<'a> = dyn Fn(Stream, &[u8]) + Sync + 'a;

pub(crate) struct Limits {
    pub(crate) time: Dur,
    /// The child is ended if it prints more than this on either stream.
    pub(crate) flood: u64,
    /// The bytes to keep of the end of stdout.
    pub(crate) keep: usize,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum End {
    Exited(i32),
    Signalled(i32),
    CannotStart(String),
    TimedOut(Dur),
    Flooded(u64),
    Stopped,
}

/// Completes a sentence whose subject is the command.
impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(status) => write!(f, "exited with status {status}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::CannotStart(cause) => write!(f, "could not be started: {cause}"),
            Self::TimedOut(limit) => write!(f, "was ended after {limit}"),
            Self::Flooded(limit) => write!(f, "was ended for printing more than {} MiB", limit >> 20),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}

pub(crate) struct Ran {
    pub(crate) end: End,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn cannot_start(cause: impl fmt::Display) -> Self {
        Self { end: End::CannotStart(cause.to_string()), stdout: String::new(), stderr: String::new() }
    }
}

/// Runs a command to its end, to a limit, or until `stop`. If this future is dropped the command is killed.
pub(crate) async fn run(spec: &Spec, limits: Limits, stop: impl Future<Output = ()>) -> Ran {
    run_with(spec, limits, stop, &|_, _| {}).await
}

pub(crate) async fn run_with(spec: &Spec, limits: Limits, stop: impl Future<Output = ()>, tap: &Tap<'_>) -> Ran {
    let _counted = Counted::new();
    supervise(spec, limits, stop, tap).await.unwrap_or_else(Ran::cannot_start)
}

async fn supervise(spec: &Spec, limits: Limits, stop: impl Future<Output = ()>, tap: &Tap<'_>) -> io::Result<Ran> {
    // The guard's stdin is its lifeline: when our end closes, for whatever reason, it kills the child.
    let (lifeline, far_end) = std::os::unix::net::UnixStream::pair()?;
    lifeline.set_nonblocking(true)?;
    let (reports, mut orders) = UnixStream::from_std(lifeline)?.into_split();
    let mut guard = tokio::process::Command::new(own_executable()?)
        .arg0(GUARD_NAME)
        .process_group(0)
        .stdin(OwnedFd::from(far_end))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    orders.write_all(&guard::line(spec)).await?;

    let flooded = Notify::new();
    let (mut stdout, mut stderr) = (Tail::new(limits.keep), Tail::new(loopx_proto::limits::OUTPUT_TAIL));
    let mut cut_short = None;
    let end = {
        let mut output = std::pin::pin!(futures_util::future::maybe_done(async {
            let (out, err) = (guard.stdout.take(), guard.stderr.take());
            tokio::join!(
                stdout.fill(out, limits.flood, &flooded, |bytes| tap(Stream::Out, bytes)),
                stderr.fill(err, limits.flood, &flooded, |bytes| tap(Stream::Err, bytes))
            )
        }));
        let enforce = async {
            cut_short = Some(tokio::select! {
                () = tokio::time::sleep(limits.time.into()) => End::TimedOut(limits.time),
                () = flooded.notified() => End::Flooded(limits.flood),
                () = stop => End::Stopped,
            });
            let _ = orders.write_all(&guard::line(&Order::Terminate)).await;
        };
        let end = tokio::select! {
            end = hear_end(reports) => end,
            never = async { tokio::join!(enforce, output.as_mut(), std::future::pending()).2 } => never,
        };
        let _ = tokio::time::timeout(DRAIN, output).await;
        end
    };
    guard.wait().await?;
    let overflowed = (stdout.total > limits.flood).then_some(End::Flooded(limits.flood));
    Ok(Ran { end: cut_short.or(overflowed).unwrap_or(end), stdout: stdout.text(), stderr: stderr.text() })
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

/// On Linux this still works after an upgrade has replaced the file.
fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// The end of a stream of any length.
struct Tail {
    bytes: VecDeque<u8>,
    keep: usize,
    total: u64,
}

impl Tail {
    fn new(keep: usize) -> Self {
        Self { bytes: VecDeque::new(), keep, total: 0 }
    }

    async fn fill(
        &mut self,
        stream: Option<impl AsyncRead + Unpin>,
        flood: u64,
        flooded: &Notify,
        tap: impl Fn(&[u8]),
    ) {
        let Some(mut stream) = stream else { return };
        let mut buffer = vec![0; 16 << 10];
        while let Ok(read @ 1..) = stream.read(&mut buffer).await {
            tap(&buffer[..read]);
            self.bytes.extend(&buffer[..read]);
            self.bytes.drain(..self.bytes.len().saturating_sub(self.keep));
            self.total += read as u64;
            if self.total > flood {
                flooded.notify_one();
            }
        }
    }

    fn text(mut self) -> String {
        String::from_utf8_lossy(self.bytes.make_contiguous()).into_owned()
    }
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

pub(crate) fn is_executable(path: &std::path::Path) -> bool {
    path.is_file() && nix::unistd::access(path, nix::unistd::AccessFlags::X_OK).is_ok()
}

/// Whether a child with this environment, or else the daemon's, would find a program.
pub(crate) fn on_path(program: &str, env: Option<&Env>) -> bool {
    locate(program, env).is_some()
}

/// A relative entry of `PATH` is skipped: in a workspace it could name a file that an agent wrote.
pub(crate) fn locate(program: &str, env: Option<&Env>) -> Option<std::path::PathBuf> {
    let path = variable("PATH", env);
    std::env::split_paths(path.as_deref().unwrap_or("/usr/bin:/bin"))
        .map(|directory| directory.join(program))
        .find(|file| file.is_absolute() && is_executable(file))
}

/// A variable of this environment, or else of the daemon's.
pub(crate) fn variable(name: &str, env: Option<&Env>) -> Option<String> {
    env.map_or_else(|| std::env::var(name).ok(), |env| env.get(name).cloned())
}
