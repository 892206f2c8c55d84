//! `loopxd --keep-job`: the process that runs one job, and leaves its result.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, Instant},
};

use loopx_kernel::{Digest, Manifest, redact, tail};
use loopx_proto::{Argv, Dur, JobFault, JobResult, JobSpec};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    private,
    process::{self, End, Limits, Spec},
    protected,
    store::to_json,
};

pub(super) const STARTED: &str = "started";
/// `EX_TEMPFAIL`, and what a shell makes of SIGHUP, SIGKILL and SIGTERM.
const INFRASTRUCTURE: [i32; 4] = [75, 129, 137, 143];
const LOG_LIMIT: u64 = 64 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    pub(super) job: JobSpec,
    /// What was checked out.
    pub(super) revision: String,
    pub(super) spec: Spec,
    pub(super) wrapper: Argv,
    pub(super) directory: PathBuf,
    pub(super) checkout: PathBuf,
}

/// The evaluator's last line.
#[derive(Deserialize)]
struct Scores {
    window: Option<String>,
    metrics: BTreeMap<String, Value>,
}

pub(crate) fn keep() -> anyhow::Result<()> {
    let order: Order = serde_json::from_reader(io::stdin())?;
    let alive = private::open(&order.directory.join("alive"))?;
    // Of two keepers of one job, the second runs nothing.
    let is_first = !order.directory.join(STARTED).exists()
        && alive.lock().and_then(|()| File::create_new(order.directory.join(STARTED))).is_ok();
    loopx_os::sync_directory(&order.directory)?;
    // The daemon may have gone.
    let _ = io::stderr().write_all(STARTED.as_bytes());
    if is_first {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let mut result = JobResult { revision: Some(order.revision.clone()), ..JobResult::default() };
        if let Err((fault, cause)) = runtime.block_on(order.run(&mut result)) {
            (result.fault, result.cause) = (Some(fault), Some(cause));
        }
        private::replace(&order.directory.join("result.json"), to_json(&result).as_bytes())?;
    }
    Ok(fs::remove_dir_all(&order.checkout)?)
}

type Outcome<T> = Result<T, (JobFault, String)>;

fn infrastructure(error: impl ToString) -> (JobFault, String) {
    (JobFault::Infrastructure, error.to_string())
}

impl Order {
    async fn run(&self, result: &mut JobResult) -> Outcome<()> {
        let began = Instant::now();
        if let Some(train) = &self.job.train {
            self.command("its training", train, began, result).await?;
        }
        // Training is the candidate's code, and so may be what the evaluator runs. Either could change its files.
        let before = self.protected().await?;
        result.evaluator = Some(format!("{:016x}", Digest::of(to_json(&(&self.job.evaluator, &before))).short()));
        let printed = self.command("the evaluator", &self.job.evaluator, began, result).await?;
        if let Some(change) = before.differences(&self.protected().await?).first() {
            return Err((JobFault::Model, format!("a protected file changed while the evaluator ran: {change}")));
        }
        let scores = crate::providers::parse(process::last_line(&printed).unwrap_or_default());
        let malformed = r#"the evaluator's last line is not {"window": …, "metrics": {…}}"#;
        Scores { window: result.window, metrics: result.metrics } =
            scores.map_err(|error| (JobFault::Model, redact(&format!("{malformed}: {error}")).into()))?;
        for artefact in &self.job.artefacts {
            result.artefacts.extend(self.collect(artefact).map_err(infrastructure)?.then(|| artefact.clone()));
        }
        Ok(())
    }

    /// Returns the end of what it printed.
    async fn command(&self, what: &str, argv: &Argv, began: Instant, result: &mut JobResult) -> Outcome<String> {
        let spec = Spec { argv: [&self.wrapper[..], argv].concat(), ..self.spec.clone() };
        let time = Dur(self.job.limit.0.saturating_sub(began.elapsed().as_millis() as u64).max(1));
        let log = loopx_os::private_file().append(true).open(self.directory.join("log")).map_err(infrastructure)?;
        let log = Mutex::new((log, 0));
        let tap = |_, bytes: &[u8]| {
            if let Ok((file, size)) = log.lock().as_deref_mut() {
                *size += bytes.len() as u64;
                // A log that cannot be written is no reason to lose the job.
                let _ =
                    (*size <= LOG_LIMIT).then(|| file.write_all(redact(&String::from_utf8_lossy(bytes)).as_bytes()));
            }
        };
        let ran =
            process::run_with(&spec, Limits { time, flood: u64::MAX, keep: 64 << 10 }, self.is_stopped(), &tap).await;
        result.output =
            Some([&ran.stdout, &ran.stderr].map(|it| tail(&redact(it), 500).to_owned()).join("\n").trim().to_owned());
        let fault = match ran.end {
            End::Exited(0) => return Ok(ran.stdout),
            End::Exited(status) if INFRASTRUCTURE.contains(&status) => JobFault::Infrastructure,
            End::Signalled(signal) if INFRASTRUCTURE.contains(&(128 + signal)) => JobFault::Infrastructure,
            End::CannotStart(_) | End::Stopped => JobFault::Infrastructure,
            End::Exited(_) | End::Signalled(_) | End::TimedOut(_) | End::Flooded(_) => JobFault::Model,
        };
        Err((fault, format!("{what} {}", ran.end)))
    }

    /// Deleting the goal removes the directory.
    async fn is_stopped(&self) {
        while self.directory.join(STARTED).exists() && !self.directory.join("stop").exists() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    async fn protected(&self) -> Outcome<Manifest> {
        let files = protected::scan(self.spec.directory.clone(), self.job.protected.clone()).await;
        files.map_err(|refusal| (JobFault::Model, refusal.message))
    }

    /// A link could lead to a file that the job itself may not read.
    fn collect(&self, artefact: &str) -> io::Result<bool> {
        let path = loopx_os::canonicalize(Path::new(&self.spec.directory).join(artefact));
        let Some(path) = path.ok().filter(|path| path.starts_with(&self.checkout) && path.is_file()) else {
            return Ok(false);
        };
        let kept = self.directory.join("artefacts").join(artefact);
        fs::create_dir_all(kept.parent().unwrap_or(&self.directory))?;
        fs::rename(path, kept).map(|()| true)
    }
}
