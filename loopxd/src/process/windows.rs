//! Windows: each child runs in a job object, which the system kills when the daemon's handle to it closes.

use std::{
    io,
    os::windows::io::OwnedHandle,
    process::{ExitCode, Stdio},
};

use process_wrap::tokio::{ChildWrapper, CommandWrap, JobObject, KillOnDrop};
use tokio::{
    fs::File,
    io::AsyncWriteExt,
    process::{ChildStderr, Command},
    signal::windows::{ctrl_break, ctrl_c, ctrl_close},
};

use super::{End, Spec};

/// Dropping it kills the child and all that it started.
pub(super) struct Child {
    job: Box<dyn ChildWrapper>,
    stdout: Option<File>,
}

impl Child {
    pub(super) async fn start(spec: &Spec) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        let stderr = if spec.merge_output { writer.try_clone()?.into() } else { Stdio::piped() };
        let mut command = Command::from(spec.command()?);
        command.stdout(writer).stderr(stderr);
        // It is created suspended, so it is in the job before it can start anything.
        let spawned = CommandWrap::from(command).wrap(KillOnDrop).wrap(JobObject).spawn();
        let mut job = spawned.map_err(|error| spec.cannot_start(&error))?;
        if let Some(mut stdin) = job.stdin().take() {
            let input = spec.input.clone();
            // A child need not read its input.
            tokio::spawn(async move { stdin.write_all(input.as_bytes()).await.and(stdin.flush().await) });
        }
        Ok(Self { job, stdout: Some(File::from_std(OwnedHandle::from(reader).into())) })
    }

    pub(super) fn output(&mut self) -> (Option<File>, Option<ChildStderr>) {
        (self.stdout.take(), self.job.stderr().take())
    }

    /// Waits for its end, which it brings about once `cut_short` is ready. No signal could ask it to stop first.
    pub(super) async fn end(mut self, cut_short: impl Future<Output = ()>) -> io::Result<End> {
        tokio::select! {
            // The job itself would wait for all that the child has left running.
            _ = self.job.inner_mut().wait() => {}
            () = cut_short => {}
        }
        self.job.start_kill()?;
        Ok(self.job.wait().await?.code().map_or(End::Stopped, End::Exited))
    }
}

/// The job object does a guard's work.
pub(crate) fn serve_as_guard() -> Option<ExitCode> {
    None
}

/// Windows keeps no line of descent that can be trusted.
pub(crate) fn started_by_daemon(_pid: i32) -> bool {
    false
}

/// Only the parent can do this, as it starts the daemon.
pub(crate) fn detach() -> io::Result<()> {
    Ok(())
}

/// There is none to speak of.
pub(crate) fn raise_file_limit() {}

/// Listens from now on, and is ready when the daemon has been told to stop.
pub(crate) fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut interrupt_group, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = interrupt_group.recv() => {}
            _ = close.recv() => {}
        }
    })
}
