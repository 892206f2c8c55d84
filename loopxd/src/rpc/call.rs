//! Between jsonrpsee and a method's handler: strict params, the idempotency key, and who is calling.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::{FutureExt, future::BoxFuture};
use jsonrpsee::{
    Extensions, RpcModule,
    types::{ErrorObject, ErrorObjectOwned, Params},
};
use loopx_kernel::{Command, redact, refuse_secrets};
use loopx_proto::{Access, Actor, ErrorData, Method, Refusal, decode, limits};
use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};
use tokio_util::sync::CancellationToken;

use super::{Result, Service};
use crate::{
    engine::{Caller, Reply, Retry},
    store,
};

/// One connection's state.
pub(super) struct Session {
    pub(super) pid: Option<i32>,
    owner: AtomicBool,
    preparing: AtomicBool,
    /// The client has stopped sending, or has gone.
    pub(super) closed: CancellationToken,
}

impl Session {
    pub(super) fn new(pid: Option<i32>) -> Self {
        Self { pid, owner: false.into(), preparing: false.into(), closed: CancellationToken::new() }
    }

    pub(super) fn of(context: &Extensions) -> Arc<Self> {
        context.get::<Arc<Self>>().cloned().expect("every call carries its session")
    }

    pub(super) fn set_owner(&self, owner: bool) {
        self.owner.store(owner, Relaxed);
    }

    pub(super) fn is_preparing(&self) -> bool {
        self.preparing.load(Relaxed)
    }
}

#[derive(Clone)]
pub(super) struct Call {
    pub(super) service: Arc<Service>,
    pub(super) session: Arc<Session>,
    pub(super) by: Actor,
    retry: Option<Retry>,
}

impl Call {
    pub(super) fn caller(&self) -> Caller {
        Caller { by: self.by, retry: self.retry.clone(), env: None }
    }

    /// For what is not a command. The kernel guards those itself.
    pub(super) fn require_owner(&self, action: &str) -> Result<()> {
        if self.by == Actor::Owner { Ok(()) } else { Err(Refusal::owner_only(action)) }
    }

    /// Work that comes before this call's write. The connection's later calls wait for it, and so stay in order.
    pub(super) async fn prepare<T>(&self, work: impl Future<Output = T>) -> T {
        self.session.preparing.store(true, Relaxed);
        let prepared = work.await;
        self.session.preparing.store(false, Relaxed);
        prepared
    }
}

/// Parses a method's params and starts its handler.
type Start = dyn Fn(&Params<'_>, Call) -> Result<BoxFuture<'static, Result<Box<RawValue>>>> + Send + Sync;

pub(super) struct Registry {
    pub(super) module: RpcModule<Service>,
}

impl Registry {
    pub(super) fn new(service: Service) -> Self {
        Self { module: RpcModule::new(service) }
    }

    pub(super) fn on<M, F>(&mut self, handle: fn(M, Call) -> F)
    where
        M: Method,
        F: Future<Output = Result<M::Result>> + Send + 'static,
    {
        let start = move |params: &Params<'_>, call: Call| {
            let (params, retry) = parse::<M>(params)?;
            let result = handle(params, Call { retry, ..call });
            Ok(result.map(|result| Ok(to_raw_value(&result?).expect("a result is JSON"))).boxed())
        };
        self.on_any(M::NAME, Arc::new(start));
    }

    /// It is not generic, so that jsonrpsee's part is compiled once and not for each method.
    fn on_any(&mut self, name: &'static str, start: Arc<Start>) {
        let registered = self.module.register_async_method(name, move |params, service, context| {
            let start = start.clone();
            async move {
                let session = Session::of(&context);
                let by = if session.owner.load(Relaxed) { Actor::Owner } else { Actor::Agent };
                let started = start(&params, Call { service, session, by, retry: None });
                started.map_err(error_object)?.await.map_err(error_object)
            }
        });
        registered.expect("each method is registered once");
    }

    /// A method that is answered on the spot.
    pub(super) fn inline<M: Method>(&mut self, handle: fn(M, &Service, &Extensions) -> Result<M::Result>) {
        let registered = self.module.register_method(M::NAME, move |params, service, context| {
            parse::<M>(&params).and_then(|(params, _)| handle(params, service, context)).map_err(error_object)
        });
        registered.expect("each method is registered once");
    }

    /// A method whose params are a command as they stand.
    pub(super) fn command<M: Method<Result: Reply> + Command<Reply = <M as Method>::Result>>(&mut self) {
        self.on(|params: M, call| call.service.engine.write(params, call.caller()));
    }
}

pub(super) fn parse<M: Method>(params: &Params<'_>) -> Result<(M, Option<Retry>)> {
    let mut input = serde_json::Deserializer::from_str(named(params)?);
    if M::ACCESS != Access::Write {
        return Ok((decode(&mut input)?, None));
    }
    let (fields, retry) = screen_write(M::NAME, decode(&mut input)?)?;
    Ok((decode(fields)?, retry))
}

fn named<'a>(params: &'a Params<'_>) -> Result<&'a str> {
    let json = params.as_str().filter(|json| *json != "[]").unwrap_or("{}");
    if !json.starts_with('{') {
        return Err(Refusal::invalid("params must be an object: they are named, not positional"));
    }
    Ok(json)
}

/// Refuses secrets, and takes the idempotency key out.
fn screen_write(method: &str, mut fields: Map<String, Value>) -> Result<(Value, Option<Retry>)> {
    // A goal's environment is the one place for a credential, and never reaches the log.
    let env = fields.remove_entry("env");
    let mut params = Value::Object(fields);
    refuse_secrets(&params)?;
    let mut fields = params.as_object_mut().map(std::mem::take).unwrap_or_default();
    fields.extend(env);
    let retry = match fields.remove("idempotency_key") {
        None | Some(Value::Null) => None,
        Some(Value::String(key)) if (1..=limits::IDEMPOTENCY_KEY).contains(&key.len()) => {
            Some(Retry { key, digest: digest(method, &fields) })
        }
        Some(_) => {
            return Err(Refusal::invalid(format!(
                "idempotency_key: expected a string of 1 to {} bytes",
                limits::IDEMPOTENCY_KEY
            )));
        }
    };
    Ok((Value::Object(fields), retry))
}

/// The map is sorted, so the order of fields makes no difference. Nor do the two that say nothing of the write itself.
fn digest(method: &str, fields: &Map<String, Value>) -> i64 {
    let body: Vec<_> = fields.iter().filter(|(name, _)| !matches!(name.as_str(), "env" | "wait")).collect();
    store::short_hash(blake3::hash(store::to_json(&(method, body)).as_bytes()))
}

pub(super) fn error_object(Refusal { code, message, hint }: Refusal) -> ErrorObjectOwned {
    ErrorObject::owned(code.number(), redact(&message), Some(ErrorData { code, hint }))
}
