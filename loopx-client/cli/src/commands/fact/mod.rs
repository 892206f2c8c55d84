//! `loopx fact`.

mod export;
mod fields;

use std::path::PathBuf;

use anyhow::Context as _;
use clap::{Args, Subcommand};
use fields::{FieldArgs, typed};
use loopx_proto::{
    AgentId, CorrectFact, DefineFactType, FactType, FactWritten, GetFact, GetGoal, ListFactHistory, ListFactTypes,
    MergeFacts, MoveFacts, RecordFact, RetractFact, SearchFacts, TurnId, UnmergeFact, VerifyFact,
};
use serde_json::Value;

use super::values::assignment;
use crate::{
    context::{Context, Exit, absolute, variable},
    input, render,
};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  loopx fact record note/staging-db \"Staging listens on 5433\"\n  loopx fact record preference/commits \"Keep commits small\"\n  loopx fact search staging database"
)]
pub(crate) struct FactArgs {
    #[command(subcommand)]
    command: FactCommand,
    /// A directory of the project [default: that of -g, or else this one]
    #[arg(long, value_name = "DIR", global = true)]
    project: Option<PathBuf>,
}

#[derive(Subcommand)]
enum FactCommand {
    /// Add an observation to a record, which is created if need be
    Record {
        #[command(flatten)]
        name: Name,
        #[command(flatten)]
        fields: FieldArgs,
        #[command(flatten)]
        grounds: Grounds,
    },
    /// Show a record, with who wrote each field and any conflicts
    Get {
        #[command(flatten)]
        name: Name,
        /// As it was at this revision of the project's facts
        #[arg(long, value_name = "REVISION")]
        at: Option<u64>,
    },
    /// Find records, best match first. Without words, those that changed last
    #[command(alias = "list")]
    Search(SearchArgs),
    /// Replace values and settle their conflicts. No later observation replaces them
    Correct {
        #[command(flatten)]
        name: Name,
        #[command(flatten)]
        fields: FieldArgs,
        /// Why the old value was wrong
        #[arg(long)]
        reason: String,
        #[command(flatten)]
        grounds: Grounds,
    },
    /// Give evidence for a record's present values
    Verify {
        #[command(flatten)]
        name: Name,
        /// Only this field (repeatable)
        #[arg(short, long = "field", value_name = "NAME")]
        fields: Vec<String>,
        /// A short reference, such as test:NAME (repeatable)
        #[arg(long, value_name = "REF", required = true)]
        evidence: Vec<String>,
    },
    /// Take back a record. Only a correction brings it back
    Retract {
        #[command(flatten)]
        name: Name,
        /// Only this field (repeatable)
        #[arg(short, long = "field", value_name = "NAME")]
        fields: Vec<String>,
        /// Why it does not hold
        #[arg(long)]
        reason: String,
    },
    /// Make a key an alias of another of its type
    Merge {
        #[command(flatten)]
        name: Name,
        /// The key that stays
        #[arg(long, value_name = "KEY")]
        into: String,
    },
    /// Make an alias a record of its own again
    Unmerge(Name),
    /// All that was written about a record, newest first
    History {
        #[command(flatten)]
        name: Name,
        /// At most this many writes [default: 100]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// Only those before this revision
        #[arg(long, value_name = "REVISION")]
        cursor: Option<u64>,
    },
    /// List the project's types, or print the schema of one
    Types {
        #[arg(value_name = "TYPE")]
        kind: Option<FactType>,
    },
    /// Add a type, or fields to a type
    Define {
        #[arg(value_name = "TYPE")]
        kind: FactType,
        /// Its whole JSON Schema; - is stdin
        file: PathBuf,
    },
    /// Print all records as Markdown
    Export,
    /// Bring along the facts of a project that has moved here
    Move {
        /// Where it was
        #[arg(long, value_name = "DIR")]
        from: PathBuf,
    },
}

#[derive(Args)]
struct Name {
    /// Such as note/staging-db. The built-in types are note, failure, rule and preference
    #[arg(value_name = "TYPE/KEY", value_parser = name)]
    name: (FactType, String),
}

pub(crate) fn name(text: &str) -> Result<(FactType, String), String> {
    let (kind, key) = text.split_once('/').ok_or("expected TYPE/KEY, such as note/staging-db")?;
    Ok((kind.trim().parse().map_err(|error| format!("the type: {error}"))?, key.to_owned()))
}

#[derive(Args)]
struct Grounds {
    /// Where it comes from, such as a file or a URL
    #[arg(long)]
    source: Option<String>,
    /// A short reference that bears it out, which makes it verified (repeatable)
    #[arg(long, value_name = "REF")]
    evidence: Vec<String>,
}

#[derive(Args)]
struct SearchArgs {
    /// Words in any script. None is an operator
    words: Vec<String>,
    /// Only this type
    #[arg(long = "type", value_name = "TYPE")]
    kind: Option<FactType>,
    /// Only where this field has this value, or is a list that holds it (repeatable)
    #[arg(long = "where", value_name = "NAME=VALUE", value_parser = assignment)]
    matching: Vec<(String, String)>,
    /// Only records that have a conflict
    #[arg(long)]
    conflicts: bool,
    /// The retracted records, instead of the others
    #[arg(long)]
    retracted: bool,
    /// At most this many [default: 20]
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// At most this much JSON [default: 65536]
    #[arg(long, value_name = "N")]
    max_bytes: Option<u32>,
    /// Where the previous page ended
    #[arg(long)]
    cursor: Option<String>,
}

