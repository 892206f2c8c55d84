//! A project's facts. Each write is an immutable record of the project's stream, and a fact is the fold of those that
//! name it. Only the types are kept in memory: the store keeps each fact's state, and hands in what a command needs.

mod commands;
mod event;
mod fold;
mod library;
mod rank;
mod schema;
mod turns;
mod view;
mod words;

pub use commands::{FactCommand, FactTx, Unlink};
pub(crate) use event::Speaker;
pub use event::{FactEvent, FactName, Group, Statement};
pub use fold::FactState;
pub use library::{Libraries, Library};
pub use rank::{Candidates, Query};
pub use turns::Cue;
pub(crate) use turns::{built_in, check_lessons, fields};
pub(crate) use words::folded;
pub use words::{Index, Shelf};
