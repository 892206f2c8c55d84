//! A goal's state, and the questions that several rules ask of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use loopx_proto::{
    Actor, AgentId, Argv, Budget, CardCounts, CardId, Criterion, Dur, ErrorCode, Failure, GatePurpose, GoalId, Handoff,
    Key, MachineId, Observation, Pack, Policy, Proposal, Refusal, Standing, Time, TurnId,
};

use super::{
    Agent, Card, Cover, Digest, Landing, Note, Profile, Provider, Sandbox, Shelf, Spec, Studied, Trust, Turn,
    index::Index, ledger::Ledger,
};
use crate::Result;

#[apply(crate::stored!)]
#[derive(Default)]
pub struct Project {
    /// Where checks and probes run.
    pub directory: String,
    /// The same for a checkout, its linked worktrees and its subdirectories.
    pub root: String,
}

impl Project {
    /// The directory that its facts belong to: the main checkout, if it is in a repository.
    pub fn home(&self) -> &str {
        ["/.git", "\\.git"].iter().find_map(|name| self.root.strip_suffix(name)).unwrap_or(&self.root)
    }
}

/// The digest of each protected file, by its path in the project.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Manifest(pub Arc<BTreeMap<String, Digest>>);

impl Manifest {
    /// Each path that differs in `now`, and how.
    pub fn differences(&self, now: &Self) -> Vec<String> {
        let changed = self.0.iter().filter_map(|(path, digest)| match now.0.get(path) {
            Some(same) if same == digest => None,
            Some(_) => Some(format!("{path} (changed)")),
            None => Some(format!("{path} (removed)")),
        });
        let added = now.0.keys().filter(|path| !self.0.contains_key(*path));
        changed.chain(added.map(|path| format!("{path} (added)"))).collect()
    }
}

/// All that only the owner may change.
#[apply(crate::stored!)]
pub struct Charter {
    pub(crate) objective: String,
    pub(crate) project: Project,
    pub(crate) acceptance: Vec<Criterion>,
    pub(crate) protected: Vec<String>,
    pub(crate) budget: Budget,
    pub(crate) policy: Policy,
    pub(crate) pools: BTreeMap<Key, u32>,
    pub(crate) setup: Option<Argv>,
    pub(crate) packs: BTreeSet<Pack>,
}

impl Default for Charter {
    fn default() -> Self {
        Self {
            objective: String::new(),
            project: Project::default(),
            acceptance: Vec::new(),
            protected: Vec::new(),
            budget: Budget {
                window: Dur::hours(24),
                turns: Some(200),
                slots: None,
                tokens: Some(20_000_000),
                cost_usd: None,
            },
            policy: Policy::default(),
            pools: BTreeMap::new(),
            setup: None,
            packs: BTreeSet::new(),
        }
    }
}

#[apply(crate::stored!)]
#[derive(Copy, Eq)]
pub(crate) enum Life {
    /// Never created, or deleted. A deleted goal keeps its revision, so that no turn id is reused.
    Absent,
    Open,
    Closed,
    Cancelled,
}

/// The revisions at which things last happened.
#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Marks {
    /// The plan changed.
    pub(crate) plan: u64,
    /// The owner said something that an earlier `no_followup` did not know.
    pub(crate) answer: u64,
    /// A card or turn ended, or the charter changed: an earlier closing check no longer counts.
    pub(crate) work: u64,
    /// The turn that ended last had started.
    pub(crate) last_turn: u64,
}

/// What outlasts a history that a restore replaces: no card id recurs, and no brake is lifted.
#[apply(crate::stored!)]
pub struct Legacy {
    pub(crate) last_card: u32,
    pub(crate) paused_by: Option<Actor>,
    pub(crate) ledger: Ledger,
}

/// What the owner has been told, so that they hear it once.
#[apply(crate::stored!)]
#[derive(Default)]
pub(crate) struct Told {
    pub(crate) idle: bool,
    pub(crate) budget: Option<Time>,
    pub(crate) stranded: bool,
}

#[apply(crate::stored!)]
pub struct Goal {
    pub(crate) id: GoalId,
    pub(crate) revision: u64,
    pub(crate) life: Life,
    pub(crate) created_at: Time,
    pub(crate) charter: Charter,
    /// The goal of the Python LoopX that it was made from.
    pub(crate) origin: Option<String>,
    /// The owner created it or approved its start.
    pub(crate) approved: bool,
    pub(crate) paused_by: Option<Actor>,
    pub(crate) baseline: Manifest,
    /// The commands that the owner gave or approved.
    pub(crate) commands: BTreeSet<Digest>,
    /// The approved decision keys.
    pub(crate) decisions: BTreeMap<Key, Option<Arc<Note>>>,

