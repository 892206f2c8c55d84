//! The guard: this same binary under another name, as the parent of one child.
//!
//! A process group does not die with the daemon, and a child can leave its group. The guard kills the group when the
//! child ends or the daemon's end of the lifeline closes, and on Linux it adopts and kills those that left.

use std::{
    io::{self, BufRead, BufReader, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::ExitCode,
    thread,
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::{
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};

use super::{End, Spec, ancestry};

/// The guard's `argv[0]`. It does not contain the daemon's name, so that `pkill -f loopxd` leaves it to do its job.
pub(super) const GUARD_NAME: &str = "loopx-guard";

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

#[derive(serde::Serialize)]
pub(super) enum Order {
    Terminate,
}

#[derive(serde::Serialize, serde::Deserialize)]
pub(super) enum Report {
    Started(i32),
    Ended(End),
}

pub(super) fn line(message: &impl serde::Serialize) -> Vec<u8> {
    (crate::store::to_json(message) + "\n").into_bytes()
}

/// Does a guard's work, if this process was started as one.
pub(crate) fn serve_as_guard() -> Option<ExitCode> {
    std::env::args_os().next().filter(|name| name == GUARD_NAME)?;
    let guarded = || {
        let mut lifeline = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let end = watch(&lifeline).unwrap_or_else(|error| End::CannotStart(error.to_string()));
        lifeline.write_all(&line(&Report::Ended(end)))
    };
    Some(if guarded().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn watch(mut lifeline: &UnixStream) -> io::Result<End> {
    let mut orders = BufReader::new(lifeline.try_clone()?);
    let mut first = String::new();
    orders.read_line(&mut first)?;
    let spec: Spec = serde_json::from_str(&first)?;
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true)?;

    let mut child = spawn(&spec)?;
    let group = Pid::from_raw(child.id().cast_signed());
    // If the daemon has gone already, the lifeline says so next.
    let _ = lifeline.write_all(&line(&Report::Started(group.as_raw())));
    if let Some(mut stdin) = child.stdin.take() {
        // A child need not read its input.
        thread::spawn(move || stdin.write_all(spec.input.as_bytes()));
    }
    thread::spawn(move || {
        if orders.read_line(&mut String::new()).is_ok_and(|read| read > 0) {
            let _ = killpg(group, if spec.interrupts { Signal::SIGINT } else { Signal::SIGTERM });
            let _ = orders.get_ref().set_read_timeout(Some(GRACE)).map(|()| orders.read_line(&mut String::new()));
        }
        let _ = (killpg(group, Signal::SIGKILL), kill(group, Signal::SIGKILL));
    });

    let end = loop {
        match waitpid(None, None) {
            Ok(WaitStatus::Exited(pid, status)) if pid == group => break End::Exited(status),
            Ok(WaitStatus::Signaled(pid, signal, _)) if pid == group => break End::Signalled(signal as i32),
            Err(Errno::ECHILD) => break End::Stopped,
            _ => {}
        }
    };
    let _ = killpg(group, Signal::SIGKILL);
    kill_orphans();
    Ok(end)
}

fn spawn(spec: &Spec) -> io::Result<std::process::Child> {
    let mut command = spec.command()?;
    if spec.merge_output {
        command.stderr(io::stdout());
    }
    command.process_group(0).spawn().map_err(|error| spec.cannot_start(&error))
}

/// Killing one orphan hands us its children, so this goes on until none is left, or none will die.
fn kill_orphans() {
    for _ in 0..2_000 {
        loop {
            match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Err(Errno::ECHILD) => return,
                Ok(WaitStatus::StillAlive) => break,
                _ => {}
            }
        }
        for orphan in ancestry::own_children() {
            let _ = kill(Pid::from_raw(orphan), Signal::SIGKILL);
        }
        thread::sleep(Duration::from_millis(1));
    }
}
