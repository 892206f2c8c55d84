//! The table of methods. The daemon's handlers, the client's calls and the OpenRPC document all follow from it.

use schemars::JsonSchema;
use serde::{Serialize, de::DeserializeOwned};

use crate::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Changes nothing, so it can always be sent again.
    Read,
    /// Also takes `idempotency_key`, under which it can be sent again.
    Write,
    /// Starts or stops a process, so it is never sent again.
    Once,
}

/// Implemented by each method's params.
pub trait Method: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &'static str;
    const ACCESS: Access;
    const SUMMARY: &'static str;
    type Result: Serialize + DeserializeOwned + JsonSchema + Clone + Send + 'static;
}

/// Something to do for every method.
pub trait Visitor {
    fn visit<M: Method>(&mut self);
}

macro_rules! methods {
    ($($access:ident $name:literal $params:ident -> $result:ty, $summary:literal;)*) => {
        $(impl Method for $params {
            const NAME: &'static str = $name;
            const ACCESS: Access = Access::$access;
            const SUMMARY: &'static str = $summary;
            type Result = $result;
        })*

        pub fn visit_methods(visitor: &mut impl Visitor) {
            $(visitor.visit::<$params>();)*
        }

        /// How a method may be retried, if there is one of this name.
        pub fn access_of(method: &str) -> Option<Access> {
            match method {
                $($name => Some(Access::$access),)*
                _ => None,
            }
        }
    };
}

