//! Child processes, of which neither one nor anything that it starts outlives its job or the daemon.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::{
    collections::VecDeque,
    fmt, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use loopx_kernel::excerpt;
pub(crate) use loopx_os::program::{locate, on_path, variable};
use loopx_proto::{Argv, Dur, Env};
use system::Child;
pub(crate) use system::{detach, raise_file_limit, serve_as_guard, started_by_daemon, stop_signal};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::Notify,
};

/// How long output is still read after the child has ended.
const DRAIN: Duration = Duration::from_secs(1);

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

impl Spec {
    fn command(&self) -> io::Result<Command> {
        let (program, arguments) = self.argv.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let directory = Path::new(&self.directory);
        if !directory.is_dir() {
            return Err(io::Error::other(format!("the directory {} is gone", self.directory)));
        }
        // Windows would look for `./check` in the parent's directory.
        let is_path = cfg!(windows) && program.contains(std::path::is_separator);
        let program = if is_path { directory.join(program) } else { program.into() };
        let mut command = loopx_os::program::command(program, arguments, self.env.as_ref());
        command.env_remove(crate::config::URL_VARIABLE);
        command.current_dir(directory).envs(&self.variables).env("PWD", directory).stdin(Stdio::piped());
        Ok(command)
    }

    fn cannot_start(&self, cause: &io::Error) -> io::Error {
        io::Error::other(format!("{}: {cause}", self.argv[0]))
    }
}

/// On Linux this still works after an upgrade has replaced the file.
pub(crate) fn own_executable() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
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

/// Why a command, or a provider that runs some, gave no answer.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{words}")]
pub(crate) struct Failed {
    /// They complete a sentence whose subject it is.
    pub(crate) words: String,
    /// It did not end by itself, so what it had begun may still take effect.
    pub(crate) cut_short: bool,
}

impl From<String> for Failed {
    fn from(words: String) -> Self {
        Self { words, cut_short: false }
    }
}

impl From<&str> for Failed {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

impl Failed {
    /// The same failure, told of whatever ran this program.
    pub(crate) fn within(self, program: &str) -> Self {
        Self { words: format!("ran {program}, which {self}"), ..self }
    }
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

    pub(crate) fn failure(&self) -> Failed {
        let words = match excerpt(self.stderr.trim(), 500).as_str() {
            "" => self.end.to_string(),
            complaint => format!("{}: {complaint}", self.end),
        };
        Failed { words, cut_short: !matches!(self.end, End::Exited(_) | End::CannotStart(_)) }
    }
}

/// What a command prints, if it succeeds.
pub(crate) async fn output(spec: &Spec, time: Dur, stop: impl Future<Output = ()>) -> Result<String, Failed> {
    let most = loopx_proto::limits::PROBE_OUTPUT;
    let ran = run(spec, Limits { time, flood: most as u64, keep: most }, stop).await;
    if ran.end == End::Exited(0) { Ok(ran.stdout) } else { Err(ran.failure()) }
}

/// As a terminal shows it: after a progress bar's carriage return, and without PowerShell's byte-order mark.
pub(crate) fn last_line(printed: &str) -> Option<&str> {
    printed.rsplit(['\n', '\r']).map(|line| line.trim_start_matches('\u{feff}').trim()).find(|line| !line.is_empty())
}

/// Runs a command to its end, to a limit, or until `stop`. If this future is dropped the command is killed.
pub(crate) async fn run(spec: &Spec, limits: Limits, stop: impl Future<Output = ()>) -> Ran {
    run_with(spec, limits, stop, &|_, _| {}).await
}

pub(crate) async fn run_with(spec: &Spec, limits: Limits, stop: impl Future<Output = ()>, tap: &Tap<'_>) -> Ran {
    supervise(spec, limits, stop, tap).await.unwrap_or_else(Ran::cannot_start)
}

async fn supervise(spec: &Spec, limits: Limits, stop: impl Future<Output = ()>, tap: &Tap<'_>) -> io::Result<Ran> {
    let mut child = Child::start(spec).await?;
    let (out, err) = child.output();
    let flooded = Notify::new();
    let (mut stdout, mut stderr) = (Tail::new(limits.keep), Tail::new(loopx_proto::limits::OUTPUT_TAIL));
    let mut cut_short = None;
    let end = {
        let mut output = std::pin::pin!(futures_util::future::maybe_done(async {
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
        };
        let end = tokio::select! {
            end = child.end(enforce) => end?,
            never = async { tokio::join!(output.as_mut(), std::future::pending()).1 } => never,
        };
        let _ = tokio::time::timeout(DRAIN, output).await;
        end
    };
    let overflowed = (stdout.total > limits.flood).then_some(End::Flooded(limits.flood));
    Ok(Ran { end: cut_short.or(overflowed).unwrap_or(end), stdout: stdout.text(), stderr: stderr.text() })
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
