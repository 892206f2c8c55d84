//! One card, which the Python LoopX calls a todo whatever its class.

use std::fmt;

use loopx_proto::{Argv, CardClass, Dur, Time};
use serde_json::Value;

use super::{
    checks,
    fields::{Fields, Parsed},
};

/// What repeats another field, or served only to apply a write once.
const BOOKKEEPING: [&str; 24] = [
    "archive_state",
    "completion_continuation",
    "completion_receipt_id",
    "completion_recovery",
    "completion_turn_key",
    "completion_validation_revision",
    "completion_validation_revision_history",
    "consecutive_no_change",
    "created_by",
    "decision_scope_outcomes",
    "done",
    "goal_bound",
    "index",
    "material_change",
    "monitor_effect_id",
    "presentation",
    "replan_obligation_id",
    "resume_condition",
    "resume_ready",
    "schema_version",
    "source_section",
    "title",
    "validation_label",
    "validation_timeout_seconds",
];

pub(crate) struct Todo {
    pub(crate) id: String,
    pub(crate) text: String,
    pub(crate) class: CardClass,
    /// What its class was called, if that is none of ours.
    pub(crate) odd_class: Option<String>,
    pub(crate) status: Status,
    /// 0 to 4.
    pub(crate) priority: Option<u8>,
    pub(crate) note: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) evidence: Option<String>,

    pub(crate) claimed_by: Option<String>,
    /// Its holder and its end, which may have passed.
    pub(crate) lease: Option<(String, Time)>,
    pub(crate) excluded: Vec<String>,
    pub(crate) capabilities: Vec<String>,
    pub(crate) decisions: Vec<DecisionScope>,
    pub(crate) write_scopes: Vec<String>,
    pub(crate) condition: Option<Condition>,
    pub(crate) needs_check: bool,
    pub(super) check_digest: Option<String>,
    pub(crate) check: Option<Argv>,

    pub(crate) global: bool,
    pub(crate) blocks_agent: Option<String>,
    pub(crate) unblocks: Option<String>,
    pub(crate) decides: Option<DecisionScope>,
    pub(crate) outcome: Option<Outcome>,

    pub(crate) watch: Watch,

    pub(crate) added_at: Option<Time>,
    pub(crate) updated_at: Option<Time>,
    pub(crate) completed_at: Option<Time>,
    /// The agent that changed it last.
    pub(crate) actor: Option<String>,
    pub(crate) superseded_by: Option<String>,
    pub(crate) successors: Vec<String>,
    pub(crate) no_followup: bool,
    pub(crate) rest: Vec<String>,
}

/// A monitor's own fields.
#[derive(Default)]
pub(crate) struct Watch {
    pub(crate) every: Option<Dur>,
    pub(crate) due: Option<Time>,
    pub(crate) expires_at: Option<Time>,
    pub(crate) last: Option<(Time, String)>,
    /// How many changes it has seen.
    pub(crate) changes: u64,
}

#[derive(PartialEq)]
pub(crate) enum Status {
    Open,
    Done,
    /// Open but set aside, by the word that says how.
    Aside(String),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Outcome {
    Approve,
    Reject,
    Cancel,
}

pub(crate) enum Condition {
    Done(String),
    /// A monitor has seen more changes than this.
    Changed(String, Option<u64>),
    Capability(String),
    At(Time),
    Other(String),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DecisionScope {
    pub(crate) kind: String,
    pub(crate) breadth: String,
    pub(crate) subject: String,
}

impl Todo {
    pub(super) fn parse(id: &str, mut fields: Fields) -> Parsed<Self> {
        let text = fields.required("text")?;
        let (labelled, text) = without_label(&text);
        let role = fields.word("role")?;
        let status = match fields.word("status")?.as_deref() {
            None if fields.flag("done")? => Status::Done,
            None | Some("open") if role.as_deref() == Some("archive") => Status::Aside("archived".to_owned()),
            None | Some("open") if fields.word("archive_state")?.is_some_and(|state| state == "archive") => {
                Status::Aside("archived".to_owned())
            }
            None | Some("open") => Status::Open,
            Some("done" | "completed" | "closed" | "archived") => Status::Done,
            Some(other) => Status::Aside(other.to_owned()),
        };
        let (class, odd_class) = class(&mut fields, role.is_some_and(|role| role == "user"))?;
        let outcome = match fields.word("decision_outcome")?.as_deref() {
            None => None,
            Some("approve") => Some(Outcome::Approve),
            Some("reject") => Some(Outcome::Reject),
            Some("cancel") => Some(Outcome::Cancel),
            Some(_) => return Err("decision_outcome: expected approve, reject or cancel".to_owned()),
        };
        let (seen, bound) = (fields.count("resume_monitor_generation")?, fields.text("bound_agent")?);
        let decisions = fields.list("required_decision_scopes").into_iter().map(DecisionScope::parse);
        Ok(Self {
            id: id.to_owned(),
            text: text.to_owned(),
            priority: fields.text("priority")?.and_then(|label| priority(&label)).or(labelled),
            note: fields.text("note")?,
            reason: fields.text("reason")?,
            evidence: fields.text("evidence")?,
            // On the owner's cards, `bound_agent` says only which agent mentions them.
            claimed_by: fields.text("claimed_by")?.or(bound.filter(|_| class == CardClass::AdvancementTask)),
            lease: None,
            excluded: fields.texts("excluded_agents")?,
            capabilities: fields.texts("required_capabilities")?,
            decisions: decisions.collect::<Parsed<_>>()?,
            write_scopes: fields.texts("required_write_scopes")?,
            condition: fields.text("resume_when")?.map(|condition| Condition::parse(condition, seen)),
            needs_check: fields.flag("completion_validation_required")?,
            check_digest: fields.text("completion_validation_sha256")?,
            check: checks::declared(&mut fields)?,
            global: fields.flag("global_gate")?,
            blocks_agent: fields.text("blocks_agent")?,
            unblocks: fields.text("unblocks_todo_id")?,
            decides: fields.take("decision_scope").map(DecisionScope::parse).transpose()?,
            watch: if class == CardClass::ContinuousMonitor { Watch::parse(&mut fields)? } else { Watch::default() },
            added_at: None,
            updated_at: fields.parse("updated_at")?,
            completed_at: fields.parse("completed_at")?,
            actor: fields.text("last_actor_agent_id")?,
            superseded_by: fields.text("superseded_by")?,
            successors: fields.texts("successor_todo_ids")?,
            no_followup: fields.flag("no_followup")?,
            rest: fields.rest(&BOOKKEEPING),
            class,
            odd_class,
            status,
            outcome,
        })
    }

