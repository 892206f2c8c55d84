//! One connection: JSON-RPC 2.0, one value a line, with batches and notifications.
//!
//! Calls reach the engine in the order in which they were sent, and are answered as each one finishes.

use std::{borrow::Cow, future::poll_fn, io, sync::Arc, task::Poll};

use futures_util::{
    FutureExt, StreamExt,
    future::{self, BoxFuture},
};
use jsonrpsee::{
    BoundedSubscriptions, ConnectionId, Extensions, MethodCallback, MethodResponse, MethodSink, SubscriptionState,
    core::{id_providers::RandomIntegerIdProvider, server::helpers::prepare_error},
    types::{ErrorCode as RpcCode, ErrorObject, ErrorObjectOwned, Id, Params, TwoPointZero},
};
use loopx_proto::{ErrorCode, Refusal, limits};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::{Semaphore, mpsc},
};
use tokio_util::{
    bytes::{Bytes, BytesMut},
    codec::{AnyDelimiterCodec, Decoder, FramedRead},
};

use super::{
    Server,
    call::{Session, error_object},
};

/// Replies and notifications that may wait for a client that is not reading.
const OUTBOX: usize = 64;
/// The bytes of further replies that may wait. Past that, the client's calls are not read until it reads.
const BACKLOG: usize = 64 << 10;
/// The lines that are read before the engine and other connections have their turn.
const BURST: u32 = 16;

type Json = Box<RawValue>;
/// Nothing, for a notification.
type Answer = BoxFuture<'static, Option<Json>>;

pub(crate) async fn serve(
    server: &Server,
    input: impl AsyncRead + Unpin,
    output: impl AsyncWrite + Unpin,
    pid: Option<i32>,
) {
    let (sink, outbox) = mpsc::channel(OUTBOX);
    let session = Arc::new(Session::new(pid));
    let connection = Connection {
        server,
        session: session.clone(),
        sink: MethodSink::new(sink),
        in_flight: Arc::new(Semaphore::new(limits::IN_FLIGHT)),
        backlog: Arc::new(Semaphore::new(BACKLOG)),
        subscriptions: BoundedSubscriptions::new(limits::SUBSCRIPTIONS),
    };
    // A client that has only stopped sending still gets its answers, but nothing waits on its behalf.
    let read = async {
        connection.read(input).await;
        session.closed.cancel();
    };
    let write = async {
        let _ = write(output, outbox).await;
        session.closed.cancel();
    };
    tokio::join!(read, write);
}

async fn write(mut output: impl AsyncWrite + Unpin, mut outbox: mpsc::Receiver<Json>) -> io::Result<()> {
    let mut messages = Vec::new();
    while outbox.recv_many(&mut messages, OUTBOX).await > 0 {
        let mut lines = Vec::with_capacity(messages.iter().map(|message| message.get().len() + 1).sum());
        for message in messages.drain(..) {
            lines.extend_from_slice(message.get().as_bytes());
            lines.push(b'\n');
        }
        output.write_all(&lines).await?;
    }
    Ok(())
}

/// Yields `None` for a line that is too long, and goes on with the next.
struct Lines(AnyDelimiterCodec);

impl Decoder for Lines {
    type Item = Option<Bytes>;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Option<Bytes>>> {
        Ok(self.0.decode(buffer).map_or(Some(None), |line| line.map(Some)))
    }

    fn decode_eof(&mut self, buffer: &mut BytesMut) -> io::Result<Option<Option<Bytes>>> {
        Ok(self.0.decode_eof(buffer).map_or(Some(None), |line| line.map(Some)))
    }
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(rename = "jsonrpc")]
    _version: TwoPointZero,
    #[serde(borrow)]
    method: Cow<'a, str>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    /// Absent in a notification. `null` is an id.
    #[serde(borrow, default, deserialize_with = "present")]
    id: Option<Id<'a>>,
}

fn present<'de, D: Deserializer<'de>>(id: D) -> Result<Option<Id<'de>>, D::Error> {
    Id::deserialize(id).map(Some)
}

struct Connection<'a> {
    server: &'a Server,
    session: Arc<Session>,
    sink: MethodSink,
    in_flight: Arc<Semaphore>,
    backlog: Arc<Semaphore>,
    subscriptions: BoundedSubscriptions,
}

