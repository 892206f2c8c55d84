//! The provider `local`: each job is a process of its own on this machine, which outlives the daemon.
//!
//! A job's directory says where it stands. `started` is made once, by the job's keeper, which holds a lock on `alive`
//! until it has written `result.json`.

mod keeper;
mod promote;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use keeper::Order;
pub(crate) use keeper::keep;
use loopx_proto::{
    Argv, GoalId, JOB_LAUNCH, JOB_PROMOTE, JobCall, JobFault, JobResult, JobSpec, JobState, JobStatus, Key,
    ProviderCall, ProviderProfile,
};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::{
    git::Git,
    private,
    process::{self, Spec},
    project::Place,
    store::to_json,
};

pub(crate) struct Local {
    pub(crate) goal: GoalId,
    /// Of the goal's jobs.
    pub(crate) root: PathBuf,
    /// In the project directory and the goal's environment.
    pub(crate) spec: Spec,
    pub(crate) confine: Box<Confine>,
}

/// Gives the sandbox's command for a command of a job.
type Confine = dyn Fn(&Spec) -> Argv + Send + Sync;

fn job_id(key: &Key) -> String {
    // The hash keeps names apart that differ only in case or in a slash.
    format!("{}.{}", key.as_str().replace('/', "-"), &blake3::hash(key.as_str().as_bytes()).to_hex()[..6])
}

fn state(directory: &Path) -> io::Result<JobState> {
    if !directory.join(keeper::STARTED).try_exists()? {
        return Ok(JobState::Absent);
    }
    Ok(match File::open(directory.join("alive"))?.try_lock_shared() {
        Ok(()) => JobState::Ended,
        Err(fs::TryLockError::WouldBlock) => JobState::Running,
        Err(fs::TryLockError::Error(error)) => return Err(error),
    })
}

impl Local {
    fn directory(&self, key: &Key) -> PathBuf {
        self.root.join(job_id(key))
    }

    pub(super) async fn answer(&self, call: &ProviderCall) -> super::Result<Value> {
        let answer = match call {
            ProviderCall::ReadBack { effect } => self.read_promotion(effect).map(|report| json!(report)),
            ProviderCall::Perform { effect } => self.promote(effect).await.map(|()| Value::Null),
            ProviderCall::Check | ProviderCall::Observe { .. } => {
                let reason = (!process::on_path("git", self.spec.env.as_ref()))
                    .then(|| "git is not on the goal's PATH".to_owned());
                let effects = [JOB_LAUNCH, JOB_PROMOTE].iter().filter_map(|kind| kind.parse().ok()).collect();
                Ok(json!(ProviderProfile { ready: reason.is_none(), reason, effects }))
            }
        };
        answer.map_err(|error| format!("failed: {error}").into())
    }

    pub(super) async fn call(&self, call: JobCall) -> super::Result<Value> {
        let answer = match call {
            JobCall::Launch { job } => self.launch(*job).await.map(|()| Value::Null),
            JobCall::Poll { key } => {
                state(&self.directory(&key)).map(|state| json!(JobStatus { state, job_id: Some(job_id(&key)) }))
            }
            JobCall::Result { key } => self.result(&key).map(|result| json!(result)),
            JobCall::Stop { key } => private::directory(&self.directory(&key))
                .and_then(|()| fs::write(self.directory(&key).join("stop"), ""))
                .map(|()| Value::Null),
        };
        answer.map_err(|error| format!("failed: {error}").into())
    }

    fn result(&self, key: &Key) -> io::Result<JobResult> {
        let result = match fs::read(self.directory(key).join("result.json")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => JobResult {
                fault: Some(JobFault::Infrastructure),
                cause: Some("it was killed, or the machine went down".to_owned()),
                ..JobResult::default()
            },
            json => serde_json::from_slice(&json?)?,
        };
        Ok(JobResult { job_id: job_id(key), ..result })
    }

    async fn launch(&self, job: JobSpec) -> io::Result<()> {
        let directory = self.directory(&job.key);
        private::directory(&directory)?;
        // Its own, in case the keeper of an attempt that a crash cut short has yet to say that it has started.
        let checkout = tempfile::Builder::new().prefix("work").tempdir_in(&directory)?;
        let (revision, workspace) = self.check_out(&job.revision, checkout.path()).await.map_err(io::Error::other)?;

        let mut spec = Spec { directory: workspace.to_string_lossy().into_owned(), ..self.spec.clone() };
        let variables = [
            ("LOOPX_CANDIDATE", job.candidate.to_string()),
            ("LOOPX_WINDOW", job.window.clone()),
            ("LOOPX_PARAMS", to_json(&job.params)),
            ("LOOPX_PROJECT", self.spec.directory.clone()),
            ("LOOPX_JOB", job.key.to_string()),
        ];
        spec.variables.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        let order = Order { wrapper: (self.confine)(&spec), job, revision, spec, directory, checkout: checkout.keep() };

        let mut keeper = loopx_os::program::command(process::own_executable()?, &["--keep-job"], None);
        loopx_os::detach(&mut keeper);
        keeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut keeper = tokio::process::Command::from(keeper).spawn()?;
        // The order holds the goal's environment, so it is never written to a file.
        let (mut stdin, mut stderr) = keeper.stdin.take().zip(keeper.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        stdin.write_all(to_json(&order).as_bytes()).await?;
        drop(stdin);
        tokio::spawn(async move { keeper.wait().await });
        let mut said = [0; 1_000];
        match stderr.read(&mut said).await.map(|length| String::from_utf8_lossy(&said[..length]))? {
            said if said.starts_with(keeper::STARTED) => Ok(()),
            said => Err(io::Error::other(format!("the job's keeper ended: {}", said.trim()))),
        }
    }

    /// A clone that borrows the project's objects, so that the project's repository is not written to.
    async fn check_out(&self, revision: &str, top: &Path) -> Result<(String, PathBuf), String> {
        let place = Place::find("project", &self.spec.directory).map_err(|refusal| refusal.message)?;
        let source = place.checkout().ok_or("the project is not in a git checkout")?.0.to_string_lossy().into_owned();
        let git = Git { directory: top, env: self.spec.env.as_ref(), author: "" };
        git.run(&[
            "-c",
            "protocol.file.allow=always",
            "clone",
            "--quiet",
            "--shared",
            "--no-checkout",
            "--",
            &source,
            ".",
        ])
        .await?;
        git.run(&["checkout", "--quiet", "--detach", revision, "--"]).await?;
        Ok((git.run(&["rev-parse", "HEAD"]).await?, top.iter().chain(place.inner()).collect()))
    }
}
