//! A request that can be sent more than once, and its answer.

use std::rc::Rc;

use futures_util::{FutureExt, TryFutureExt, future::LocalBoxFuture};
use loopx_kernel::{Command, EffectJob, SharedCommand};
use loopx_proto::{
    Actor, CardAdded, CardsAdded, Claimed, Decision, Empty, GoalCreated, GoalId, HeldTurn, Key, Refusal, Renewed,
    Settled, Time, TurnId, Usage, Written,
};

use crate::engine::{Caller, Handle, Reply, Retry};

pub(super) type Pending = LocalBoxFuture<'static, Result<Answer, Refusal>>;
type Send = dyn Fn(&Handle, Caller) -> Pending;

#[derive(Clone)]
pub(super) struct Call {
    pub(super) name: &'static str,
    pub(super) goal: Option<GoalId>,
    pub(super) by: Actor,
    pub(super) retry: Option<Retry>,
    pub(super) intent: Intent,
    pub(super) send: Rc<Send>,
}

/// What the caller expects of the answer, or goes on to do.
#[derive(Clone)]
pub(super) enum Intent {
    Nothing,
    /// A card whose text has this serial number.
    Adds(u64),
    /// Any turn that the table gives.
    TakesAny,
    /// `hold` is the least that its provider's limit has to bring about.
    Reports {
        turn: TurnId,
        usage: Option<Usage>,
        hold: Option<(Key, Time)>,
    },
    Performs(Box<EffectJob>),
}

macro_rules! answers {
    ($($name:ident($type:ty)),*) => {
        #[derive(Debug, Clone, PartialEq)]
        pub(super) enum Answer {
            $($name(Box<$type>),)*
        }

        $(impl From<$type> for Answer {
            fn from(reply: $type) -> Self {
                Self::$name(Box::new(reply))
            }
        })*
    };
}

answers! {
    Added(CardAdded), AddedAll(CardsAdded), Claimed(Claimed), Created(GoalCreated), Cursor(u64), Decided(Decision),
    Done(()), Held(HeldTurn), May(bool), Renewed(Renewed), Settled(Settled), Shared(Empty), Written(Written)
}

impl Call {
    fn of(name: &'static str, by: Actor, send: impl Fn(&Handle, Caller) -> Pending + 'static) -> Self {
        Self { name, goal: None, by, retry: None, intent: Intent::Nothing, send: Rc::new(send) }
    }

    pub(super) fn new<C>(by: Actor, command: C) -> Self
    where
        C: Command<Reply: Reply + Into<Answer>> + Clone + Sync,
    {
        Self::made(by, move || command.clone())
    }

    /// For a command that cannot be cloned.
    pub(super) fn made<C>(by: Actor, make: impl Fn() -> C + 'static) -> Self
    where
        C: Command<Reply: Reply + Into<Answer>> + Sync,
    {
        let goal = Some(make().goal().clone());
        let send = move |engine: &Handle, caller| engine.write(make(), caller).map_ok(Into::into).boxed_local();
        Self { goal, ..Self::of(std::any::type_name::<C>(), by, send) }
    }

    pub(super) fn shared<C: SharedCommand + Clone + Sync>(by: Actor, command: C) -> Self {
        Self::of(std::any::type_name::<C>(), by, move |engine, caller| {
            engine.write_shared(command.clone(), caller).map_ok(Into::into).boxed_local()
        })
    }

    pub(super) fn read<F, R>(name: &'static str, read: impl Fn(&Handle) -> F + 'static) -> Self
    where
        F: Future<Output = Result<R, Refusal>> + 'static,
        R: Into<Answer> + 'static,
    {
        Self::of(name, Actor::Daemon, move |engine, _| read(engine).map_ok(Into::into).boxed_local())
    }

    pub(super) fn intending(self, intent: Intent) -> Self {
        Self { intent, ..self }
    }

    pub(super) fn send(&self, engine: &Handle) -> Pending {
        (self.send)(engine, Caller { retry: self.retry.clone(), ..self.by.into() })
    }
}