methods! {
    Read "ping" Ping -> Empty, "Answers without touching the engine.";
    Read "initialize" Initialize -> Initialized, "Names the client and, with the key, makes the connection the owner's.";
    Read "getDaemon" GetDaemon -> DaemonView, "The daemon's process, shared budget, holds and outbox.";
    Write "setSharedBudget" SetSharedBudget -> Empty, "Sets or removes the budget across all goals. Owner only.";
    Write "releaseHold" ReleaseHold -> Empty, "Lifts the hold on a provider account. Owner only.";
    Once "drain" Drain -> Drained, "Has the daemon start no turn while this connection lasts, and lists what it still runs. Owner only.";
    Once "shutdown" Shutdown -> Empty, "Stops the daemon cleanly. Owner only.";

    Once "export" Export -> Exported, "Writes a goal or everything to a file, as JSON Lines. Owner only.";
    Once "import" Import -> Imported, "Adds the goals of an export or of a Python LoopX project, all or none. Owner only.";
    Once "backUp" BackUp -> BackedUp, "Copies the store while it runs. Owner only.";
    Once "restore" Restore -> Restored, "Puts a backup's goals in the place of the store's. Owner only.";
    Once "purge" Purge -> Purged, "Blanks a text wherever it is stored. Owner only.";
    Once "verifyStore" VerifyStore -> StoreVerified, "Replays the log and compares what is derived from it. Owner only.";

    Write "createGoal" CreateGoal -> GoalCreated, "Creates a goal. An agent's starts behind a global gate.";
    Write "updateGoal" UpdateGoal -> Written, "Changes or moves a goal. Owner only.";
    Write "cancelGoal" CancelGoal -> Written, "Ends a goal's turns and cancels its cards. Owner only.";
    Write "deleteGoal" DeleteGoal -> Written, "Erases a goal and its history. Owner only.";
    Write "joinGoal" JoinGoal -> Written, "Lets this machine run a goal's commands, in its own directory. Owner only.";
    Write "leaveGoal" LeaveGoal -> Written, "Takes this machine off a goal. Owner only.";
    Write "pauseGoal" PauseGoal -> Written, "Pauses a goal or one of its agents.";
    Write "resumeGoal" ResumeGoal -> Written, "Lifts a pause, and clears streaks and backoff. Owner only.";
    Read "listGoals" ListGoals -> GoalList, "All goals, or those of one project.";
    Read "getGoal" GetGoal -> GoalView, "A goal with its ledgers, agents and open questions.";
    Write "addAgent" AddAgent -> Written, "Registers an agent, or changes one. Owner only.";
    Write "removeAgent" RemoveAgent -> Written, "Removes an agent and ends its turn. Owner only.";
    Once "tryCheck" TryCheck -> CheckResult, "Runs a check once and records nothing. Owner only.";

    Write "addTodo" AddTodo -> CardAdded, "Adds a todo, user action or blocker.";
    Write "addTodos" AddTodos -> CardsAdded, "Adds a plan, all or nothing.";
    Write "updateTodo" UpdateTodo -> CardAdded, "Changes a todo. Only the owner may loosen a restriction.";
    Write "supersedeTodo" SupersedeTodo -> CardAdded, "Replaces a todo with one that takes over its restrictions.";
    Write "closeCard" CloseCard -> Written, "Closes a card without a receipt.";
    Read "listTodos" ListTodos -> CardPage, "Cards of all classes, oldest first.";
    Read "getCard" GetCard -> Card, "One card, open or closed.";
    Write "addGate" AddGate -> CardAdded, "Asks the owner a question that holds a scope.";
    Write "resolveGate" ResolveGate -> Written, "Approves or rejects a gate. Owner only.";
    Read "listQuestions" ListQuestions -> CardPage, "Open gates, blockers and user actions, oldest first.";
    Write "addMonitor" AddMonitor -> CardAdded, "Watches something outside, by a probe or by an agent.";
    Write "pokeMonitor" PokeMonitor -> Written, "Makes a monitor due now, or records its result.";
    Write "addRecurring" AddRecurring -> CardAdded, "Adds a todo at each occurrence of a cron expression.";

    Read "shouldRun" ShouldRun -> Decision, "The decision for an agent. Writes nothing.";
    Read "wait" Wait -> Decision, "The decision, as soon as the agent should run or the goal ends, or at the timeout.";
    Read "explain" Explain -> Explanation, "Which rule holds a goal's agents or a card, and what would lift it.";
    Write "heartbeat" Heartbeat -> Decision, "The decision with a schedule for the host's own timer.";
    Write "ackSchedule" AckSchedule -> Written, "Confirms that the host applied the latest schedule proposal.";

    Write "claim" Claim -> Claimed, "Starts a turn, if the decision admits one.";
    Read "getTurn" GetTurn -> HeldTurn, "The agent's live turn and its envelope.";
    Write "renew" Renew -> Renewed, "Extends a lease by its length, up to the turn limit.";
    Write "release" Release -> Written, "Ends a turn without a receipt.";
    Write "submitReceipt" SubmitReceipt -> Settled, "Reports a turn. The daemon runs its checks first.";
    Once "runTurn" RunTurn -> TurnRun, "Runs one turn with a command as its host. Owner only.";

    Write "steer" Steer -> Written, "Tells an agent something at its next call or turn, once. Owner only.";
    Write "takeSteer" TakeSteer -> Steering, "The steers that wait for an agent, which then wait no more.";
    Write "interruptTurn" InterruptTurn -> Written, "Ends an agent's turn without blame, and stops its host. Owner only.";
    Read "getTranscript" GetTranscript -> Transcript, "A part of what a host printed in a turn.";
    Write "bindConversation" BindConversation -> Written, "Names the conversation in which an interactive agent lives.";
    Read "getConversation" GetConversation -> Conversation, "The goal, agent and live turn of a conversation.";
    Write "continueConversation" ContinueConversation -> Continuation, "For a stop hook: the turn to go on with, if any.";

    Write "useGrant" UseGrant -> Written, "Acts on a peer's work, under the owner's grant.";
    Read "getLanes" GetLanes -> Lanes, "Each agent at a glance, and the open proposals.";
    Write "propose" Propose -> Proposal, "Records a supervisor's proposal, which does nothing by itself.";
    Write "resolveProposal" ResolveProposal -> Written, "Applies or dismisses a proposal. Owner, or an agent with the grant.";

    Write "allowEffect" AllowEffect -> Written, "Approves one kind of effect until that is revoked. Owner only.";
    Write "revokeEffect" RevokeEffect -> Written, "Takes a standing approval back. Owner only.";
    Write "addProvider" AddProvider -> ProviderView, "Adds a provider or replaces its command, and checks it. Owner only.";
    Write "enableProvider" EnableProvider -> ProviderView, "Enables and checks a provider, or disables it. Owner only.";
    Write "checkProvider" CheckProvider -> ProviderView, "Asks a provider whether it is ready. Owner only.";
    Write "removeProvider" RemoveProvider -> Written, "Removes a provider. Owner only.";

    Once "previewIssueFix" PreviewIssueFix -> IssueFixPlan, "Says where a fix for a GitHub issue would go, and changes nothing. Owner only.";
    Write "startIssueFix" StartIssueFix -> IssueFixStarted, "Has a goal take a GitHub issue to a merged pull request. Owner only.";

    Write "addContent" AddContent -> ContentAdded, "Adds the todo that drafts a post on a page, or previews it.";
    Write "declareRuntime" DeclareRuntime -> RuntimeDeclared, "Says what an agent's browser tool can do. It permits nothing.";
    Read "getActionRequest" GetActionRequest -> ActionRequest, "All that a turn of content-ops may do in a browser.";
    Write "submitActionReceipt" SubmitActionReceipt -> Settled, "Reports such a turn by what was tried and seen.";
    Read "checkRecord" CheckRecord -> Empty, "Refuses a record of the computer-use contract whose form is wrong.";

    Write "recordGraph" RecordGraph -> FactWritten, "Adds nodes and edges to the project's Explore graph. It starts no work.";
    Read "getGraph" GetGraph -> Graph, "A page of that graph, of its frontier or of its scores, or a node's neighbourhood.";
    Read "getPortfolio" GetPortfolio -> Portfolio, "Ranks a goal's ready todos by that graph, with reasons.";
    Write "startStudy" StartStudy -> CardAdded, "Has a goal run Auto ML or Auto Research under a contract. Owner only.";
    Write "launchCandidate" LaunchCandidate -> Written, "Queues a candidate's job in a goal's study.";
    Write "rollBack" RollBack -> Written, "Asks for the promotion before the last one to be made again. Owner only.";
    Read "getStudy" GetStudy -> Study, "A goal's study: its contract, and each candidate's jobs and judgements.";

    Write "defineFactType" DefineFactType -> FactWritten, "Adds a type of fact to a project, or fields to a type.";
    Read "listFactTypes" ListFactTypes -> FactTypes, "A project's types of fact, with their schemas.";
    Write "recordFact" RecordFact -> FactWritten, "Adds an observation to a record, which it creates if need be.";
    Write "correctFact" CorrectFact -> FactWritten, "Replaces values, so that no later observation does.";
    Write "verifyFact" VerifyFact -> FactWritten, "Gives evidence for a record's present values.";
    Write "retractFact" RetractFact -> FactWritten, "Takes back a record or some of its fields, until a correction.";
    Write "mergeFacts" MergeFacts -> FactWritten, "Makes one key an alias of another.";
    Write "unmergeFact" UnmergeFact -> FactWritten, "Makes an alias a record of its own again.";
    Write "moveFacts" MoveFacts -> FactWritten, "Gives a project that has moved its facts back. Owner only.";
    Read "getFact" GetFact -> Fact, "A record with the provenance of each field, now or at some revision.";
    Read "searchFacts" SearchFacts -> FactPage, "Records by ranked words, type or field.";
    Read "listFactHistory" ListFactHistory -> FactHistory, "All that was written about a record, from the newest back.";
    Write "rateTurn" RateTurn -> FactWritten, "Records what the owner thought of a turn. Owner only.";
    Read "listEvidence" ListEvidence -> EvidencePage, "The evidence that a goal's turns gave, from the newest back.";

    Read "getBoard" GetBoard -> Board, "A goal's todos and monitors by where they stand.";
    Read "listTurns" ListTurns -> TurnPage, "A page of a goal's ended turns, from the newest back.";
    Read "getUsage" GetUsage -> UsageSeries, "What a goal has spent over time, and how much of that was fruitless.";
    Read "getReport" GetReport -> Report, "What was done and spent since some time, and what waits.";
    Read "listHistory" ListHistory -> History, "A page of a goal's changes, from the newest back.";
    Read "subscribe" Subscribe -> u64, "Streams committed changes as `change` notifications. Returns the subscription's id.";
}
