//! The rules of LoopX as a pure state machine: `kernel(state, command, now) -> events | refusal`.
//!
//! Nothing here reads a clock, a file or a random number. The daemon hands in the time and whatever a command
//! needs of closed work, commits the events that come back, and does the jobs on each goal's [`Agenda`].

#[macro_use]
extern crate macro_rules_attribute;

attribute_alias! {
    // A type that is written to the log, a snapshot or the archive. Changing one changes the stored format.
    #[apply(stored!)] =
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")],
            BTreeSet => #[serde(default, skip_serializing_if = "BTreeSet::is_empty")],
            BTreeMap => #[serde(default, skip_serializing_if = "BTreeMap::is_empty")],
            bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")],
        )]
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "snake_case")];
}

mod agenda;
mod calendar;
mod commands;
mod decision;
mod draft;
mod envelope;
mod event;
mod explore;
mod facts;
mod kernel;
mod machines;
mod programs;
mod secret;
mod settle;
mod state;
mod text;
mod tx;
mod validate;
mod view;

pub use agenda::{Agenda, EffectJob, Job, Place, Probe, ProviderRef, Source, Subject, Verification};
pub use commands::{
    Abandoned, Admit, Adopt, AdoptCard, AdoptClosing, AdoptedCard, Amend, Answer, Charge, Create, EffectNews,
    EffectProgress, Finding, HostFailure, HostFault, Interrupt, Join, Landed, Merge, Needs, NoteRefused, OpenCase,
    OpenStudy, Probed, ProviderChecked, Register, Restart, SharedCommand, TakeOver, Tick, Tidied, Unheard, Verified,
};
pub use event::{Event, FORMAT, Record, SharedEvent};
pub use explore::Excerpt;
pub use facts::{
    Candidates, Cue, FactCommand, FactEvent, FactName, FactState, FactTx, Group, Index, Libraries, Library, Query,
    Shelf, Statement, Unlink,
};
pub use kernel::{Executed, Kernel, Outside, View};
pub use loopx_packs::computer_use::check as check_record;
pub use machines::Machines;
pub use secret::{excerpt, redact, redact_json, refuse_secrets};
pub use state::{
    ClosedCard, Digest, EndedTurn, Goal, Landing, Legacy, Manifest, Profile, Project, Retired, Sandbox, Shared, Stream,
};
pub use text::{shorten, tail};
pub use tx::{Archive, Command, Lookups, Tx};
pub use view::on_board;

type Result<T> = std::result::Result<T, loopx_proto::Refusal>;
