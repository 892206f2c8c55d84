//! What the page asks of this process. Each answer is `{"result": …}` or `{"error": {code, message, hint}}`.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Request, State},
    http::{StatusCode, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
    routing::post,
};
use loopx_client::{Client, Error};
use loopx_proto::{Env, ErrorCode, GetGoal, Method, ResolveGate};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json, value::RawValue};

use super::{allowed, feed::Feed, keys::Keys};

/// Room for the longest text of a card, with every byte of it escaped.
const BODY_LIMIT: usize = 128 * 1_024;

pub(super) struct Api {
    pub(super) client: Client,
    /// The owner's, for a goal whose start they approve.
    pub(super) env: Env,
    pub(super) keys: Keys,
    pub(super) feed: Feed,
}

pub(super) fn routes(api: &Arc<Api>) -> Router {
    Router::new()
        .route("/api/call/{method}", post(call))
        .route("/api/changes", post(changes))
        .route_layer(from_fn_with_state(api.clone(), require_token))
        .route("/api/token", post(token))
        .layer(DefaultBodyLimit::max(BODY_LIMIT))
        .with_state(api.clone())
}

#[derive(Serialize)]
struct Answer<T> {
    result: T,
}

type Reply<T> = Result<Json<Answer<T>>, Problem>;

async fn require_token(State(api): State<Arc<Api>>, request: Request, next: Next) -> Result<Response, Problem> {
    let offered = request.headers().get(header::AUTHORIZATION);
    match offered.and_then(|value| value.to_str().ok()?.strip_prefix("Bearer ")) {
        Some(token) if api.keys.admits(token) => Ok(next.run(request).await),
        _ => Err(Problem::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong")),
    }
}

#[derive(Deserialize)]
struct Ticket {
    ticket: String,
}

async fn token(State(api): State<Arc<Api>>, Json(Ticket { ticket }): Json<Ticket>) -> Reply<String> {
    let token =
        api.keys.redeem(&ticket).ok_or(Problem::new(StatusCode::UNAUTHORIZED, "the link is used up or wrong"))?;
    Ok(Json(Answer { result: token.to_string() }))
}

#[derive(Deserialize)]
struct Seen {
    seen: Option<u64>,
}

async fn changes(State(api): State<Arc<Api>>, Json(Seen { seen }): Json<Seen>) -> Reply<u64> {
    Ok(Json(Answer { result: api.feed.after(seen).await }))
}

async fn call(
    State(api): State<Arc<Api>>,
    Path(method): Path<String>,
    Json(mut params): Json<Map<String, Value>>,
) -> Reply<Box<RawValue>> {
    allowed::check(&method, &params).map_err(|why| Problem::new(StatusCode::FORBIDDEN, why))?;
    if let Some(outage) = api.feed.outage() {
        return Err(outage);
    }
    if method == ResolveGate::NAME {
        params.insert("env".to_owned(), json!(api.env));
    }
    if allowed::is_on_facts(&method) {
        let goal = params.remove("goal").and_then(|goal| goal.as_str()?.parse().ok());
        let goal = goal.ok_or(Problem::new(StatusCode::FORBIDDEN, format!("{method} needs the name of a `goal`")))?;
        let view = api.client.call(&GetGoal::bare(goal)).await.map_err(|error| Problem::from(&error))?;
        params.insert("project".to_owned(), view.project.into());
    }
    let result = api.client.call_json(&method, params.into()).await.map_err(|error| Problem::from(&error))?;
    Ok(Json(Answer { result }))
}

#[derive(Clone, PartialEq, Serialize)]
pub(super) struct Problem {
    #[serde(skip)]
    status: StatusCode,
    code: Option<ErrorCode>,
    message: String,
    hint: Option<String>,
}

impl Problem {
    fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, code: None, message: message.into(), hint: None }
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        // A refusal is an answer, as it is in JSON-RPC.
        let status = if error.code().is_some() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
        Self { status, code: error.code(), message: error.to_string(), hint: error.hint().map(str::to_owned) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"error": self}))).into_response()
    }
}
