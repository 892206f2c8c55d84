//! A typed async client for the LoopX daemon.
//!
//! It starts the daemon when none runs, reconnects when the connection breaks, and sends every write under an
//! idempotency key, so that a retry applies once.
//!
//! ```no_run
//! use loopx_client::{Client, Options, proto::{Claim, Outcome, Receipt, SubmitReceipt}};
//!
//! # async fn turn() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::new(Options::from_env("my-host")?);
//! if let Some(turn) = client.call(&Claim::new("ship".parse()?, "a1".parse()?)).await?.turn {
//!     let receipt = Receipt { evidence: vec!["test:parser".into()], ..Receipt::new(Outcome::Done) };
//!     let settled = client.call(&SubmitReceipt { turn: turn.id, wait: None, receipt }).await?;
//!     println!("{}", settled.status);
//! }
//! # Ok(())
//! # }
//! ```

mod changes;
mod connect;
mod error;
mod service;
mod start;
mod transport;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

pub use changes::Changes;
use connect::Connection;
pub use connect::Options;
pub use error::Error;
use jsonrpsee::core::{client::ClientT, traits::ToRpcParams};
pub use loopx_proto as proto;
use loopx_proto::{Access, ErrorCode, Initialized, Method, Refusal, Subscribe, Wait, limits};
use serde_json::{Value, value::RawValue};
pub use service::Service;
use tokio::sync::Mutex;

pub type Result<T> = std::result::Result<T, Error>;

/// The pauses before each retry, in milliseconds.
const RETRIES: [u64; 6] = [0, 20, 100, 400, 1_000, 2_000];
/// Longer than any call takes that does not wait on purpose.
const PATIENCE: Duration = Duration::from_secs(120);

/// Clones share one connection, which is made by the first call.
#[derive(Clone)]
pub struct Client {
    options: Arc<Options>,
    connection: Arc<Mutex<Option<Arc<Connection>>>>,
}

impl Client {
    pub fn new(options: Options) -> Self {
        Self { options: Arc::new(options), connection: Arc::default() }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub async fn call<M: Method>(&self, params: &M) -> Result<M::Result> {
        Ok(serde_json::from_str(self.call_json(M::NAME, serde_json::to_value(params)?).await?.get())?)
    }

    /// Any method, with its result as the daemon sent it. A write that has no `idempotency_key` is given one.
    pub async fn call_json(&self, method: &str, mut params: Value) -> Result<Box<RawValue>> {
        let access = loopx_proto::access_of(method).unwrap_or(Access::Once);
        if let (Access::Write, Some(fields)) = (access, params.as_object_mut()) {
            fields.entry("idempotency_key").or_insert_with(|| new_key().into());
        }
        let params = &Json::new(&params)?;
        let patience = if access == Access::Once || method == Wait::NAME { Duration::MAX } else { PATIENCE };
        let attempt = move |connection: Arc<Connection>| async move {
            let reply = tokio::time::timeout(patience, connection.rpc.request(method, params.clone())).await;
            Ok(reply.map_err(|_| Error::Unresponsive)??)
        };
        self.retrying(access != Access::Once, false, attempt).await
    }

    /// Committed changes, in order, with no gap or repeat across lost connections.
    pub async fn subscribe(&self, params: Subscribe) -> Result<Changes> {
        Changes::start(self.clone(), params).await
    }

    /// Connects now, and returns what the daemon said of itself.
    pub async fn connect(&self) -> Result<Initialized> {
        Ok(self.connection(false).await?.greeting.clone())
    }

    /// Returns when the present connection, if there is one, has ended.
    pub async fn disconnected(&self) {
        let connection = self.connection.lock().await.clone();
        if let Some(connection) = connection {
            connection.rpc.on_disconnect().await;
        }
    }

    /// `resuming` is for a call or subscription that was cut off.
    async fn connection(&self, resuming: bool) -> Result<Arc<Connection>> {
        let mut current = self.connection.lock().await;
        match current.as_ref().filter(|connection| connection.rpc.is_connected()) {
            Some(connection) => Ok(connection.clone()),
            None => Ok(current.insert(Arc::new(self.options.connect(resuming).await?)).clone()),
        }
    }

    async fn retrying<T, F>(
        &self,
        may_retry: bool,
        mut resuming: bool,
        attempt: impl Fn(Arc<Connection>) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut pauses = RETRIES.iter().filter(|_| may_retry);

        loop {
            let result = match self.connection(std::mem::replace(&mut resuming, true)).await {
                Ok(connection) => attempt(connection).await,
                Err(error) => Err(error),
            };
            let passing = match &result {
                Err(Error::Disconnected) => true,
                // It was running before, so a service manager may be restarting it.
                Err(Error::NotRunning) => self.connection.lock().await.is_some(),
                Err(error) => error.code() == Some(ErrorCode::Overloaded),
                Ok(_) => false,
            };
            match pauses.next().filter(|_| passing) {
                Some(&pause) => tokio::time::sleep(Duration::from_millis(pause)).await,
                None => return result,
            }
        }
    }
}

/// It starts with the time, so that the daemon's index of keys grows at one end.
fn new_key() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("{:x}-{:x}", now.as_nanos(), getrandom::u64().unwrap_or(std::process::id().into()))
}

#[derive(Clone)]
struct Json(Box<RawValue>);

impl Json {
    /// The daemon could only answer an overlong line without an id, which would end the connection.
    fn new(params: &impl serde::Serialize) -> Result<Self> {
        const ROOM_FOR_THE_REST: usize = 128;
        let json = serde_json::value::to_raw_value(params)?;
        if json.get().len() > limits::LINE - ROOM_FOR_THE_REST {
            let message = format!("the request has {} bytes; the limit is {}", json.get().len(), limits::LINE);
            return Err(Refusal::new(ErrorCode::LimitExceeded, message).into());
        }
        Ok(Self(json))
    }
}

impl ToRpcParams for Json {
    fn to_rpc_params(self) -> serde_json::Result<Option<Box<RawValue>>> {
        Ok(Some(self.0))
    }
}