/// The agent in whose name this shell writes, and the turn that the daemon started it in.
async fn speaker(cx: &Context) -> anyhow::Result<(Option<AgentId>, Option<TurnId>)> {
    Ok((cx.speaking_agent(None).await?, variable("LOOPX_TURN")?))
}

impl FactArgs {
    pub(crate) async fn run(self, cx: &Context) -> anyhow::Result<Exit> {
        let project = match (self.project, cx.named_goal()?) {
            (None, Some(goal)) => cx.client.call(&GetGoal::bare(goal)).await?.project,
            (directory, _) => absolute(&directory.unwrap_or_else(|| ".".into()))?,
        };
        let schema = async |kind: &FactType| {
            let mut types = cx.client.call(&ListFactTypes { project: project.clone() }).await?.types;
            anyhow::Ok(types.remove(kind).unwrap_or_default())
        };
        let said = |verb: &'static str| move |written: &FactWritten| render::fact_written(verb, written);
        match self.command {
            FactCommand::Record { name: Name { name: (kind, key) }, fields, grounds: Grounds { source, evidence } } => {
                let (fields, (agent, turn)) = (typed(fields, &kind, &schema(&kind).await?)?, speaker(cx).await?);
                cx.show(&RecordFact { project, kind, key, fields, agent, turn, source, evidence }, said("Recorded"))
                    .await
            }
            FactCommand::Correct {
                name: Name { name: (kind, key) },
                fields,
                reason,
                grounds: Grounds { source, evidence },
            } => {
                let (fields, (agent, turn)) = (typed(fields, &kind, &schema(&kind).await?)?, speaker(cx).await?);
                let correct = CorrectFact { project, kind, key, fields, reason, agent, turn, source, evidence };
                cx.show(&correct, said("Corrected")).await
            }
            FactCommand::Verify { name: Name { name: (kind, key) }, fields, evidence } => {
                let (agent, turn) = speaker(cx).await?;
                let verify = VerifyFact { project, kind, key, fields, evidence, expected_revision: None, agent, turn };
                cx.show(&verify, said("Verified")).await
            }
            FactCommand::Retract { name: Name { name: (kind, key) }, fields, reason } => {
                let (agent, turn) = speaker(cx).await?;
                cx.show(&RetractFact { project, kind, key, fields, reason, agent, turn }, said("Retracted")).await
            }
            FactCommand::Merge { name: Name { name: (kind, key) }, into } => {
                let into = into.strip_prefix(&format!("{kind}/")).unwrap_or(&into).to_owned();
                let (agent, turn) = speaker(cx).await?;
                cx.show(&MergeFacts { project, kind, key, into, agent, turn }, said("Merged")).await
            }
            FactCommand::Unmerge(Name { name: (kind, key) }) => {
                let (agent, turn) = speaker(cx).await?;
                cx.show(&UnmergeFact { project, kind, key, agent, turn }, said("Unmerged")).await
            }
            FactCommand::Get { name: Name { name: (kind, key) }, at } => {
                cx.show(&GetFact { project, kind, key, revision: at }, render::fact).await
            }
            FactCommand::Search(SearchArgs {
                words,
                kind,
                matching,
                conflicts,
                retracted,
                limit,
                max_bytes,
                cursor,
            }) => {
                let mut search = SearchFacts {
                    project,
                    query: words.join(" "),
                    kind,
                    conflicts,
                    retracted,
                    limit,
                    max_bytes,
                    cursor,
                    ..SearchFacts::default()
                };
                for (name, value) in matching {
                    let values = search.matching.entry(name).or_insert(Value::Array(Vec::new()));
                    values.as_array_mut().into_iter().for_each(|values| values.push(value.clone().into()));
                }
                cx.show(&search, |page| render::fact_page(page, |cursor| format!("For more, add --cursor {cursor}")))
                    .await
            }
            FactCommand::History { name: Name { name: (kind, key) }, limit, cursor } => {
                cx.show(&ListFactHistory { project, kind, key, limit, cursor }, render::fact_history).await
            }
            FactCommand::Types { kind: None } => cx.show(&ListFactTypes { project }, render::fact_types).await,
            FactCommand::Types { kind: Some(kind) } => {
                let schema = Some(schema(&kind).await?).filter(Value::is_object);
                crate::terminal::print(&format!(
                    "{:#}",
                    schema.with_context(|| format!("this project has no type {kind}"))?
                ));
                Ok(Exit::Ok)
            }
            FactCommand::Define { kind, file } => {
                let schema = input::read(&file).and_then(|text| Ok(serde_json::from_str(&text)?));
                let schema = schema.with_context(|| format!("cannot take a schema from {}", file.display()))?;
                cx.show(&DefineFactType { project, kind, schema }, said("Defined")).await
            }
            FactCommand::Export => export::run(cx, project).await,
            FactCommand::Move { from } => cx.show(&MoveFacts { from: absolute(&from)?, project }, said("Moved")).await,
        }
    }
}
