//! One implementation of [`crate::Command`] for each thing that can happen to a goal.

/// The `goal` method of a command, given the path to its goal's id.
macro_rules! goal_is {
    ($($field:ident).+) => {
        fn goal(&self) -> &loopx_proto::GoalId {
            &self.$($field).+
        }
    };
}

mod adopt;
mod agent;
mod case;
mod content_ops;
mod conversation;
mod effect;
mod gate;
mod goal;
mod heartbeat;
mod machine;
mod monitor;
mod peers;
mod provider;
mod receipt;
mod shared;
mod study;
mod todo;
mod turn;
mod verify;
mod worktree;

pub use adopt::{Adopt, AdoptCard, AdoptClosing, AdoptedCard};
pub use agent::Register;
pub use case::OpenCase;
pub use content_ops::NoteRefused;
pub use effect::{EffectNews, EffectProgress};
pub use gate::Answer;
pub use goal::{Amend, Create, Restart, Tick};
pub use machine::{Join, Needs, TakeOver};
pub use monitor::Probed;
pub use provider::ProviderChecked;
pub use shared::SharedCommand;
pub use study::{Abandoned, OpenStudy};
pub use turn::{Admit, Charge, HostFailure, HostFault, Interrupt, Unheard};
pub use verify::{Finding, Verified};
pub use worktree::{Landed, Merge, Tidied};
