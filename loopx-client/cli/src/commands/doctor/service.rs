//! What `doctor` checks of the service.

use loopx_client::Service;
use loopx_proto::Home;

use super::Findings;
use crate::commands::daemon::manager;

/// Having none is no fault. `pid` is the daemon that answers.
pub(super) fn examine(home: &Home, pid: u32, findings: &mut Findings) {
    let Some(service) = Service::of(home) else {
        let detail = "not installed, so nothing starts the daemon after a reboot; see `loopx daemon install`";
        return findings.note("service", Ok(detail.to_owned()));
    };
    let manager = match manager() {
        Ok(manager) => manager,
        Err(error) => return findings.note("service", Err(format!("{error}; run `loopx daemon uninstall`"))),
    };
    let gone = || format!("{} is gone; run `loopx daemon install`", service.program.display());
    let fault = (!service.program.exists()).then(gone).or_else(|| manager.fault(&service, pid));
    findings.note("service", fault.map_or_else(|| Ok(format!("installed as {}", service.file.display())), Err));
    if let Some(advice) = manager.ends_at_logout() {
        findings.warn("service", advice);
    }
}
