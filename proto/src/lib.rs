//! The LoopX wire contract: JSON-RPC methods, their params and results, error codes and limits.
//!
//! The files in `proto/schema/` are generated from these types.

#[macro_use]
extern crate macro_rules_attribute;

attribute_alias! {
    // What the daemon sends: nulls and empty lists are left out, and a reader ignores fields that it does not know.
    #[apply(wire!)] =
        #[serde_with::apply(
            Option => #[serde(default, skip_serializing_if = "Option::is_none")],
            Patch => #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "crate::decode::patch")],
            Vec => #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "crate::decode::list")],
        )]
        #[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(rename_all = "snake_case")];

    // What the daemon receives: an unknown field is an error.
    #[apply(params!)] =
        #[apply(crate::wire!)]
        #[serde(deny_unknown_fields)];

    // A closed set of words.
    #[apply(words!)] =
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema, crate::DisplayAsWord!)]
        #[serde(rename_all = "snake_case")];
}

/// Displays a unit variant as its wire name.
macro_rules! DisplayAsWord {
    ($(#[$meta:meta])* $vis:vis enum $name:ident $body:tt) => {
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                serde::Serialize::serialize(self, f)
            }
        }
    };
}
use DisplayAsWord;

mod agent;
mod board;
mod brief;
mod card;
mod change;
mod computer_use;
mod content_ops;
mod daemon;
mod decision;
mod decode;
mod effect;
mod envelope;
mod error;
mod explore;
mod fact;
mod goal;
mod home;
mod ids;
mod issue_fix;
pub mod limits;
mod machine;
mod method;
mod monitor;
mod peers;
mod prompt;
mod study;
mod text;
mod time;
mod transfer;
mod turn;

pub use agent::*;
pub use board::*;
pub use brief::*;
pub use card::*;
pub use change::*;
pub use computer_use::*;
pub use content_ops::*;
pub use daemon::*;
pub use decision::*;
pub use decode::{Patch, decode};
pub use effect::*;
pub use envelope::*;
pub use error::*;
pub use explore::*;
pub use fact::*;
pub use goal::*;
pub use home::*;
pub use ids::*;
pub use issue_fix::*;
pub use machine::*;
pub use method::*;
pub use monitor::*;
pub use peers::*;
pub use study::*;
pub use text::{count, dollars, joined, number, shorten, tail};
pub use time::*;
pub use transfer::*;
pub use turn::*;

/// Rises when a change to the wire contract would break a client.
pub const PROTOCOL: u32 = 1;

/// The release of both binaries.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
