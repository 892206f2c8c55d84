//! The computer-use contract: what a record may hold, and what a receipt may report of its request.
//!
//! It knows no domain. A pack that owns it derives the requests, and says what follows from a receipt.

mod authority;
mod contraband;
mod shape;
mod url;

pub use authority::{Breach, breach, may_have_sent, require_answer};
pub use shape::{Record, check, read};
pub(crate) use url::Url;
