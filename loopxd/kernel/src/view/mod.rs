//! The state and the log in the wire's types.

mod board;
mod card;
mod change;
mod explain;
mod goal;

pub use board::on_board;
