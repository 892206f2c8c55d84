//! Methods on the connection and on the daemon as a whole.

use jsonrpsee::Extensions;
use loopx_proto::{
    DaemonView, Drain, Drained, Empty, ErrorCode, GetDaemon, Initialize, Initialized, PROTOCOL, Ping, Refusal,
    ReleaseHold, Role, SetSharedBudget, Shutdown, VERSION,
};

use super::{
    Result, Service,
    call::{Call, Registry, Session},
};
use crate::process;

pub(super) fn register(methods: &mut Registry) {
    methods.inline(|_: Ping, _, _| Ok(Empty {}));
    methods.inline(initialize);
    methods.on(get_daemon);
    methods.on(|params: SetSharedBudget, call| call.service.engine.write_shared(params, call.caller()));
    methods.on(|params: ReleaseHold, call| call.service.engine.write_shared(params, call.caller()));
    methods.on(|_: Drain, call| async move {
        call.require_owner("hold back the daemon's turns")?;
        Ok(Drained { running: call.service.runner.drain(&call.session.closed).await? })
    });
    methods.on(|_: Shutdown, call| async move {
        call.require_owner("stop the daemon")?;
        call.service.stop.cancel();
        Ok(Empty {})
    });
}

fn initialize(params: Initialize, service: &Service, context: &Extensions) -> Result<Initialized> {
    let session = Session::of(context);
    session.set_owner(false);
    if let Some(key) = &params.owner_key {
        if blake3::hash(key.trim().as_bytes()) != service.owner_key {
            return Err(Refusal::new(ErrorCode::OwnerRequired, "that is not the owner's key")
                .hint("The key is in owner.key in the LOOPX_HOME of this daemon."));
        }
        if session.pid.is_some_and(process::started_by_daemon) {
            tracing::warn!(pid = session.pid, "a process that the daemon started presented the owner's key");
            return Err(Refusal::new(
                ErrorCode::OwnerRequired,
                "a process that the daemon started cannot act as the owner",
            ));
        }
        session.set_owner(true);
    }
    let role = if params.owner_key.is_some() { Role::Owner } else { Role::Agent };
    tracing::trace!(client = ?loopx_kernel::shorten(&params.client, 100), %role, "initialized");
    Ok(Initialized { protocol: PROTOCOL, version: VERSION.to_owned(), role })
}

async fn get_daemon(_: GetDaemon, call: Call) -> Result<DaemonView> {
    let service = call.service.clone();
    let view = call.service.engine.look(move |state| {
        let (shared, now) = (state.kernel.shared(), state.now.time);
        Ok(DaemonView {
            pid: std::process::id(),
            version: VERSION.to_owned(),
            home: service.home.path().display().to_string(),
            socket: service.socket.display().to_string(),
            started_at: service.started_at,
            now,
            clock_skew: state.now.skew,
            cursor: state.cursor,
            goals: state.kernel.goals().count() as u64,
            budget: shared.budget().cloned(),
            spent: shared.spent(now),
            holds: shared.holds(now),
            outbox: 0,
            outbox_error: None,
            draining: service.runner.is_draining(),
            store: service.store.name(),
            machine: state.kernel.here().cloned(),
            machines: Vec::new(),
        })
    });
    let view = view.await?;
    let (outbox, outbox_error) = call.service.store.outbox_status().await?;
    Ok(DaemonView { outbox, outbox_error, machines: call.service.store.machines().await?, ..view })
}
