//! Capability packs. A provider reports facts, a pack proposes, and the kernel decides.
//!
//! A pack is a pure function. It depends on nothing but the wire's types, so it has no state, queue, timer or retry,
//! and can do nothing that the kernel's ordinary commands refuse.

mod case;
pub mod computer_use;
pub mod content_ops;
pub mod explore;
pub mod issue_fix;
mod schema;
pub mod study;

pub use case::{Case, Proposal, Reduction, Situation, Step};
pub use schema::compile_schema;
