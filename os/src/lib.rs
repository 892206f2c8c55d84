//! What the daemon and its clients need alike of the operating system. `unix.rs` and `windows.rs` have the same items.

pub mod program;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

/// Without Windows's `\\?\` prefix where the path does not need it, since git and `cmd` do not take one.
pub use dunce::canonicalize;
pub use system::{
    ESSENTIAL_VARIABLES, changed_at, close_to_others, create_private_directory, detach, is_open_to_others,
    is_same_user, path_from_bytes, private_file, shell, sync_directory, user,
};