    /// The kinds of effect that need no gate, each perhaps for one scope.
    pub(crate) standing_approvals: BTreeMap<Key, Option<String>>,
    /// The idempotency key of each effect that has happened or still may, and its todo.
    pub(crate) effect_keys: BTreeMap<Key, CardId>,
    pub(crate) providers: BTreeMap<Key, Provider>,
    pub(crate) study: Option<Box<Studied>>,
    pub(crate) agents: BTreeMap<AgentId, Agent>,
    pub(crate) turns: BTreeMap<AgentId, Turn>,
    /// The open cards.
    pub(crate) cards: BTreeMap<CardId, Card>,
    pub(crate) last_card: u32,
    /// Ranges of ids whose cards went with a history that a restore replaced.
    pub(crate) lost_cards: Vec<(u32, u32)>,
    pub(crate) counts: CardCounts,

    pub(crate) ledger: Ledger,
    /// The parts of the ledger that turns of progress and fruitless turns account for.
    pub(crate) progress: Ledger,
    pub(crate) fruitless: Ledger,
    /// Turns since an act of the owner or a pass of an owner's check.
    pub(crate) unverified: u32,
    /// Turns of progress since the last direction review.
    pub(crate) unreviewed: u32,
    /// Idleness is measured from here.
    pub(crate) active_at: Time,

    pub(crate) no_followup: Option<String>,
    pub(crate) acceptance_gap: Option<Failure>,
    pub(crate) direction: Option<String>,
    /// The owner's latest notes, oldest first.
    pub(crate) notes: Vec<Arc<Note>>,
    pub(crate) handoff: Option<Handoff>,
    /// The latest change that a monitor saw, until a turn has been given it.
    pub(crate) observation: Option<Arc<Observation>>,
    pub(crate) marks: Marks,
    pub(crate) told: Told,
    pub(crate) proposals: Vec<Proposal>,

    /// A turn has run in a worktree of the daemon's, so the goal's work is on its branch.
    pub(crate) branched: bool,
    /// The agents whose worktrees are on disk.
    pub(crate) worktrees: BTreeSet<AgentId>,
    pub(crate) landings: Vec<Landing>,
    /// That of the last sandboxed agent to have a turn. Any check may run code that it wrote.
    pub(crate) sandbox: Option<Sandbox>,

    /// The machines that have joined it, each with its own directory.
    pub(crate) sites: BTreeMap<MachineId, Project>,
    /// Those whose directory is gone.
    pub(crate) homeless: BTreeSet<MachineId>,
    /// The machine that runs it, or that last did.
    pub(crate) runner: Option<MachineId>,
    /// The last commit that such a machine brought onto the branch, or the branch's name if work came there before any did.
    pub(crate) landed: Option<String>,

    #[serde(skip)]
    pub(crate) index: Index,
    /// Why its log cannot be trusted.
    #[serde(skip)]
    pub(crate) damage: Option<String>,
}

impl Goal {
    /// The state of a stream with no events.
    pub fn absent(id: GoalId) -> Self {
        Self {
            id,
            revision: 0,
            life: Life::Absent,
            created_at: Time::default(),
            charter: Charter::default(),
            approved: false,
            paused_by: None,
            baseline: Manifest::default(),
            commands: BTreeSet::new(),
            decisions: BTreeMap::new(),
            standing_approvals: BTreeMap::new(),
            effect_keys: BTreeMap::new(),
            providers: BTreeMap::new(),
            study: None,
            agents: BTreeMap::new(),
            turns: BTreeMap::new(),
            cards: BTreeMap::new(),
            last_card: 0,
            counts: CardCounts::default(),
            ledger: Ledger::default(),
            progress: Ledger::default(),
            fruitless: Ledger::default(),
            origin: None,
            lost_cards: Vec::new(),
            unverified: 0,
            unreviewed: 0,
            active_at: Time::default(),
            no_followup: None,
            acceptance_gap: None,
            direction: None,
            notes: Vec::new(),
            handoff: None,
            observation: None,
            marks: Marks::default(),
            told: Told::default(),
            proposals: Vec::new(),
            branched: false,
            worktrees: BTreeSet::new(),
            landings: Vec::new(),
            sandbox: None,
            sites: BTreeMap::new(),
            homeless: BTreeSet::new(),
            runner: None,
            landed: None,
            index: Index::default(),
            damage: None,
        }
    }

