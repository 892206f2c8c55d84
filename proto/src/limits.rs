//! Sizes past which input is refused with `limit_exceeded`. Texts are measured in UTF-8 bytes.

use std::time::Duration;

pub const LINE: usize = 4 << 20;
pub const NESTING: usize = 64;
pub const BATCH: usize = 1_000;
/// Calls that one connection may have unanswered.
pub const IN_FLIGHT: usize = 2_048;
pub const SUBSCRIPTIONS: u32 = 1_024;
pub const IDEMPOTENCY_KEY: usize = 256;

pub const CARD_TEXT: usize = 16 << 10;
pub const OBJECTIVE: usize = 64 << 10;
/// A summary, direction, reason, note or criterion.
pub const SUMMARY: usize = 4 << 10;
pub const EVIDENCE_REFS: usize = 64;
/// A reference of evidence, an option of a gate, a glob or a write scope.
pub const REFERENCE: usize = 512;
/// Criteria, protected globs, options, capabilities, decisions, exclusions and pools, each.
pub const LIST: usize = 64;
/// All write scopes of a todo together. They are never cut from an envelope, so they must fit in one.
pub const WRITE_SCOPES: usize = 2 << 10;
pub const PATH: usize = 1 << 10;
pub const COMMAND: usize = 16 << 10;
pub const DEPENDENCIES: usize = 1_000;
pub const CARDS_PER_CALL: usize = 10_000;
pub const OPEN_CARDS: usize = 1_000_000;
pub const AGENTS: usize = 1_024;
pub const PROPOSALS: usize = 20;
/// All steers that wait for one agent together. They are never cut from an envelope.
pub const STEER: usize = 2 << 10;
/// An effect's content, as JSON.
pub const EFFECT: usize = 16 << 10;
/// All untrusted texts of a todo together.
pub const UNTRUSTED: usize = 16 << 10;
pub const FACT_KEY: usize = 256;
/// The fields of one write to a fact, as JSON.
pub const STATEMENT: usize = 16 << 10;
/// A fact with its provenance and conflicts, as JSON.
pub const FACT: usize = 256 << 10;
pub const SCHEMA: usize = 32 << 10;
/// The types that one project defines.
pub const FACT_TYPES: usize = 256;
/// The facts in one receipt, and the sources and evidence of each.
pub const LESSONS: usize = 16;
/// What an envelope is given at most.
pub const PREFERENCES_RECALLED: usize = 5;
pub const RULES_RECALLED: usize = 4;
pub const FACTS_RECALLED: usize = 3;
pub const PROTECTED_FILES: usize = 100_000;

/// Items in a page of a list.
pub const PAGE: usize = 1_000;
pub const ENVELOPE: usize = 8_192;
/// What is kept of a check's output.
pub const OUTPUT_TAIL: usize = 3 << 10;
/// What a probe may print.
pub const PROBE_OUTPUT: usize = 1 << 20;
/// What is kept of a monitor's result.
pub const OBSERVATION: usize = 1 << 10;
/// How long `submitReceipt` waits for checks before it answers `checking`.
pub const RECEIPT_WAIT: Duration = Duration::from_secs(30);
/// The nodes of a project's Explore graph.
pub const NODES: usize = 1_000_000;
pub const NODE_KEY: usize = 100;
pub const NODE_TEXT: usize = 2 << 10;
/// The edges that leave one node.
pub const EDGES_OUT: usize = 64;
/// The nodes and edges of one write.
pub const GRAPH_WRITE: usize = 1_000;
/// The nodes of one answer.
pub const GRAPH_PAGE: usize = 200;
/// The candidates of one study.
pub const CANDIDATES: usize = 1_000;