impl Connection<'_> {
    async fn read(self, input: impl AsyncRead + Unpin) {
        let codec = Lines(AnyDelimiterCodec::new_with_max_length(b"\n".to_vec(), Vec::new(), limits::LINE));
        let mut lines = FramedRead::with_capacity(input, codec, 2_048);
        let mut burst = 0;
        while let Some(Ok(line)) = lines.next().await {
            burst = (burst + 1) % BURST;
            if burst == 0 && self.in_flight.available_permits() < limits::IN_FLIGHT {
                tokio::task::yield_now().await;
            }
            drop(self.backlog.acquire().await);
            let reply = match line.as_deref().map(<[u8]>::trim_ascii) {
                Some([]) => continue,
                Some(line) => self.line(line).await,
                None => Some(failure(Id::Null, over_limit(format!("the line is longer than {} bytes", limits::LINE)))),
            };
            if let Some(reply) = reply
                && self.sink.send(reply).await.is_err()
            {
                return;
            }
        }
    }

    /// Returns the reply if it is ready at once. Otherwise a task will send it.
    async fn line(&self, line: &[u8]) -> Option<Json> {
        if is_too_deep(line) {
            return Some(failure(
                prepare_error(line).0,
                over_limit(format!("nesting is deeper than {}", limits::NESTING)),
            ));
        }
        let batch = match line.starts_with(b"[").then(|| serde_json::from_slice::<Vec<&RawValue>>(line)) {
            None => None,
            Some(Ok(calls)) if calls.len() > limits::BATCH => {
                return Some(failure(Id::Null, over_limit(format!("the batch has more than {} calls", limits::BATCH))));
            }
            Some(Ok(calls)) if !calls.is_empty() => Some(calls),
            Some(_) => return Some(malformed(line)),
        };
        let permit = self.in_flight.clone().try_acquire_many_owned(batch.as_ref().map_or(1, Vec::len) as u32).ok();
        let started = match batch {
            None => self.start(line, permit.is_some(), true).await,
            Some(calls) => {
                let mut answers = Vec::with_capacity(calls.len());
                for call in calls {
                    answers.push(self.start(call.get().as_bytes(), permit.is_some(), false).await.into_answer());
                }
                let joined = future::join_all(answers).map(|replies| {
                    let replies: Vec<_> = replies.into_iter().flatten().collect();
                    serde_json::value::to_raw_value(&replies).ok().filter(|_| !replies.is_empty())
                });
                if permit.is_some() { Started::Running(joined.boxed()) } else { Started::Answered(joined.await) }
            }
        };
        match started {
            Started::Answered(reply) => reply,
            Started::Running(answer) => {
                let (sink, backlog) = (self.sink.clone(), self.backlog.clone());
                tokio::spawn(async move {
                    if let Some(reply) = answer.await {
                        let _waiting = backlog.acquire_many(reply.get().len().min(BACKLOG) as u32).await;
                        let _ = sink.send(reply).await;
                    }
                    drop(permit);
                });
                None
            }
        }
    }

    /// Runs a call until it has its answer or is in the engine's queue.
    async fn start(&self, json: &[u8], has_room: bool, alone: bool) -> Started {
        let request = serde_json::from_slice::<Request<'_>>(json).ok().filter(|_| json.starts_with(b"{"));
        let Some(Request { method, params, id, .. }) = request else { return Started::Answered(Some(malformed(json))) };
        let wants_reply = id.is_some();
        let id = id.unwrap_or(Id::Null);
        let refuse = |error| Started::Answered(wants_reply.then(|| failure(id.clone(), error)));
        if !has_room {
            let message = format!("this connection has {} calls unanswered", limits::IN_FLIGHT);
            return refuse(error_object(Refusal::new(ErrorCode::Overloaded, message)));
        }
        let params = Params::new(params.map(RawValue::get));
        let mut context = Extensions::new();
        context.insert(self.session.clone());
        let connection = ConnectionId(Arc::as_ptr(&self.session).addr());
        let reply = move |response: MethodResponse| wants_reply.then(|| response.into_json());

        let mut answer = match self.server.methods.method(&method) {
            None => return refuse(RpcCode::MethodNotFound.into()),
            Some(MethodCallback::Sync(call)) => return Started::Answered(reply(call(id, params, usize::MAX, context))),
            Some(MethodCallback::Unsubscription(call)) => {
                return Started::Answered(reply(call(id, params, connection, usize::MAX, context)));
            }
            Some(MethodCallback::Async(call)) => {
                call(id.into_owned(), params.into_owned(), connection, usize::MAX, context).map(reply).boxed()
            }
            // Its reply goes out by itself, ahead of the first change.
            Some(MethodCallback::Subscription(_)) if !(alone && wants_reply) => {
                return refuse(ErrorObject::owned(
                    RpcCode::InvalidRequest.code(),
                    "send `subscribe` alone, with an id",
                    None::<()>,
                ));
            }
            Some(MethodCallback::Subscription(call)) => {
                let Some(subscription_permit) = self.subscriptions.acquire() else {
                    return refuse(over_limit(format!("this connection has {} subscriptions", limits::SUBSCRIPTIONS)));
                };
                let state = SubscriptionState {
                    conn_id: connection,
                    id_provider: &RandomIntegerIdProvider,
                    subscription_permit,
                };
                // Waited for here, so that a write sent after it cannot slip in before it.
                call(id, params, self.sink.clone(), state, context).await;
                return Started::Answered(None);
            }
        };
        let early = poll_fn(|cx| match answer.poll_unpin(cx) {
            Poll::Pending if self.session.is_preparing() => Poll::Pending,
            poll => Poll::Ready(poll),
        });
        match early.await {
            Poll::Ready(reply) => Started::Answered(reply),
            Poll::Pending => Started::Running(answer),
        }
    }
}

enum Started {
    Answered(Option<Json>),
    Running(Answer),
}

impl Started {
    fn into_answer(self) -> Answer {
        match self {
            Self::Answered(reply) => future::ready(reply).boxed(),
            Self::Running(answer) => answer,
        }
    }
}

fn failure(id: Id<'_>, error: ErrorObjectOwned) -> Json {
    MethodResponse::error(id, error).into_json()
}

fn malformed(json: &[u8]) -> Json {
    let (id, code) = prepare_error(json);
    failure(id, code.into())
}

fn over_limit(message: String) -> ErrorObjectOwned {
    error_object(Refusal::new(ErrorCode::LimitExceeded, message))
}

fn is_too_deep(json: &[u8]) -> bool {
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' if in_string => escaped = true,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limits::NESTING
    })
}
