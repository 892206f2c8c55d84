//! The doctor's look at the store: the whole log, against what is derived from it.

use loopx_proto::{Remedy, StoreFault, VerifyStore};

use super::Findings;
use crate::{context::Context, render};

pub(super) async fn examine(cx: &Context, rebuild: bool, findings: &mut Findings) -> loopx_client::Result<()> {
    if !cx.is_owner() && !rebuild {
        return Ok(());
    }
    let verified = cx.client.call(&VerifyStore { rebuild }).await?;
    for StoreFault { stream, fault, remedy } in &verified.faults {
        let only = if stream.starts_with('@') { String::new() } else { format!(" -g {stream}") };
        let finding = match remedy {
            Remedy::Rebuilt => Ok(format!("{stream}: {fault}, and has been rebuilt")),
            Remedy::Rebuild => Err(format!("{stream}: {fault}; run `loopx doctor --rebuild`")),
            Remedy::Restore => Err(format!("{stream}: {fault}; run `loopx daemon restore BACKUP{only}`")),
        };
        findings.note("store", finding);
    }
    if verified.faults.is_empty() {
        let events = render::count(verified.events, "event");
        findings.note("store", Ok(format!("{events} replayed; the snapshots and the archive agree with the log")));
    }
    Ok(())
}
