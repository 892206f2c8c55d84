//! Cards.

use std::{collections::BTreeSet, sync::Arc};

use loopx_proto::{
    Actor, AgentId, Argv, CardClass, CardId, CardStatus, Dur, EffectRequest, Failure, GateDecision, GatePurpose,
    Handoff, Key, NewTodo, Observation, OwnerNote, Refusal, Standing, Time, Untrusted, Zone,
};

use super::{Course, Digest, Followed};

#[apply(crate::stored!)]
pub(crate) struct Card {
    pub(crate) id: CardId,
    /// The revision of its last edit.
    pub(crate) revision: u64,
    pub(crate) created_at: Time,
    pub(crate) author: Actor,
    pub(crate) text: String,
    pub(crate) priority: u8,
    /// Its place in the queue: the revision that added it or sent it to the back.
    pub(crate) queued: u64,
    pub(crate) spec: Spec,
    /// Boxed, because most open cards have none.
    pub(crate) past: Option<Box<Past>>,
    pub(crate) course: Option<Box<Course>>,
    /// Under what the index holds it.
    #[serde(skip)]
    pub(crate) standing: Option<Standing>,
}

/// What has happened to a card, for the next turn on it.
#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Past {
    pub(crate) epoch: u32,
    pub(crate) evidence: BTreeSet<Digest>,
    pub(crate) failure: Option<Failure>,
    pub(crate) handoff: Option<Handoff>,
    /// The agents that have made progress on it.
    pub(crate) authors: BTreeSet<AgentId>,
    pub(crate) notes: Vec<Arc<Note>>,
    pub(crate) observation: Option<Arc<Observation>>,
    /// The owner has been told that no agent has a capability that it needs.
    pub(crate) told_missing: bool,
    /// The recurrence of which it is an occurrence.
    pub(crate) occurrence_of: Option<CardId>,
    /// The case of which it is a step.
    pub(crate) step_of: Option<CardId>,
}

#[apply(crate::stored!)]
pub(crate) struct Note {
    pub(crate) revision: u64,
    pub(crate) note: OwnerNote,
}

#[apply(crate::stored!)]
pub enum Spec {
    Todo(Box<Terms>),
    Gate(Gate),
    UserAction,
    Blocker,
    Monitor(Box<Monitor>),
    Recurring(Box<Recurring>),
}

/// When and by whom a todo may be done. Each list is sorted.
#[apply(crate::stored!)]
#[derive(Default)]
pub struct Terms {
    pub(crate) after: Vec<CardId>,
    /// Those of `after` that were cancelled. Any other that is not open is done.
    pub(crate) cancelled: Vec<CardId>,
    /// Cleared when it comes.
    pub(crate) resume_at: Option<Time>,
    pub(crate) assignee: Option<AgentId>,
    pub(crate) excluded: Vec<AgentId>,
    pub(crate) capabilities: Vec<Key>,
    pub(crate) decisions: Vec<Key>,
    pub(crate) pool: Option<Key>,
    pub(crate) write_scopes: Vec<String>,
    pub(crate) check: Option<Check>,
    /// The todo that it reviews.
    pub(crate) reviews: Option<CardId>,
    /// The commit whose merge it is to finish.
    pub(crate) merges: Option<String>,
    /// Its work goes to the pack whose step it is, and not to the goal's branch.
    pub(crate) aside: bool,

    pub(crate) effect: Option<Box<EffectRequest>>,
    pub(crate) untrusted: Vec<Untrusted>,
}

impl Terms {
    pub(crate) fn exclude(&mut self, agents: &BTreeSet<AgentId>) {
        self.excluded = crate::draft::sorted(self.excluded.iter().chain(agents).cloned());
        self.assignee.take_if(|assignee| agents.contains(assignee));
    }
}

/// A check or probe.
#[apply(crate::stored!)]
pub(crate) struct Check {
    pub(crate) argv: Argv,
    pub(crate) trust: Trust,
}

#[apply(crate::stored!)]
#[derive(Copy, Eq)]
pub(crate) enum Trust {
    /// An agent gave it, and a gate asks the owner. It must not run.
    Proposed,
    /// An agent gave it, and the owner had allowed the same command in this goal.
    Known,
    /// The owner gave or approved it for this very card.
    Vouched,
}

/// A gate's scope.
#[apply(crate::stored!)]
#[derive(Eq, PartialOrd, Ord)]
pub(crate) enum Cover {
    Global,
    Agent(AgentId),
    Card(CardId),
    Decision(Key),
}

#[apply(crate::stored!)]
pub struct Gate {
    pub(crate) cover: Cover,
    pub(crate) purpose: GatePurpose,
    pub(crate) options: Vec<String>,
}

#[apply(crate::stored!)]
pub struct Monitor {
    pub(crate) every: Dur,
    pub(crate) ceiling: Dur,
    pub(crate) probe: Option<Check>,
    /// What a pack follows, with its provider as the probe.
    pub(crate) case: Option<Box<Followed>>,
    pub(crate) on_change: Option<NewTodo>,
    pub(crate) until: Option<String>,
    pub(crate) patience: Option<Dur>,