    pub(crate) fn is_open(&self) -> bool {
        self.status != Status::Done
    }
}

/// An older card may name no class. It is told from its other fields, and never from its wording.
fn class(fields: &mut Fields, is_owners: bool) -> Parsed<(CardClass, Option<String>)> {
    let has = |names: &[&str]| names.iter().any(|name| fields.0.get(*name).is_some_and(|it| !it.is_null()));
    let scoped = has(&["global_gate", "blocks_agent", "decision_scope", "decision_outcome"]);
    let action = fields.0.get("action_kind").and_then(Value::as_str);
    let watches = matches!(action, Some("external_evidence" | "monitor" | "observe" | "poll" | "watch"));
    if watches {
        fields.take("action_kind");
    }
    let named = fields.word("task_class")?;
    let class = match (named.as_deref(), is_owners) {
        (Some("user_gate"), _) => CardClass::UserGate,
        (Some("blocker"), _) => CardClass::Blocker,
        (Some("user_action"), _) => CardClass::UserAction,
        (None | Some("advancement_task" | "continuous_monitor"), true) if scoped => CardClass::UserGate,
        (None | Some("advancement_task" | "continuous_monitor"), true) => {
            return Ok((CardClass::UserAction, Some(named.unwrap_or_else(|| "none".to_owned()))));
        }
        (Some("continuous_monitor"), false) => CardClass::ContinuousMonitor,
        (None, false) if watches => CardClass::ContinuousMonitor,
        (None | Some("advancement_task"), false) => CardClass::AdvancementTask,
        (Some(_), true) => return Ok((CardClass::UserGate, named)),
        (Some(_), false) => return Ok((CardClass::AdvancementTask, named)),
    };
    Ok((class, None))
}

/// `[P2] Ship it` has the priority 2.
fn without_label(text: &str) -> (Option<u8>, &str) {
    let labelled = text.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    match labelled.map(|(label, title)| (priority(label), title.trim())) {
        Some((Some(priority), title)) if !title.is_empty() => (Some(priority), title),
        _ => (None, text),
    }
}

fn priority(label: &str) -> Option<u8> {
    label.strip_prefix(['P', 'p'])?.split([' ', '-']).next()?.parse().ok().filter(|&priority| priority <= 4)
}

impl Watch {
    fn parse(fields: &mut Fields) -> Parsed<Self> {
        Ok(Self {
            every: fields.word("cadence")?.and_then(|cadence| cadence.parse().ok()).filter(|&it| it != Dur::ZERO),
            due: fields.parse("next_due_at")?,
            expires_at: fields.parse("expires_at")?,
            last: fields.parse("last_checked_at")?.zip(fields.text("result_hash")?),
            changes: fields.count("material_change_generation")?.unwrap_or(0),
        })
    }
}

impl Condition {
    fn parse(text: String, changes_seen: Option<u64>) -> Self {
        let known = text.split_once(':').and_then(|(kind, target)| match kind.to_lowercase().as_str() {
            "todo_done" => Some(Self::Done(target.to_owned())),
            "monitor_changed" => Some(Self::Changed(target.to_owned(), changes_seen)),
            "capacity_available" => Some(Self::Capability(target.to_owned())),
            "resume_at" => target.parse().ok().map(Self::At),
            _ => None,
        });
        known.unwrap_or(Self::Other(text))
    }
}

impl DecisionScope {
    fn parse(value: Value) -> Parsed<Self> {
        let [kind, breadth, subject] = match value {
            Value::String(text) => {
                let parts: Vec<_> = text.trim().splitn(3, ':').map(str::to_lowercase).collect();
                parts.try_into().map_err(|_| "a decision scope: expected three parts")?
            }
            value => {
                let mut fields = Fields::of("a decision scope", value)?;
                [fields.required("kind")?, fields.required("granularity")?, fields.required("scope_key")?]
            }
        };
        Ok(Self { kind, breadth, subject })
    }
}

impl fmt::Display for DecisionScope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.kind, self.breadth, self.subject)
    }
}