    /// Quarantines a goal whose log, which ends at `revision`, failed verification. It can only be read and deleted.
    pub fn mark_damaged(&mut self, revision: u64, cause: String) {
        (self.life, self.revision, self.damage) = (Life::Open, revision, Some(cause));
    }

    pub fn id(&self) -> &GoalId {
        &self.id
    }

    pub fn created_at(&self) -> Time {
        self.created_at
    }

    pub fn exists(&self) -> bool {
        self.life != Life::Absent
    }

    pub fn is_damaged(&self) -> bool {
        self.damage.is_some()
    }

    pub fn origin(&self) -> Option<&str> {
        self.origin.as_deref()
    }

    pub fn legacy(&self) -> Legacy {
        Legacy { last_card: self.last_card, paused_by: self.paused_by, ledger: self.ledger.clone() }
    }

    /// The first few distinct commands that the daemon may run for it without asking.
    pub fn commands_to_run(&self, limit: usize) -> Vec<Argv> {
        let hosts = self.agents.values().filter_map(|agent| agent.profile.argv());
        let acceptance = self.charter.acceptance.iter().filter_map(|criterion| criterion.check.as_ref());
        let cards = self.cards.values().filter_map(|card| card.spec.command()).filter(|it| it.trust != Trust::Proposed);
        let providers = self.providers.values().filter(|it| it.enabled && !it.argv.is_empty()).map(|it| &it.argv);
        let contract = self.study.iter().map(|held| &held.study.contract);
        let jobs = contract.flat_map(|contract| contract.train.iter().chain([&contract.evaluator]));
        let checks = self
            .charter
            .setup
            .iter()
            .chain(providers)
            .chain(jobs)
            .chain(acceptance)
            .chain(cards.map(|check| &check.argv));
        let mut seen = BTreeSet::new();
        hosts.chain(checks.cloned()).filter(|argv| seen.insert(argv.clone())).take(limit).collect()
    }

    /// As it was given when the goal was created or moved. [`crate::View::project`] has this machine's directory.
    pub fn project(&self) -> &Project {
        &self.charter.project
    }

    pub fn site(&self, machine: &MachineId) -> Option<&Project> {
        self.sites.get(machine)
    }

    pub fn protected(&self) -> &[String] {
        &self.charter.protected
    }

