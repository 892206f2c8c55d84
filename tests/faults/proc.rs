//! What `/proc` says of a sandbox's processes.

use std::fs;

use crate::support::Sandbox;

impl Sandbox {
    fn proc(&self, file: &str) -> String {
        format!("/proc/{}/{file}", self.daemon.as_ref().unwrap().id())
    }

    /// In KiB: `VmRSS` is all that is resident, `VmHWM` its peak, and `RssAnon` the part that is not mapped code.
    pub(crate) fn memory(&self, measure: &str) -> u64 {
        let status = fs::read_to_string(self.proc("status")).unwrap();
        let line = status.lines().find(|line| line.starts_with(measure)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse().unwrap()
    }

    pub(crate) fn descriptors(&self) -> u64 {
        fs::read_dir(self.proc("fd")).unwrap().count() as u64
    }

    /// How many processes work in the project, as the daemon and all that descends from it do.
    pub(crate) fn processes(&self) -> usize {
        let all = fs::read_dir("/proc").unwrap().flatten();
        all.filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|it| it == self.project)).count()
    }
}