    pub(crate) last: Option<(Digest, Arc<Observation>)>,
    /// Patience runs from here.
    pub(crate) patient_since: Time,
    pub(crate) stale: bool,
    /// When the owner was last told that its probe fails.
    pub(crate) failure_told_at: Option<Time>,
    /// The open todos that its changes created.
    pub(crate) successors: Vec<CardId>,
    /// Agents' looks since the last change.
    pub(crate) unchanged: u32,
    /// When an agent should look next. Absent if that is now.
    pub(crate) due: Option<Time>,
    #[serde(skip)]
    pub(crate) pulse: Pulse,
}

/// A probe's schedule. It is kept out of the log, so that a probe that sees no change writes nothing; after a
/// restart the probe simply runs at once.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Pulse {
    pub(crate) due: Time,
    pub(crate) unchanged: u32,
    pub(crate) failures: u32,
    pub(crate) error: Option<String>,
    /// It was poked while it ran, so it runs once more.
    pub(crate) again: bool,
}

impl Pulse {
    pub(crate) fn poke(&mut self, now: Time) {
        (self.again, self.due) = (self.due <= now, self.due.min(now));
    }

    /// A look that is under way began before this, and another time makes its result count for nothing.
    pub(crate) fn stir(&mut self, now: Time) {
        (self.due, self.unchanged) = (now + Dur(1), 0);
    }
}

impl Monitor {
    pub(crate) fn new(every: Dur, ceiling: Option<Dur>, now: Time) -> crate::Result<Self> {
        const SHORTEST_INTERVAL: Dur = Dur(10);
        if every < SHORTEST_INTERVAL {
            return Err(Refusal::invalid(format!("every must be at least {SHORTEST_INTERVAL}")));
        }
        if ceiling.is_some_and(|ceiling| ceiling < every) {
            return Err(Refusal::invalid("ceiling must not be shorter than every"));
        }
        Ok(Self {
            every,
            ceiling: ceiling.unwrap_or(every.doubled(2, Dur::MAX)),
            probe: None,
            case: None,
            on_change: None,
            until: None,
            patience: None,
            last: None,
            patient_since: now,
            stale: false,
            failure_told_at: None,
            successors: Vec::new(),
            unchanged: 0,
            due: None,
            pulse: Pulse::default(),
        })
    }

    /// The daemon looks, and not an agent.
    pub(crate) fn is_probed(&self) -> bool {
        self.probe.is_some() || self.case.is_some()
    }

    pub(crate) fn interval(&self, unchanged: u32) -> Dur {
        self.every.doubled(unchanged, self.ceiling)
    }

    pub(crate) fn patience_ends(&self) -> Option<Time> {
        self.patience.filter(|_| !self.stale).map(|patience| self.patient_since + patience)
    }
}

#[apply(crate::stored!)]
pub struct Recurring {
    pub(crate) cron: String,
    pub(crate) zone: Zone,
    pub(crate) todo: NewTodo,
    pub(crate) next: Option<Time>,
    pub(crate) last: Option<CardId>,
}

impl Spec {
    pub(crate) fn class(&self) -> CardClass {
        match self {
            Self::Todo(_) => CardClass::AdvancementTask,
            Self::Gate(_) => CardClass::UserGate,
            Self::UserAction => CardClass::UserAction,
            Self::Blocker => CardClass::Blocker,
            Self::Monitor(_) | Self::Recurring(_) => CardClass::ContinuousMonitor,
        }
    }

    /// The command that the daemon runs for this card.
    pub(crate) fn command(&self) -> Option<&Check> {
        match self {
            Self::Todo(terms) => terms.check.as_ref(),
            Self::Monitor(monitor) => monitor.probe.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn command_mut(&mut self) -> Option<&mut Option<Check>> {
        match self {
            Self::Todo(terms) => Some(&mut terms.check),
            Self::Monitor(monitor) => Some(&mut monitor.probe),
            _ => None,
        }
    }
}

impl Card {
    pub(crate) fn terms(&self) -> Option<&Terms> {
        if let Spec::Todo(terms) = &self.spec { Some(terms) } else { None }
    }

    pub(crate) fn gate(&self) -> Option<&Gate> {
        if let Spec::Gate(gate) = &self.spec { Some(gate) } else { None }
    }

    pub(crate) fn monitor(&self) -> Option<&Monitor> {
        if let Spec::Monitor(monitor) = &self.spec { Some(monitor) } else { None }
    }

    pub(crate) fn past_mut(&mut self) -> &mut Past {
        self.past.get_or_insert_default()
    }
}

/// How a card was closed.
#[apply(crate::stored!)]
pub struct Closing {
    pub status: CardStatus,
    pub(crate) reason: Option<String>,
    pub superseded_by: Option<CardId>,
    pub(crate) decision: Option<GateDecision>,
    pub(crate) choice: Option<String>,
    pub(crate) evidence: Vec<String>,
    pub(crate) verified: bool,
}

impl Closing {
    pub(crate) fn new(status: CardStatus, reason: Option<String>) -> Self {
        Self {
            status,
            reason,
            superseded_by: None,
            decision: None,
            choice: None,
            evidence: Vec::new(),
            verified: false,
        }
    }

    pub(crate) fn cancelled(reason: impl Into<String>) -> Self {
        Self::new(CardStatus::Cancelled, Some(reason.into()))
    }
}

#[apply(crate::stored!)]
pub struct ClosedCard {
    pub(crate) card: Card,
    pub(crate) closed_at: Time,
    pub closing: Closing,
    pub(crate) authors: BTreeSet<AgentId>,
}

impl ClosedCard {
    pub fn id(&self) -> CardId {
        self.card.id
    }
}