    pub fn setup(&self) -> Option<&Argv> {
        self.charter.setup.as_ref()
    }

    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.sandbox.as_ref()
    }

    pub(crate) fn require_pack(&self, pack: Pack) -> Result<()> {
        if self.charter.packs.contains(&pack) {
            return Ok(());
        }
        let packs = self.charter.packs.iter().chain([&pack]).map(Pack::to_string).collect::<Vec<_>>().join(",");
        Err(Refusal::invalid(format!("goal {} has not enabled the pack {pack}", self.id))
            .hint(format!("The owner enables it with `loopx goal update -g {} --pack {packs}`.", self.id)))
    }

    pub fn profile(&self, agent: &AgentId) -> Result<&Profile> {
        Ok(&self.agent(agent)?.profile)
    }

    /// The agent that lives in a conversation, and since when.
    pub fn agent_in(&self, conversation: &str) -> Option<(Time, &AgentId)> {
        let agents = self.agents.iter().filter(|(_, agent)| self.life == Life::Open && agent.is_in(conversation));
        agents.filter_map(|(id, agent)| Some((agent.conversation.as_ref()?.1, id))).max()
    }

    pub fn open_cards(&self) -> usize {
        self.cards.len()
    }

    /// The card was created and has been closed since, so the archive has it.
    pub fn has_retired(&self, id: CardId) -> bool {
        self.has_had(id) && !self.cards.contains_key(&id)
    }

    pub(crate) fn has_had(&self, CardId(id): CardId) -> bool {
        (1..=self.last_card).contains(&id) && !self.lost_cards.iter().any(|&(first, last)| (first..=last).contains(&id))
    }

    pub fn gate_purpose(&self, id: CardId) -> Option<GatePurpose> {
        Some(self.cards.get(&id)?.gate()?.purpose)
    }

    pub(crate) fn agent(&self, id: &AgentId) -> Result<&Agent> {
        self.agents.get(id).ok_or_else(|| {
            Refusal::new(ErrorCode::NotFound, format!("goal {} has no agent {id}", self.id))
                .hint(format!("The owner registers it with `loopx agent add {id} -g {}`.", self.id))
        })
    }

    /// An open card.
    pub(crate) fn card(&self, id: CardId) -> Result<&Card> {
        self.cards.get(&id).ok_or_else(|| self.no_open_card(id))
    }

    pub fn no_open_card(&self, id: CardId) -> Refusal {
        if self.has_retired(id) {
            return Refusal::new(ErrorCode::AlreadyClosed, format!("{id} is already closed"))
                .hint(format!("`loopx todo show {id} -g {}` says how it ended.", self.id));
        }
        Refusal::new(ErrorCode::NotFound, format!("goal {} has no card {id}", self.id))
            .hint(format!("`loopx todo list -g {}` lists its cards.", self.id))
    }

    pub(crate) fn turn_id(&self, turn: &Turn) -> TurnId {
        TurnId { goal: self.id.clone(), revision: turn.revision }
    }

    pub(crate) fn live_turn(&self, revision: u64) -> Option<(&AgentId, &Turn)> {
        self.turns.iter().find(|(_, turn)| turn.revision == revision)
    }

    pub(crate) fn shelf(&self, shelf: Shelf) -> &BTreeSet<CardId> {
        self.index.shelves.get(&shelf)
    }

    pub(crate) fn has_gate(&self, cover: &Cover, purpose: GatePurpose) -> bool {
        !self.index.gates.get(cover).is_disjoint(self.shelf(Shelf::GatesFor(purpose)))
    }

    /// The open gates that hold a card.
    pub(crate) fn gates_on<'a>(&'a self, card: &'a Card) -> impl Iterator<Item = CardId> + 'a {
        let decisions = card.terms().into_iter().flat_map(|terms| &terms.decisions);
        let covers = decisions.map(|key| Cover::Decision(key.clone())).chain([Cover::Card(card.id)]);
        covers.flat_map(|cover| self.index.gates.get(&cover)).copied()
    }

    /// The cards in a gate's scope, and those that name it in `after`. Left as waiting for a cancelled card, the
    /// latter could be superseded past a rejection.
    pub(crate) fn held_by<'a>(&'a self, gate: &'a Card) -> impl Iterator<Item = CardId> + 'a {
        let covered = gate.gate().into_iter().flat_map(|gate| self.covered(&gate.cover));
        covered.chain(self.index.dependents.get(&gate.id).iter().copied())
    }

    /// A leased todo whose write scopes overlap this one's.
    pub(crate) fn scope_rival(&self, id: CardId) -> Option<CardId> {
        let delivers = |other| self.turns.get(self.index.leased.get(&other)?)?.delivers();
        let is_rival = |other| other != id && delivers(other).is_some();
        let own = &self.cards.get(&id)?.terms()?.write_scopes;
        own.iter().find_map(|glob| self.index.leased_scopes.overlapping(glob, is_rival))
    }

    pub(crate) fn pool_has_room(&self, pool: Option<&Key>) -> bool {
        pool.is_none_or(|pool| self.room_in(pool) > 0)
    }

    /// Where a card stands, or would if nobody held it.
    pub(crate) fn standing_unleased(&self, card: &Card) -> Standing {
        let gated = || self.gates_on(card).next().is_some();
        match &card.spec {
            Spec::Gate(_) | Spec::Blocker | Spec::UserAction => Standing::WithOwner,
            Spec::Todo(terms) if !terms.cancelled.is_empty() => Standing::DependencyCancelled,
            _ if gated() => Standing::Gated,
            Spec::Todo(terms) if terms.after.iter().any(|id| self.cards.contains_key(id)) => Standing::WaitingForCards,
            Spec::Todo(terms) if terms.resume_at.is_some() => Standing::WaitingForTime,
            Spec::Todo(terms) if terms.decisions.iter().any(|key| !self.decisions.contains_key(key)) => {
                Standing::DecisionUnasked
            }
            Spec::Todo(_) => self.standing_by_effect(card),
            Spec::Monitor(_) if self.unprovided(card).is_some() => Standing::ProviderMissing,
            Spec::Monitor(monitor) if monitor.stale => Standing::Stale,
            Spec::Monitor(monitor) if !monitor.is_probed() && monitor.due.is_none() => Standing::Ready,
            Spec::Monitor(_) => Standing::Watching,
            Spec::Recurring(_) => Standing::WaitingForTime,
        }
    }

    /// Only the closing checks stand between this goal and closure.
    pub(crate) fn is_closing(&self) -> bool {
        self.life == Life::Open
            && self.approved
            && self.no_followup.is_some()
            && self.turns.is_empty()
            && self.cards.len() == self.shelf(Shelf::GatesFor(GatePurpose::Stall)).len()
    }
}
