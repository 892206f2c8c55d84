//! One file for each group of commands: its arguments, and the calls that they become.

pub(crate) mod agent;
pub(crate) mod content_ops;
pub(crate) mod daemon;
pub(crate) mod doctor;
pub(crate) mod effect;
pub(crate) mod fact;
pub(crate) mod gate;
pub(crate) mod goal;
pub(crate) mod heartbeat;
pub(crate) mod host;
pub(crate) mod issue_fix;
pub(crate) mod monitor;
mod past;
pub(crate) mod peer;
pub(crate) mod purge;
pub(crate) mod quota;
pub(crate) mod report;
mod settings;
pub(crate) mod start;
pub(crate) mod status;
mod steer;
pub(crate) mod todo;
pub(crate) mod transfer;
pub(crate) mod turn;
mod values;
pub(crate) mod watch;
