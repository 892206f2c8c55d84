//! JSON-RPC: framing in `connection`, a call's context in `call`, and what each method does in the rest.

mod agents;
mod board;
mod call;
mod cards;
mod connection;
mod content_ops;
mod daemon;
mod effects;
mod facts;
mod goals;
mod issue_fix;
mod machines;
mod page;
mod research;
mod subscribe;
mod transfer;
mod turns;

use std::{path::PathBuf, sync::Arc};

use call::Registry;
pub(crate) use connection::serve;
use jsonrpsee::Methods;
use loopx_proto::{Home, Time};
use tokio_util::sync::CancellationToken;

use crate::{engine::Handle, store::Store, supervisor::Runner};

type Result<T> = std::result::Result<T, loopx_proto::Refusal>;

/// What the methods work with.
pub(crate) struct Service {
    pub(crate) engine: Handle,
    pub(crate) store: Store,
    pub(crate) runner: Arc<Runner>,
    pub(crate) owner_key: blake3::Hash,
    pub(crate) home: Home,
    pub(crate) socket: PathBuf,
    pub(crate) started_at: Time,
    pub(crate) stop: CancellationToken,
}

pub(crate) struct Server {
    pub(crate) methods: Methods,
}

impl Server {
    pub(crate) fn new(service: Service) -> Self {
        let mut registry = Registry::new(service);
        daemon::register(&mut registry);
        goals::register(&mut registry);
        machines::register(&mut registry);
        agents::register(&mut registry);
        cards::register(&mut registry);
        turns::register(&mut registry);
        effects::register(&mut registry);
        issue_fix::register(&mut registry);
        content_ops::register(&mut registry);
        research::register(&mut registry);
        facts::register(&mut registry);
        board::register(&mut registry);
        transfer::register(&mut registry);
        subscribe::register(&mut registry);
        Self { methods: registry.module.into() }
    }
}
