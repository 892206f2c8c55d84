//! `subscribe`: from the log while the subscriber is behind, and from the engine's feed once it has caught up.

use jsonrpsee::{PendingSubscriptionSink, SubscriptionSink, core::SubscriptionResult};
use loopx_proto::{CHANGE_NOTIFICATION, Change, GoalId, Method, Refusal, Subscribe, UNSUBSCRIBE};

use super::{
    Result, Service,
    call::{Registry, Session, error_object, parse},
};
use crate::{engine::Published, store::Store};

const PAGE: u64 = 256;

pub(super) fn register(methods: &mut Registry) {
    let registered = methods.module.register_subscription(
        Subscribe::NAME,
        CHANGE_NOTIFICATION,
        UNSUBSCRIBE,
        |params, pending, service, context| async move {
            let params = parse::<Subscribe>(&params).map(|(params, _)| params);
            subscribe(params, pending, &service, &Session::of(&context)).await
        },
    );
    registered.expect("each method is registered once");
}

async fn subscribe(
    params: Result<Subscribe>,
    pending: PendingSubscriptionSink,
    service: &Service,
    session: &Session,
) -> SubscriptionResult {
    let joined = async {
        let Subscribe { goal, after } = params?;
        let joined = service.engine.look(move |state| {
            goal.iter().try_for_each(|goal| state.kernel.goal(goal).map(drop))?;
            if after > Some(state.cursor) {
                return Err(Refusal::invalid(format!("after: the log ends at cursor {}", state.cursor))
                    .hint("Read the state again, and subscribe from the cursor that comes with it."));
            }
            Ok((state.feed.subscribe(goal.clone()), goal, after.unwrap_or(state.cursor), state.cursor))
        });
        joined.await
    };
    let (live, goal, cursor, head) = match joined.await {
        Ok(joined) => joined,
        Err(refusal) => {
            pending.reject(error_object(refusal)).await;
            return Ok(());
        }
    };
    let sink = pending.accept().await?;
    let follower = Follower { sink: &sink, store: &service.store, goal, cursor };
    tokio::select! {
        result = follower.follow(live, cursor < head) => result,
        () = sink.closed() => Ok(()),
        () = session.closed.cancelled() => Ok(()),
    }
}

struct Follower<'a> {
    sink: &'a SubscriptionSink,
    store: &'a Store,
    goal: Option<GoalId>,
    /// The last change that was sent.
    cursor: u64,
}

impl Follower<'_> {
    /// The feed is joined before the log is read, so nothing falls between them, and the cursor drops what is in both.
    async fn follow(mut self, mut live: Published, mut behind: bool) -> SubscriptionResult {
        loop {
            if behind {
                self.catch_up().await?;
            }
            while let Ok(Some(change)) = live.recv().await {
                self.send(&change).await?;
            }
            if live.is_closed() {
                return Err("the daemon is stopping".into());
            }
            (live, behind) = (live.resubscribe(), true);
        }
    }

    async fn catch_up(&mut self) -> SubscriptionResult {
        let mut revision = match &self.goal {
            Some(goal) => self.store.revision_at(goal, self.cursor).await?,
            None => 0,
        };
        loop {
            let changes = match &self.goal {
                Some(goal) => self.store.changes_of(goal, revision, PAGE).await?,
                None => self.store.changes(self.cursor, PAGE).await?,
            };
            for change in &changes {
                revision = change.revision;
                self.send(change).await?;
            }
            if (changes.len() as u64) < PAGE {
                return Ok(());
            }
        }
    }

    async fn send(&mut self, change: &Change) -> SubscriptionResult {
        if change.cursor > self.cursor {
            self.cursor = change.cursor;
            self.sink.send(serde_json::value::to_raw_value(change)?).await?;
        }
        Ok(())
    }
}
