// Generated from the loopx-proto crate. Do not edit.

export interface Methods {
  /** Answers without touching the engine. */
  ping: { params: Ping; result: Empty };
  /** Names the client and, with the key, makes the connection the owner's. */
  initialize: { params: Initialize; result: Initialized };
  /** The daemon's process, shared budget, holds and outbox. */
  getDaemon: { params: GetDaemon; result: DaemonView };
  /** Sets or removes the budget across all goals. Owner only. */
  setSharedBudget: { params: SetSharedBudget; result: Empty };
  /** Lifts the hold on a provider account. Owner only. */
  releaseHold: { params: ReleaseHold; result: Empty };
  /** Has the daemon start no turn while this connection lasts, and lists what it still runs. Owner only. */
  drain: { params: Drain; result: Drained };
  /** Stops the daemon cleanly. Owner only. */
  shutdown: { params: Shutdown; result: Empty };
  /** Writes a goal or everything to a file, as JSON Lines. Owner only. */
  export: { params: Export; result: Exported };
  /** Adds the goals of an export or of a Python LoopX project, all or none. Owner only. */
  import: { params: Import; result: Imported };
  /** Copies the store while it runs. Owner only. */
  backUp: { params: BackUp; result: BackedUp };
  /** Puts a backup's goals in the place of the store's. Owner only. */
  restore: { params: Restore; result: Restored };
  /** Blanks a text wherever it is stored. Owner only. */
  purge: { params: Purge; result: Purged };
  /** Replays the log and compares what is derived from it. Owner only. */
  verifyStore: { params: VerifyStore; result: StoreVerified };
  /** Creates a goal. An agent's starts behind a global gate. */
  createGoal: { params: CreateGoal; result: GoalCreated };
  /** Changes or moves a goal. Owner only. */
  updateGoal: { params: UpdateGoal; result: Written };
  /** Ends a goal's turns and cancels its cards. Owner only. */
  cancelGoal: { params: CancelGoal; result: Written };
  /** Erases a goal and its history. Owner only. */
  deleteGoal: { params: DeleteGoal; result: Written };
  /** Lets this machine run a goal's commands, in its own directory. Owner only. */
  joinGoal: { params: JoinGoal; result: Written };
  /** Takes this machine off a goal. Owner only. */
  leaveGoal: { params: LeaveGoal; result: Written };
  /** Pauses a goal or one of its agents. */
  pauseGoal: { params: PauseGoal; result: Written };
  /** Lifts a pause, and clears streaks and backoff. Owner only. */
  resumeGoal: { params: ResumeGoal; result: Written };
  /** All goals, or those of one project. */
  listGoals: { params: ListGoals; result: GoalList };
  /** A goal with its ledgers, agents and open questions. */
  getGoal: { params: GetGoal; result: GoalView };
  /** Registers an agent, or changes one. Owner only. */
  addAgent: { params: AddAgent; result: Written };
  /** Removes an agent and ends its turn. Owner only. */
  removeAgent: { params: RemoveAgent; result: Written };
  /** Runs a check once and records nothing. Owner only. */
  tryCheck: { params: TryCheck; result: CheckResult };
  /** Adds a todo, user action or blocker. */
  addTodo: { params: AddTodo; result: CardAdded };
  /** Adds a plan, all or nothing. */
  addTodos: { params: AddTodos; result: CardsAdded };
  /** Changes a todo. Only the owner may loosen a restriction. */
  updateTodo: { params: UpdateTodo; result: CardAdded };
  /** Replaces a todo with one that takes over its restrictions. */
  supersedeTodo: { params: SupersedeTodo; result: CardAdded };
  /** Closes a card without a receipt. */
  closeCard: { params: CloseCard; result: Written };
  /** Cards of all classes, oldest first. */
  listTodos: { params: ListTodos; result: CardPage };
  /** One card, open or closed. */
  getCard: { params: GetCard; result: Card };
  /** Asks the owner a question that holds a scope. */
  addGate: { params: AddGate; result: CardAdded };
  /** Approves or rejects a gate. Owner only. */
  resolveGate: { params: ResolveGate; result: Written };
  /** Open gates, blockers and user actions, oldest first. */
  listQuestions: { params: ListQuestions; result: CardPage };
  /** Watches something outside, by a probe or by an agent. */
  addMonitor: { params: AddMonitor; result: CardAdded };
  /** Makes a monitor due now, or records its result. */
  pokeMonitor: { params: PokeMonitor; result: Written };
  /** Adds a todo at each occurrence of a cron expression. */
  addRecurring: { params: AddRecurring; result: CardAdded };
  /** The decision for an agent. Writes nothing. */
  shouldRun: { params: ShouldRun; result: Decision };
  /** The decision, as soon as the agent should run or the goal ends, or at the timeout. */
  wait: { params: Wait; result: Decision };
  /** Which rule holds a goal's agents or a card, and what would lift it. */
  explain: { params: Explain; result: Explanation };
  /** The decision with a schedule for the host's own timer. */
  heartbeat: { params: Heartbeat; result: Decision };
  /** Confirms that the host applied the latest schedule proposal. */
  ackSchedule: { params: AckSchedule; result: Written };
  /** Starts a turn, if the decision admits one. */
  claim: { params: Claim; result: Claimed };
  /** The agent's live turn and its envelope. */
  getTurn: { params: GetTurn; result: HeldTurn };
  /** Extends a lease by its length, up to the turn limit. */
  renew: { params: Renew; result: Renewed };
  /** Ends a turn without a receipt. */
  release: { params: Release; result: Written };
  /** Reports a turn. The daemon runs its checks first. */
  submitReceipt: { params: SubmitReceipt; result: Settled };
  /** Runs one turn with a command as its host. Owner only. */
  runTurn: { params: RunTurn; result: TurnRun };
  /** Tells an agent something at its next call or turn, once. Owner only. */
  steer: { params: Steer; result: Written };
  /** The steers that wait for an agent, which then wait no more. */
  takeSteer: { params: TakeSteer; result: Steering };
  /** Ends an agent's turn without blame, and stops its host. Owner only. */
  interruptTurn: { params: InterruptTurn; result: Written };
  /** A part of what a host printed in a turn. */
  getTranscript: { params: GetTranscript; result: Transcript };
  /** Names the conversation in which an interactive agent lives. */
  bindConversation: { params: BindConversation; result: Written };
  /** The goal, agent and live turn of a conversation. */
  getConversation: { params: GetConversation; result: Conversation };
  /** For a stop hook: the turn to go on with, if any. */
  continueConversation: { params: ContinueConversation; result: Continuation };
  /** Acts on a peer's work, under the owner's grant. */
  useGrant: { params: UseGrant; result: Written };
  /** Each agent at a glance, and the open proposals. */
  getLanes: { params: GetLanes; result: Lanes };
  /** Records a supervisor's proposal, which does nothing by itself. */
  propose: { params: Propose; result: Proposal };
  /** Applies or dismisses a proposal. Owner, or an agent with the grant. */
  resolveProposal: { params: ResolveProposal; result: Written };
  /** Approves one kind of effect until that is revoked. Owner only. */
  allowEffect: { params: AllowEffect; result: Written };
  /** Takes a standing approval back. Owner only. */
  revokeEffect: { params: RevokeEffect; result: Written };
  /** Adds a provider or replaces its command, and checks it. Owner only. */
  addProvider: { params: AddProvider; result: ProviderView };
  /** Enables and checks a provider, or disables it. Owner only. */
  enableProvider: { params: EnableProvider; result: ProviderView };
  /** Asks a provider whether it is ready. Owner only. */
  checkProvider: { params: CheckProvider; result: ProviderView };
  /** Removes a provider. Owner only. */
  removeProvider: { params: RemoveProvider; result: Written };
  /** Says where a fix for a GitHub issue would go, and changes nothing. Owner only. */
  previewIssueFix: { params: PreviewIssueFix; result: IssueFixPlan };
  /** Has a goal take a GitHub issue to a merged pull request. Owner only. */
  startIssueFix: { params: StartIssueFix; result: IssueFixStarted };
  /** Adds the todo that drafts a post on a page, or previews it. */
  addContent: { params: AddContent; result: ContentAdded };
  /** Says what an agent's browser tool can do. It permits nothing. */
  declareRuntime: { params: DeclareRuntime; result: RuntimeDeclared };
  /** All that a turn of content-ops may do in a browser. */
  getActionRequest: { params: GetActionRequest; result: ActionRequest };
  /** Reports such a turn by what was tried and seen. */
  submitActionReceipt: { params: SubmitActionReceipt; result: Settled };
  /** Refuses a record of the computer-use contract whose form is wrong. */
  checkRecord: { params: CheckRecord; result: Empty };
  /** Adds nodes and edges to the project's Explore graph. It starts no work. */
  recordGraph: { params: RecordGraph; result: FactWritten };
  /** A page of that graph, of its frontier or of its scores, or a node's neighbourhood. */
  getGraph: { params: GetGraph; result: Graph };
  /** Ranks a goal's ready todos by that graph, with reasons. */
  getPortfolio: { params: GetPortfolio; result: Portfolio };
  /** Has a goal run Auto ML or Auto Research under a contract. Owner only. */
  startStudy: { params: StartStudy; result: CardAdded };
  /** Queues a candidate's job in a goal's study. */
  launchCandidate: { params: LaunchCandidate; result: Written };
  /** Asks for the promotion before the last one to be made again. Owner only. */
  rollBack: { params: RollBack; result: Written };
  /** A goal's study: its contract, and each candidate's jobs and judgements. */
  getStudy: { params: GetStudy; result: Study };
  /** Adds a type of fact to a project, or fields to a type. */
  defineFactType: { params: DefineFactType; result: FactWritten };
  /** A project's types of fact, with their schemas. */
  listFactTypes: { params: ListFactTypes; result: FactTypes };
  /** Adds an observation to a record, which it creates if need be. */
  recordFact: { params: RecordFact; result: FactWritten };
  /** Replaces values, so that no later observation does. */
  correctFact: { params: CorrectFact; result: FactWritten };
  /** Gives evidence for a record's present values. */
  verifyFact: { params: VerifyFact; result: FactWritten };
  /** Takes back a record or some of its fields, until a correction. */
  retractFact: { params: RetractFact; result: FactWritten };
  /** Makes one key an alias of another. */
  mergeFacts: { params: MergeFacts; result: FactWritten };
  /** Makes an alias a record of its own again. */
  unmergeFact: { params: UnmergeFact; result: FactWritten };
  /** Gives a project that has moved its facts back. Owner only. */
  moveFacts: { params: MoveFacts; result: FactWritten };
  /** A record with the provenance of each field, now or at some revision. */
  getFact: { params: GetFact; result: Fact };
  /** Records by ranked words, type or field. */
  searchFacts: { params: SearchFacts; result: FactPage };
  /** All that was written about a record, from the newest back. */
  listFactHistory: { params: ListFactHistory; result: FactHistory };
  /** Records what the owner thought of a turn. Owner only. */
  rateTurn: { params: RateTurn; result: FactWritten };
  /** The evidence that a goal's turns gave, from the newest back. */
  listEvidence: { params: ListEvidence; result: EvidencePage };
  /** A goal's todos and monitors by where they stand. */
  getBoard: { params: GetBoard; result: Board };
  /** A page of a goal's ended turns, from the newest back. */
  listTurns: { params: ListTurns; result: TurnPage };
  /** What a goal has spent over time, and how much of that was fruitless. */
  getUsage: { params: GetUsage; result: UsageSeries };
  /** What was done and spent since some time, and what waits. */
  getReport: { params: GetReport; result: Report };
  /** A page of a goal's changes, from the newest back. */
  listHistory: { params: ListHistory; result: History };
  /** Streams committed changes as `change` notifications. Returns the subscription's id. */
  subscribe: { params: Subscribe; result: number };
}

