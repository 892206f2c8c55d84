//! The state and the log in the wire's types.

mod card;
mod change;
mod explain;
mod goal;
