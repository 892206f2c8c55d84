//! Indexes over a goal's open cards, so that a decision costs the same at ten cards and at a million.

use std::collections::{BTreeMap, BTreeSet};

use loopx_proto::{AgentId, CardId, GatePurpose, Key, Standing, Time};

use super::{Card, Cover, Spec, queue::Lanes, scopes::Scopes};

/// Who may take a ready card, apart from capabilities.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Audience {
    pub(crate) assignee: Option<AgentId>,
    pub(crate) excluded: Vec<AgentId>,
    pub(crate) pool: Option<Key>,
}

impl Audience {
    pub(crate) fn of(card: &Card) -> Self {
        card.terms().map_or_else(Self::default, |terms| Self {
            assignee: terms.assignee.clone(),
            excluded: terms.excluded.clone(),
            pool: terms.pool.clone(),
        })
    }

    pub(crate) fn admits(&self, agent: &AgentId) -> bool {
        self.assignee.as_ref().is_none_or(|assignee| assignee == agent) && !self.excluded.contains(agent)
    }
}

/// A set of cards that some rule asks about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shelf {
    Todos,
    /// Gates, blockers and user actions.
    Questions,
    Gates,
    GatesFor(GatePurpose),
    Blockers,
    Actions,
    /// User actions that a todo waits for.
    AwaitedActions,
    /// Todos with an effect, and cases.
    Outward,
    StirredCases,
    /// Monitors whose probe may run, and failed when it last did.
    FailingProbes,
    Standing(Standing),
}

/// A map from keys to sets of cards that holds no empty set.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Groups<K>(BTreeMap<K, BTreeSet<CardId>>);

impl<K> Default for Groups<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Groups<K> {
    pub(crate) fn get(&self, key: &K) -> &BTreeSet<CardId> {
        static EMPTY: BTreeSet<CardId> = BTreeSet::new();
        self.0.get(key).unwrap_or(&EMPTY)
    }

    pub(crate) fn has(&self, key: &K) -> bool {
        self.0.contains_key(key)
    }

    fn mark(&mut self, key: &K, id: CardId, present: bool) {
        if present {
            self.0.entry(key.clone()).or_default().insert(id);
        } else if self.0.get_mut(key).is_some_and(|set| set.remove(&id) && set.is_empty()) {
            self.0.remove(key);
        }
    }
}

pub(super) fn mark<T: Ord>(set: &mut BTreeSet<T>, item: T, present: bool) {
    if present {
        set.insert(item);
    } else {
        set.remove(&item);
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Index {
    pub(crate) ready: BTreeMap<Audience, Lanes>,
    pub(crate) shelves: Groups<Shelf>,
    /// The todos that wait for a card.
    pub(crate) dependents: Groups<CardId>,
    /// The todos that need a decision.
    pub(crate) needing: Groups<Key>,
    pub(crate) gates: Groups<Cover>,
    /// When the kernel has to look at a card again.
    pub(crate) timers: BTreeSet<(Time, CardId)>,
    /// When each probe that may run is due.
    pub(crate) probes: BTreeSet<(Time, CardId)>,
    pub(crate) leased: BTreeMap<CardId, AgentId>,
    /// The write scopes of those cards.
    pub(crate) leased_scopes: Scopes,
    /// The cards whose turns hold a slot in each pool.
    pub(crate) pools: Groups<Key>,
}

impl Index {
    /// Enters a card into every index or takes it out. One function does both, so that they cannot disagree.
    pub(super) fn mark(&mut self, card: &Card, present: bool) {
        let id = card.id;
        let mut shelve = |shelves: &[Shelf]| shelves.iter().for_each(|shelf| self.shelves.mark(shelf, id, present));
        let outward = card.effect().is_some() || card.case().is_some();
        shelve(if outward { &[Shelf::Outward] } else { &[] });
        shelve(if card.case().is_some_and(|case| case.stirred) { &[Shelf::StirredCases] } else { &[] });
        let mut timers = [None, None];
        match &card.spec {
            Spec::Todo(terms) => {
                shelve(&[Shelf::Todos]);
                timers[0] = terms.resume_at;
                if card.standing == Some(Standing::Leased) {
                    self.leased_scopes.mark(&terms.write_scopes, id, present);
                }
                for key in &terms.decisions {
                    self.needing.mark(key, id, present);
                }
                for dependency in &terms.after {
                    self.dependents.mark(dependency, id, present);
                    self.mark_awaited(*dependency);
                }
            }
            Spec::Gate(gate) => {
                shelve(&[Shelf::Questions, Shelf::Gates, Shelf::GatesFor(gate.purpose)]);
                self.gates.mark(&gate.cover, id, present);
            }
            Spec::Blocker => shelve(&[Shelf::Questions, Shelf::Blockers]),
            Spec::UserAction => {
                shelve(&[Shelf::Questions, Shelf::Actions]);
                self.mark_awaited(id);
            }
            // A gate stops a monitor's clocks as well as its probe.
            Spec::Monitor(_) | Spec::Recurring(_)
                if matches!(card.standing, Some(Standing::Gated | Standing::ProviderMissing)) => {}
            Spec::Monitor(monitor) => match monitor.is_probed() {
                true => {
                    shelve(if monitor.pulse.error.is_some() { &[Shelf::FailingProbes] } else { &[] });
                    mark(&mut self.probes, (monitor.pulse.due, id), present);
                }
                false => timers = [monitor.due, monitor.patience_ends()],
            },
            Spec::Recurring(recurring) => timers[0] = recurring.next,
        }
        for time in timers.into_iter().flatten() {
            mark(&mut self.timers, (time, id), present);
        }
        match card.standing {
            Some(Standing::Ready) => self.mark_ready(card, present),
            Some(Standing::WithOwner) | None => {}
            Some(standing) => self.shelves.mark(&Shelf::Standing(standing), id, present),
        }
    }

    fn mark_awaited(&mut self, id: CardId) {
        let awaited = self.shelves.get(&Shelf::Actions).contains(&id) && self.dependents.has(&id);
        self.shelves.mark(&Shelf::AwaitedActions, id, awaited);
    }

    fn mark_ready(&mut self, card: &Card, present: bool) {
        let (needs, scopes) =
            card.terms().map_or((&[][..], &[][..]), |terms| (&terms.capabilities, &terms.write_scopes));
        let lanes = self.ready.entry(Audience::of(card)).or_default();
        lanes.mark(needs, scopes, (card.priority, card.queued, card.id), present);
        if lanes.is_empty() {
            self.ready.remove(&Audience::of(card));
        }
    }

    pub(super) fn mark_lease(&mut self, agent: &AgentId, turn: &super::Turn, present: bool) {
        let Some(card) = turn.card else { return };
        if present {
            self.leased.insert(card, agent.clone());
        } else {
            self.leased.remove(&card);
        }
        if let Some(pool) = &turn.pool {
            self.pools.mark(pool, card, present);
        }
    }

    /// The ready cards that are assigned to `assignee`, or to nobody.
    pub(crate) fn ready_for(&self, assignee: Option<&AgentId>) -> impl Iterator<Item = (&Audience, &Lanes)> {
        let first = Audience { assignee: assignee.cloned(), ..Audience::default() };
        self.ready.range(first..).take_while(move |(audience, _)| audience.assignee.as_ref() == assignee)
    }
}