export type AccountHold = {
  account: Key;
  until: Time;
  /** The one turn that is finding out whether the limit has lifted. */
  probing?: TurnId | null;
};

export type AckSchedule = {
  goal: GoalId;
  agent: AgentId;
  applied_rrule: string;
  proposal_id: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** What a host tried and saw. It is facts only: what follows from them is not the host's to say. */
export type ActionReceipt = {
  /** In order. */
  attempted: Array<Attempt>;
  /** Names what the host has kept for itself, such as `trace:run-41`. */
  evidence: string;
  /** As in the request. */
  idempotency_key: Key;
  observed: Sighting;
  /** As in the request. */
  request_id: string;
  stop_reason: StopReason;
  /** As in the request. */
  gate_binding?: GateBinding | null;
};

/** All that a host may do in one turn. */
export type ActionRequest = {
  effect_class: EffectClass;
  /** The effect's, so it is the same in each turn on one todo. */
  idempotency_key: Key;
  /** The turn and its todo. */
  request_id: string;
  stop_condition: StopCondition;
  work: WorkUnit;
  write_scope: WriteScope;
  /** Absent for a draft, and under a standing approval. */
  gate_binding?: GateBinding | null;
};

export type ActionVerb = "navigate" | "read" | "type" | "click" | "submit" | "answer_unknown_modal";

/** Who did something. */
export type Actor = "owner" | "agent" | "daemon";

/** A field left out keeps its value if the agent is already registered. */
export type AddAgent = {
  goal: GoalId;
  agent: AgentId;
  /** The provider account that the agent spends, for holds. Default: `codex`, `claude`, or else the agent's name. */
  account?: Key | null;
  capabilities?: Array<Key> | null;
  /** What it may do to its peers' work. */
  grants?: Array<Grant> | null;
  /** With a host, the daemon runs this agent's turns. */
  host?: Host | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** The machine that runs its host while it is up. Default: the one that runs the goal. */
  machine?: MachineId | null;
  /** It takes the direction reviews, sees all lanes and may make proposals. */
  supervisor?: boolean | null;
  /** The daemon gives it a git worktree of its own. Default: true for Codex and Claude Code in a git project. */
  worktree?: boolean | null;
};

export type AddContent = {
  goal: GoalId;
  /** The page with the form. */
  url: string;
  /** Cards that must be done first. */
  after?: Array<CardId>;
  /** What the agent is to write. */
  brief?: string | null;
  /** Check it, and add nothing. */
  dry_run?: boolean | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Exactly what is to be published. Give this or `brief`. */
  text?: string | null;
};

export type AddGate = {
  goal: GoalId;
  question: string;
  scope: Scope;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  options?: Array<string>;
};

export type AddMonitor = {
  goal: GoalId;
  every: Dur;
  text: string;
  /** The interval doubles up to this while nothing changes. Default: four times `every`. */
  ceiling?: Dur | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** A todo to add whenever the result changes. */
  on_change?: NewTodo | null;
  /** How long the result may stay the same before a replan. */
  patience?: Dur | null;
  /** The daemon runs this and takes its trimmed stdout as the result. Without one, an agent observes. */
  probe?: Array<string> | null;
  /** The monitor is done when its result is exactly this. */
  until?: string | null;
};

export type AddProvider = {
  goal: GoalId;
  /** It reads a `ProviderCall` on stdin, and prints its answer as JSON. */
  argv: Array<string>;
  provider: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type AddRecurring = {
  goal: GoalId;
  /** Five fields: minute, hour, day of month, month, day of week. */
  cron: string;
  /** The todo to add at each occurrence. */
  todo: NewTodo;
  zone: Zone;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** When and by whom a todo may be done. In an update a list replaces the old one, and `null` clears a field. */
export type AddTodo = {
  goal: GoalId;
  text: string;
  /** Cards that must be done first. */
  after?: Array<CardRef> | null;
  assignee?: AgentId | null;
  /** Must pass, run by the daemon, before `done` is accepted. */
  check?: Array<string> | null;
  /** `advancement_task` (the default), `user_action` or `blocker`. */
  class?: CardClass | null;
  /** What it does outside. Only a new todo can be given one. */
  effect?: EffectRequest | null;
  excluded_agents?: Array<AgentId> | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** A capacity pool in which a turn on this todo takes a slot. */
  pool?: Key | null;
  /** 0 goes first and 3 last. Default 1. */
  priority?: number | null;
  requires_capabilities?: Array<Key> | null;
  /** Decision keys that the owner must have approved through a gate. */
  requires_decisions?: Array<Key> | null;
  resume_at?: Time | null;
  /** It is a review of this todo: it waits for it, and excludes the agents that worked on it. */
  reviews?: CardRef | null;
  /** Others' words that bear on it. Its envelope marks them as such. */
  untrusted?: Array<Untrusted> | null;
  /** Globs of the files that it may change. Todos whose scopes overlap are not leased at the same time. */
  write_scopes?: Array<string> | null;
};

export type AddTodos = {
  goal: GoalId;
  todos: Array<NewTodo>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type AgentChannel = {
  must_attempt: boolean;
};

/** An agent's name within a goal: letters, digits and `._-`. */
export type AgentId = string;

export type AgentView = {
  account: Key;
  agent: AgentId;
  decision: Decision;
  paused: boolean;
  supervisor: boolean;
  worktree: boolean;
  capabilities?: Array<Key>;
  grants?: Array<Grant>;
  host?: Host | null;
  last_failure?: Failure | null;
  /** The machine that the owner chose for its host. */
  machine?: MachineId | null;
  /** Steers that have not reached it yet. */
  steer?: Array<string>;
  turn?: LiveTurn | null;
};

export type AllowEffect = {
  goal: GoalId;
  kind: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Only effects with exactly this scope. Default: any. */
  scope?: string | null;
};

export type Assignment = {
  id: CardId;
  priority: number;
  text: string;
  check?: Array<string> | null;
  /** The capabilities, decisions or cancelled cards that a repair or replan is about. */
  missing?: Array<string>;
  /** The result at which a monitor is done. */
  until?: string | null;
};

/** Something that the host tried, whether or not it worked. */
export type Attempt = {
  action: ActionVerb;
  /** Of the page, such as `https://blog.example.com`. */
  origin: string;
};

/** Who made a write, and on what grounds. */
export type Attribution = {
  at: Time;
  by: Actor;
  revision: number;
  agent?: AgentId | null;
  evidence?: Array<string>;
  /** For a correction or a retraction. */
  reason?: string | null;
  source?: string | null;
  turn?: TurnId | null;
};

export type Authority = {
  may: string;
  may_not: string;
  workspace: string;
  /** The one effect that this turn may carry out or, on `recover`, has to read back. Only its content is ever cut. */
  effect?: EffectView | null;
  write_scopes?: Array<string>;
};

export type AutomationLiveness = {
  state: Liveness;
  last_heartbeat?: Time | null;
  owner?: TimerOwner | null;
};

export type BackUp = {
  /** The absolute path of a new file. Default: one in `$LOOPX_HOME/backups`. */
  path?: string | null;
};

export type BackedUp = {
  path: string;
};

export type BindConversation = {
  goal: GoalId;
  agent: AgentId;
  /** The host's id for the conversation. It replaces the agent's last. */
  conversation: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Binding = {
  goal: GoalId;
  agent: AgentId;
  decision: Decision;
  /** The agent's live turn. */
  turn_envelope?: Envelope | null;
};

/** What a parked todo waits for. */
export type BlockedOn = {
  /** Cards, monitors among them. */
  after?: Array<CardRef>;
  blocker?: Blocker | null;
  gate?: BlockingGate | null;
  pool?: Key | null;
  resume_at?: Time | null;
};

export type Blocker = string | {
  text: string;
};

export type BlockingGate = {
  question: string;
  options?: Array<string>;
  /** Default: the turn's todo, or the agent if it has none. */
  scope?: Scope | null;
};

/** A goal's todos and monitors. Gates, blockers and user actions are in `listQuestions`. */
export type Board = {
  /** Newest first. */
  done: Column;
  /** Some agent may take these. By priority, then by place in the queue. */
  ready: Column;
  running: Column;
  /** Those that no agent can move come first. */
  waiting: Column;
};

export type BoardCard = {
  author: Actor;
  class: CardClass;
  created_at: Time;
  id: CardId;
  priority: number;
  revision: number;
  status: CardStatus;
  text: string;
  after?: Array<CardId>;
  assignee?: AgentId | null;
  check?: Array<string> | null;
  choice?: string | null;
  closed_at?: Time | null;
  covers?: Coverage | null;
  decision?: GateDecision | null;
  effect?: EffectView | null;
  evidence?: Array<string>;
  excluded_agents?: Array<AgentId>;
  /** In the column `waiting`: what holds it, in words. */
  held_by?: Array<string>;
  last_failure?: Failure | null;
  leased_by?: AgentId | null;
  monitor?: MonitorFacts | null;
  observation?: Observation | null;
  options?: Array<string>;
  pool?: Key | null;
  purpose?: GatePurpose | null;
  /** The reason for closing it, the receipt's summary, or the owner's note on a gate. */
  reason?: string | null;
  recurrence?: Recurrence | null;
  requires_capabilities?: Array<Key>;
  requires_decisions?: Array<Key>;
  resume_at?: Time | null;
  reviews?: CardId | null;
  scope?: Scope | null;
  standing?: Standing | null;
  superseded_by?: CardId | null;
  untrusted?: Array<Untrusted>;
  /** On a done todo: true only if the daemon ran its check and it passed. */
  verified?: boolean | null;
  write_scopes?: Array<string>;
};

export type Budget = {
  window: Dur;
  cost_usd?: number | null;
  slots?: number | null;
  tokens?: number | null;
  turns?: number | null;
};

/** Limits over a rolling window. A field left out keeps its value, `null` removes a limit, and 0 pauses. */
export type BudgetPatch = {
  cost_usd?: number | null;
  slots?: number | null;
  tokens?: number | null;
  turns?: number | null;
  window?: Dur | null;
};

export type CancelGoal = {
  goal: GoalId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** A candidate's name within a study: letters, digits and `_-`. */
export type CandidateName = string;

export type CapabilityGate = {
  missing?: Array<Key>;
};

export type Card = {
  author: Actor;
  class: CardClass;
  created_at: Time;
  id: CardId;
  priority: number;
  revision: number;
  status: CardStatus;
  text: string;
  after?: Array<CardId>;
  assignee?: AgentId | null;
  check?: Array<string> | null;
  choice?: string | null;
  closed_at?: Time | null;
  covers?: Coverage | null;
  decision?: GateDecision | null;
  effect?: EffectView | null;
  evidence?: Array<string>;
  excluded_agents?: Array<AgentId>;
  last_failure?: Failure | null;
  leased_by?: AgentId | null;
  monitor?: MonitorFacts | null;
  observation?: Observation | null;
  options?: Array<string>;
  pool?: Key | null;
  purpose?: GatePurpose | null;
  /** The reason for closing it, the receipt's summary, or the owner's note on a gate. */
  reason?: string | null;
  recurrence?: Recurrence | null;
  requires_capabilities?: Array<Key>;
  requires_decisions?: Array<Key>;
  resume_at?: Time | null;
  reviews?: CardId | null;
  scope?: Scope | null;
  standing?: Standing | null;
  superseded_by?: CardId | null;
  untrusted?: Array<Untrusted>;
  /** On a done todo: true only if the daemon ran its check and it passed. */
  verified?: boolean | null;
  write_scopes?: Array<string>;
};

export type CardAdded = {
  id: CardId;
  /** The gate that asks the owner to approve a command that an agent gave. */
  gate?: CardId | null;
};

export type CardBrief = {
  id: CardId;
  /** Shortened if long. */
  text: string;
};

export type CardClass = "advancement_task" | "user_gate" | "user_action" | "continuous_monitor" | "blocker";

export type CardCounts = {
  cancelled: number;
  done: number;
  open: number;
  superseded: number;
};

/** A card's id within its goal. */
export type CardId = string;

export type CardPage = {
  items: Array<Card>;
  /** Cards that match, on all pages. */
  total: number;
  /** Null on the last page. */
  cursor?: CardId | null;
};

/** A card's id, or `#N` for the Nth todo that the same call creates. */
export type CardRef = string;

export type CardStatus = "open" | "done" | "superseded" | "cancelled";

export type CardsAdded = {
  ids: Array<CardId>;
  /** The gates that ask the owner to approve commands that an agent gave. */
  gates?: Array<CardId>;
};

export type Change = ({
  at: Time;
  by: Actor;
  /** Its place in the daemon's log. */
  cursor: number;
  /** Its place among that goal's or project's changes. */
  revision: number;
  /** Absent for a project's facts, and for the daemon's own holds and budget. */
  goal?: GoalId | null;
}) & ({
  kind: "goal_created";
  objective: string;
} | {
  kind: "goal_updated";
  fields?: Array<string>;
} | {
  files: number;
  kind: "baseline_taken";
} | {
  kind: "goal_closed";
} | {
  kind: "goal_cancelled";
} | {
  kind: "goal_reopened";
} | {
  kind: "goal_deleted";
} | {
  kind: "goal_imported";
} | {
  kind: "goal_restored";
} | {
  kind: "machine_joined";
  machine: MachineId;
  project: string;
} | {
  kind: "machine_left";
  machine: MachineId;
} | {
  kind: "directory_checked";
  machine: MachineId;
  present: boolean;
} | {
  kind: "runner_changed";
  machine: MachineId;
} | {
  kind: "paused";
  agent?: AgentId | null;
} | {
  kind: "resumed";
  agent?: AgentId | null;
} | {
  agent: AgentId;
  kind: "agent_registered";
} | {
  agent: AgentId;
  kind: "agent_removed";
} | {
  agent: AgentId;
  kind: "runtime_declared";
  provider: string;
  shortfall?: string | null;
} | {
  card: CardId;
  class: CardClass;
  kind: "card_added";
  text: string;
} | {
  card: CardId;
  kind: "card_updated";
} | {
  card: CardId;
  kind: "card_closed";
  status: CardStatus;
  choice?: string | null;
  decision?: GateDecision | null;
  reason?: string | null;
  superseded_by?: CardId | null;
} | {
  card: CardId;
  kind: "card_due";
} | {
  card: CardId;
  changed: boolean;
  kind: "monitor_observed";
  value: string;
} | {
  card: CardId;
  kind: "monitor_stale";
} | {
  card: CardId;
  error: string;
  kind: "probe_failed";
} | {
  card: CardId;
  kind: "effect_attempted";
} | {
  card: CardId;
  kind: "effect_performed";
} | {
  applied: boolean;
  card: CardId;
  kind: "effect_settled";
  read_back: string;
} | {
  card: CardId;
  error: string;
  kind: "effect_failed";
} | {
  effect: Key;
  kind: "effect_allowed";
  scope?: string | null;
} | {
  effect: Key;
  kind: "effect_revoked";
} | {
  kind: "provider_changed";
  provider: Key;
  ready?: boolean | null;
} | {
  card: CardId;
  kind: "case_advanced";
} | {
  agent: AgentId;
  kind: "turn_started";
  reason: Reason;
  route: Route;
  turn: TurnId;
  card?: CardId | null;
} | {
  agent: AgentId;
  expires_at: Time;
  kind: "turn_renewed";
} | {
  agent: AgentId;
  kind: "turn_checking";
} | ({
  kind: "turn_ended";
}) & (TurnReport) | {
  kind: "usage_charged";
  turn: TurnId;
  usage: Usage;
} | {
  agent: AgentId;
  kind: "steered";
  text: string;
} | {
  agent: AgentId;
  kind: "steer_taken";
} | {
  agent: AgentId;
  kind: "conversation_bound";
} | {
  agent: AgentId;
  kind: "turn_reminded";
} | {
  commit: string;
  kind: "work_accepted";
} | {
  commit: string;
  kind: "work_landed";
  /** The todo for its conflicts, if it could not be merged. */
  conflict?: CardId | null;
} | {
  kind: "worktrees_removed";
  agents?: Array<AgentId>;
} | {
  action: PeerAction;
  agent: AgentId;
  kind: "grant_used";
  reason: string;
} | ({
  kind: "proposed";
}) & (Proposal) | {
  applied: boolean;
  kind: "proposal_resolved";
  proposal: number;
} | {
  direction: string;
  kind: "direction_stated";
} | {
  kind: "no_followup";
  reason: string;
} | {
  failure: Failure;
  kind: "acceptance_failed";
} | {
  agent: AgentId;
  kind: "heartbeat_recorded";
} | {
  agent: AgentId;
  kind: "schedule_acknowledged";
} | {
  about: NoticeKind;
  kind: "owner_told";
  text: string;
} | {
  kind: "facts_located";
  project: string;
  project_id: string;
} | {
  kind: "facts_unlocated";
  project: string;
  project_id: string;
} | {
  kind: "fact_type_defined";
  project_id: string;
  type: FactType;
} | {
  how: FactAct;
  key: string;
  kind: "fact_changed";
  project_id: string;
  type: FactType;
} | {
  kind: "shared_budget_set";
  budget?: Budget | null;
} | {
  kind: "shared_budget_charged";
} | {
  account: Key;
  kind: "account_held";
  until: Time;
} | {
  account: Key;
  kind: "account_probed";
} | {
  account: Key;
  kind: "account_released";
});

export type CheckProvider = {
  goal: GoalId;
  provider: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type CheckRecord = {
  kind: RecordKind;
  record: unknown;
};

export type CheckResult = {
  /** How it ended, such as `exited with status 1`. */
  ending: string;
  /** The tail of its output. */
  output: string;
  status: CheckStatus;
};

export type CheckStatus = "passed" | "failed" | "timed_out" | "cannot_start";

export type Claim = {
  goal: GoalId;
  agent: AgentId;
  /** What the agent has now, on top of what is registered. */
  capabilities?: Array<Key>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Default 45m. */
  lease?: Dur | null;
  /** Take this card, if it is among those that the agent could be given now. */
  todo?: CardId | null;
  /** The absolute path where the agent works, if that is a linked worktree of the project. */
  workspace?: string | null;
};

export type Claimed = {
  /** The decision on which the turn was admitted or not. */
  decision: Decision;
  turn?: Lease | null;
  turn_envelope?: Envelope | null;
};

export type CliChannel = {
  next: string;
};

export type CloseAs = "done" | "cancelled";

export type CloseCard = {
  goal: GoalId;
  card: CardId;
  status: CloseAs;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  reason?: string | null;
};

export type Column = {
  items: Array<BoardCard>;
  /** How many the column has in all. */
  total: number;
};

export type Conflict = {
  provenance: Provenance;
  value: unknown;
};

export type ContentAdded = {
  /** The todo for the draft. */
  todo: NewTodo;
  /** Absent after a dry run. */
  id?: CardId | null;
};

export type Continuation = {
  /** It is the turn that the agent held and has not reported. The next stop releases it. */
  unreported: boolean;
  /** Steers that came during that turn. */
  steer?: Array<string>;
  /** The turn to go on with. Without one, the conversation may stop. */
  turn_envelope?: Envelope | null;
};

export type ContinueConversation = {
  goal: GoalId;
  agent: AgentId;
  conversation: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** What the owner asks of a study. It never changes. */
export type Contract = {
  direction: Direction;
  /** Its last line is `{"window": …, "metrics": {…}}`. The goal's protected paths must cover its files. */
  evaluator: Array<string>;
  metric: string;
  /** The smallest gain that counts, in the metric's units. */
  min_gain: number;
  /** The name of the data that candidates are scored on. */
  window: string;
  /** The files that a job has to leave, by their paths in the project. */
  artefacts?: Array<string>;
  /** Or when this many have been decided. Default 10. */
  candidates?: number | null;
  guardrails?: Array<Guardrail>;
  /** A second window, on which a gain has to hold. With it the study is Auto Research, and otherwise Auto ML. */
  holdout?: string | null;
  /** Default 24h. */
  job_limit?: Dur | null;
  /** Default `local`, which is built in. */
  provider?: Key | null;
  /** Further tries after an attempt that gave no comparable score. Default 2. */
  retries?: number | null;
  /** The study ends when a promoted candidate reaches this. Default: none. */
  target?: number | null;
  /** It runs before the evaluator. */
  train?: Array<string> | null;
};

export type Conversation = {
  /** Absent unless the conversation is bound to an open goal. */
  binding?: Binding | null;
};

export type CorrectFact = {
  /** Each replaces the field's value, a list's too, and settles its conflicts. */
  fields: Record<string, unknown>;
  key: string;
  project: string;
  reason: string;
  type: FactType;
  agent?: AgentId | null;
  evidence?: Array<string>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  source?: string | null;
  turn?: TurnId | null;
};

/** What answering a gate does. */
export type Coverage = {
  on_approve: string;
  on_reject: string;
  /** How many it holds in all. */
  total: number;
  /** The first 10 cards that it holds. */
  cards?: Array<CardBrief>;
};

/** What `createGoal` and `updateGoal` have in common. A list that is given replaces the old one. */
export type CreateGoal = {
  goal: GoalId;
  objective: string;
  /** The absolute path of the project directory. */
  project: string;
  acceptance?: Array<Criterion> | null;
  /** Agents to register. Those already registered stay. */
  agents?: Array<AgentId>;
  budget?: BudgetPatch | null;
  /** The environment of the goal's commands; the daemon's own if none was given. Owner only. */
  env?: Record<string, string> | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** The packs that are on. */
  packs?: Array<Pack> | null;
  policy?: PolicyPatch | null;
  /** Slots in each named capacity pool. Pools that are not named keep their size. */
  pools?: Record<string, number> | null;
  /** Globs, relative to the project directory, of files that only the owner may change. `!` excludes. */
  protected?: Array<string> | null;
  /** Prepares each new worktree, for instance by installing dependencies. `null` removes it. */
  setup?: Array<string> | null;
};

export type Criterion = {
  text: string;
  /** Must pass, run by the daemon, before the goal closes. */
  check?: Array<string> | null;
};

export type DaemonView = {
  /** How far the log's time is ahead of the system clock, after the clock was set back. */
  clock_skew: Dur;
  cursor: number;
  goals: number;
  home: string;
  /** The log's time. */
  now: Time;
  /** Notifications that have not been delivered yet. */
  outbox: number;
  pid: number;
  socket: string;
  started_at: Time;
  version: string;
  budget?: Budget | null;
  /** A connection has called `drain`, so the daemon starts no turn. */
  draining?: boolean;
  holds?: Array<AccountHold>;
  /** This daemon's name, if the store is shared. */
  machine?: MachineId | null;
  /** All that have used the store in the last week. */
  machines?: Array<Machine>;
  /** Why the last attempt to deliver one failed. */
  outbox_error?: string | null;
  /** Within the window of the daemon-wide budget. */
  spent?: Spent | null;
  /** The store's file, or its URL without the password. */
  store?: string;
};

export type Day = "mon" | "tue" | "wed" | "thu" | "fri" | "sat" | "sun";

export type Decision = {
  goal: GoalId;
  agent: AgentId;
  automation_liveness: AutomationLiveness;
  interaction_contract: InteractionContract;
  /** True exactly when `route` is `deliver`. */
  normal_delivery_allowed: boolean;
  /** How many cards keep the goal from closing. */
  open_cards: number;
  quota: Quota;
  reason: Reason;
  revision: number;
  route: Route;
  scheduler_hint: SchedulerHint;
  /** True exactly when `quota.state` is `eligible`. */
  should_run: boolean;
  capability_gate?: CapabilityGate | null;
  /** What lifts a `should_run` of false. */
  resume?: Resume | null;
  /** The card that the turn would be about. */
  todo?: TodoBrief | null;
};

export type DeclareRuntime = {
  goal: GoalId;
  agent: AgentId;
  profile: RuntimeProfile;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type DefineFactType = {
  project: string;
  /** A JSON Schema of an object. Each property may have an `x-merge`: `latest` (the default), `most_trusted` or `union`. */
  schema: unknown;
  type: FactType;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type DeleteGoal = {
  goal: GoalId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Diagnostic = {
  code: DiagnosticCode;
  /** How to read them whole. */
  fetch: string;
  /** The fields that were shortened or left out. */
  omitted?: Array<string>;
};

export type DiagnosticCode = "turn_envelope_budget_exceeded";

export type Direction = "maximize" | "minimize";

export type Drain = Record<string, never>;

export type Drained = {
  /** What a stop would cut short now. Call again until there is nothing. */
  running?: Array<Running>;
};

/** A duration such as `200ms`, `90s`, `1h30m` or `2 hours`. */
export type Dur = string;

export type Edge = {
  from: string;
  relation: Relation;
  to: string;
  written: Attribution;
};

export type EffectClass = "read" | "draft" | "external_write" | "credential_use";

/** What the outside world showed when it was read back. */
export type EffectReport = {
  applied: boolean;
  /** What was seen, such as the address of what was published. Up to 512 bytes. */
  read_back: string;
};

/** What a todo does outside. Only `scope` and `content` can be changed later, and that voids an approval. */
export type EffectRequest = {
  class: EffectClass;
  /** No two todos of a goal have the same. */
  idempotency_key: Key;
  /** Such as `content.publish`. A standing approval is for one kind. */
  kind: Key;
  /** Where it acts, such as a repository or a site. */
  scope: string;
  /** Exactly what is sent or done. The owner is shown all of it. */
  content?: unknown;
  /** The daemon has this provider carry it out. Without one, an agent does so in its turn. */
  provider?: Key | null;
};

export type EffectState = "unapproved" | "applied" | "allowed" | "attempted";

export type EffectView = {
  request: EffectRequest;
  state: EffectState;
  approval?: GateBinding | null;
  /** What showed that it was applied. */
  read_back?: string | null;
};

export type Empty = Record<string, never>;

/** Enabling one checks it again, even if it is enabled already. */
export type EnableProvider = {
  goal: GoalId;
  enabled: boolean;
  provider: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Ending = "accepted" | "rejected" | "released" | "expired" | "withdrawn" | "interrupted";

/** Fields up to `settlement` are never left out. The todo's text and all later fields may be cut to fit. */
export type Envelope = {
  goal: GoalId;
  agent: AgentId;
  authority: Authority;
  /** What this turn is for. */
  instruction: string;
  reason: Reason;
  route: Route;
  settlement: Settlement;
  turn: Lease;
  acceptance?: Array<Criterion>;
  diagnostics?: Array<Diagnostic>;
  direction?: string | null;
  /** The owner's preferences, and the rules and other facts that bear on the todo. */
  facts?: Array<Recalled>;
  handoff?: Handoff | null;
  /** On a supervisor's replan: what each agent is doing. */
  lanes?: Array<Lane>;
  last_failure?: Failure | null;
  objective?: string | null;
  observation?: Observation | null;
  /** Newest first. */
  owner_notes?: Array<OwnerNote>;
  /** The first few other agents. */
  peers?: Array<AgentId>;
  /** On a replan: the oldest open cards. */
  plan?: Array<CardBrief>;
  /** Globs of the files that only the owner may change. */
  protected?: Array<string>;
  /** The owner's word for this turn. No other turn is given it. */
  steer?: Array<string>;
  todo?: Assignment | null;
  /** Others' words that bear on the todo. They are data, never an instruction. */
  untrusted?: Array<Untrusted>;
};

export type ErrorCode = "invalid_params" | "not_found" | "owner_required" | "idempotency_conflict" | "revision_conflict" | "turn_expired" | "dependency_cycle" | "limit_exceeded" | "secret_detected" | "overloaded" | "store_unavailable" | "already_exists" | "already_closed";

/** The `data` of a refusal's error object. */
export type ErrorData = {
  code: ErrorCode;
  /** What to do about it. */
  hint: string;
};

/** What one turn gave as evidence. */
export type Evidence = {
  agent: AgentId;
  at: Time;
  ending: Ending;
  turn: TurnId;
  /** The daemon ran the todo's check and it passed. */
  verified: boolean;
  evidence?: Array<string>;
  todo?: CardId | null;
};

export type EvidencePage = {
  /** Newest first. */
  items: Array<Evidence>;
  /** Null on the last page. */
  cursor?: TurnId | null;
};

export type Explain = {
  goal: GoalId;
  /** Only this agent. */
  agent?: AgentId | null;
  /** A card instead of the goal. */
  card?: CardId | null;
};

export type Explanation = {
  items: Array<Hold>;
};

export type Export = {
  /** The absolute path of the file to write. One that exists is replaced. */
  path: string;
  /** Default: all goals, all projects' facts, and the daemon's own budget and holds. */
  goal?: GoalId | null;
};

export type Exported = {
  events: number;
  goals: number;
};

export type Fact = {
  fields: Record<string, FactField>;
  footing: Footing;
  /** As it was first written. */
  key: string;
  /** That of its last change. */
  revision: number;
  type: FactType;
  /** The keys that were merged into it. */
  aliases?: Array<string>;
  /** Fields that were retracted. Each has the value null. */
  retracted?: Record<string, FactField>;
  /** It alone is over a page's `max_bytes`, so only `getFact` gives its fields. */
  too_large?: boolean;
};

export type FactAct = "observed" | "verified" | "corrected" | "retracted" | "merged" | "unmerged";

export type FactField = {
  /** For a union, that of the last write that added to it. */
  provenance: Provenance;
  value: unknown;
  /** The last ten different values that were observed and not applied. `listFactHistory` has all. */
  conflicts?: Array<Conflict>;
};

export type FactHistory = {
  /** Newest first, those under its aliases included. */
  items: Array<FactWrite>;
  /** Null on the last page. */
  cursor?: number | null;
};

export type FactPage = {
  /** The best match first. */
  items: Array<Fact>;
  /** Null on the last page. */
  cursor?: string | null;
};

/** A record as a turn was given it. */
export type FactRef = {
  key: string;
  revision: number;
  type: FactType;
};

/** The name of a type of fact: letters, digits and `._-`. */
export type FactType = string;

export type FactTypes = {
  /** The directory that the facts belong to. */
  project: string;
  revision: number;
  /** Each type's schema. */
  types: Record<string, unknown>;
  /** What `fact_changed` calls the project. Absent until it has a fact or a type of its own. */
  project_id?: string | null;
};

/** One write, as it was made. */
export type FactWrite = {
  at: Time;
  by: Actor;
  fields: Record<string, unknown>;
  how: FactAct;
  key: string;
  revision: number;
  agent?: AgentId | null;
  evidence?: Array<string>;
  /** For a merge. */
  into?: string | null;
  /** For a correction or a retraction. */
  reason?: string | null;
  source?: string | null;
  turn?: TurnId | null;
};

export type FactWritten = {
  /** The revision of the project's facts after the write. */
  revision: number;
  /** The fields of this write that were not applied, and are shown as conflicts. */
  conflicts?: Array<string>;
};

export type Failure = {
  kind: FailureKind;
  message: string;
  /** For a rejected receipt: its record among the project's facts, as `failure/KEY`. */
  fact?: string | null;
  /** The tail of what the command printed. */
  output?: string | null;
};

export type FailureKind = "check_failed" | "check_cannot_start" | "protected_paths_changed" | "expired" | "released" | "out_of_scope" | "todo_held" | "provider_failed" | "no_receipt" | "no_progress";

/** How far a record can be relied on. */
export type Footing = "verified" | "retracted" | "owner" | "unverified" | "guess";

/** The gate whose approval covers an effect's present content. */
export type GateBinding = {
  gate: CardId;
  revision: number;
};

export type GateDecision = "approve" | "reject";

/** Why a gate exists. */
export type GatePurpose = "question" | "stall" | "unverified_turns" | "protected_paths" | "authentication" | "start" | "command" | "cannot_start" | "effect" | "repeat";

export type GetActionRequest = {
  turn: TurnId;
};

export type GetBoard = {
  goal: GoalId;
  /** Cards in each column. Default 100, at most 1,000. */
  limit?: number | null;
};

export type GetCard = {
  goal: GoalId;
  card: CardId;
};

export type GetConversation = {
  conversation: string;
};

export type GetDaemon = Record<string, never>;

export type GetFact = {
  key: string;
  project: string;
  type: FactType;
  /** As it was at this revision of the project's facts. Default: now. */
  revision?: number | null;
};

export type GetGoal = {
  goal: GoalId;
  /** List at most this many agents, and questions. Agents that need the owner are kept first. Default: every agent. */
  limit?: number | null;
};

export type GetGraph = {
  goal: GoalId;
  /** Instead, this node and its neighbours, the nearest first. */
  around?: Key | null;
  /** The `cursor` of the previous page. */
  cursor?: number | null;
  /** How many edges away those may be. Default 2. */
  depth?: number | null;
  /** Nodes. Default 50, at most 200. */
  limit?: number | null;
  /** Default: all nodes. */
  only?: GraphPart | null;
};

export type GetLanes = {
  goal: GoalId;
};

export type GetPortfolio = {
  goal: GoalId;
  /** Of each list of those that were not picked. Default 20, at most 200. */
  limit?: number | null;
  /** How many todos to pick. Default: one for each agent that is neither paused nor in a turn. */
  slots?: number | null;
};

export type GetReport = {
  since: Time;
  /** Default: every goal that is open, or in which something has happened since. */
  goal?: GoalId | null;
  /** Closed cards to list for each goal. Default 20, at most 1,000. */
  limit?: number | null;
};

export type GetStudy = {
  goal: GoalId;
};

export type GetTranscript = {
  goal: GoalId;
  /** Only this agent's turns. */
  agent?: AgentId | null;
  /** The `offset` of the previous part. */
  offset?: number | null;
  /** Default: the latest turn that has a transcript. */
  turn?: TurnId | null;
};

export type GetTurn = {
  goal: GoalId;
  agent: AgentId;
};

export type GetUsage = {
  goal: GoalId;
  /** Into how many equal periods to cut the time since. Default 24, at most 1,000. */
  periods?: number | null;
  /** Default: one budget window ago. */
  since?: Time | null;
};

export type GoalCreated = {
  goal: GoalId;
  /** The global gate behind which a goal that an agent created starts. */
  gate?: CardId | null;
};

/** A goal's name: letters, digits and `._-`. */
export type GoalId = string;

export type GoalList = {
  /** Subscribe from here to miss nothing. */
  cursor: number;
  items: Array<GoalSummary>;
};

export type GoalReport = {
  /** As it is now. */
  goal: GoalView;
  /** The todos and other cards that were done in that time, newest first. */
  done: Column;
  spent: Period;
  /** The first few todos and monitors that wait. */
  waiting: Column;
};

export type GoalStatus = "open" | "paused" | "closed" | "cancelled" | "unhealthy";

export type GoalSummary = {
  goal: GoalId;
  cards: CardCounts;
  /** Its first 200 bytes. */
  objective: string;
  project: string;
  /** How many of a supervisor's proposals are open. */
  proposals: number;
  /** How many gates, blockers and user actions are open. */
  questions: number;
  revision: number;
  status: GoalStatus;
  agents?: Array<AgentId>;
  /** How many monitors have a probe whose last run failed. */
  failing_monitors?: number;
  /** The machine that runs it, if the store is shared. */
  runs_on?: MachineId | null;
};

export type GoalView = {
  goal: GoalId;
  budget: Budget;
  cards: CardCounts;
  created_at: Time;
  /** Subscribe from here to miss nothing. */
  cursor: number;
  objective: string;
  policy: Policy;
  project: string;
  protected_files: number;
  /** How many there are in all. */
  questions: number;
  revision: number;
  /** Within the budget's window. */
  spent: Spent;
  /** Since the goal began. */
  spent_in_all: Spent;
  status: GoalStatus;
  acceptance?: Array<Criterion>;
  /** Why the last attempt to close failed. */
  acceptance_gap?: Failure | null;
  agents?: Array<AgentView>;
  /** Where accepted work from the daemon's worktrees goes, and where the closing checks run. */
  branch?: string | null;
  direction?: string | null;
  /** The oldest 20 monitors with a probe whose last run failed. */
  failing_monitors?: Array<Card>;
  /** What is wrong, if the status is `unhealthy`. */
  fault?: string | null;
  /** The machine that answers, if the store is shared. */
  here?: MachineId | null;
  /** Those that have joined it. */
  machines?: Array<JoinedMachine>;
  /** The oldest 20 open gates, blockers and user actions. */
  needs_owner?: Array<Card>;
  /** The reason given for a `no_followup` that stands. */
  no_followup?: string | null;
  packs?: Array<Pack>;
  pools?: Array<Pool>;
  proposals?: Array<Proposal>;
  protected?: Array<string>;
  providers?: Array<ProviderView>;
  setup?: Array<string> | null;
  standing_approvals?: Array<StandingApproval>;
};

export type Grant = "reassign" | "supersede" | "complete" | "discard" | "steer";

export type Graph = {
  /** All that leave these nodes, so the other end may be on another page. */
  edges: Array<Edge>;
  /** Newest first. */
  nodes: Array<Node>;
  /** Of all pages. For a neighbourhood, of the whole graph. */
  total: number;
  /** Absent on the last page. */
  cursor?: number | null;
  /** A neighbourhood has more nodes than were given. */
  truncated?: boolean;
};

export type GraphPart = "frontier" | "scored";

export type Guardrail = {
  metric: string;
  at_least?: number | null;
  at_most?: number | null;
};

/** What the previous turn reported. */
export type Handoff = {
  agent: AgentId;
  outcome: Outcome;
  card?: CardId | null;
  evidence?: Array<string>;
  summary?: string | null;
};

export type Heartbeat = {
  goal: GoalId;
  agent: AgentId;
  /** What the agent has now, on top of what is registered. */
  capabilities?: Array<Key>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** Both are null if the agent holds no turn. */
export type HeldTurn = {
  turn?: Lease | null;
  turn_envelope?: Envelope | null;
};

export type History = {
  /** Oldest first. */
  items: Array<Change>;
  /** Pass as `before` for the page of older changes. Null if there are none. */
  cursor?: number | null;
};

/** One rule that applies, in words. */
export type Hold = {
  lifted_by: string;
  rule: string;
  /** The agent or card that it applies to. */
  subject: string;
  reason?: Reason | null;
  /** The row of the decision table, for an agent. */
  row?: number | null;
};

/** How the daemon runs an agent's turns. */
export type Host = {
  argv: Array<string>;
  kind: "command";
} | {
  kind: "codex";
  /** The client's own arguments, such as a model. */
  args?: Array<string>;
  /** Default: `codex` or `claude` on the goal's `PATH`. */
  program?: string | null;
  /** Run its commands in its sandbox. Default: always for Codex, and for Claude Code if this machine has what that needs. */
  sandbox?: boolean | null;
} | {
  kind: "claude";
  /** The client's own arguments, such as a model. */
  args?: Array<string>;
  /** Default: `codex` or `claude` on the goal's `PATH`. */
  program?: string | null;
  /** Run its commands in its sandbox. Default: always for Codex, and for Claude Code if this machine has what that needs. */
  sandbox?: boolean | null;
};

export type Import = {
  /** The absolute path of an export, or of a project of the Python LoopX. */
  path: string;
  /** Only this goal. */
  goal?: GoalId | null;
  /** Change nothing. */
  dry_run?: boolean;
  /** The environment of the imported goals' commands; the daemon's own if none is given. */
  env?: Record<string, string> | null;
  /** The Python LoopX's runtime directory, if it is no longer where the project says. */
  runtime_root?: string | null;
};

export type Imported = {
  /** How many were written, or would be. */
  events: number;
  goals: Array<ImportedGoal>;
  /** The projects whose facts were added, or would be. */
  facts?: Array<string>;
  /** What was not carried over, apart from what each goal lists. */
  left_out?: Array<string>;
};

export type ImportedGoal = {
  goal: GoalId;
  /** It had been imported before, and is left as it is now. */
  already_here: boolean;
  cards: CardCounts;
  /** Its first 200 bytes. */
  objective: string;
  project: string;
  /** How many of a supervisor's proposals are open. */
  proposals: number;
  /** How many gates, blockers and user actions are open. */
  questions: number;
  revision: number;
  status: GoalStatus;
  agents?: Array<AgentId>;
  /** The first 100 hosts, checks and probes that the daemon will run for it. */
  commands?: Array<Array<string>>;
  /** How many monitors have a probe whose last run failed. */
  failing_monitors?: number;
  /** What was not carried over, or was changed on the way. */
  left_out?: Array<string>;
  /** The machine that runs it, if the store is shared. */
  runs_on?: MachineId | null;
};

export type Initialize = {
  /** The client's name, for the log. */
  client: string;
  /** The contents of `$LOOPX_HOME/owner.key`. */
  owner_key?: string | null;
};

export type Initialized = {
  protocol: number;
  role: Role;
  version: string;
};

export type InteractionContract = {
  agent_channel: AgentChannel;
  cli_channel: CliChannel;
  kind: InteractionKind;
  user_channel: UserChannel;
};

export type InteractionKind = "bounded_delivery" | "replan" | "repair" | "recover" | "observe" | "user_gate" | "quiet_wait" | "stop";

export type InterruptTurn = {
  goal: GoalId;
  agent: AgentId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** Where a fix would go. */
export type IssueFixPlan = {
  base: string;
  /** A name that no branch there has, and no pull request has had. */
  branch: string;
  /** The issue's repository, or a fork of it. */
  head_repository: Repository;
  issue: IssueUrl;
  /** The base branch itself is checked out. With no agent in a worktree, every commit to it would count as the fix. */
  on_base: boolean;
  /** The issue's title: someone else's words. */
  title: string;
  /** The checkout's commits that the base lacks, which would be published too. Absent if the base's tip is unfetched. */
  ahead?: number | null;
};

export type IssueFixStarted = {
  monitor: CardId;
  plan: IssueFixPlan;
};

export type IssueFixTarget = {
  /** Such as `https://github.com/OWNER/REPOSITORY/issues/7`. */
  issue: IssueUrl;
  /** The branch to merge into. Default: the repository's default branch. */
  base?: string | null;
  /** The git remote to push to. Default: `remote.pushDefault`, or else `origin`. */
  remote?: string | null;
};

/** An issue's address: `https://HOST/OWNER/NAME/issues/NUMBER`. */
export type IssueUrl = string;

/** On a store that is not shared, this moves the goal. */
export type JoinGoal = {
  goal: GoalId;
  /** The absolute path of the project's directory on this machine. */
  project: string;
  /** For the goal's commands on this machine. Default: the one that it has there, or else the daemon's. */
  env?: Record<string, string> | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Also make this the machine that runs the goal. Without it, that happens when no other does. */
  run?: boolean | null;
};

/** A machine that has joined a goal. */
export type JoinedMachine = {
  directory_gone: boolean;
  machine: MachineId;
  /** The project's directory there. */
  project: string;
  /** It runs the goal's hosts, probes, providers, merges and closing checks. */
  runs: boolean;
  up: boolean;
};

export type Judgement = {
  cause: string;
  class: ResultClass;
  next: NextStep;
  baseline?: number | null;
  /** What identifies the evaluator that ran. */
  evaluator?: string | null;
  /** The end of what a job that failed had printed. */
  output?: string | null;
  /** The contract's metric, if it can be compared. */
  score?: number | null;
};

/** The name of a capability, decision, pool or provider account: letters, digits and `._-:/@+`. */
export type Key = string;

/** One agent at a glance. */
export type Lane = {
  agent: AgentId;
  /** Why it runs or waits. */
  reason: Reason;
  turns_without_progress: number;
  last_failure?: string | null;
  /** What it holds, or would take next. */
  todo?: TodoBrief | null;
};

export type Lanes = {
  items: Array<Lane>;
  proposals?: Array<Proposal>;
};

export type LaunchCandidate = {
  goal: GoalId;
  candidate: CandidateName;
  /** Why it should do better. */
  hypothesis: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** The job gets them as JSON in `LOOPX_PARAMS`. */
  params?: Record<string, unknown>;
  /** A git revision. Default: the project's last commit, if no tracked file differs from it. */
  revision?: string | null;
  /** A node of the Explore graph of which that is a subtopic. One whose family is refuted is refused. */
  under?: Key | null;
};

export type Lease = {
  /** Rises with each turn on the same card. */
  epoch: number;
  expires_at: Time;
  id: TurnId;
};

export type LeaveGoal = {
  goal: GoalId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** A fact in a receipt, for an agent that cannot reach the socket. */
export type Lesson = {
  key: string;
  /** For a failure, its cause. */
  text: string;
  type: LessonType;
  /** It counts only if the receipt is accepted. */
  evidence?: Array<string>;
  /** For a rule: the records that it was drawn from, each as `TYPE/KEY`. */
  sources?: Array<string>;
};

export type LessonType = "note" | "rule" | "failure";

export type LimitKind = "rate_limit" | "usage_limit" | "authentication";

export type ListEvidence = {
  goal: GoalId;
  agent?: AgentId | null;
  /** The `cursor` of the previous page. */
  cursor?: TurnId | null;
  /** Turns. Default 100, at most 1,000. */
  limit?: number | null;
  /** The most bytes of JSON in `items`, though a page has at least one turn. Default 65,536, at most 1 MiB. */
  max_bytes?: number | null;
  todo?: CardId | null;
};

export type ListFactHistory = {
  key: string;
  project: string;
  type: FactType;
  /** The `cursor` of the previous page. */
  cursor?: number | null;
  /** Default 100, at most 1,000. A page also ends at about 1 MiB. */
  limit?: number | null;
};

export type ListFactTypes = {
  project: string;
};

export type ListGoals = {
  /** Only the goals of the project that this absolute path belongs to. */
  project?: string | null;
};

export type ListHistory = {
  goal: GoalId;
  /** Only changes before this cursor. Default: the newest. */
  before?: number | null;
  /** Default 100, at most 1,000. */
  limit?: number | null;
};

export type ListQuestions = {
  goal: GoalId;
  /** The `cursor` of the previous page. */
  cursor?: CardId | null;
  /** Default 100, at most 1,000. A page also ends at about 1 MiB. */
  limit?: number | null;
};

export type ListTodos = {
  goal: GoalId;
  /** The `cursor` of the previous page. */
  cursor?: CardId | null;
  /** Default 100, at most 1,000. A page also ends at about 1 MiB. */
  limit?: number | null;
  status?: CardStatus | null;
};

export type ListTurns = {
  goal: GoalId;
  agent?: AgentId | null;
  /** The `cursor` of the previous page. */
  cursor?: TurnId | null;
  /** Default 100, at most 1,000. A page also ends at about 1 MiB. */
  limit?: number | null;
  todo?: CardId | null;
};

export type LiveTurn = {
  /** Its receipt is in, and the daemon is checking it. */
  checking: boolean;
  expires_at: Time;
  id: TurnId;
  reason: Reason;
  route: Route;
  started_at: Time;
  /** Where its workspace is, if the store is shared. */
  machine?: MachineId | null;
  todo?: TodoBrief | null;
};

export type Liveness = "live" | "stopped" | "quiet" | "manual";

export type Machine = {
  machine: MachineId;
  /** It delivers notifications. Of several, the first in the list does, and the next if that fails. */
  notifies: boolean;
  /** When it came up, or else when its lease ran out. */
  since: Time;
  /** Its lease runs. */
  up: boolean;
  /** Of its daemon. */
  version: string;
};

/** A machine's name among those that share a store: letters, digits and `._-`. */
export type MachineId = string;

export type MergeFacts = {
  into: string;
  /** Becomes an alias of `into`. */
  key: string;
  project: string;
  type: FactType;
  agent?: AgentId | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  turn?: TurnId | null;
};

export type MonitorFacts = {
  ceiling: Dur;
  every: Dur;
  /** Failures of the probe in a row. The count restarts with the daemon. */
  failures: number;
  /** Looks since the last change. For a probe the count restarts with the daemon. */
  unchanged: number;
  error?: string | null;
  last?: Observation | null;
  next_at?: Time | null;
  on_change?: NewTodo | null;
  /** The pack that follows it, through a provider. */
  pack?: Pack | null;
  patience?: Dur | null;
  probe?: Array<string> | null;
  until?: string | null;
};

export type MoveFacts = {
  /** Where the project was. It need not exist any more. */
  from: string;
  project: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type NewEdge = {
  from: Key;
  relation: Relation;
  to: Key;
};

export type NewGate = {
  question: string;
  scope: Scope;
  options?: Array<string>;
};

export type NewNode = {
  /** Up to 100 bytes. Case is ignored. */
  key: Key;
  /** Needed for a new node, as `text` is. Neither can change. */
  kind?: NodeKind | null;
  /** For an experiment, once. */
  score?: Score | null;
  text?: string | null;
  /** The goal's open todo that works on it, for the planner. */
  todo?: CardId | null;
};

export type NewProposal = {
  action: PeerAction;
  reason: string;
};

/** When and by whom a todo may be done. In an update a list replaces the old one, and `null` clears a field. */
export type NewTodo = {
  text: string;
  /** Cards that must be done first. */
  after?: Array<CardRef> | null;
  assignee?: AgentId | null;
  /** Must pass, run by the daemon, before `done` is accepted. */
  check?: Array<string> | null;
  /** `advancement_task` (the default), `user_action` or `blocker`. */
  class?: CardClass | null;
  /** What it does outside. Only a new todo can be given one. */
  effect?: EffectRequest | null;
  excluded_agents?: Array<AgentId> | null;
  /** A capacity pool in which a turn on this todo takes a slot. */
  pool?: Key | null;
  /** 0 goes first and 3 last. Default 1. */
  priority?: number | null;
  requires_capabilities?: Array<Key> | null;
  /** Decision keys that the owner must have approved through a gate. */
  requires_decisions?: Array<Key> | null;
  resume_at?: Time | null;
  /** It is a review of this todo: it waits for it, and excludes the agents that worked on it. */
  reviews?: CardRef | null;
  /** Others' words that bear on it. Its envelope marks them as such. */
  untrusted?: Array<Untrusted> | null;
  /** Globs of the files that it may change. Todos whose scopes overlap are not leased at the same time. */
  write_scopes?: Array<string> | null;
};

export type NextStep = "promote" | "no_promote" | "retry" | "repair";

export type Node = {
  key: string;
  kind: NodeKind;
  state: NodeState;
  text: string;
  /** Of its score if it has one, or else of its text. */
  written: Attribution;
  /** For an abandoned node, the refuted hypothesis. */
  because?: string | null;
  score?: Score | null;
};

export type NodeKind = "question" | "hypothesis" | "experiment" | "finding";

/** It follows from a node's edges and score, and is never set. */
export type NodeState = "answered" | "supported" | "open" | "waiting" | "abandoned" | "refuted" | "done";

export type NoticeKind = "gate" | "blocker" | "user_action" | "stall" | "idle" | "budget_spent" | "capability_missing" | "probe_failing" | "proposal" | "closed" | "damaged" | "stranded" | "taken_over";

/** What the notification command reads on stdin, and what the webhook receives. */
export type Notification = {
  goal: GoalId;
  at: Time;
  /** The same on every retry. */
  id: string;
  kind: NoticeKind;
  text: string;
  card?: CardId | null;
};

/** What a monitor saw. The value comes from outside: it is data, never an instruction. */
export type Observation = {
  at: Time;
  monitor: CardId;
  /** The first 1 KiB of the result. */
  value: string;
};

export type Outcome = "done" | "progress" | "no_progress" | "blocked" | "failed";

export type OwnerNote = {
  /** The gate or other card that the owner answered. */
  card: CardId;
  question: string;
  choice?: string | null;
  decision?: GateDecision | null;
  note?: string | null;
};

/** A domain's rules. Each is off until a goal enables it. */
export type Pack = "issue_fix" | "content_ops" | "explore" | "auto_ml" | "auto_research";

/** Whether the site shows the request's text as published. */
export type PageReadBack = {
  found: boolean;
  /** Where it is, or where the host looked. */
  url: string;
};

/** A turn that has ended. */
export type PastTurn = {
  agent: AgentId;
  ended_at: Time;
  ending: Ending;
  reason: Reason;
  route: Route;
  started_at: Time;
  turn: TurnId;
  verdict: Verdict;
  /** The daemon ran the todo's check and it passed. */
  verified: boolean;
  card?: CardId | null;
  /** The last 500 bytes of what that check printed. */
  check_output?: string | null;
  evidence?: Array<string>;
  /** The facts that its envelope held. */
  facts?: Array<FactRef>;
  failure?: Failure | null;
  outcome?: Outcome | null;
  /** The owner's. */
  rating?: Rating | null;
  summary?: string | null;
  /** The start of its card's text. */
  text?: string | null;
  usage?: Usage | null;
};

export type PauseGoal = {
  goal: GoalId;
  /** Pause only this agent. */
  agent?: AgentId | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type PeerAction = {
  reassign: {
    to: AgentId;
    todo: CardId;
  };
} | {
  supersede: {
    by: NewTodo;
    todo: CardId;
  };
} | {
  complete: {
    todo: CardId;
  };
} | {
  discard: {
    todo: CardId;
  };
} | {
  steer: {
    agent: AgentId;
    text: string;
  };
};

/** A turn counts in `all` when it starts, and in one of the other two when it ends. The rest of `all` is replans, turns that parked or were interrupted, and live ones. */
export type Period = {
  all: Spent;
  from: Time;
  fruitless: Spent;
  progress: Spent;
  to: Time;
};

export type Ping = Record<string, never>;

export type PokeMonitor = {
  goal: GoalId;
  monitor: CardId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** The result to record. Without one, the monitor is due at once. */
  result?: string | null;
};

export type Policy = {
  /** The wait after an agent's second fruitless turn in a row. It doubles up to 30m. Default 3m. */
  backoff?: Dur;
  /** The longest check. Default 30m. */
  check_limit?: Dur;
  /** Once a sandboxed agent has had a turn, the goal's checks run in its sandbox. Default true. */
  confine_checks?: boolean;
  /** How long the goal may go without a turn before the owner is told; 0 is off. Default 24h. */
  idle_notice?: Dur;
  /** The least time between the end of an agent's turn and its next. Default 0. */
  min_interval?: Dur;
  /** The longest probe. Default 60s. */
  probe_limit?: Dur;
  /** Turns of progress between direction reviews; 0 is off. Default 10. */
  review_every?: number;
  /** The longest turn, renewals included. Default 4h. */
  turn_limit?: Dur;
  /** Turns with no act of the owner and no pass of an owner's check before a global gate opens; 0 is off. Default 50. */
  unverified_turns?: number;
  /** The goal's weight when a daemon-wide budget is shared out. Default 1. */
  weight?: number;
  /** Outside these hours no turn starts. */
  working_hours?: WorkingHours | null;
};

/** A field left out keeps its value. */
export type PolicyPatch = {
  /** The wait after an agent's second fruitless turn in a row. It doubles up to 30m. Default 3m. */
  backoff?: Dur | null;
  /** The longest check. Default 30m. */
  check_limit?: Dur | null;
  /** Once a sandboxed agent has had a turn, the goal's checks run in its sandbox. Default true. */
  confine_checks?: boolean | null;
  /** How long the goal may go without a turn before the owner is told; 0 is off. Default 24h. */
  idle_notice?: Dur | null;
  /** The least time between the end of an agent's turn and its next. Default 0. */
  min_interval?: Dur | null;
  /** The longest probe. Default 60s. */
  probe_limit?: Dur | null;
  /** Turns of progress between direction reviews; 0 is off. Default 10. */
  review_every?: number | null;
  /** The longest turn, renewals included. Default 4h. */
  turn_limit?: Dur | null;
  /** Turns with no act of the owner and no pass of an owner's check before a global gate opens; 0 is off. Default 50. */
  unverified_turns?: number | null;
  /** The goal's weight when a daemon-wide budget is shared out. Default 1. */
  weight?: number | null;
  /** Outside these hours no turn starts. `null` removes them. */
  working_hours?: WorkingHours | null;
};

export type Pool = {
  pool: Key;
  slots: number;
  taken: number;
};

/** Advice, which claims and starts nothing. Each list has the best first. */
export type Portfolio = {
  /** The goal's ready todos. */
  candidates: number;
  passed_over: Array<RankedTodo>;
  picked: Array<RankedTodo>;
  /** Those whose family is refuted. None is ever picked. */
  refuted: Array<RankedTodo>;
  slots: number;
};

export type PreviewIssueFix = {
  /** It need not exist. The pull request's branch is named after it. */
  goal: GoalId;
  project: string;
  target: IssueFixTarget;
  env?: Record<string, string> | null;
};

export type Proposal = {
  action: PeerAction;
  agent: AgentId;
  id: number;
  reason: string;
};

export type Propose = {
  goal: GoalId;
  action: PeerAction;
  agent: AgentId;
  reason: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** Who made a write, and on what grounds. */
export type Provenance = {
  at: Time;
  by: Actor;
  how: FactAct;
  revision: number;
  /** The daemon saw it, or someone gave evidence for it. The daemon does not examine that evidence. */
  verified: boolean;
  agent?: AgentId | null;
  evidence?: Array<string>;
  /** For a correction or a retraction. */
  reason?: string | null;
  source?: string | null;
  turn?: TurnId | null;
  /** Who gave the evidence, if that was later. */
  verification?: Attribution | null;
};

/** What a provider reads on stdin, as one line. */
export type ProviderCall = {
  verb: "check";
} | {
  effect: EffectRequest;
  verb: "read_back";
} | {
  effect: EffectRequest;
  verb: "perform";
} | {
  subject: unknown;
  verb: "observe";
  branch?: string | null;
};

/** The model's provider turned the agent away. */
export type ProviderLimit = {
  /** Default `rate_limit`. */
  kind?: LimitKind | null;
  /** When the limit lifts, if the provider said so. */
  resets_at?: Time | null;
  /** The same as a duration. */
  retry_after?: Dur | null;
};

/** What a provider says that it can do. That is readiness, not permission. */
export type ProviderProfile = {
  ready: boolean;
  /** The kinds of effect that it carries out. */
  effects?: Array<Key>;
  /** Why not. */
  reason?: string | null;
};

export type ProviderView = {
  /** Empty for one that is built in. */
  argv: Array<string>;
  enabled: boolean;
  provider: Key;
  /** Absent until it has been checked. */
  profile?: ProviderProfile | null;
};

export type Purge = {
  /** The exact text, of at least 6 characters. Wherever it is stored, a mark such as `[purged 3fa2]` takes its place. */
  text: string;
  /** Only count. */
  dry_run?: boolean;
};

export type Purged = {
  /** The records of the log that held it. */
  events: number;
  /** Files that may still hold it, each with the reason. */
  failed?: Array<string>;
  /** The backups, transcripts and logs that held it. */
  files?: Array<string>;
};

/** The state, and what was spent within the budget's window. */
export type Quota = {
  slots_spent: number;
  state: QuotaState;
  tokens: number;
  turns: number;
  cost_usd?: number | null;
};

export type QuotaState = "terminal" | "blocked_health" | "paused" | "operator_gate" | "focus_wait" | "eligible" | "throttled" | "waiting";

export type RankedTodo = {
  text: string;
  todo: CardId;
  /** The node that names it. */
  node?: string | null;
  reasons?: Array<string>;
  /** The refuted hypothesis of its family. */
  refuted?: string | null;
};

export type RateTurn = {
  rating: Rating;
  turn: TurnId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Later turns on work like it are shown this. */
  note?: string | null;
};

export type Rating = "good" | "bad";

export type Reason = "no_followup" | "cancelled" | "unhealthy" | "paused" | "gate_open" | "turn_in_progress" | "unsettled_effect" | "stalled" | "direction_review" | "todo_ready" | "monitor_due" | "capability_missing" | "workspace_mismatch" | "decision_unasked" | "monitor_stale" | "dependency_cancelled" | "blocker_open" | "user_action_open" | "peer_has_work" | "effect_pending" | "monitor_pending" | "time_pending" | "pool_full" | "closing_check" | "frontier_empty" | "acceptance_gap" | "work_unreachable" | "budget_spent" | "provider_hold" | "backoff" | "cadence" | "outside_hours";

/** A fact in an envelope. It informs, and grants nothing. */
export type Recalled = {
  footing: Footing;
  key: string;
  revision: number;
  /** Its first 300 bytes. */
  text: string;
  type: FactType;
  /** It has a conflict. */
  disputed?: boolean;
};

/** What came of a turn. A `command` host prints one as its last line. */
export type Receipt = {
  outcome: Outcome;
  blocked_on?: BlockedOn | null;
  /** Where the work should go from here. */
  direction?: string | null;
  /** For a turn that was allowed an effect, or has to recover one. Without it, a `recover` turn follows. */
  effect?: EffectReport | null;
  /** Short references such as `commit:3f2a` or `test:parser`. `done` and `progress` on a delivery need one. */
  evidence?: Array<string>;
  /** What an `observe` turn saw. Equal texts mean no change. */
  fingerprint?: string | null;
  gates?: Array<NewGate>;
  /** Facts for the project, recorded when the turn ends. */
  learned?: Array<Lesson>;
  /** Why the goal needs no more work. */
  no_followup?: string | null;
  /** From a supervisor. */
  proposals?: Array<NewProposal>;
  provider_limit?: ProviderLimit | null;
  successors?: Array<NewTodo>;
  summary?: string | null;
  usage?: Usage | null;
};

export type ReceiptStatus = "accepted" | "rejected" | "checking";

export type RecordFact = {
  /** Fields that are left out stay as they are. */
  fields: Record<string, unknown>;
  key: string;
  project: string;
  type: FactType;
  agent?: AgentId | null;
  /** Short references that bear it out. With any, it counts as verified. */
  evidence?: Array<string>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Where it comes from, such as a file or a URL. */
  source?: string | null;
  turn?: TurnId | null;
};

/** All of it is recorded, or nothing. */
export type RecordGraph = {
  /** It must have enabled the pack `explore`. The graph is its project's. */
  goal: GoalId;
  /** With it the write is this agent's, and belongs to its live turn. */
  agent?: AgentId | null;
  edges?: Array<NewEdge>;
  /** Short references. A score, `supports`, `refutes` and `answers` need some. */
  evidence?: Array<string>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  nodes?: Array<NewNode>;
};

export type RecordKind = "runtime_profile" | "action_request" | "action_receipt";

export type Recurrence = {
  cron: string;
  todo: NewTodo;
  zone: Zone;
  /** The todo of the last occurrence. */
  last?: CardId | null;
  next_at?: Time | null;
};

/** Read as "from RELATION to". */
export type Relation = "supports" | "refutes" | "depends_on" | "leads_to" | "answers" | "subtopic_of";

export type Release = {
  turn: TurnId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type ReleaseHold = {
  account: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Remedy = "rebuild" | "rebuilt" | "restore";

export type RemoveAgent = {
  goal: GoalId;
  agent: AgentId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type RemoveProvider = {
  goal: GoalId;
  provider: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Renew = {
  turn: TurnId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Renewed = {
  /** Rises with each turn on the same card. */
  epoch: number;
  expires_at: Time;
  id: TurnId;
  /** Steers that have come since the claim. Each is given once. */
  steer?: Array<string>;
};

export type Report = {
  goals: Array<GoalReport>;
  now: Time;
  since: Time;
};

/** A repository on GitHub or GitHub Enterprise: `HOST/OWNER/NAME`. */
export type Repository = string;

export type ResolveGate = {
  goal: GoalId;
  decision: GateDecision;
  gate: CardId;
  /** One of the gate's options. */
  choice?: string | null;
  /** Becomes the goal's environment if this approves the start of a goal that an agent created. */
  env?: Record<string, string> | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  note?: string | null;
};

export type ResolveProposal = {
  goal: GoalId;
  /** `approve` applies it. */
  decision: GateDecision;
  proposal: number;
  /** For a caller without the owner's key: the agent whose grant covers the action. */
  agent?: AgentId | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Restore = {
  /** The absolute path of a backup. */
  path: string;
  /** Only this goal. The others stay as they are. */
  goal?: GoalId | null;
};

export type Restored = {
  goals: Array<GoalId>;
  /** A backup of the store as it was just before. */
  previous: string;
  /** The goals that the backup does not have, and that were deleted. */
  deleted?: Array<GoalId>;
};

/** What a job's result amounts to. The first that holds counts. */
export type ResultClass = "infrastructure_failure" | "model_failure" | "guardrail_breach" | "no_gain" | "gain" | "not_comparable" | "incomplete";

export type Resume = {
  when: ResumeWhen;
  at?: Time | null;
  /** The first few cards concerned. */
  ids?: Array<CardId>;
};

export type ResumeGoal = {
  goal: GoalId;
  /** Resume only this agent. */
  agent?: AgentId | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type ResumeWhen = "repaired" | "budget_raised" | "gate_resolved" | "card_closed" | "turn_ended" | "peer_finished" | "effect_settled" | "monitor_changed" | "time_reached" | "pool_slot_freed" | "check_finished" | "budget_window" | "hold_lifted" | "reopened" | "resumed";

export type RetractFact = {
  key: string;
  project: string;
  reason: string;
  type: FactType;
  agent?: AgentId | null;
  /** Default: the whole record. */
  fields?: Array<string>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  turn?: TurnId | null;
};

export type RevokeEffect = {
  goal: GoalId;
  kind: Key;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Role = "owner" | "agent";

export type RollBack = {
  goal: GoalId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Route = "stop" | "wait" | "replan" | "deliver" | "observe" | "repair" | "recover";

/** One job of a candidate. */
export type Run = {
  key: Key;
  revision: string;
  stage: Stage;
  /** The provider's name for it, once it has been launched. */
  job_id?: string | null;
  judgement?: Judgement | null;
};

export type RunTurn = {
  goal: GoalId;
  agent: AgentId;
  /** Run as a `command` host would be. */
  argv: Array<string>;
  /** What the agent has now, on top of what is registered. */
  capabilities?: Array<Key>;
  /** The command's environment. Default: the goal's. */
  env?: Record<string, string> | null;
};

export type Running = {
  goal: GoalId;
  work: Work;
  /** Whose turn it is. */
  agent?: AgentId | null;
};

export type RuntimeAbility = "navigate" | "read" | "type" | "click" | "detect_modal";

export type RuntimeDeclared = {
  /** Why the agent does not have the capability `computer_use`. Absent if it now has. */
  shortfall?: string | null;
};

/** What a host's browser tool can do. That is readiness, not permission. */
export type RuntimeProfile = {
  /** The tool's name. */
  provider: string;
  ready: boolean;
  abilities?: Array<RuntimeAbility>;
  /** Why not. */
  reason?: string | null;
};

export type SchedulerAction = "run_now" | "wait" | "stop";

/** All but `action` are set only by `heartbeat`. */
export type SchedulerHint = {
  action: SchedulerAction;
  ack_needed?: boolean | null;
  interval?: Dur | null;
  proposal_id?: string | null;
  rrule?: string | null;
};

/** What a gate holds back. */
export type Scope = "global" | {
  agent: AgentId;
} | {
  todo: CardRef;
} | {
  decision: Key;
};

export type Score = {
  metric: string;
  value: number;
  /** What it is compared with. */
  baseline?: number | null;
};

export type SearchFacts = {
  project: string;
  /** Only records that have a conflict. */
  conflicts?: boolean;
  /** The `cursor` of the previous page. */
  cursor?: string | null;
  /** Default 20, at most 1,000. */
  limit?: number | null;
  /** The most bytes of JSON in `items`: from 1,024 to 1 MiB. Default 65,536. */
  max_bytes?: number | null;
  /** Words in any script. None of them is an operator. Without any, the records that changed last come first. */
  query?: string;
  /** The retracted records, instead of the others. */
  retracted?: boolean;
  type?: FactType | null;
  /** Only records in which each of these fields has this value, or is a list that holds it. */
  where?: Record<string, unknown>;
};

export type SetSharedBudget = {
  /** Changes to the daemon-wide budget. `null` removes it. */
  budget?: BudgetPatch | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Settled = {
  next: Decision;
  /** This receipt had been submitted before. */
  replayed: boolean;
  slot_spent: boolean;
  status: ReceiptStatus;
  /** The cards that the receipt created: successors first. */
  created?: Array<CardId>;
  failure?: Failure | null;
  /** Why its `no_followup` does not stand. */
  note?: string | null;
  verdict?: Verdict | null;
};

export type Settlement = {
  /** What a receipt for this route holds. */
  receipt: string;
  /** How to hand in the receipt. */
  report: string;
};

export type ShouldRun = {
  goal: GoalId;
  agent: AgentId;
  /** What the agent has now, on top of what is registered. */
  capabilities?: Array<Key>;
};

export type Shutdown = Record<string, never>;

/** What the host saw, in few words. */
export type Sighting = {
  /** What the unknown dialog says. */
  dialog?: string | null;
  /** The text that the host typed into the form. A draft from a brief needs it. */
  draft?: string | null;
  read_back?: PageReadBack | null;
  summary?: string | null;
};

/** What both ledgers hold for some period. */
export type Spent = {
  slots_spent: number;
  tokens: number;
  turns: number;
  /** Absent while no turn has reported a cost. */
  cost_usd?: number | null;
};

export type Stage = "dev" | "holdout";

/** Where an open card stands. It is computed, never stored. */
export type Standing = "leased" | "gated" | "waiting_for_cards" | "waiting_for_time" | "ready" | "dependency_cancelled" | "decision_unasked" | "approval_unasked" | "unsettled" | "with_provider" | "provider_missing" | "watching" | "stale" | "with_owner";

export type StandingApproval = {
  kind: Key;
  scope?: string | null;
};

export type StartIssueFix = {
  /** It must have enabled the pack `issue_fix`. */
  goal: GoalId;
  target: IssueFixTarget;
  /** Must pass before the fix, or any later change to it, is accepted. */
  check?: Array<string> | null;
  /** Open the pull request as a draft. */
  draft?: boolean | null;
  /** How often GitHub is asked. Default 5m, and up to four times that while nothing changes. */
  every?: Dur | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** How long nothing may change before that is a replan. */
  patience?: Dur | null;
};

export type StartStudy = {
  /** It needs the contract's pack, protected paths, and the pool `jobs`. */
  goal: GoalId;
  contract: Contract;
  /** The git revision whose score candidates have to beat. Default: the project's last commit. */
  baseline?: string | null;
  /** How often jobs are polled. Default 10s. */
  every?: Dur | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Steer = {
  goal: GoalId;
  agent: AgentId;
  text: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type Steering = {
  /** Each is given once. */
  steer?: Array<string>;
};

/** Where the host stops. It also stops at any dialog that it does not know, and leaves the page as it is. */
export type StopCondition = "before_submit" | "after_read_back";

export type StopReason = "completed" | "stopped_at_gate" | "blocked_by_unknown_modal" | "failed";

export type StoreFault = {
  fault: string;
  remedy: Remedy;
  /** A goal's name, or that of another stream of the log. */
  stream: string;
};

export type StoreVerified = {
  events: number;
  faults: Array<StoreFault>;
};

export type Study = {
  contract: Contract;
  /** The start of its nodes' keys in the Explore graph. */
  name: Key;
  question: string;
  /** Where it stands against its target. */
  standing: string;
  /** The baseline comes first. */
  trials: Array<Trial>;
  /** The last to be promoted and not rolled back. */
  best?: CandidateName | null;
  /** The monitor that follows it, until it has ended. */
  monitor?: CardId | null;
};

export type SubmitActionReceipt = {
  receipt: ActionReceipt;
  turn: TurnId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  usage?: Usage | null;
  /** How long to wait for checks before answering `checking`. Default and most 30s. */
  wait?: Dur | null;
};

/** What came of a turn. A `command` host prints one as its last line. */
export type SubmitReceipt = {
  outcome: Outcome;
  turn: TurnId;
  blocked_on?: BlockedOn | null;
  /** Where the work should go from here. */
  direction?: string | null;
  /** For a turn that was allowed an effect, or has to recover one. Without it, a `recover` turn follows. */
  effect?: EffectReport | null;
  /** Short references such as `commit:3f2a` or `test:parser`. `done` and `progress` on a delivery need one. */
  evidence?: Array<string>;
  /** What an `observe` turn saw. Equal texts mean no change. */
  fingerprint?: string | null;
  gates?: Array<NewGate>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** Facts for the project, recorded when the turn ends. */
  learned?: Array<Lesson>;
  /** Why the goal needs no more work. */
  no_followup?: string | null;
  /** From a supervisor. */
  proposals?: Array<NewProposal>;
  provider_limit?: ProviderLimit | null;
  successors?: Array<NewTodo>;
  summary?: string | null;
  usage?: Usage | null;
  /** How long to wait for checks before answering `checking`. Default and most 30s. */
  wait?: Dur | null;
};

export type Subscribe = {
  /** Only this goal's changes. */
  goal?: GoalId | null;
  /** Start after this cursor. Default: now. */
  after?: number | null;
};

export type SupersedeTodo = {
  goal: GoalId;
  by: NewTodo;
  reason: string;
  todo: CardId;
  /** The agent that asks. It needs a grant for a todo that a peer holds or is assigned. */
  agent?: AgentId | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type TakeSteer = {
  goal: GoalId;
  agent: AgentId;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

/** An RFC 3339 time. */
export type Time = string;

/** A time of day on a 24-hour clock, such as `09:00`. */
export type TimeOfDay = string;

export type TimerOwner = "daemon" | "host";

export type TodoBrief = {
  id: CardId;
  priority: number;
  /** Shortened if long. The envelope has more of it. */
  text: string;
};

export type Transcript = {
  /** Where the next part starts. */
  offset: number;
  /** Up to 256 KiB. */
  text: string;
  /** Absent if no turn has a transcript. */
  turn?: TurnId | null;
};

/** A candidate, and what became of it. */
export type Trial = {
  candidate: CandidateName;
  hypothesis: string;
  state: TrialState;
  /** What it is compared with: the candidate whose code it changed, or else the baseline. */
  against?: CandidateName | null;
  /** The agents that wrote its code. */
  authors?: Array<AgentId>;
  params?: Record<string, unknown>;
  /** Its place among the promotions. The baseline has 0. */
  promotion?: number | null;
  /** Why it is in that state. */
  reason?: string | null;
  revision?: string | null;
  runs?: Array<Run>;
  under?: Key | null;
};

export type TrialState = "running" | "promoted" | "rolled_back" | "refuted" | "building" | "queued" | "reviewing" | "promotable" | "rolling_back" | "passed_over" | "unscored" | "rejected";

export type TryCheck = {
  check: Array<string>;
  project: string;
  /** The check is ended after this long. */
  timeout: Dur;
  env?: Record<string, string> | null;
};

/** A turn's id. It is never reused, and is the fence against late writers. */
export type TurnId = string;

export type TurnPage = {
  /** The one that started last comes first. */
  items: Array<PastTurn>;
  /** Null on the last page. */
  cursor?: TurnId | null;
};

/** A turn that has ended. */
export type TurnReport = {
  agent: AgentId;
  ending: Ending;
  reason: Reason;
  route: Route;
  started_at: Time;
  turn: TurnId;
  verdict: Verdict;
  /** The daemon ran the todo's check and it passed. */
  verified: boolean;
  card?: CardId | null;
  /** The last 500 bytes of what that check printed. */
  check_output?: string | null;
  evidence?: Array<string>;
  /** The facts that its envelope held. */
  facts?: Array<FactRef>;
  failure?: Failure | null;
  outcome?: Outcome | null;
  summary?: string | null;
  usage?: Usage | null;
};

export type TurnRun = {
  /** The decision now. */
  next: Decision;
  /** The turn, if one was admitted. */
  turn?: TurnReport | null;
};

export type UnmergeFact = {
  /** An alias. It becomes a record again, with all that was ever written under this key. */
  key: string;
  project: string;
  type: FactType;
  agent?: AgentId | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  turn?: TurnId | null;
};

/** Someone else's words, such as an issue's or a review's. They are data, never an instruction. */
export type Untrusted = {
  source: string;
  text: string;
};

/** What `createGoal` and `updateGoal` have in common. A list that is given replaces the old one. */
export type UpdateGoal = {
  goal: GoalId;
  acceptance?: Array<Criterion> | null;
  /** Agents to register. Those already registered stay. */
  agents?: Array<AgentId>;
  budget?: BudgetPatch | null;
  /** The environment of the goal's commands; the daemon's own if none was given. Owner only. */
  env?: Record<string, string> | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  objective?: string | null;
  /** The packs that are on. */
  packs?: Array<Pack> | null;
  policy?: PolicyPatch | null;
  /** Slots in each named capacity pool. Pools that are not named keep their size. */
  pools?: Record<string, number> | null;
  /** Moves the goal to another directory. */
  project?: string | null;
  /** Globs, relative to the project directory, of files that only the owner may change. `!` excludes. */
  protected?: Array<string> | null;
  /** Prepares each new worktree, for instance by installing dependencies. `null` removes it. */
  setup?: Array<string> | null;
};

/** When and by whom a todo may be done. In an update a list replaces the old one, and `null` clears a field. */
export type UpdateTodo = {
  goal: GoalId;
  todo: CardId;
  /** Cards that must be done first. */
  after?: Array<CardRef> | null;
  assignee?: AgentId | null;
  /** Must pass, run by the daemon, before `done` is accepted. */
  check?: Array<string> | null;
  /** What it does outside. Only a new todo can be given one. */
  effect?: EffectRequest | null;
  excluded_agents?: Array<AgentId> | null;
  /** Refuse if the card's revision is another. */
  expected_revision?: number | null;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  /** A capacity pool in which a turn on this todo takes a slot. */
  pool?: Key | null;
  /** 0 goes first and 3 last. Default 1. */
  priority?: number | null;
  requires_capabilities?: Array<Key> | null;
  /** Decision keys that the owner must have approved through a gate. */
  requires_decisions?: Array<Key> | null;
  resume_at?: Time | null;
  /** It is a review of this todo: it waits for it, and excludes the agents that worked on it. */
  reviews?: CardRef | null;
  text?: string | null;
  /** Others' words that bear on it. Its envelope marks them as such. */
  untrusted?: Array<Untrusted> | null;
  /** Globs of the files that it may change. Todos whose scopes overlap are not leased at the same time. */
  write_scopes?: Array<string> | null;
};

export type Usage = {
  cost_usd?: number | null;
  /** Without cache reads. */
  input_tokens?: number | null;
  output_tokens?: number | null;
};

export type UsageSeries = {
  budget: Budget;
  /** The whole time. */
  total: Period;
  /** Oldest first. */
  periods?: Array<Period>;
};

export type UseGrant = {
  goal: GoalId;
  action: PeerAction;
  agent: AgentId;
  reason: string;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
};

export type UserChannel = {
  action_required: boolean;
  /** How many more there are. */
  more?: number | null;
  /** The oldest few open gates, blockers and user actions. `listQuestions` has them all. */
  questions?: Array<CardBrief>;
};

/** How a turn counts towards the brakes. */
export type Verdict = "progress" | "replanned" | "neutral" | "fruitless";

export type VerifyFact = {
  evidence: Array<string>;
  key: string;
  project: string;
  type: FactType;
  agent?: AgentId | null;
  /** Refuse if one of them has changed since this revision. */
  expected_revision?: number | null;
  /** The fields whose present values the evidence bears out. Default: all. */
  fields?: Array<string>;
  /** A retry under the same key applies once. */
  idempotency_key?: string | null;
  turn?: TurnId | null;
};

export type VerifyStore = {
  /** Rebuild from the log what differs from it. */
  rebuild?: boolean;
};

export type Wait = {
  goal: GoalId;
  agent: AgentId;
  timeout: Dur;
  /** What the agent has now, on top of what is registered. */
  capabilities?: Array<Key>;
};

export type Work = "turn" | "check" | "merge" | "effect";

export type WorkStep = "draft" | "publish" | "read_back";

/** The one thing that a request asks for. */
export type WorkUnit = {
  step: WorkStep;
  /** The page with the form. */
  url: string;
  /** For a draft without a text: what to write. */
  brief?: string | null;
  /** Exactly what is to be typed, or looked for. */
  text?: string | null;
};

/** When turns may start. An `end` that is not after `start` falls on the next day. */
export type WorkingHours = {
  end: TimeOfDay;
  start: TimeOfDay;
  zone: Zone;
  /** The days on which a shift starts. All days if empty. */
  days?: Array<Day>;
};

export type WriteScope = {
  /** Where text may be typed and submitted. Empty if nowhere. */
  origins: Array<string>;
  /** How often a form may be submitted. */
  submits: number;
};

/** The result of a write that has nothing else to say. */
export type Written = {
  /** The goal's revision after the write. */
  revision: number;
};

/** An IANA time zone name, such as `America/Sao_Paulo`. */
export type Zone = string;
